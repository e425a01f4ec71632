"""When a fall of the whole suite began."""

from collections.abc import Sequence
from itertools import combinations

from agentci_core.model.acceptance import Change

_PLAUSIBLE = 9.0  # how much worse than the best a fit may be, in chi-squared


def last_unchanged(changes: Sequence[Change]) -> tuple[int, int]:
    """The positions of the last run that surely came before the fall, and of the last that most likely did; or -1.

    Fits "level, then a slope, then level again" for every start and end, for the earliest start that fits and the best.
    """
    sizes = [change.size for change in changes]
    weights = [1 / max(change.noise, 1e-3) ** 2 for change in changes]
    gains: dict[int, float] = {}
    for start, end in combinations(range(-1, len(changes)), 2):
        shape = [min(1.0, max(0.0, (at - start) / (end - start))) for at in range(len(changes))]
        along = sum(weight * part * size for weight, part, size in zip(weights, shape, sizes, strict=True))
        length = sum(weight * part * part for weight, part in zip(weights, shape, strict=True))
        gains[start] = max(gains.get(start, 0), min(along, 0) ** 2 / length)
    best = max(gains, key=gains.__getitem__, default=-1)
    return min((start for start, gain in gains.items() if gain >= gains[best] - _PLAUSIBLE), default=-1), best
