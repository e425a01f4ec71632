"""What may excuse a failure, and what may prove one, on scripted trials."""

import pytest

from agentci_core.gate.samples import signature, unmatched
from agentci_core.gate.scenario_rules import BaseUse
from agentci_core.model.acceptance import Blocked
from tests.gate.playing import CRASH, OTHER_CRASH, Played, Script, steady

GOOD = [1] * 5


@pytest.mark.parametrize("num_runs", [1, 3, 10])
@pytest.mark.parametrize("base", [None, [1]])
def test_a_first_round_in_which_everything_fails_proves_nothing(num_runs, base):
    played = Played(*[Script(GOOD, [0] * num_runs + [1], base) for _ in range(40)], num_runs=num_runs)

    assert (played.verdict, played.overall.status) == ("pass", "passed")


def test_a_bad_spell_that_ends_after_the_suites_fall_was_proved_does_not_block():
    assert Played(*[Script(GOOD, [0, 0, 1]) for _ in range(40)]).verdict == "pass"
    assert Played(*[Script(GOOD, [0, 0, 0, 1]) for _ in range(40)]).verdict == "fail"


def test_a_scenario_that_is_healthy_again_beside_the_base_is_not_blamed():
    played = Played(Script(GOOD, [0] * 11 + [1], [1]), *steady(19))

    assert (played.verdict, played.first.status) == ("pass", "suspect")
    assert (
        "passed 5 of 5 before, 5 of 16 now; later it was not clearly worse than the base commit" in played.first.reason
    )


def test_head_and_base_are_confirmed_in_one_round():
    played = Played(Script(GOOD, [0], [1]), *steady(19))

    assert [(each.side, each.paired) for each in played.last_round] == [("head", True), ("base", True)] * 2


@pytest.mark.parametrize(
    ("drifted", "healthy", "verdict"),
    [(2, 1, "pass"), (3, 3, "pass"), (3, 2, "error"), (10, 0, "error"), (1, 0, "error")],
)
def test_three_excuses_that_are_over_half_the_suite_leave_it_unchecked(drifted, healthy, verdict):
    played = Played(*[Script(GOOD, [0], [0]) for _ in range(drifted)], *steady(healthy))

    assert (played.verdict, played.first.status) == (verdict, "drifted")
    assert len(played.overall.excused) == (drifted if verdict == "error" else 0)


def test_scenarios_that_fail_at_the_accepted_level_do_not_count_against_the_limit():
    assert Played(*[Script([0] * 5, [0]) for _ in range(9)], *steady(1)).verdict == "pass"
    assert Played(*[Script([1, 1, 1, 0, 0], [0, 1]) for _ in range(3)]).verdict == "pass"


def test_a_suite_in_which_nothing_ever_passed_is_unchecked_unless_it_is_new_or_mended():
    hopeless = [Script([(0, 1)] * 5, [(0, 1)])] * 4

    assert "no scenario could have shown a fall" in Played(*hopeless).overall.reason
    assert Played(*hopeless).verdict == "error"
    assert Played(*hopeless, fail_on="never").verdict == "pass"
    assert Played(*hopeless, whole=False).verdict == "pass"
    assert Played(*[Script([], [0], [0], more={"adopted": True})] * 4).verdict == "pass"
    assert Played(*[Script([0] * 5, [1])] * 4).verdict == "pass"
    assert Played(Script([0.7] * 5, [0.7])).verdict == "pass", "a graded score can still fall"


@pytest.mark.parametrize(
    ("stored", "head", "base", "status"),
    [
        ([CRASH] * 5, CRASH, None, "known_failing"),
        ([CRASH] * 5, OTHER_CRASH, None, "regressed"),
        ([CRASH, 0, 0, CRASH, 0], OTHER_CRASH, None, "regressed"),
        ([CRASH] * 5, OTHER_CRASH, CRASH, "regressed"),
        ([CRASH] * 5, OTHER_CRASH, OTHER_CRASH, "known_failing"),
        ([0] * 5, CRASH, 0, "regressed"),
        (GOOD, CRASH, CRASH, "drifted"),
        (GOOD, CRASH, OTHER_CRASH, "regressed"),
        ([], CRASH, CRASH, "known_failing"),
        ([], CRASH, OTHER_CRASH, "failed"),
        ([], CRASH, 0, "regressed"),
    ],
)
def test_a_crash_is_excused_only_by_the_same_crash(stored, head, base, status):
    assert Played(Script(stored, [head], None if base is None else [base]), *steady(9)).first.status == status


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("KeyError: 'a'\n  agent.py:3 in run: return d[k]", "KeyError: 'b'\n  agent.py:9 in run: return d[k]", True),
        ("KeyError: 'a'\n  agent.py:3 in run: return d[k]", "KeyError: 'a'\n  agent.py:3 in run: return e[k]", True),
        ("KeyError: 'a'\n  agent.py:3 in run: return d[k]", "KeyError: 'b'\n  agent.py:3 in run: return e[k]", False),
        ("KeyError: 'a'\n  agent.py:3 in run: return d[k]", "TypeError: 'a'\n  agent.py:3 in run: return d[k]", False),
        ("OSError: no /tmp/base1/db.sqlite, id 81723", "OSError: no /home/me/db.sqlite, id 90011", True),
        (
            "The agent exited with code 1.\nError: a\nNode.js v20",
            "The agent exited with code 1.\nError: b\nNode.js v20",
            False,
        ),
        ("The agent gave HTTP 404: no", "The agent gave HTTP 422: no", False),
    ],
)
def test_which_crashes_are_the_same(one, other, same):
    assert unmatched([signature(one)], [signature(other)]) == (not same)


@pytest.mark.parametrize(("head", "status", "trials"), [([0], "failed", 10), ([0] * 9 + [1], "known_failing", 10)])
def test_a_new_scenario_must_pass_once_in_ten(head, status, trials):
    played = Played(Script([], head, [0], more={"new": True}), *steady(3))

    assert (played.first.status, played.count(0)) == (status, trials)


@pytest.mark.parametrize(
    ("earlier", "head", "base", "status"),
    [
        (GOOD, [0], [0], "regressed"),
        (GOOD, [1], [0], "passed"),
        ([0] * 5, [0], [0], "known_failing"),
        ([0] * 5, [0], [1], "regressed"),
    ],
)
def test_an_edited_scenario_is_compared_with_its_earlier_version(earlier, head, base, status):
    assert Played(Script([], head, base, earlier=earlier), *steady(9)).first.status == status


def test_a_partial_fall_of_many_edited_scenarios_is_not_excused_by_the_base():
    played = Played(*[Script([], ([1, 1, 0] * 11)[at % 3 :], [0], earlier=GOOD) for at in range(30)])

    assert (played.verdict, played.overall.status) == ("fail", "regressed")


def test_an_unproven_base_sharpens_the_comparison_and_excuses_nothing():
    def status(*script):
        return Played(Script(*script), *steady(19), use=BaseUse.UNPROVEN).first.status

    assert status(GOOD, [0, 0, 0, 0, 1] * 14, [1]) == "regressed"
    assert status(GOOD, [0], [0]) == "regressed"
    assert status([], [0], [0]) == "failed"


@pytest.mark.parametrize(("base", "status"), [(None, "regressed"), ([1], "regressed"), ([0], "known_failing")])
def test_below_the_accepted_level_only_the_base_failing_today_excuses(base, status):
    played = Played(Script(GOOD, [0], base, more={"below_level": True}), *steady(9))

    assert played.first.status == status
    assert ("baseline record --accept" in played.first.reason) == (status == "regressed")


@pytest.mark.parametrize("base", [None, [1]])
def test_what_blocked_before_stays_blocked_until_it_has_recovered(base):
    blocked = Blocked(suite="", scenarios={"0": {"pass": 0.1}})
    lucky = Script(GOOD, [1, 0, 0] * 20, base)

    assert Played(lucky, *steady(19)).verdict == "pass", "its first trial passes"
    assert Played(lucky, *steady(19), blocked=blocked).first.status == "regressed"
    mended = Played(Script(GOOD, [1], base), *steady(19), blocked=blocked)
    assert (mended.verdict, mended.count(0), mended.count(1)) == ("pass", 10, 1)


@pytest.mark.parametrize("more", [{"critical": True}, {}, {"new": True}], ids=["critical", "no baseline", "new"])
def test_a_scenario_that_failed_before_gets_no_second_draw(more):
    script = Script([], [1, *[0] * 9] * 3, [0] if more.get("new") else None, more=more)

    assert Played(script, *steady(3)).verdict == "pass"
    assert Played(script, *steady(3), blocked=Blocked(suite="", scenarios={"0": {"pass": 0}})).first.status == "failed"


def test_a_suite_that_fell_before_is_not_cleared_by_one_good_round():
    scripts = [Script(GOOD, [1, *([1, 1, 0] * 11)[at % 3 :]]) for at in range(30)]

    assert Played(*scripts).verdict == "pass"
    assert Played(*scripts, blocked=Blocked(suite="", fall=True)).overall.status == "regressed"
