"""Estimates how far a variant's pass rate is from the reference's, from pairs of trials that ran side by side.

A scenario is repeated with a chance that depends on earlier results, and each pair is weighted by the inverse of that
chance (Horvitz and Thompson's estimator). So the estimate is for the whole suite, whichever scenarios were repeated.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import sqrt
from typing import NamedTuple


class TrialPair(NamedTuple):
    """One trial of the variant beside one of the reference."""

    scenario_id: str
    weight: float
    gain: int | None
    """1 if only the variant passed, -1 if only the reference did, 0 if they agree, and None if either is unscored."""


@dataclass
class PairedDifference:
    """The variant's pass rate minus the reference's, over the scenarios that both have a result for."""

    rounds: int = 0
    empty_rounds: int = 0
    """How many of the latest rounds gave no scored pair."""
    scored: Counter[str] = field(default_factory=Counter)
    """The number of scored pairs of each scenario."""
    _total: float = 0
    _squares: float = 0
    _size: float = 0

    def add_round(self, pairs: Sequence[TrialPair], size: float) -> None:
        """Adds a round whose weights add up to `size` on average."""
        gains = [(pair.weight, pair.gain) for pair in pairs if pair.gain is not None]
        self.rounds += 1
        self.empty_rounds = 0 if gains else self.empty_rounds + 1
        self.scored.update(pair.scenario_id for pair in pairs if pair.gain is not None)
        if gains:
            size *= sum(weight for weight, _ in gains) / sum(pair.weight for pair in pairs)
            self._total += sum(weight * gain for weight, gain in gains)
            self._squares += sum((weight * gain) ** 2 for weight, gain in gains)
            self._size += size

    @property
    def estimate(self) -> float:
        return max(-1, min(1, self._total / self._size))

    @property
    def variance(self) -> float:
        """McNemar's variance, which is right if the two are equal and too large otherwise."""
        return self._squares / self._size**2

    @property
    def step(self) -> float:
        """How much one more disagreeing pair would move the estimate."""
        return 1 / self._size

    def interval(self, z: float) -> tuple[float, float]:
        """Returns a score interval, which like Wilson's has a width even if no pair disagreed."""
        return -self._upper_end(-self.estimate, z), self._upper_end(self.estimate, z)

    def _upper_end(self, estimate: float, z: float) -> float:
        """Finds the difference that is z of its own standard errors above the estimate.

        One that is further from 0 than the estimate needs more disagreeing pairs, which add to the variance.
        """
        pull = z * z * self.step
        for added in (0, pull):
            half_slope = estimate + added / 2
            constant = estimate**2 - z * z * self.variance + added * abs(estimate)
            end = (half_slope + sqrt(max(0, half_slope**2 - (1 + pull) * constant))) / (1 + pull)
            if end < -estimate:
                break
        return min(1, max(estimate, end))
