"""The planner of experiments, on simulated agents."""

from random import Random
from statistics import fmean

import pytest

from agentci_core.gate.experiment import ExperimentPlanner
from agentci_core.gate.intervals import interval_of_mean, wilson
from tests.simulation.experiments import play, play_many
from tests.simulation.simulator import Agent

MIXED = Agent([1.0] * 15 + [0.0] * 10 + [0.6] * 15)


def rounds(passes, variants=2, scenarios=20, max_runs=30, planned=1):
    """Plays an experiment in which `passes(variant, scenario)` decides each trial."""
    names = {str(at): planned for at in range(scenarios)}
    planner, done = ExperimentPlanner(variants, names, margin=0.1, max_runs=max_runs, random=Random(0)), []
    while wanted := planner.next_round():
        outcomes = {
            (variant, name): [passes(variant, int(name)) for _ in range(count)]
            for variant in wanted.variants
            for name, count in wanted.trials.items()
        }
        planner.record(wanted, outcomes)
        done.append(wanted)
    return planner, done


def test_a_clearly_worse_variant_is_dropped_after_the_first_round_and_the_others_go_on():
    played = play([MIXED, Agent([0.0] * 40), MIXED], Random(0))

    assert played.findings == ["worse", "no_worse"]
    assert played.trials[1] == 40 < played.trials[2] == played.trials[0]


def test_scenarios_whose_results_vary_are_repeated_most_and_those_that_always_fail_least():
    random = Random(1)
    _, done = rounds(lambda _, at: random.random() < MIXED.rates[at], scenarios=40)

    repeated = [MIXED.rates[int(name)] for each in done[1:] for name in each.trials]
    share = {rate: repeated.count(rate) / MIXED.rates.count(rate) for rate in (0, 1, 0.6)}
    assert share[0] < share[1] < share[0.6]
    assert share[0] < share[0.6] / 2


def test_choosing_what_to_repeat_does_not_shift_the_difference():
    """Repeating only the scenarios that disagreed would show a third of this loss."""
    differences = [
        each.standings[0].difference for each in play_many([Agent([1.0] * 60), Agent([0.95] * 60)], 150, margin=0.05)
    ]

    assert fmean(differences) == pytest.approx(-0.05, abs=0.01)


def test_a_variant_that_wins_as_many_scenarios_as_it_loses_is_no_worse():
    planner, _ = rounds(lambda variant, at: at >= 8 or at % 2 == variant, scenarios=40)

    assert planner.standing(1)[:3] == ("no_worse", True, pytest.approx(0, abs=0.02))


def test_a_few_agreeing_trials_do_not_show_that_a_variant_is_no_worse():
    planner, done = rounds(lambda *_: True, scenarios=3, max_runs=4)

    assert (planner.standing(1).finding, len(done)) == ("unknown", 4)


def test_planned_trials_count_towards_max_runs():
    _, done = rounds(lambda *_: True, scenarios=2, max_runs=5, planned=3)

    assert [(each.trials["0"], each.repeat) for each in done] == [(3, False), (1, True), (1, True)]


def test_a_variant_that_is_never_scored_is_given_up_and_is_not_worse():
    planner, done = rounds(lambda variant, _: None if variant else True)

    assert (planner.standing(1).finding, planner.standing(1).uncompared, len(done)) == ("unknown", 20, 2)


@pytest.mark.parametrize(("unscored", "finding"), [(1, "no_worse"), (8, "unknown")])
def test_scenarios_that_were_never_compared_could_hide_a_loss(unscored, finding):
    planner, done = rounds(lambda variant, at: None if variant and at < unscored else True, scenarios=60)

    standing = planner.standing(1)
    assert (standing.finding, standing.difference, standing.uncompared) == (finding, 0, unscored)
    assert standing.interval[0] < -unscored / 60
    assert len(done) <= 2


def test_a_better_variant_is_not_left_at_no_worse():
    played = play_many([MIXED.lower_by(20), MIXED], 40)

    assert fmean(each.findings == ["better"] for each in played) >= 0.9


@pytest.mark.heavy
def test_the_error_rates_hold():
    equal, one_worse = play_many([MIXED] * 4, 2000), play_many([MIXED] * 3 + [MIXED.lower_by(10)], 500)

    assert fmean(each.names_a_winner for each in equal) <= 0.05
    assert fmean(each.findings[-1] == "worse" for each in one_worse) >= 0.9


def test_the_interval_of_a_mean_is_wilsons_for_passes_and_narrower_for_graded_scores():
    assert interval_of_mean([1, 1, 1, 0] * 5) == pytest.approx(wilson(0.75, 20))
    low, high = interval_of_mean([0.75] * 20)
    assert wilson(0.75, 20)[0] < low < 0.75 < high < wilson(0.75, 20)[1]
