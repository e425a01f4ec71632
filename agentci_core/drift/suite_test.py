"""Tests the suite as a whole against its reference, on today's trials alone and together with those of earlier runs."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

from agentci_core.gate.samples import Samples, ScenarioState, TrialRequest, mean
from agentci_core.gate.suite_comparison import OldAndNew, SuiteComparison
from agentci_core.gate.suite_rules import SMALLEST_DROP
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.acceptance import MeanChange
from agentci_core.model.drift import DriftKind, SuiteDrift
from agentci_core.model.scenario import ANSWERED, PASS

KINDS: tuple[DriftKind, ...] = ("pass rate", "graded scores")
WINDOWS = (0, 5, 20)
"""How many trials of earlier runs each comparison adds to today's. They cost nothing, and show a slow decline early."""
_EXTRA_TRIALS = (0, 2, 7)
"""How many trials beyond `num_runs` each scenario has at each stage."""
_TO_RECOVER = (*_EXTRA_TRIALS, 14)
_GO_ON_ABOVE = (1.6, 2.1)
"""The z that today's trials need for the next stage. Giving up costs little, since tomorrow's run reuses them."""
_COMPARISON_SHARE = 0.16
"""Each comparison's share of the level. They share most of their trials, so it is set by simulation, not Bonferroni."""
_AGREES = 1.0
"""The z that today's trials must show before earlier ones may prove a drop."""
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
    """The comparison that proved a drop, with how many earlier trials (`window`) and of today's (`rounds`) it used."""

    kind: DriftKind
    window: int
    rounds: int
    comparison: SuiteComparison


class DropSearch(NamedTuple):
    """The state of the search for a drop: the trials that it needs next, or what it found."""

    wants: list[TrialRequest]
    rounds: int
    proof: Proof | None = None
    doubtful: bool = False
    """Whether the trials look too low to join the reference."""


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


def is_proved(comparison: SuiteComparison, thresholds: Thresholds) -> bool:
    return (
        comparison.z > 2
        and thresholds.matters(comparison.total_drop)
        and comparison.p_value <= thresholds.suite_level * _COMPARISON_SHARE
    )


@lru_cache(maxsize=65536)
def _figures(pair: OldAndNew) -> tuple[float, float, float]:
    """Returns one scenario's old mean, its drop, and the variance of that drop."""
    old, new = ([mean(trial) for trial in zip(*side, strict=True)] for side in (pair.before, pair.now))
    middle = mean(old + new)
    spread = sum((value - middle) ** 2 for value in old + new) / (len(old) + len(new) - 1)
    return mean(old), pair.drop, spread * (1 / len(old) + 1 / len(new))


def change_of(kind: DriftKind, sides: Iterable[ScenarioSides]) -> tuple[float, MeanChange] | None:
    """Returns the reference's mean and the change from it, or None if no scenario has values of this kind."""
    if not (figures := list(map(_figures, _pairs(kind, sides)))):
        return None
    before, drop, variance = map(sum, zip(*figures, strict=True))
    return before / len(figures), MeanChange(size=-drop / len(figures), noise=sqrt(variance) / len(figures))


def with_window(scenario: ScenarioState, recent: Samples, window: int, rounds: int) -> ScenarioSides:
    """Pairs the reference with the newest `window` trials of earlier runs and the first `rounds` of today's."""
    today = scenario.head.first(rounds)
    return ScenarioSides(
        scenario, scenario.stored, recent.newest(window).joined(today) if window and recent.size else today
    )


def _stage_sizes(thresholds: Thresholds, extras: Sequence[int] = _EXTRA_TRIALS) -> list[int]:
    """Lists how many trials each scenario has at each stage."""
    policy = thresholds.policy
    return sorted({min(policy.num_runs + extra, policy.max_runs) for extra in extras})


def find_drop(members: dict[ScenarioState, Samples], thresholds: Thresholds) -> DropSearch:
    """Goes through the stages until one proves a drop, gives up, or needs trials that have not run.

    `members` maps each scenario, whose planned trials have run, to its trials from earlier runs.
    """
    stages = _stage_sizes(thresholds)
    longest = max((recent.size for recent in members.values()), default=0)
    windows = [window for window, shorter in zip(WINDOWS, (-1, *WINDOWS), strict=False) if shorter < longest]
    repeated = [scenario for scenario in members if scenario.stored.passes or scenario.graded]
    kinds = KINDS if any(scenario.graded for scenario in members) else KINDS[:1]
    for step, rounds in enumerate(stages):
        if wants := [TrialRequest(scenario, "head", rounds) for scenario in repeated if scenario.head.size < rounds]:
            return DropSearch(wants, stages[max(0, step - 1)])
        promising = doubtful = False
        for window in windows:
            sides = [with_window(scenario, recent, window, rounds) for scenario, recent in members.items()]
            if not window:
                today = {kind: compare_suite(kind, sides, thresholds) for kind in kinds}
            for kind in kinds:
                comparison = compare_suite(kind, sides, thresholds) if window else today[kind]
                if comparison.z < _GO_ON_ABOVE[0] or not _is_large(kind, sides):
                    continue
                doubtful = doubtful or comparison.z >= _DOUBT
                if is_proved(comparison, thresholds):
                    if today[kind].z >= _AGREES:  # else the fall may be over
                        return DropSearch([], rounds, Proof(kind, window, rounds, comparison), doubtful)
                    promising = promising or not step
                elif not window and step < len(_GO_ON_ABOVE):
                    broad = len(comparison.drops) == 1 or thresholds.matters(
                        comparison.total_drop - max(comparison.drops)
                    )
                    promising = promising or (broad and comparison.z >= _GO_ON_ABOVE[step])
        if not promising:
            break
    return DropSearch([], rounds, doubtful=doubtful)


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
