"""Chooses judges and a threshold on one half of the labels, and reports on the other."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import inf
from typing import Literal

from pydantic import Field

from agentci_core.model.base import Record
from agentci_core.model.usage import Usage
from agentci_core.scoring.calibration.agreement import Agreement, Graded, measure_agreement, noise, repeatability
from agentci_core.scoring.calibration.examples import Pair
from agentci_core.scoring.calibration.readings import Item

_THRESHOLDS = [step / 20 for step in range(1, 21)]


class Candidate(Record):
    """A judge or a panel."""

    judges: list[str]
    overall: Agreement
    """On all examples, at their present thresholds."""
    repeatability: float | None
    noise: float | None
    cost_usd: float | None
    """Of judging one output once, with every member asked."""
    threshold: float | None
    """The best on the first half. None for pairs."""
    chosen_on: Agreement
    held_out: Agreement
    """On the second half, at `threshold`."""


class Calibration(Record):
    schema_version: Literal[1] = 1
    kind: Literal["single", "pairs"]
    keep: Candidate
    candidates: list[Candidate]
    """Best first, as the first half ranks them."""
    notes: list[str] = Field(default_factory=list)
    usage: Usage = Field(default_factory=Usage)


def calibrate(items: Sequence[Item], judges: Sequence[str], costs: Mapping[str, float]) -> Calibration:
    """Ranks each judge, each panel of three and the whole panel. Both `halves` of the items must hold both labels."""
    first, second = halves(items)
    panels = dict.fromkeys([*combinations(judges, 1), *combinations(judges, 3), tuple(judges)])
    candidates = sorted((_assess(panel, first, second, costs) for panel in panels), key=_rank)
    kind: Literal["single", "pairs"] = "pairs" if isinstance(items[0].example, Pair) else "single"
    return Calibration(kind=kind, keep=candidates[0], candidates=candidates)


def halves(items: Sequence[Item]) -> tuple[list[Item], list[Item]]:
    """Deals inputs out in turn, those with like labels together, so that both halves get their share of each label.

    The outputs of one input stay in one half, and the file's order plays no part.
    """
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(item.question, []).append(item)
    order = sorted(groups, key=lambda key: (sum(item.example.good for item in groups[key]) / len(groups[key]), key))
    first, second = ([item for key in order[start::2] for item in groups[key]] for start in (0, 1))
    return first, second


def _assess(panel: Sequence[str], first: list[Item], second: list[Item], costs: Mapping[str, float]) -> Candidate:
    chosen_on, held_out = ([Graded.of(item, panel) for item in half] for half in (first, second))
    everything = chosen_on + held_out
    threshold = None if everything[0].threshold is None else _best_threshold(chosen_on)
    return Candidate(
        judges=list(panel),
        overall=measure_agreement(everything),
        repeatability=repeatability(everything),
        noise=noise(everything),
        cost_usd=sum(costs[judge] for judge in panel) if costs.keys() >= set(panel) else None,
        threshold=threshold,
        chosen_on=measure_agreement(chosen_on, threshold),
        held_out=measure_agreement(held_out, threshold),
    )


def _best_threshold(examples: Sequence[Graded]) -> float:
    """Returns the middle one of the thresholds with the highest kappa, which leaves the most room on either side."""
    kappas = {threshold: measure_agreement(examples, threshold).kappa or 0 for threshold in _THRESHOLDS}
    best = [threshold for threshold, kappa in kappas.items() if kappa == max(kappas.values())]
    return best[len(best) // 2]


def _rank(candidate: Candidate) -> tuple[float, int, float]:
    # Kappa, not agreement: where nearly everything is good, passing everything agrees nearly always.
    cost = inf if candidate.cost_usd is None else candidate.cost_usd
    return -(candidate.chosen_on.kappa or 0), len(candidate.judges), cost
