import pytest

from agentci_core.drift.reference import watch_thresholds
from agentci_core.drift.update_state import last_unchanged
from agentci_core.model.acceptance import MeanChange
from agentci_core.model.config import Policy
from tests.drift.days import Days, broken
from tests.simulation.simulator import Agent

WELL = broken(0)
FLAKY = Agent([0.6] * 40)


def test_once_the_reference_is_full_an_unchanged_agent_costs_one_run_a_scenario():
    days = Days(WELL)

    assert [(days.run(WELL), days.runs) for _ in range(4)] == [("pass", 5), ("pass", 5), ("pass", 1), ("pass", 1)]


def test_a_creep_that_every_baseline_follows_is_reported_with_commits_that_include_its_start():
    agent = Agent([0.9] * 100)
    days = Days(agent)
    days.run(agent, times=6)
    while not days.alarm and days.day < 25:
        days.push(today := agent.lower_by(min(10, days.day - 5)))
        days.run(today)

    drift = days.alarm.suite
    assert (days.decision.verdict, days.alarm.scenarios) == ("fail", {})
    assert 0.03 < drift.size < 0.13
    assert int(drift.after.commit[:2]) <= 6 < int(drift.found.commit[:2]) <= 19


def test_one_bad_day_is_no_drift_and_the_same_drop_on_further_days_is():
    days, worse = Days(WELL), WELL.lower_by(25)
    days.run(WELL, times=6)

    assert [days.run(agent) for agent in (worse, WELL, WELL)] == ["pass"] * 3
    assert (days.run(worse), days.run(worse, times=3), days.alarm.scenarios) == ("pass", "fail", {})


def test_an_improvement_raises_the_reference_so_that_losing_it_is_drift():
    days = Days(broken(1))
    days.run(broken(1), times=3)
    days.push(WELL)

    assert (days.run(broken(1)), list(days.alarm.scenarios)) == ("fail", ["0"])


def test_a_scenario_that_was_flaky_and_then_mended_cannot_break_unseen():
    flaky = WELL.with_rate(0, 0.6)
    days = Days(flaky)
    days.run(flaky, times=3)
    days.push(WELL)

    assert (days.run(broken(1)), list(days.alarm.scenarios)) == ("fail", ["0"])
    assert {days.run(flaky) for _ in range(5)} == {"fail"}


def test_an_accepted_level_is_not_undone_by_an_older_baseline_and_a_further_fall_is_drift():
    days = Days(WELL)
    days.run(FLAKY, times=3)
    days.accept(*days.alarm.scenarios, suite=True)

    assert [days.run(FLAKY) for _ in range(3)] == ["pass"] * 3
    assert days.run(FLAKY.lower_by(30), times=3) == "fail"


def test_accepting_one_scenario_leaves_the_other():
    days = Days(WELL)
    days.run(broken(2))
    days.accept("0")

    assert (days.run(broken(2)), list(days.alarm.scenarios)) == ("fail", ["1"])


@pytest.mark.parametrize("agent", [WELL.with_rate(0, 0.5), broken(1)])
def test_a_scenario_that_is_only_partly_mended_has_not_recovered(agent):
    days = Days(WELL)
    days.run(broken(1))

    assert {days.run(agent) for _ in range(10)} == {"fail"}
    assert (days.run(WELL), days.alarm) == ("pass", None)


def test_other_judges_for_all_that_fell_are_no_recovery():
    days = Days(WELL)
    days.run(FLAKY, times=3)
    days.push(FLAKY)
    days.run(FLAKY, edited=[str(at) for at in range(40)])

    assert (days.run(WELL, times=2), days.alarm.suite.lost) == ("fail", True)
    assert "only an acceptance" in days.decision.overall.reason


def test_editing_a_few_scenarios_does_not_stand_in_the_way_of_a_recovery():
    days = Days(WELL)
    days.run(WELL, times=6)
    days.run(WELL.lower_by(25), times=2)

    assert days.alarm.scenarios == {}
    assert (days.run(WELL, edited=["0", "1"]), days.alarm) == ("pass", None)


def test_a_removed_scenario_has_not_recovered():
    days = Days(WELL)
    days.run(WELL.with_rate(39, 0))
    days.push(fewer := broken(0, of=39))

    assert (days.run(fewer), days.alarm.scenarios["39"].lost) == ("fail", True)


@pytest.mark.parametrize("rules", [{"critical": ["0"]}, {"fail_on": "absolute"}])
def test_stricter_rules_fail_the_run_but_only_a_fall_is_drift(rules):
    known, new = Days(broken(1), **rules), Days(WELL, **rules)

    assert (known.run(broken(1)), known.alarm) == ("fail", None)
    assert (new.run(broken(1)), list(new.alarm.scenarios)) == ("fail", ["0"])


def test_graded_scores_that_sink_are_drift_while_every_trial_passes():
    high, low = (Agent([1] * 40, [scores] * 40) for scores in ([1, 1, 1, 0.86], [1, 0.86, 0.86, 0.86]))
    days = Days(high)
    days.run(high, times=12)

    assert (days.run(low, times=4), days.alarm.suite.kind) == ("fail", "graded scores")


def test_more_runs_a_day_share_one_days_chance_of_a_false_alarm():
    daily, hourly = (watch_thresholds(Policy(), 1, days) for days in (1, 1 / 24))

    assert 30 * (daily.scenario_level + daily.suite_level) == pytest.approx(0.04)
    assert 24 * hourly.suite_level == pytest.approx(daily.suite_level)


@pytest.mark.parametrize(("sizes", "last"), [([0] * 8 + [-20], 7), ([-20, -20], -1), ([0, 0, 0, -5, -10, -15], 2)])
def test_a_fall_is_dated_to_the_last_run_before_it(sizes, last):
    assert last_unchanged([MeanChange(size=size / 100, noise=0.005) for size in sizes]) == (last, last)


def test_a_fall_that_noise_blurs_has_a_likely_start_and_an_earlier_bound():
    assert last_unchanged([MeanChange(size=size / 100, noise=0.03) for size in [0] * 20 + [-12]]) == (15, 19)
