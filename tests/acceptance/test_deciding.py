"""What an acceptance covers, in the run that was seen and in later ones."""

import random

import pytest

from agentci_core.acceptance.apply import accept
from agentci_core.report.formats import FORMATS, render
from tests.acceptance.runs import BROKEN, accepting, ask, named, play
from tests.gate.playing import CRASH, DOWN, Script, steady

FIRST_CHECK_BROKEN = Script([(1, 1)] * 5, [(0, 1)])


def graded(level):
    return Script([0.95, 0.9, 0.97, 0.93, 0.91], [level + noise for noise in (0, 0.03, -0.03, 0.02, -0.02) * 6])


def flaky(pattern):
    return Script([1] * 30, pattern * 30)


def test_every_report_names_who_and_why_and_withdrawing_restores_the_run():
    red = play(BROKEN, *steady(3))

    green, needs_trials = accept(red, accepting(red, "s0"))

    assert (green.verdict, needs_trials, named(green, "accepted")) == ("pass", False, ["s0"])
    for format in FORMATS:
        text = " ".join(render(green, format).split())
        assert "ada" in text and "as intended" in text, format
    assert accept(green, []).run == red


def test_another_failure_still_blocks():
    red = play(BROKEN, BROKEN, *steady(20))

    run, needs_trials = accept(red, accepting(red, "s0"))

    assert (run.verdict, needs_trials, named(run, "regressed")) == ("fail", False, ["s1"])


@pytest.mark.parametrize(
    ("then", "now", "verdict"),
    [
        (BROKEN, BROKEN, "pass"),
        (BROKEN, Script([1] * 5, [1]), "pass"),
        (BROKEN, Script([1] * 5, [CRASH]), "fail"),
        (FIRST_CHECK_BROKEN, FIRST_CHECK_BROKEN, "pass"),
        (FIRST_CHECK_BROKEN, Script([(1, 1)] * 5, [(0, 0)]), "fail"),
        (FIRST_CHECK_BROKEN, Script([(1, 1)] * 5, [(1, 0)]), "fail"),
        (FIRST_CHECK_BROKEN, Script([(1, 1)] * 5, [(0, 0), (0, 1)]), "pass"),
        (graded(0.6), graded(0.55), "pass"),
        (graded(0.6), graded(0.4), "fail"),
        (flaky([0, 0, 1]), flaky([0, 0, 0, 1, 1, 0]), "pass"),
        (flaky([0, 0, 1]), flaky([0]), "fail"),
        (Script([], [(0, 1)]), Script([], [(0, 1)]), "pass"),
        (Script([], [(0, 1)]), Script([], [(0, 0)]), "fail"),
        (Script([], [(0, 1)], critical=True), Script([], [(0, 1)], critical=True), "pass"),
        (Script([], [(0, 1)], critical=True), Script([], [(0, 0), (0, 1)], critical=True), "fail"),
    ],
)
def test_a_later_run_may_be_as_bad_give_or_take_noise_but_no_worse(then, now, verdict):
    acceptances = accepting(play(then, *steady(3)), "s0")

    run = play(now, *steady(3), under=acceptances)

    assert run.verdict == verdict
    assert ("does not cover s0" in render(run, "markdown")) == (verdict == "fail")


def test_the_same_flaky_regression_is_seldom_taken_for_a_larger_one():
    rng = random.Random(1)

    def noisy():
        return Script([(1, 1)] * 15, [(int(rng.random() < 0.3), int(rng.random() < 0.95)) for _ in range(30)])

    reds = [run for _ in range(150) if (run := play(noisy())).scenarios[0].status.fails]
    blocked = sum(play(noisy(), under=accepting(red, "s0")).verdict == "fail" for red in reds)

    assert len(reds) > 50
    assert blocked <= 0.05 * len(reds)


def test_a_later_run_does_not_pay_to_prove_what_was_accepted():
    run = play(BROKEN, *steady(3), under=accepting(play(BROKEN, *steady(3)), "s0"))

    assert (named(run, "accepted"), len(run.scenarios[0].trials)) == (["s0"], 1)


def test_it_does_not_hold_for_a_scenario_that_has_been_edited_since():
    assert play(BROKEN, under=accepting(play(BROKEN), "s0"), fingerprint="edited").verdict == "fail"


def test_what_is_unscored_cannot_be_accepted_and_still_blocks():
    red = play(BROKEN, Script([1] * 5, [DOWN]), *steady(3))

    assert ask(red, "s1 it is down")[0] == []
    assert accept(red, accepting(red, "suite")).run.verdict == "error"


def test_a_failure_that_is_partly_unscored_cannot_be_accepted():
    whole, partly = (Script([], [0, second], critical=True) for second in (0, DOWN))

    assert ask(play(partly, num_runs=2), "s0 intended")[0] == []
    assert play(partly, num_runs=2, under=accepting(play(whole, num_runs=2), "s0")).verdict == "fail"


def test_suspects_that_were_never_confirmed_do_not_slip_through():
    scripts = [*[BROKEN] * 12, *steady(30)]
    red = play(*scripts)
    acceptances = accepting(red, *named(red, "regressed"))
    assert len(named(red, "suspect")) == 2
    assert ask(red, f"{named(red, 'suspect')[0]} intended")[0] == []

    run, needs_trials = accept(red, acceptances)

    assert (run.verdict != "pass", needs_trials) == (True, True)
    assert named(play(*scripts, under=acceptances), "regressed") == named(red, "suspect")


def test_what_run_first_held_back_does_not_slip_through():
    scripts = [Script([1] * 5, [0], run_first=True), BROKEN, *steady(9)]
    red = play(*scripts)
    acceptances = accepting(red, "suite")

    run, needs_trials = accept(red, acceptances)

    assert (run.verdict, needs_trials) == ("error", True)
    assert named(play(*scripts, under=acceptances), "regressed") == ["s1"]


def test_a_broad_fall_that_was_left_untested_does_not_slip_through():
    scripts = [Script([1] * 5, [0], critical=True), *[Script([1, 1, 0, 1, 1], [0, 0, 1, 0, 0, 0])] * 4, *steady(10)]
    red = play(*scripts, max_runs=6)
    acceptances = accepting(red, "s0")

    assert red.overall.status == "passed"
    assert accept(red, acceptances).needs_trials
    assert play(*scripts, max_runs=6, under=acceptances).overall.status == "regressed"


def test_a_fall_that_the_accepted_scenarios_explain_needs_no_command_or_trial_of_its_own():
    scripts = [*[BROKEN] * 6, *steady(14)]
    red = play(*scripts)
    acceptances = accepting(red, *named(red, "regressed"))
    assert red.overall.status == "regressed"

    assert accept(red, acceptances[1:]).run.overall.status == "regressed"
    run, needs_trials = accept(red, acceptances)
    assert (run.verdict, run.overall.status, needs_trials) == ("pass", "accepted", False)
    later = play(*scripts, under=acceptances)
    assert (later.verdict, later.overall.status) == ("pass", "passed")


def test_suite_covers_a_broad_fall_with_its_suspects_but_not_a_larger_one():
    def suite(broken, pattern=(0,)):
        return [*[Script([1] * 5, list(pattern))] * broken, *steady(100 - broken)]

    red = play(*suite(40))
    acceptances = accepting(red, "suite")

    run, needs_trials = accept(red, acceptances)
    assert (run.verdict, needs_trials, len(named(run, "accepted"))) == ("pass", False, 40)
    assert play(*suite(40), under=acceptances).verdict == "pass"
    assert named(play(*suite(41), under=acceptances), "regressed") == ["s40"]


def test_an_accepted_fall_that_no_scenario_is_blamed_for_cannot_grow():
    def suite(failures):
        rates = [[int((at + step) % 6 >= failures) for step in range(30)] for at in range(60)]
        return [Script([1, 1, 1, 1, 0], results) for results in rates]

    red = play(*suite(3), max_runs=6)
    acceptances = accepting(red, "suite")
    assert (red.overall.status, named(red, "regressed")) == ("regressed", [])

    assert play(*suite(3), max_runs=6, under=acceptances).overall.status == "accepted"
    assert play(*suite(5), max_runs=6, under=acceptances).overall.status == "regressed"


def test_suite_leaves_a_critical_scenario_to_be_named():
    red = play(Script([1] * 5, [0], critical=True), BROKEN, *steady(9))

    acceptances, reply = ask(red, "suite intended")

    assert "by name: s0" in reply
    assert named(accept(red, acceptances).run, "failed") == ["s0"]


@pytest.mark.parametrize(
    ("latency_ms", "more", "verdict"),
    [
        (230, {}, "pass"),
        (300, {}, "fail"),
        (200, {"latency_p50_ms": 100}, "fail"),
        (200, {"cost_per_trial_usd": 1}, "error"),
    ],
)
def test_suite_covers_the_limit_that_was_exceeded_by_about_as_much(latency_ms, more, verdict):
    limits = {"latency_p95_ms": 100}
    acceptances = accepting(play(*steady(3), latency_ms=200, limits=limits), "suite")

    assert play(*steady(3), latency_ms=latency_ms, limits=limits | more, under=acceptances).verdict == verdict
