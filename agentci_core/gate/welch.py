"""Computes an exact permutation p-value for Welch's statistic.

The textbook p-value assumes normal scores. Agents' scores are mostly 0 or 1, where it raises too many false alarms. The
relabellings are counted by their sums, since there are too many to list as SciPy's exact test would.
"""

from collections import Counter
from functools import lru_cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from agentci_core.gate.samples import Values

_STEPS = 50  # scores are rounded to 0.02, which keeps the enumeration small
_NEWEST = 15  # and so does using only this many baseline trials

Floats = NDArray[np.float64]


def _statistic(sums: Floats, squares: Floats, levels: list[int], size: int) -> Floats:
    """Computes Welch's t for each way of picking `size` of `levels` as the baseline, given that pick's sums."""
    rest = len(levels) - size
    rest_sums, rest_squares = sum(levels) - sums, sum(level * level for level in levels) - squares
    variance = (squares - sums**2 / size) / (size * max(size - 1, 1))
    variance += (rest_squares - rest_sums**2 / rest) / (rest * max(rest - 1, 1))
    # The floor orders two constant samples by their difference, where the textbook divides by zero.
    return (sums / size - rest_sums / rest) / np.sqrt(np.maximum(variance, 1e-12))


def _picks(levels: list[int], size: int) -> tuple[Floats, Floats, Floats]:
    """Lists every distinct sum and sum of squares of `size` of `levels`, with the number of picks that give it."""
    square_span = size * _STEPS**2 + 1
    count_unit = (size * _STEPS + 1) * square_span
    keys, ways = np.zeros(1, np.int64), np.ones(1)  # a key packs count, sum and sum of squares
    for level, copies in Counter(levels).items():
        taken = np.arange(min(copies, size) + 1)
        grown = (keys[:, None] + taken * (count_unit + level * square_span + level * level)).ravel()
        weights = (ways[:, None] * [float(comb(copies, int(count))) for count in taken]).ravel()
        fits = grown < (size + 1) * count_unit
        keys, position = np.unique(grown[fits], return_inverse=True)
        ways = np.bincount(position, weights[fits]).astype(float)
    whole = keys >= size * count_unit
    sums, squares = np.divmod(keys[whole] - size * count_unit, square_span)
    return sums.astype(float), squares.astype(float), ways[whole]


@lru_cache(maxsize=1024)
def welch_p_value(before: Values, now: Values) -> float:
    """Returns the one-sided p-value: the share of relabellings in which the baseline is at least this far ahead."""
    old = [round(value * _STEPS) for value in before[-_NEWEST:]]
    levels = old + [round(value * _STEPS) for value in now]
    seen = _statistic(np.array([sum(old)], float), np.array([sum(x * x for x in old)], float), levels, len(old))[0]
    sums, squares, ways = _picks(levels, len(old))
    as_extreme = _statistic(sums, squares, levels, len(old)) >= seen - 1e-9 * abs(seen) - 1e-9
    return float(ways[as_extreme].sum() / ways.sum())
