"""Measures the evidence that one scenario got worse: as an e-process, and by one exact test at the last trial.

If nothing got worse, the chance that the evidence ever reaches 1/a is at most a (Ville's inequality). So 1 divided by
the evidence is a p-value that stays valid however the gate chooses when to stop.

The functions of the Beta and binomial distributions come from `math`, since every red run needs them and SciPy is slow
to import.
"""

from bisect import bisect_left
from functools import lru_cache
from itertools import accumulate
from math import ceil, comb, exp, lgamma, log, pi, sin, sqrt

from agentci_core.gate.samples import Values

EPSILON = 1e-9
"""Values closer than this are equal but for rounding."""
_LARGEST_LOG = 700  # exp() overflows beyond


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def _log_alternative(hits: int, misses: int) -> float:
    """Returns the log likelihood of one sequence of hits and misses under the alternative.

    The alternative is an even mixture of "always hits" and a rate drawn from Beta(2, 1).
    """
    spread = _log_beta(hits + 2, misses + 1) - _log_beta(2, 1)
    return log(0.5) + (spread if misses else log(1 + exp(spread)))


@lru_cache(maxsize=4096)
def _counts_evidence(passes_before: int, before: int, passes_now: int, now: int) -> float:
    if passes_now * before >= passes_before * now:
        return 0.0
    passes, trials = passes_before + passes_now, before + now
    best_common_rate = passes * log(passes / trials) + (trials - passes) * log(1 - passes / trials)
    alternative = _log_alternative(passes_before, before - passes_before) + _log_alternative(
        now - passes_now, passes_now
    )
    return exp(min(alternative - best_common_rate, _LARGEST_LOG))


def pass_evidence(before: Values, now: Values) -> float:
    """Computes the e-value for pass/fail values, by universal inference (Wasserman, Ramdas and Balakrishnan, 2020).

    It is the likelihood under a fixed alternative, divided by the best likelihood that any unchanged rate could have.
    Both samples may keep growing.
    """
    return _counts_evidence(int(sum(before)), len(before), int(sum(now)), len(now))


@lru_cache(maxsize=4096)
def boschloo_p_value(passes_before: int, before: int, passes_now: int, now: int, *, selected: bool = False) -> float:
    """Returns the largest chance, at any unchanged rate, of a result that Fisher's test finds as extreme as this one.

    This is Boschloo's exact test. It holds only at sizes that were fixed beforehand. With `selected`, the chance is the
    one given that the old trials hold a pass.
    """
    trials = before + now

    def tails(passes: int) -> dict[int, int]:
        """Counts the sequences with this many passes in all, and at most so many among the new trials."""
        counts = range(max(0, passes - before), min(now, passes - selected) + 1)
        return dict(zip(counts, accumulate(comb(now, k) * comb(before, passes - k) for k in counts), strict=True))

    seen, among = tails(passes_before + passes_now)[passes_now], comb(trials, passes_before + passes_now)
    extreme = {}
    for passes in range(1, trials):
        most = seen * comb(trials, passes) // among
        if ways := max((ways for ways in tails(passes).values() if ways <= most), default=0):
            extreme[passes] = log(ways)

    def chance(rate: float) -> float:
        total = sum(exp(ways + k * log(rate) + (trials - k) * log(1 - rate)) for k, ways in extreme.items())
        return total / (1 - (1 - rate) ** before) if selected else total

    # On this scale a peak is equally wide everywhere, and the steps miss its top by less than 0.5%.
    steps = ceil(20 * sqrt(trials))
    return min(1.0, max(chance(sin(pi / 2 * step / steps) ** 2) for step in range(1, steps)))


@lru_cache(maxsize=4096)
def collapse_chance(before: int, passes_now: int, now: int) -> float:
    """Returns the largest chance, at any unchanged rate, of no failure before, then one, and then so few passes."""

    def chance(rate: float) -> float:
        few = sum(comb(now, k) * rate**k * (1 - rate) ** (now - k) for k in range(passes_now + 1))
        return rate**before * (1 - rate) * few

    return max(chance(step / 200) for step in range(1, 200))


@lru_cache(maxsize=4096)
def _rank_evidence(rank: int, before: int, below: int, now: int) -> float:
    """Computes the likelihood ratio for `below` of `now` new scores lying under the `rank`-th lowest old score.

    If nothing changed, the chance that a new score lies there is distributed as Beta(rank, before + 1 - rank).
    """
    unchanged = _log_beta(rank + below, before + 1 - rank + now - below) - _log_beta(rank, before + 1 - rank)
    spread = exp(_log_beta(rank + below, 1 + now - below) - _log_beta(rank, 1))
    alternative = (spread + (below == now)) / 2
    return exp(min(log(alternative) - unchanged, _LARGEST_LOG)) if alternative else 0.0


def score_evidence(before: Values, now: Values) -> float:
    """Computes the e-value for graded scores of any distribution, by a sequential precedence test.

    It is a weighted mean of likelihood ratios for new scores lying below each of the lower old ones. A tie counts as no
    drop. `before` must not grow between calls.
    """
    old, new = sorted(before), sorted(now)
    ranks = (len(old) + 1) // 2
    total = 0.0
    for rank in range(1, ranks + 1):
        weight = 1.0 if ranks == 1 else 0.7 if rank == 1 else 0.3 / (ranks - 1)
        total += weight * _rank_evidence(rank, len(old), bisect_left(new, old[rank - 1] - EPSILON), len(new))
    return total
