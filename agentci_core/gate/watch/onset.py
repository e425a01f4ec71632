"""When a fall of the whole suite began."""

from collections.abc import Sequence
from itertools import combinations

from agentci_core.model.acceptance import Change

_PLAUSIBLE = 5.0  # how much worse than the best a fit may be, in chi-squared


def last_unchanged(changes: Sequence[Change]) -> int:
    """The position of the last run that surely came before the fall, or -1.

    Fits "level, then a slope, then level again" for every start and end, and takes the earliest start that fits.
    """
    sizes = [change.size for change in changes]
    weights = [1 / max(change.noise, 1e-3) ** 2 for change in changes]
    gains: dict[int, float] = {}
    for start, end in combinations(range(-1, len(changes)), 2):
        shape = [min(1.0, max(0.0, (at - start) / (end - start))) for at in range(len(changes))]
        along = sum(weight * part * size for weight, part, size in zip(weights, shape, sizes, strict=True))
        length = sum(weight * part * part for weight, part in zip(weights, shape, strict=True))
        gains[start] = max(gains.get(start, 0), min(along, 0) ** 2 / length)
    best = max(gains.values())
    return min(start for start, gain in gains.items() if gain >= best - _PLAUSIBLE)
