"""Compares old and new trials over all scenarios at once, by giving them marks for the permutation test."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from agentci_core.gate.evidence import EPSILON
from agentci_core.gate.samples import Samples, ScenarioState, Values
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.scenario import PASS

if TYPE_CHECKING:
    from agentci_core.gate.permutation import PermutationTest

Stratum = tuple[tuple[tuple[int, ...], int, bool], int]
"""One scenario's input to the permutation test: its shape, and the sum of its new trials' marks."""
_MOST_MARKS = 24  # coarser marks keep the exact distribution small


class OldAndNew(NamedTuple):
    """One scenario's old and new values, for each of the measures under test."""

    before: tuple[Values, ...]
    now: tuple[Values, ...]
    old_has_a_pass: bool = False

    @property
    def drop(self) -> float:
        """The old mean less the new, averaged over the measures."""
        old, new = self.before, self.now
        return (sum(map(sum, old)) / len(old[0]) - sum(map(sum, new)) / len(new[0])) / len(old)


@lru_cache(maxsize=65536)
def _pass_stratum(pair: OldAndNew) -> Stratum | None:
    """Marks each pass with the scenario's weight. Returns None if all trials agree, since they then say nothing."""
    (before,), (now,) = pair.before, pair.now
    passes, trials = int(sum(before) + sum(now)), len(before) + len(now)
    if passes in (0, trials):
        return None
    # The score test for "every pass may turn into a failure": a failure says most where passing is the rule.
    weight = round(2 / (1 - passes / (trials + 1)) ** 0.8)
    marks = (0,) * (trials - passes) + (weight,) * passes
    return (marks, len(now), pair.old_has_a_pass), weight * int(sum(now))


def _graded_stratum(pair: OldAndNew, min_effect: float) -> Stratum | None:
    """Marks each trial with its wins less its losses against the others. Less than `min_effect` apart is a tie."""
    margin = max(min_effect - EPSILON, EPSILON)
    new = len(pair.now[0])
    marks = [0] * (len(pair.before[0]) + new)
    for before, now in zip(pair.before, pair.now, strict=True):
        ordered = sorted(before + now)
        if ordered[-1] - ordered[0] >= margin:
            for at, value in enumerate(before + now):
                marks[at] += bisect_right(ordered, value - margin) + bisect_left(ordered, value + margin)
    lowest = min(marks)
    if not (span := max(marks) - lowest):
        return None
    scale = min(1.0, _MOST_MARKS / span)
    marks = [round((mark - lowest) * scale) for mark in marks]
    return (tuple(sorted(marks)), new, False), sum(marks[-new:])


class SuiteComparison:
    """One comparison of the suite's old and new trials, either in passes or in graded scores."""

    def __init__(self, pairs: Sequence[OldAndNew], *, graded: bool, min_effect: float) -> None:
        self.drops = [pair.drop for pair in pairs]
        """Each scenario's drop. A gain is negative."""
        self.total_drop = sum(self.drops)
        self.graded = graded
        strata = (_graded_stratum(pair, min_effect) if graded else _pass_stratum(pair) for pair in pairs)
        self._strata = [stratum for stratum in strata if stratum]

    @cached_property
    def _test(self) -> "PermutationTest":
        """The permutation test. It is built on first use, since importing NumPy is slow and many runs never need it."""
        from agentci_core.gate.permutation import PermutationTest, StratumShape

        return PermutationTest((StratumShape(*shape), seen) for shape, seen in self._strata)

    @property
    def z(self) -> float:
        """By how many standard deviations the new trials fall short."""
        return self._test.z if self._strata else 0.0

    @cached_property
    def p_value(self) -> float:
        return self._test.p_value() if self._strata else 1.0


def compare_suite(
    sides: Iterable[tuple[ScenarioState, Samples, Samples]],
    thresholds: Thresholds,
    *,
    graded: bool,
    selected: bool = False,
) -> SuiteComparison:
    """Compares each scenario's old and new samples, in their passes or in their graded scores.

    `selected` says that scenarios were left out because their stored trials never passed, which the test allows for.
    """
    pairs = [
        OldAndNew(
            tuple([old.measures[name] for name in names]),
            tuple([now.measures[name] for name in names]),
            old_has_a_pass=selected and bool(scenario.earlier.size or (scenario.stored.size and not scenario.graded)),
        )
        for scenario, old, now in sides
        if (names := ([] if scenario.earlier else scenario.graded) if graded else [PASS])
    ]
    return SuiteComparison(pairs, graded=graded, min_effect=thresholds.policy.baselines.min_effect)
