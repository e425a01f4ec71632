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
        estimate = self.estimate
        low, high = estimate - self._reach(z, max(0, 2 * estimate)), estimate + self._reach(z, max(0, -2 * estimate))
        return max(-1, low), min(1, high)

    def _reach(self, z: float, free: float) -> float:
        """Solves for one side. A difference more than `free` away needs more disagreements, and so more variance."""
        if (plain := z * sqrt(self.variance)) < free:
            return plain
        pull = z * z * self.step
        return (pull + sqrt(pull**2 + 4 * (plain**2 - pull * free))) / 2
