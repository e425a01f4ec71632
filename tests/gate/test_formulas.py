"""The gate's statistics against SciPy and against brute force."""

from itertools import combinations, product
from math import comb, prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from agentci_core.gate.evidence import boschloo_p_value, collapse_chance, pass_evidence, score_evidence
from agentci_core.gate.permutation import permutation_p_value
from agentci_core.gate.scenario_finding import cohens_d
from agentci_core.gate.suite_comparison import OldAndNew, StratumShape, SuiteComparison
from agentci_core.gate.suite_finding import pass_k
from agentci_core.gate.welch import welch_p_value

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
scores = st.sampled_from([0.0, 0.2, 0.5, 0.86, 0.98, 1.0])


def outcomes(passes, trials):
    return (1.0,) * passes + (0.0,) * (trials - passes)


@pytest.mark.parametrize(("before", "now"), [((5, 5), (0, 7)), ((13, 15), (2, 9)), ((4, 5), (1, 6))])
def test_pass_evidence_is_the_bet_over_the_best_common_rate(before, now):
    def bet(hits, trials):
        return (stats.betabinom.pmf(hits, trials, 2, 1) + (hits == trials)) / 2

    rate = (before[0] + now[0]) / (before[1] + now[1])
    unchanged = stats.binom.pmf(*before, rate) * stats.binom.pmf(*now, rate)

    expected = bet(*before) * bet(now[1] - now[0], now[1]) / unchanged
    assert pass_evidence(outcomes(*before), outcomes(*now)) == pytest.approx(expected)


@pytest.mark.parametrize("baseline", [1, 5, 15])
@pytest.mark.parametrize("level", [0.1, 0.004])
def test_looking_after_every_trial_keeps_the_level_at_any_pass_rate(baseline, level):
    """Exact, by following every path of 30 trials until it crosses."""
    rates = np.linspace(0.01, 0.99, 99)
    crossed = np.zeros_like(rates)
    for passes_before in range(baseline + 1):
        alive = {0: stats.binom.pmf(passes_before, baseline, rates)}
        for trials in range(1, 31):
            grown = {k: alive.get(k, 0) * (1 - rates) + alive.get(k - 1, 0) * rates for k in range(trials + 1)}
            before = outcomes(passes_before, baseline)
            alive = {k: p for k, p in grown.items() if pass_evidence(before, outcomes(k, trials)) < 1 / level}
            crossed += sum(p for k, p in grown.items() if k not in alive)

    assert crossed.max() <= level
    assert crossed.max() > 0 or (baseline, level) == (1, 0.004)


@pytest.mark.parametrize(
    ("old", "before", "new", "now"), [(5, 5, 6, 29), (4, 5, 0, 29), (20, 20, 15, 29), (7, 10, 2, 9)]
)
def test_the_exact_test_is_boschloos(old, before, new, now):
    table = [[new, old], [now - new, before - old]]

    assert boschloo_p_value(old, before, new, now) == pytest.approx(
        stats.boschloo_exact(table, "less").pvalue, rel=0.01
    )


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.6, 0.9])
def test_the_exact_test_keeps_its_level_among_pools_that_hold_a_pass(rate):
    results = [(old, new) for old in range(1, 6) for new in range(30) if new * 5 < old * 29]
    rejected = [(old, new) for old, new in results if boschloo_p_value(old, 5, new, 29, selected=True) <= 0.004]

    size = sum(stats.binom.pmf(old, 5, rate) * stats.binom.pmf(new, 29, rate) for old, new in rejected)
    assert 0 < size / stats.binom.sf(0, 5, rate) <= 0.004


def test_the_chance_of_a_collapse_is_the_worst_over_all_rates():
    rates = np.linspace(0, 1, 2001)

    worst = (rates**5 * (1 - rates) * stats.binom.cdf(6, 29, rates)).max()
    assert collapse_chance(5, 6, 29) == pytest.approx(worst, rel=0.01)


@pytest.mark.parametrize(("before", "now"), [(1, 4), (3, 3), (5, 4), (6, 2)])
def test_score_evidence_averages_one_over_all_orderings(before, now):
    ranks = range(before + now)
    evidence = [
        score_evidence(old, tuple(rank for rank in ranks if rank not in old)) for old in combinations(ranks, before)
    ]

    assert np.mean(evidence) == pytest.approx(1)


@quick
@given(st.lists(scores, min_size=1, max_size=8), st.lists(scores, min_size=1, max_size=8), st.data())
def test_a_better_score_is_never_more_evidence_of_a_fall(before, now, data):
    raised = list(now)
    raised[data.draw(st.integers(0, len(now) - 1))] = 1.0

    assert score_evidence(tuple(before), tuple(raised)) <= score_evidence(tuple(before), tuple(now)) + 1e-9


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ((0.9, 0.98, 0.94, 0.8, 1.0), (0.7, 0.86, 0.5, 0.9, 0.62, 0.8)),
        ((1.0, 1.0, 0.0, 1.0, 1.0), (0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0)),
        ((0.5, 0.6, 0.7), (0.4, 0.9, 0.8, 0.5)),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_welch_p_value_is_scipys_exact_permutation_test(before, now):
    method = stats.PermutationMethod(n_resamples=np.inf)

    expected = stats.ttest_ind(before, now, equal_var=False, alternative="greater", method=method).pvalue
    assert welch_p_value(before, now) == pytest.approx(expected)


def test_welch_tells_two_constant_samples_apart():
    assert welch_p_value((0.98,) * 5, (0.86,) * 7) == pytest.approx(1 / comb(12, 5))
    assert welch_p_value((0.98,) * 5, (0.98,) * 7) == 1


def test_the_suite_test_of_one_scenario_is_fishers():
    comparison = SuiteComparison([OldAndNew((outcomes(9, 10),), (outcomes(2, 6),))], graded=False, min_effect=0.1)

    assert comparison.p_value == pytest.approx(stats.fisher_exact([[9, 1], [2, 4]], alternative="greater").pvalue)


def test_the_suite_test_of_many_alike_scenarios_is_binomial():
    strata = [(StratumShape((0, 1, 1, 1, 1, 1), 1, False), int(at >= 900)) for at in range(5000)]

    assert permutation_p_value(strata) == pytest.approx(stats.binom.sf(899, 5000, 1 / 6))


@quick
@given(st.lists(st.lists(st.integers(0, 9), min_size=4, max_size=5), min_size=1, max_size=3))
def test_the_stratified_p_value_counts_every_relabelling(strata):
    seen = sum(sum(marks[-2:]) for marks in strata)
    sums = [sum(map(sum, pick)) for pick in product(*(combinations(marks, 2) for marks in strata))]

    shapes = [(StratumShape(tuple(sorted(marks)), 2, False), sum(marks[-2:])) for marks in strata]
    assert permutation_p_value(shapes) == pytest.approx(np.mean(np.array(sums) <= seen))


@pytest.mark.parametrize("rates", [(0.1, 0.3), (0.5, 0.5), (0.9, 0.2)])
@pytest.mark.parametrize("level", [0.02, 0.2])
def test_leaving_out_scenarios_that_never_passed_keeps_the_level(rates, level):
    size = 0
    for counts in product(product(range(4), range(4)), repeat=2):
        pairs = [OldAndNew((outcomes(old, 3),), (outcomes(new, 3),), True) for old, new in counts if old]
        if SuiteComparison(pairs, graded=False, min_effect=0.1).p_value <= level:
            size += prod(stats.binom.pmf(pair, 3, rate).prod() for pair, rate in zip(counts, rates, strict=True))

    assert 0 < size <= level


def test_cohens_d_follows_from_students_t():
    before, now = (0.9, 0.98, 0.94, 0.8, 1.0), (0.7, 0.86, 0.5)

    assert cohens_d(before, now) == pytest.approx(stats.ttest_ind(now, before).statistic * (1 / 5 + 1 / 3) ** 0.5)
    assert cohens_d((1.0, 1.0), (0.0, 0.0)) is None


def test_pass_k_is_the_chance_that_k_draws_all_pass():
    found = pass_k([outcomes(3, 4), outcomes(5, 5)])

    assert found == pytest.approx({k: (stats.hypergeom.pmf(k, 4, 3, k) + 1) / 2 for k in (1, 2, 3, 4)})
