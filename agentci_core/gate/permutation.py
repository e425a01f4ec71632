"""Implements an exact permutation test, stratified by scenario.

Each trial has an integer mark, and the statistic is the sum of the new trials' marks. If nothing changed, any of a
scenario's trials could equally have been the new ones. That gives each scenario a null distribution, and the suite's is
their convolution.
"""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_NEGLIGIBLE = 1e-18


class StratumShape(NamedTuple):
    """All that one scenario's null distribution depends on. Scenarios of the same shape share the computation."""

    marks: tuple[int, ...]
    """The mark of each trial, old or new, ascending from 0."""
    new: int
    """How many of the trials are new."""
    old_has_a_pass: bool
    """Whether the scenario was selected for having a pass in its baseline. Relabellings with none are then left out."""


class _Distribution(NamedTuple):
    """A distribution over the integers from `start` upwards."""

    start: int
    chances: NDArray[np.float64]


class _Null(NamedTuple):
    distribution: _Distribution
    mean: float
    variance: float


@lru_cache(maxsize=65536)
def _null(shape: StratumShape) -> _Null:
    """Computes the null distribution of one scenario's sum, by counting the subsets of its marks."""
    marks, new, old_has_a_pass = shape
    width = sum(marks[-new:]) + 1
    ways = np.zeros((new + 1, width))
    ways[0, 0] = 1
    for mark in marks:
        ways[1:, mark:] += ways[:-1, : width - mark].copy()
    counts = ways[new]
    if old_has_a_pass:
        counts[sum(marks) :] = 0
    chances = counts / counts.sum()
    sums = np.arange(width)
    mean = float(chances @ sums)
    return _Null(_Distribution(0, chances), mean, float(chances @ (sums - mean) ** 2))


def _add(first: _Distribution, second: _Distribution) -> _Distribution:
    """Convolves two distributions, and trims negligible tails from a long result."""
    chances = np.convolve(first.chances, second.chances).astype(np.float64, copy=False)
    if len(chances) < 256:
        return _Distribution(first.start + second.start, chances)
    kept = np.flatnonzero(chances > _NEGLIGIBLE)
    return _Distribution(first.start + second.start + int(kept[0]), chances[kept[0] : kept[-1] + 1])


def _copies(distribution: _Distribution, count: int) -> _Distribution:
    """Convolves `count` copies of a distribution, by repeated doubling."""
    if count == 1:
        return distribution
    half = _copies(distribution, count // 2)
    return _add(_add(half, half), distribution) if count % 2 else _add(half, half)


class PermutationTest:
    """Tests whether the new trials' marks are lower than chance allows. `z` is cheap, and `p_value` is exact."""

    def __init__(self, strata: Iterable[tuple[StratumShape, int]]) -> None:
        """`strata` gives each scenario's shape with the sum of its new trials' marks."""
        self._shapes: Counter[StratumShape] = Counter()
        self._seen = 0
        for shape, seen in strata:
            self._shapes[shape] += 1
            self._seen += seen
        nulls = [(_null(shape), count) for shape, count in self._shapes.items()]
        expected = sum(null.mean * count for null, count in nulls)
        variance = sum(null.variance * count for null, count in nulls)
        self.z = (expected - self._seen) / sqrt(variance) if variance > 1e-9 else 0.0
        """By how many standard deviations the new trials fall short."""

    def p_value(self) -> float:
        """Returns the chance of a sum this low or lower, if nothing changed."""
        parts = [_copies(_null(shape).distribution, count) for shape, count in self._shapes.items()]
        while len(parts) > 1:  # in pairs, so that few convolutions are of long arrays
            parts = [_add(*parts[at : at + 2]) if at + 1 < len(parts) else parts[at] for at in range(0, len(parts), 2)]
        start, chances = parts[0]
        return min(1.0, max(_NEGLIGIBLE * 1e6, float(chances[: max(0, self._seen - start + 1)].sum())))
