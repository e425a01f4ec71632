"""One look at the suite as a whole: are the new trials worse than the old, over all scenarios?"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from agentci_core.gate.evidence import EPSILON
from agentci_core.gate.samples import Samples, Subject, Values
from agentci_core.gate.thresholds import Standard
from agentci_core.model.scenario import PASS

if TYPE_CHECKING:
    from agentci_core.gate.permutation import PermutationTest

Stratum = tuple[tuple[tuple[int, ...], int, bool], int]
_MOST_MARKS = 24  # coarser marks keep the exact distribution small


class Pair(NamedTuple):
    """One scenario's old and new values, for each of the measures under test."""

    before: tuple[Values, ...]
    now: tuple[Values, ...]
    old_has_a_pass: bool = False

    @property
    def drop(self) -> float:
        old, new = self.before, self.now
        return (sum(map(sum, old)) / len(old[0]) - sum(map(sum, new)) / len(new[0])) / len(old)


@lru_cache(maxsize=65536)
def _pass_stratum(pair: Pair) -> Stratum | None:
    (before,), (now,) = pair.before, pair.now
    passes, trials = int(sum(before) + sum(now)), len(before) + len(now)
    if passes in (0, trials):
        return None
    # The score test for "every pass may turn into a failure": a failure says most where passing is the rule.
    weight = round(2 / (1 - passes / (trials + 1)) ** 0.8)
    marks = (0,) * (trials - passes) + (weight,) * passes
    return (marks, len(now), pair.old_has_a_pass), weight * int(sum(now))


def _graded_stratum(pair: Pair, min_effect: float) -> Stratum | None:
    """A trial's mark is its wins less its losses against the others. Less than `min_effect` apart is a tie."""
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


class Look:
    def __init__(self, pairs: Sequence[Pair], *, graded: bool, min_effect: float) -> None:
        self.drops = [pair.drop for pair in pairs]
        self.total_drop = sum(self.drops)
        self.graded = graded
        strata = (_graded_stratum(pair, min_effect) if graded else _pass_stratum(pair) for pair in pairs)
        self._strata = [stratum for stratum in strata if stratum]

    @cached_property
    def _test(self) -> "PermutationTest":
        from agentci_core.gate.permutation import PermutationTest, Shape

        return PermutationTest((Shape(*shape), seen) for shape, seen in self._strata)

    @property
    def z(self) -> float:
        return self._test.z if self._strata else 0.0

    @cached_property
    def p_value(self) -> float:
        return self._test.p_value() if self._strata else 1.0


def look_at(
    sides: Iterable[tuple[Subject, Samples, Samples]], standard: Standard, *, graded: bool, selected: bool = False
) -> Look:
    """Compares each scenario's old and new samples, in their passes or in their graded scores.

    `selected` says that scenarios were left out because their stored trials never passed, which the test allows for.
    """
    pairs = [
        Pair(
            tuple([old.measures[name] for name in names]),
            tuple([now.measures[name] for name in names]),
            old_has_a_pass=selected and bool(subject.earlier.size or (subject.stored.size and not subject.graded)),
        )
        for subject, old, now in sides
        if (names := ([] if subject.earlier else subject.graded) if graded else [PASS])
    ]
    return Look(pairs, graded=graded, min_effect=standard.policy.baselines.min_effect)
