"""Implements an exact permutation test, stratified by scenario.

Each trial has an integer mark, and the statistic is the sum of the new trials' marks. If nothing changed, any of a
scenario's trials could equally have been the new ones. That gives each scenario a null distribution, and the suite's is
their convolution.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from agentci_core.gate.suite_comparison import StratumShape

_NEGLIGIBLE = 1e-18


class _Distribution(NamedTuple):
    """A distribution over the integers from `start` upwards."""

    start: int
    chances: NDArray[np.float64]


@lru_cache(maxsize=65536)
def _null(shape: "StratumShape") -> _Distribution:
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
    return _Distribution(0, counts / counts.sum())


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


def permutation_p_value(strata: Sequence[tuple["StratumShape", int]]) -> float:
    """Returns the chance of a sum this low or lower, if nothing changed.

    `strata` gives each scenario's shape with the sum of its new trials' marks.
    """
    seen = sum(total for _, total in strata)
    parts = [_copies(_null(shape), count) for shape, count in Counter(shape for shape, _ in strata).items()]
    while len(parts) > 1:  # in pairs, so that few convolutions are of long arrays
        parts = [_add(*parts[at : at + 2]) if at + 1 < len(parts) else parts[at] for at in range(0, len(parts), 2)]
    start, chances = parts[0]
    return min(1.0, max(_NEGLIGIBLE * 1e6, float(chances[: max(0, seen - start + 1)].sum())))
