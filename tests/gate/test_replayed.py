"""What the gate does with scenarios that replay has settled."""

import pytest

from agentci_core.gate.scenario_rules import BaseUse
from agentci_core.model.verdict import Status, Verdict
from tests.gate.playing import Played, Script, steady


def replayed(count, stored=(1,) * 5, **more):
    """Scenarios that would fail if they were run."""
    return [Script(list(stored), [0], [1], more={"replayed": True, **more}) for _ in range(count)]


def test_a_run_that_is_all_replayed_is_green_with_the_figures_of_the_pools():
    played = Played(*replayed(1, [1, 1, 1, 0]), *replayed(2, [0] * 4), *replayed(1, [1] * 4, marked="a bug"))
    assert (played.verdict, played.runs) == (Verdict.PASS, 0)
    assert [finding.status for finding in played.findings] == [Status.PASSED, *[Status.KNOWN_FAILING] * 3]
    assert (played.first.replayed, played.first.score, played.first.now) == (True, 0.75, None)
    assert played.first.reason == "replayed with no difference; passed 3 of 4 before"
    assert (played.overall.pass_rate, played.overall.change, played.overall.interval) == (7 / 16, 0, (0, 0))
    assert Played(*replayed(4, [0] * 5)).verdict is Verdict.PASS


@pytest.mark.parametrize(("live", "settled", "each"), [(2, 18, 5), (4, 9, 3), (5, 5, 2), (6, 5, 1), (6, 0, 1)])
def test_the_saving_buys_first_trials(live, settled, each):
    played = Played(*steady(live), *replayed(settled))
    assert (played.verdict, played.count(0), played.runs) == (Verdict.PASS, each, live * each)


def test_the_saving_is_not_spent_on_a_scenario_that_merely_has_no_recording():
    played = Played(Script([1] * 5, [1], [1], more={"unrecorded": True}), *steady(1), *replayed(8))
    assert (played.verdict, played.count(0), played.count(1)) == (Verdict.PASS, 1, 5)


def test_a_failure_in_replay_gets_five_trials_and_proves_nothing():
    played = Played(Script([1] * 5, [1], [1], more={"failed_in_replay": True}), *steady(3))
    assert (played.verdict, played.count(0), played.runs) == (Verdict.PASS, 5, 8)


def test_a_live_scenario_regresses_and_the_pass_rate_is_that_of_the_whole_suite():
    played = Played(Script([1] * 5, [0], [1]), *replayed(9))
    assert (played.verdict, played.first.status) == (Verdict.FAIL, Status.REGRESSED)
    assert (played.overall.pass_rate, played.overall.change) == pytest.approx((0.9, -0.1))


def test_the_suite_test_finds_a_broad_drop_among_the_live_scenarios():
    halved = [Script([1] * 5, [at % 2, 1 - at % 2] * 20, [1]) for at in range(8)]
    assert Played(*halved, *replayed(992)).overall.status is Status.REGRESSED


def test_replayed_scenarios_do_not_make_up_for_live_ones_that_fail_on_both_commits():
    played = Played(*[Script([1] * 5, [0], [0])] * 3, *replayed(30))
    assert played.verdict is Verdict.ERROR
    assert "3 of the 3 live scenarios that should pass fail with and without" in played.overall.reason


def test_a_blocking_first_scenario_holds_back_only_the_live_ones():
    played = Played(Script([1] * 5, [0], [1], run_first=True), *steady(1), *replayed(1))
    assert [finding.status for finding in played.findings] == [Status.REGRESSED, Status.UNSCORED, Status.PASSED]


def test_a_scenario_whose_edited_checks_passed_in_replay_needs_no_pool():
    played = Played(*replayed(1, [], new=True))
    assert (played.verdict, played.first.status, played.runs) == (Verdict.PASS, Status.PASSED, 0)
    assert played.first.reason == "replayed, and the recorded answers pass its edited checks"


def test_below_the_accepted_level_the_default_branchs_own_pool_stands():
    fallen = Script([0] * 5, [0]).subject("").stored
    played = Played(*replayed(1, below_level=True, since_fall=fallen))
    assert (played.verdict, played.first.status, played.first.score) == (Verdict.PASS, Status.KNOWN_FAILING, 0)


@pytest.mark.parametrize(
    ("more", "policy"), [({"critical": True}, {}), ({}, {"fail_on": "absolute"}), ({"blocks_only": "it is old"}, {})]
)
def test_replay_does_not_excuse_a_failing_pool_that_nothing_may_excuse(more, policy):
    played = Played(*replayed(1, [0] * 5, **more), *replayed(1, **more), use=BaseUse.NEVER, **policy)
    assert [(f.status, f.replayed) for f in played.findings] == [(Status.FAILED, False), (Status.PASSED, True)]
