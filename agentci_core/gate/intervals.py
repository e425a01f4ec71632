"""Computes confidence intervals for reports."""

from math import sqrt

_Z = 1.959964


def wilson(share: float, size: float) -> tuple[float, float]:
    """Returns Wilson's 95% interval for a proportion that was seen in `size` observations."""
    pull = _Z**2 / size
    half_width = sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = (share + pull / 2 - half_width) / (1 + pull), (share + pull / 2 + half_width) / (1 + pull)
    return round(max(0.0, low), 6), round(high, 6)
