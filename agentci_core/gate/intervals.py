"""Computes confidence intervals for reports."""

from collections.abc import Sequence
from math import sqrt

_Z = 1.959964


def wilson(share: float, size: float) -> tuple[float, float]:
    """Returns Wilson's 95% interval for a proportion that was seen in `size` observations."""
    pull = _Z**2 / size
    half_width = sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = (share + pull / 2 - half_width) / (1 + pull), (share + pull / 2 + half_width) / (1 + pull)
    return round(max(0.0, low), 6), round(high, 6)


def interval_of_mean(values: Sequence[float]) -> tuple[float, float]:
    """Returns a 95% interval for the mean of values from 0 to 1. It is Wilson's if each of them is 0 or 1.

    Values in between vary less, and so count as more observations. One imagined value of the greatest variance keeps
    equal values from looking certain.
    """
    size, share = len(values), sum(values) / len(values)
    greatest = share * (1 - share)
    variance = (sum((value - share) ** 2 for value in values) + greatest) / (size + 1)
    return wilson(share, size * greatest / variance if greatest > 0 else size)
