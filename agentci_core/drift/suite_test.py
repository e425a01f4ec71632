"""Tests the suite as a whole for a drop that has lasted for several runs, and for its end.

A drop needs two proofs. The runs' means must show that it is more than the noise between whole runs, and the trials
must show that it is more than the noise between trials.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

from agentci_core.gate.run_noise import RunDrop, RunMean, drops_over_runs
from agentci_core.gate.samples import Samples, ScenarioState, TrialRequest, mean
from agentci_core.gate.suite_comparison import OldAndNew, SuiteComparison
from agentci_core.gate.suite_rules import SMALLEST_DROP
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.acceptance import MeanChange
from agentci_core.model.drift import DriftKind, ScheduledRun, SuiteDrift
from agentci_core.model.scenario import ANSWERED, PASS

KINDS: tuple[DriftKind, ...] = ("pass rate", "graded scores")
RECENT = 20
"""How many trials of earlier runs each scenario keeps."""
_EXTRA_TRIALS = (0, 4)
"""How many trials beyond `num_runs` each scenario has in an ordinary run, and in one that looks low."""
_TO_RECOVER = (0, 2, 7, 14)
_LOOKS_LOW = 0.02
"""The p-value up to which a run gets the extra trials."""
_FEWEST_RUNS = 2
"""One run alone may be a provider's bad day, however low it is."""
_COMPARISON_SHARE = 0.16
"""Each comparison's share of the level. They share most of their runs, so it is set by simulation, not Bonferroni."""
_DOUBT = 2.0
"""The z from which trials look too low to join the reference."""
_AS_GOOD = 0.75
"""A recovered suite may lie this many standard errors below its reference."""
_CLEAR = 3.5
"""A recovery is accepted early once it is this many standard errors better than half the drop."""


class ScenarioSides(NamedTuple):
    """One scenario's old and new trials."""

    scenario: ScenarioState
    before: Samples
    now: Samples


class Proof(NamedTuple):
    """A proved drop in the last `runs` runs. The comparison used `window` earlier trials and `rounds` of today's."""

    kind: DriftKind
    runs: int
    window: int
    rounds: int
    comparison: SuiteComparison


class DropSearch(NamedTuple):
    """The state of the search for a drop: the trials that it needs next, or what it found."""

    wants: list[TrialRequest]
    rounds: int
    proof: Proof | None = None
    low: bool = False
    """Whether the latest runs look lower than the earlier ones."""


def pair_of(kind: DriftKind, before: Samples, now: Samples, graded: Sequence[str] | None = None) -> OldAndNew | None:
    """Picks one scenario's values for a test of this kind. Returns None if it has no graded scores to test."""
    if graded is None:  # of a scenario that the suite no longer has
        graded = [name for name in before.measures if name not in (PASS, ANSWERED)]
    if kind == "pass rate":
        # Only the counts matter, so the many scenarios with the same counts share one cached result.
        return _pass_pair(before.passes, before.size, now.passes, now.size, not graded)
    old, new = (tuple([side.measures[name] for name in graded]) for side in (before, now))
    return OldAndNew(old, new) if graded else None


@lru_cache(maxsize=65536)
def _pass_pair(passed: int, before: int, passes: int, now: int, only_if_it_passed: bool) -> OldAndNew:
    old, new = ((0.0,) * (size - ones) + (1.0,) * ones for ones, size in ((passed, before), (passes, now)))
    return OldAndNew((old,), (new,), only_if_it_passed and passed > 0)


def _pairs(kind: DriftKind, sides: Iterable[ScenarioSides]) -> list[OldAndNew]:
    if kind == "graded scores":
        sides = (side for side in sides if side.scenario.graded)
    return [pair for scenario, before, now in sides if (pair := pair_of(kind, before, now, scenario.graded))]


def compare_suite(kind: DriftKind, sides: Iterable[ScenarioSides], thresholds: Thresholds) -> SuiteComparison:
    """Compares the scenarios that have anything to lose, with the gate's permutation test."""
    min_effect = thresholds.policy.baselines.min_effect
    return SuiteComparison(
        _pairs(kind, filter(_can_drop, sides)), graded=kind == "graded scores", min_effect=min_effect
    )


def _can_drop(side: ScenarioSides) -> bool:
    return bool(side.before.passes or side.scenario.graded)


def _level(thresholds: Thresholds) -> float:
    return thresholds.suite_level * _COMPARISON_SHARE


def is_proved(comparison: SuiteComparison, thresholds: Thresholds) -> bool:
    return comparison.z > 2 and thresholds.matters(comparison.total_drop) and comparison.p_value <= _level(thresholds)


@lru_cache(maxsize=65536)
def _figures(pair: OldAndNew) -> tuple[float, float, float, float]:
    """Returns one scenario's old mean, its drop, the variance of that drop, and the variance of one trial."""
    old, new = ([mean(trial) for trial in zip(*side, strict=True)] for side in (pair.before, pair.now))
    middle = mean(old + new)
    spread = sum((value - middle) ** 2 for value in old + new) / (len(old) + len(new) - 1)
    return mean(old), pair.drop, spread * (1 / len(old) + 1 / len(new)), spread


def change_of(kind: DriftKind, sides: Iterable[ScenarioSides]) -> tuple[float, MeanChange] | None:
    """Returns the reference's mean and the change from it, or None if no scenario has values of this kind."""
    if not (figures := list(map(_figures, _pairs(kind, sides)))):
        return None
    before, drop, variance, _ = map(sum, zip(*figures, strict=True))
    return before / len(figures), MeanChange(size=-drop / len(figures), noise=sqrt(variance) / len(figures))


def with_window(scenario: ScenarioState, recent: Samples, window: int, rounds: int) -> ScenarioSides:
    """Pairs the reference with the newest `window` trials of earlier runs and the first `rounds` of today's."""
    today = scenario.head.first(rounds)
    return ScenarioSides(
        scenario, scenario.stored, recent.newest(window).joined(today) if window and recent.size else today
    )


def _stage_sizes(thresholds: Thresholds, extras: Sequence[int]) -> list[int]:
    """Lists how many trials each scenario has at each stage."""
    policy = thresholds.policy
    return sorted({min(policy.num_runs + extra, policy.max_runs) for extra in extras})


def find_drop(
    members: Mapping[ScenarioState, Samples], earlier: Sequence[ScheduledRun], thresholds: Thresholds
) -> DropSearch:
    """Compares the latest runs with those before them. If they look low, it first asks for more of today's trials.

    `members` maps each scenario, whose planned trials have run, to its trials from the `earlier` runs.
    """
    stages = _stage_sizes(thresholds, _EXTRA_TRIALS)
    repeated = [scenario for scenario in members if scenario.stored.passes or scenario.graded]

    def sides(window: int, rounds: int) -> list[ScenarioSides]:
        return [with_window(scenario, recent, window, rounds) for scenario, recent in members.items()]

    for rounds in stages:
        if wants := [TrialRequest(scenario, "head", rounds) for scenario in repeated if scenario.head.size < rounds]:
            return DropSearch(wants, stages[0])
        today, every, low = sides(0, rounds), sides(RECENT, rounds), {}
        for kind in KINDS:
            if found := change_of(kind, today):
                runs = [*_means(kind, earlier), RunMean(found[1].size, rounds)]
                low[kind] = [drop for drop in _drops(kind, every, runs) if drop.p_value <= _LOOKS_LOW]
        if not any(low.values()):
            return DropSearch([], rounds)
    for kind, drops in low.items():
        if drop := _lasting(drops, thresholds):
            window = (drop.runs - 1) * stages[0]
            lately = sides(window, rounds)
            if _is_large(kind, lately) and is_proved(comparison := compare_suite(kind, lately, thresholds), thresholds):
                return DropSearch([], rounds, Proof(kind, drop.runs, window, rounds, comparison), low=True)
    return DropSearch([], rounds, low=True)


def has_risen(
    kind: DriftKind, sides: Sequence[ScenarioSides], earlier: Sequence[ScheduledRun], thresholds: Thresholds
) -> bool:
    """Says whether the latest runs are proved higher than those before them, beyond the noise between runs."""
    mirrored = [RunMean(-run.change, run.trials) for run in _means(kind, earlier)]
    return _lasting(_drops(kind, sides, mirrored), thresholds) is not None


def _means(kind: DriftKind, runs: Iterable[ScheduledRun]) -> list[RunMean]:
    return [RunMean(run.tested[kind], run.trials) for run in runs if run.tested and kind in run.tested]


def _drops(kind: DriftKind, sides: Sequence[ScenarioSides], runs: Sequence[RunMean]) -> list[RunDrop]:
    """Lists the drops in the runs that are large enough. The reference counts as one more run, before them all."""
    if not (pairs := _pairs(kind, sides)):
        return []
    level, _, _, variance = map(sum, zip(*map(_figures, pairs), strict=True))
    reference = RunMean(0, mean([len(pair.before[0]) for pair in pairs]))
    found = drops_over_runs([reference, *runs], level / len(pairs), variance / len(pairs) ** 2)
    return [drop for drop in found if drop.size >= SMALLEST_DROP]


def _lasting(drops: Iterable[RunDrop], thresholds: Thresholds) -> RunDrop | None:
    """Picks the clearest of the drops that are proved and span several runs."""
    return min(
        (each for each in drops if each.runs >= _FEWEST_RUNS and each.p_value <= _level(thresholds)), default=None
    )


def _is_large(kind: DriftKind, sides: Sequence[ScenarioSides]) -> bool:
    """Says whether the plain mean has dropped enough. The test alone weighs scenarios unequally and leaves some out."""
    found = change_of(kind, sides)
    return found is not None and -found[1].size >= SMALLEST_DROP


def looks_worse(sides: Sequence[ScenarioSides], thresholds: Thresholds) -> bool:
    """Says whether the new trials are too low to join the reference."""
    comparisons = ((kind, compare_suite(kind, sides, thresholds)) for kind in KINDS)
    return any(comparison.z >= _DOUBT and _is_large(kind, sides) for kind, comparison in comparisons)


def check_recovery(
    drift: SuiteDrift, members: Sequence[ScenarioState], thresholds: Thresholds
) -> tuple[list[TrialRequest], bool]:
    """Tests whether the suite's drift has ended. Returns the trials still needed, and whether it has.

    Failing to find the drop again is not enough. Fresh trials must be at the reference's level, and there must be
    enough of them to have shown the drop.
    """
    members = [scenario for scenario in members if scenario.graded or drift.kind == "pass rate"]
    if drift.lost or not members:
        return [], False
    for rounds in _stage_sizes(thresholds, _TO_RECOVER):
        if wants := [TrialRequest(scenario, "head", rounds) for scenario in members if scenario.head.size < rounds]:
            return wants, False
        found = change_of(drift.kind, [ScenarioSides(s, s.stored, s.head.first(rounds)) for s in members])
        assert found
        drop, noise = -found[1].size, found[1].noise
        if drop > min(drift.size / 3, max(_AS_GOOD * noise, SMALLEST_DROP / 2)):
            return [], False
        if rounds > thresholds.policy.num_runs and drift.size / 2 - drop >= _CLEAR * noise:  # nor is half of it left
            break
    return [], True
