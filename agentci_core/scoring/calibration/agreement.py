"""Measures how well a judge or a panel agrees with the labels, and with itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, variance

from agentci_core.gate.intervals import wilson
from agentci_core.model.base import Record
from agentci_core.scoring.calibration.examples import Pair
from agentci_core.scoring.calibration.readings import Item
from agentci_core.scoring.judges.measures import median_range


class Agreement(Record):
    examples: int
    agreement: float
    """A missing verdict counts against it."""
    interval: tuple[float, float]
    """Wilson's, at 95%."""
    kappa: float | None
    """Cohen's. None when chance alone gives full agreement."""
    false_passes: float | None
    """The share of outputs labelled fail that pass. None for pairs."""
    no_verdict: float


@dataclass(frozen=True, slots=True)
class Graded:
    """One example under one judge or panel."""

    good: bool
    threshold: float | None
    """None for a pair, which needs a majority."""
    ranges: tuple[tuple[float, float], ...]
    """For each repeat, the least and the most that its score could be, whatever the missing votes."""

    @classmethod
    def of(cls, item: Item, panel: Sequence[str]) -> "Graded":
        columns = [item.readings.get(judge) or [None] for judge in panel]
        ranges = []
        for repeat in range(max(map(len, columns))):
            votes = [vote for column in columns if (vote := column[repeat % len(column)])]
            ends = [median_range(scores, len(panel) - len(votes)) for scores in zip(*votes, strict=True)]
            low, high = map(item.measure.mean, zip(*ends, strict=True)) if votes else (0.0, 1.0)
            ranges.append((low, high))
        return cls(item.example.good, None if isinstance(item.example, Pair) else item.measure.threshold, tuple(ranges))

    def verdicts(self, threshold: float | None = None) -> list[bool | None]:
        if self.threshold is None:
            return [True if low > 0.5 else False if high < 0.5 else None for low, high in self.ranges]
        bar = threshold or self.threshold
        return [True if low >= bar else False if high < bar else None for low, high in self.ranges]


def measure_agreement(examples: Sequence[Graded], threshold: float | None = None) -> Agreement:
    """Compares verdicts with labels, at `threshold` or else at each example's own.

    Every example weighs the same, however many repeats it has.
    """
    table: dict[tuple[bool, bool | None], float] = dict.fromkeys(
        ((good, said) for good in (True, False) for said in (True, False, None)), 0.0
    )
    for example, count in Counter(examples).items():
        for verdict in example.verdicts(threshold):
            table[example.good, verdict] += count / len(example.ranges) / len(examples)
    labelled = {good: sum(table[good, said] for said in (True, False, None)) for good in (True, False)}
    observed = min(1.0, table[True, True] + table[False, False])
    chance = sum(labelled[side] * (table[True, side] + table[False, side]) for side in (True, False))
    has_failures = labelled[False] and examples[0].threshold is not None
    return Agreement(
        examples=len(examples),
        agreement=round(observed, 6),
        interval=wilson(observed, len(examples)),
        kappa=round((observed - chance) / (1 - chance), 6) if chance < 1 - 1e-9 else None,
        false_passes=round(table[False, True] / labelled[False], 6) if has_failures else None,
        no_verdict=round(table[True, None] + table[False, None], 6),
    )


def repeatability(examples: Sequence[Graded]) -> float | None:
    """Returns the share of repeated examples whose verdict never changed."""
    repeated = [example.verdicts() for example in examples if len(example.ranges) > 1]
    steady = [len(set(verdicts)) == 1 for verdicts in repeated if set(verdicts) != {None}]
    return round(fmean(steady), 6) if steady else None


def noise(examples: Sequence[Graded]) -> float | None:
    """Returns the standard deviation of the score that one and the same output gets."""
    repeats = ([low for low, high in e.ranges if low == high] for e in examples if e.threshold is not None)
    variances = [variance(scores) for scores in repeats if len(scores) > 1]
    return round(sqrt(fmean(variances)), 6) if variances else None
