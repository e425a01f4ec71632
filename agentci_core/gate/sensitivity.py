"""The smallest fall in the suite's pass rate that a run would probably have caught."""

from collections.abc import Sequence
from math import erf, sqrt

from agentci_core.gate.samples import Samples
from agentci_core.gate.standard import Standard
from agentci_core.gate.suite import GO_ON_ABOVE, SMALLEST_DROP, look_level, look_sizes

_POWER = 0.8


def detectable_drop(references: Sequence[Samples], standard: Standard, *, any_graded: bool) -> float | None:
    """By the normal approximation, for a fall that scales every scenario's rate. None if no fall would be caught."""
    from statistics import NormalDist

    total = sum(reference.passes / reference.size for reference in references)
    if not total:
        return None
    # Unbiased for p(1 - p), except from a single trial, where the worst case has to do.
    spreads = [r.passes * r.failures / (r.size * (r.size - 1)) if r.size > 1 else 0.25 for r in references]
    spread = sum(spreads)
    baseline_variance = sum(each / reference.size for each, reference in zip(spreads, references, strict=True))
    baseline_size = sum(reference.size for reference in references) / len(references)
    sizes = look_sizes(standard)
    needed = -NormalDist().inv_cdf(look_level(standard, sizes, sizes[-1], graded=False, any_graded=any_graded))

    def chance(lost: float, rounds: int, z: float) -> float:
        def variance_at(kept: float) -> float:
            return kept * total - kept**2 * max(0.0, total - spread)

        pooled = 1 - lost * rounds / (rounds + baseline_size)
        unchanged = sqrt(variance_at(pooled) * (1 / rounds + 1 / baseline_size))
        changed = sqrt(variance_at(1 - lost) / rounds + baseline_variance + 1e-9)
        return (1 + erf((lost * total - z * unchanged) / changed / sqrt(2))) / 2

    for percent in range(1, 101):
        lost = percent / 100
        goes_on = chance(lost, sizes[0], GO_ON_ABOVE[0]) if len(sizes) > 1 else 1
        if (
            lost * total >= 1.5 * SMALLEST_DROP * len(references)
            and goes_on * chance(lost, sizes[-1], needed) >= _POWER
        ):
            return lost * total / len(references)
    return None
