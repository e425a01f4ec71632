"""Holds the watch's state, and replaces its reference after an edit, a proved gain or an acceptance."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from agentci_core.drift.suite_test import KINDS, ScenarioSides, compare_suite, has_risen, is_proved, pair_of
from agentci_core.gate.samples import NO_SAMPLES, Samples, ScenarioState
from agentci_core.gate.scenario_comparison import find_drops
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.config import Policy
from agentci_core.model.drift import Alarm, AlarmEnd, Moment, ScheduledRun, SuiteDrift, WatchHistory

_SCENARIO_SHARE = 0.35
"""The share of a run's significance level that goes to single scenarios. The suite test gets the rest."""
_MONTH_DAYS = 30
_SHORTEST_DAYS, _LONGEST_DAYS = 1 / 24, 7
_SUITE_TRIALS = 1200
"""The references of a large suite stop growing at about this many trials in all."""
_LARGEST_REFERENCE = 15
_RISE_LEVEL = 0.02
_FEWEST = 5
"""The fewest trials that can replace a reference."""


@dataclass(frozen=True, slots=True)
class ScenarioHistory:
    """What the watch remembers of one scenario."""

    reference: Samples
    recent: Samples = NO_SAMPLES
    """The planned trials of earlier runs, oldest first. While a drift stands, only those since it began."""
    since: int = 0
    """The number of the first run that used this reference."""
    good: int = 0
    """The number of the last run in which it did as well as its reference."""
    accepted: bool = False
    """Whether someone accepted this level. A baseline may be older than that, so it cannot raise it."""


@dataclass(frozen=True)
class WatchState:
    """The watch's state between runs: the suite's history, and each scenario's by its id."""

    history: WatchHistory
    tracks: Mapping[str, ScenarioHistory]

    def comparable_runs(self) -> list[ScheduledRun]:
        """Lists the runs that the suite test compares: those since three quarters of the references were in place."""
        starts = sorted(track.since for track in self.tracks.values())
        first = starts[(3 * len(starts) - 1) // 4] if starts else 0
        return [run for run in self.history.readings if run.tested and run.number >= first]


def watch_thresholds(policy: Policy, size: int, days: float = 1) -> Thresholds:
    """Works out the thresholds of a run of `size` scenarios that comes `days` after the last.

    A month is allowed twice a pull request's chance of a false alarm, and each run gets its share by time.
    """
    share = 2 * min(max(days, _SHORTEST_DAYS), _LONGEST_DAYS) / _MONTH_DAYS
    level = policy.baselines.significance_level * share
    return Thresholds(policy, level * _SCENARIO_SHARE / size, level * (1 - _SCENARIO_SHARE))


def reference_size(scenario: ScenarioState, suite_size: int, thresholds: Thresholds) -> int:
    """Returns how many trials the scenario's reference should grow to.

    Every run reuses the reference, so its noise never averages out. A large suite needs fewer trials of each scenario.
    """
    wanted = min(_LARGEST_REFERENCE, ceil(_SUITE_TRIALS / suite_size))
    return max(wanted, thresholds.tests(scenario.measures).baseline_size)


def align_with_suite(state: WatchState, scenarios: Sequence[ScenarioState], alike: Collection[str]) -> WatchState:
    """Fits the state to today's suite.

    A scenario that is not in `alike` is new or edited, and starts from the baseline's trials. If a drifted scenario was
    edited or removed, its drift is marked as lost.
    """
    history, number = state.history, state.history.next_number
    tracks = {
        s.scenario_id: state.tracks[s.scenario_id]
        if s.scenario_id in alike
        else ScenarioHistory(s.stored, since=number)
        for s in scenarios
    }
    if any(run.tested is None for run in history.readings):
        history = _upgraded(history)
    gone = {name: track for name, track in state.tracks.items() if name not in alike}
    if gone and (alarm := history.alarm):
        drifts = {n: d.model_copy(update={"lost": d.lost or n in gone}) for n, d in alarm.scenarios.items()}
        suite = alarm.suite and _without(alarm.suite, state, gone)
        history = history.model_copy(update={"alarm": Alarm(opened=alarm.opened, suite=suite, scenarios=drifts)})
    return WatchState(history, tracks)


def _upgraded(history: WatchHistory) -> WatchHistory:
    """Fills in `tested` for an older watch. It does not say which runs drifted, so only those since an alarm count."""

    def upgraded(run: ScheduledRun) -> ScheduledRun:
        calm = not history.alarm and not (history.ending and run.moment.at < history.ending.moment.at)
        return run.model_copy(update={"tested": {kind: change.size for kind, change in run.changes.items() if calm}})

    return history.model_copy(update={"readings": [upgraded(r) if r.tested is None else r for r in history.readings]})


def _without(drift: SuiteDrift, state: WatchState, gone: Collection[str]) -> SuiteDrift:
    """Records how much of the suite's drop lay in scenarios that are `gone`, so that deleting them is no recovery."""
    named = state.history.alarm.scenarios if state.history.alarm else {}
    drops = {
        name: pair.drop
        for name, track in state.tracks.items()
        if track.since <= drift.number and name not in named and track.reference and track.recent
        if (pair := pair_of(drift.kind, track.reference, track.recent))
    }
    total, lost = sum(drops.values()), sum(drop for name, drop in drops.items() if name in gone)
    share = 1 if all(name in gone for name in drops) else min(1, max(0, lost / total)) if total > 0 else 0
    return drift.model_copy(update={"lost_share": drift.lost_share + (1 - drift.lost_share) * share})


def raise_reference(
    state: WatchState, scenarios: Sequence[ScenarioState], thresholds: Thresholds, now: Moment
) -> WatchState:
    """Raises the reference where the baseline or recent runs are proved better, so that losing the gain is drift."""
    history, tracks = state.history, dict(state.tracks)
    if history.alarm:
        return state
    of_baseline = {s: s.stored for s in scenarios if not tracks[s.scenario_id].accepted}
    for offered in of_baseline, {s: tracks[s.scenario_id].recent for s in scenarios}:
        sides = [
            ScenarioSides(s, new, old)
            for s, new in offered.items()
            if new.size >= _FEWEST and (old := tracks[s.scenario_id].reference).size and old is not new
        ]
        whole = any(
            is_proved(compare_suite(kind, sides, thresholds), thresholds)
            and (offered is of_baseline or has_risen(kind, sides, state.comparable_runs(), thresholds))
            for kind in KINDS
        )
        for scenario, new, old in sides:
            if (whole or _is_worse(scenario, old, new, thresholds)) and not _is_worse(scenario, new, old, thresholds):
                tracks[scenario.scenario_id] = ScenarioHistory(
                    new.newest(_LARGEST_REFERENCE), since=history.next_number
                )
        if whole and 2 * len(sides) > len(scenarios):
            history = history.model_copy(update={"reference": now})
    return WatchState(history, tracks)


def _is_worse(scenario: ScenarioState, trials: Samples, than: Samples, thresholds: Thresholds) -> bool:
    """Says whether `trials` are proved worse than `than` in some measure."""
    if (
        trials.failures * than.size <= than.failures * trials.size
        and len(scenario.measures) < 2
        and not scenario.graded
    ):
        return False
    found = find_drops(replace(scenario, head=trials), than, thresholds)
    return any(thresholds.sequential_p_value(drop.measure, drop.before, drop.now) <= _RISE_LEVEL for drop in found)


def apply_acceptances(state: WatchState, acceptances: Sequence[Acceptance], now: Moment) -> WatchState:
    """Applies new acceptances. The level in the issue becomes the reference, so a further drop is drift again."""
    history, tracks, applied = state.history, dict(state.tracks), state.history.last_acceptance
    for acceptance in acceptances:
        if not (alarm := history.alarm) or acceptance.comment_id <= applied:
            continue
        left = {name: drift for name, drift in alarm.scenarios.items() if name not in acceptance.seen.scenarios}
        whole = alarm.suite is not None and acceptance.seen.fall is not None
        for name in tracks.keys() - left if whole else tracks.keys() & alarm.scenarios.keys() - left:
            if (recent := tracks[name].recent).size:
                tracks[name] = ScenarioHistory(recent.newest(_FEWEST), since=history.next_number, accepted=True)
        rest = Alarm(opened=alarm.opened, suite=None if whole else alarm.suite, scenarios=left)
        ending = AlarmEnd(moment=now, alarm=alarm, accepted_by=acceptance.by, reason=acceptance.reason)
        history = history.model_copy(
            update={"last_acceptance": acceptance.comment_id, "reference": now if whole else history.reference}
            | ({"alarm": rest} if rest.suite or rest.scenarios else {"alarm": None, "ending": ending})
        )
    return WatchState(history, tracks)
