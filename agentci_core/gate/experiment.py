"""Plans an experiment: which variants and scenarios to run next, and what each variant is against the first.

The first round runs every scenario on every variant. Later rounds run only the variants that are still open, beside the
first, and mostly on the scenarios whose results vary. docs/internals/experiments.md has the method and its error rates.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import floor, sqrt
from random import Random
from statistics import NormalDist, harmonic_mean
from typing import NamedTuple

from agentci_core.gate.paired import PairedDifference, TrialPair
from agentci_core.model.experiment import VariantFinding

FALSE_FINDINGS = 0.05
"""The allowed chance that any of several equal variants is called better or worse."""
FALSE_ASSURANCES = 0.05
"""The chance that is aimed at for calling a variant no worse, although it is worse by the margin."""
DEFAULT_MARGIN = 0.1

_TRIES = 2
"""After this many rounds without a result, a scenario or a variant is given up."""
# The rest were set by simulation. benchmarks/experiment.py measures the error rates that they give.
_SETTLED_AT = 3.5
"""A comparison rarely goes on once the margin is this many standard errors."""
_COST_OF_LOOKS, _COST_OF_LOOKS_FOR_MARGIN = 0.8, 0.5
"""With K looks at the results, each look gets the allowed error divided by K to this power."""
_STILL_PROMISING = 1.3
"""A variant that is no worse goes on while it is within this many standard errors of being better by the margin."""
_LOOKS_FOR_FULL_ROUNDS = 8
"""If fewer rounds than this are foreseen, each is made smaller, so that the last one buys no more than is needed."""
_PRIOR_TRIALS, _MAY_BREAK = 0.05, 0.1
"""How far a scenario's results so far are doubted, and the chance that a worse variant breaks one that passes."""

Outcomes = Mapping[tuple[int, str], Sequence[bool | None]]
"""Whether each of a round's trials passed, by variant and scenario. An unscored one is None."""


@dataclass(frozen=True)
class ExperimentRound:
    """The trials that are to run next. Each of the variants runs each of them."""

    variants: list[int]
    """Their places among all variants. The first is always 0, the reference."""
    trials: dict[str, int]
    """The number of trials of each scenario that was drawn, in random order."""
    repeat: bool
    weights: dict[str, float]
    """What a pair of each scenario counts for."""
    size: float
    """What the weights add up to on average. They are scaled so that a pair which disagrees weighs about 1."""


class Standing(NamedTuple):
    """What is known of one variant against the reference."""

    finding: VariantFinding
    settled: bool
    """Whether more trials are not worth their cost."""
    difference: float | None = None
    interval: tuple[float, float] | None = None
    uncompared: int = 0
    """The scenarios without a scored pair. The interval allows for any result in them."""


class ExperimentPlanner:
    """Call `next_round`, run its trials and `record` them, until there is no next round."""

    def __init__(
        self, variants: int, planned: Mapping[str, int], *, margin: float, max_runs: int, random: Random
    ) -> None:
        """`planned` has the number of trials that each scenario gets in the first round."""
        self._planned, self._margin, self._random = dict(planned), margin, random
        self._most_rounds = max(1, max_runs - max(planned.values()) + 1)
        self._rounds = 0
        self._differences = {variant: PairedDifference() for variant in range(1, variants)}
        self._results: dict[tuple[int, str], list[bool]] = {
            (variant, name): [] for variant in range(variants) for name in planned
        }

    def next_round(self) -> ExperimentRound | None:
        if not self._rounds:
            usual = harmonic_mean(list(self._planned.values()))
            weights = {name: usual / count for name, count in self._planned.items()}
            trials = {name: self._planned[name] for name in self._shuffled(list(weights))}
            size = usual * len(weights)
            return ExperimentRound([0, *self._differences], trials, False, weights, size)
        standings = {variant: self.standing(variant) for variant in self._differences}
        running = [variant for variant, standing in standings.items() if not standing.settled]
        if not running or self._rounds >= self._most_rounds:
            return None
        alike = [0, *(variant for variant, standing in standings.items() if standing.finding != "worse")]
        return self._repeats(running, alike)

    def leave_out(self, names: Collection[str]) -> None:
        """Forgets scenarios that no variant has a result for, such as tests that their runner skips."""
        self._planned = {name: count for name, count in self._planned.items() if name not in names}

    def record(self, done: ExperimentRound, outcomes: Outcomes) -> None:
        """Takes a round's results. Trials that never ran must be given as unscored."""
        self._rounds += 1
        for key, results in outcomes.items():
            self._results[key] += [passed for passed in results if passed is not None]
        for variant in done.variants[1:]:
            pairs = [
                TrialPair(name, done.weights[name], None if own is None or first is None else own - first)
                for name in done.trials
                for first, own in zip(outcomes[0, name], outcomes[variant, name], strict=True)
            ]
            self._differences[variant].add_round(pairs, done.size)

    def standing(self, variant: int) -> Standing:
        difference = self._differences[variant]
        lacking = len(self._planned) - len(difference.scored)
        is_silent = difference.empty_rounds >= _TRIES
        if not difference.scored:
            return Standing("unknown", is_silent, uncompared=lacking)
        finding, settled, interval = self._assess(difference, lacking / len(self._planned))
        if lacking and not settled and difference.rounds >= _TRIES:  # no number of repeats makes up for those
            settled = self._assess(difference, 0)[1]
        return Standing(finding, settled or is_silent, difference.estimate, interval, lacking)

    def _assess(self, difference: PairedDifference, unseen: float) -> tuple[VariantFinding, bool, tuple[float, float]]:
        """Gives the finding, whether it is settled, and the interval. `unseen` is the share of uncompared scenarios."""
        margin, estimate, error = self._margin, difference.estimate, sqrt(difference.variance)
        each_side = FALSE_FINDINGS / 2 / len(self._differences)
        proof = _z(each_side / self._looks(difference) ** _COST_OF_LOOKS)
        looks = self._looks(difference, at_margin=True)
        low, high = difference.interval(min(proof, _z(FALSE_ASSURANCES / looks**_COST_OF_LOOKS_FOR_MARGIN)))
        interval = (1 - unseen) * low - unseen, (1 - unseen) * high + unseen
        if (1 - unseen) * (abs(estimate) - proof * error) > unseen:
            return "better" if estimate > 0 else "worse", True, interval
        if interval[0] > -margin:
            return "no_worse", estimate + _STILL_PROMISING * error < margin, interval
        return "unknown", False, interval

    def _looks(self, difference: PairedDifference, *, at_margin: bool = False) -> float:
        """Foresees how often the results will be looked at. It does not depend on which side is ahead.

        With `at_margin`, it supposes at least the disagreements that a loss of the margin would bring.
        """
        if not difference.scored:
            return self._most_rounds
        variance_of_a_round = max(difference.variance, at_margin * difference.step * self._margin) * difference.rounds
        return min(self._most_rounds, max(1, variance_of_a_round * (_SETTLED_AT / self._margin) ** 2))

    def _repeats(self, running: list[int], alike: list[int]) -> ExperimentRound:
        """Draws each scenario with a chance in proportion to its standard deviation, which is Neyman's allocation."""
        compared = [self._differences[variant].scored for variant in running]
        names = [name for name in self._planned if self._rounds < _TRIES or any(name in each for each in compared)]
        variances = {name: self._disagreement(name, alike) for name in names}
        highest = max(variances.values())
        spreads = {name: sqrt(variance / highest) for name, variance in variances.items()}
        looks = max(self._looks(self._differences[variant], at_margin=True) for variant in running)
        share = min(1, max(looks / min(self._most_rounds, _LOOKS_FOR_FULL_ROUNDS), 2 / sum(spreads.values())))
        chances = {name: share * spreads[name] if all(name in each for each in compared) else 1 for name in names}
        worth = sum(variances.values()) / sum(variances[name] / chances[name] for name in names)
        weights = {name: worth / chances[name] for name in self._shuffled(self._draw(chances))}
        return ExperimentRound([0, *running], dict.fromkeys(weights, 1), True, weights, worth * len(names))

    def _disagreement(self, name: str, variants: list[int]) -> float:
        """Guesses the chance that a pair disagrees. One that always passed may yet break in a worse variant."""
        results = [passed for variant in variants for passed in self._results[variant, name]]
        rate = (sum(results) + _PRIOR_TRIALS) / (len(results) + 2 * _PRIOR_TRIALS)
        return 2 * rate * (1 - rate) + _MAY_BREAK * rate

    def _draw(self, chances: Mapping[str, float]) -> list[str]:
        """Samples systematically, which gives each scenario its chance and keeps the round's size steady."""
        drawn, reached = [], self._random.random()
        for name in self._shuffled(list(chances)):
            if chances[name] >= 1 or floor(reached + chances[name]) > floor(reached):
                drawn.append(name)
            reached += chances[name]
        return drawn

    def _shuffled(self, names: list[str]) -> list[str]:
        return self._random.sample(names, len(names))


def _z(chance: float) -> float:
    return -NormalDist().inv_cdf(chance)
