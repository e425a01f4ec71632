"""The long-lived reference, and the only ways in which it moves: an edit, a proved rise and an acceptance."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from agentci_core.drift.suite_test import KINDS, Sides, is_proved, look_at, pair_of
from agentci_core.gate.comparison import falls
from agentci_core.gate.samples import NO_SAMPLES, Samples, Subject
from agentci_core.gate.thresholds import Standard
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.config import Policy
from agentci_core.model.drift import Alarm, Ending, History, Moment, SuiteDrift

_SCENARIO_SHARE = 0.35
_MONTH_DAYS = 30
_SHORTEST_DAYS, _LONGEST_DAYS = 1 / 24, 7
_SUITE_TRIALS = 1200
_LARGEST_REFERENCE = 15
_RISE_LEVEL = 0.02
_FEWEST = 5  # trials that can stand as a reference


@dataclass(frozen=True, slots=True)
class Track:
    """One scenario's past."""

    reference: Samples
    recent: Samples = NO_SAMPLES
    """The planned trials of earlier runs, oldest first. While a drift stands, only those since it began."""
    since: int = 0
    """The number of the first reading that used this reference."""
    good: int = 0
    """The number of the last reading in which it did as well as its reference."""
    accepted: bool = False
    """Whether someone accepted this level. A baseline may be older than that, so it cannot raise it."""


@dataclass(frozen=True)
class Memory:
    history: History
    tracks: Mapping[str, Track]


def watch_standard(policy: Policy, size: int, days: float = 1) -> Standard:
    """A month is allowed twice a pull request's chance of a false alarm, and a run its `days` of that."""
    share = 2 * min(max(days, _SHORTEST_DAYS), _LONGEST_DAYS) / _MONTH_DAYS
    level = policy.baselines.significance_level * share
    return Standard(policy, level * _SCENARIO_SHARE / size, level * (1 - _SCENARIO_SHARE))


def reference_size(subject: Subject, scenarios: int, standard: Standard) -> int:
    """Every run reuses the reference, so its noise never averages out. A large suite has little to begin with."""
    wanted = min(_LARGEST_REFERENCE, ceil(_SUITE_TRIALS / scenarios))
    return max(wanted, standard.tests(subject.measures).baseline_size)


def aligned(memory: Memory, subjects: Sequence[Subject], alike: Collection[str]) -> Memory:
    """For today's suite. A scenario that is not `alike` its track starts from the baseline's trials, in `stored`."""
    history, number = memory.history, memory.history.next_number
    tracks = {
        s.scenario_id: memory.tracks[s.scenario_id] if s.scenario_id in alike else Track(s.stored, since=number)
        for s in subjects
    }
    gone = {name: track for name, track in memory.tracks.items() if name not in alike}
    if gone and (alarm := history.alarm):
        scenarios = {n: d.model_copy(update={"lost": d.lost or n in gone}) for n, d in alarm.scenarios.items()}
        suite = alarm.suite and _without(alarm.suite, memory, gone)
        history = history.model_copy(update={"alarm": Alarm(opened=alarm.opened, suite=suite, scenarios=scenarios)})
    return Memory(history, tracks)


def _without(drift: SuiteDrift, memory: Memory, gone: Collection[str]) -> SuiteDrift:
    """Deleting what fell must not pass for a recovery."""
    named = memory.history.alarm.scenarios if memory.history.alarm else {}
    drops = {
        name: pair.drop
        for name, track in memory.tracks.items()
        if track.since <= drift.number and name not in named and track.reference and track.recent
        if (pair := pair_of(drift.kind, track.reference, track.recent))
    }
    total, lost = sum(drops.values()), sum(drop for name, drop in drops.items() if name in gone)
    share = 1 if all(name in gone for name in drops) else min(1, max(0, lost / total)) if total > 0 else 0
    return drift.model_copy(update={"lost_share": drift.lost_share + (1 - drift.lost_share) * share})


def raised(memory: Memory, subjects: Sequence[Subject], standard: Standard, now: Moment) -> Memory:
    """Follows a proved improvement, of the baseline or of recent runs, so that losing it again is drift."""
    history, tracks = memory.history, dict(memory.tracks)
    if history.alarm:
        return memory
    of_baseline = {s: s.stored for s in subjects if not tracks[s.scenario_id].accepted}
    for offered in of_baseline, {s: tracks[s.scenario_id].recent for s in subjects}:
        sides = [
            Sides(s, new, old)
            for s, new in offered.items()
            if new.size >= _FEWEST and (old := tracks[s.scenario_id].reference).size and old is not new
        ]
        whole = any(is_proved(look_at(kind, sides, standard), standard) for kind in KINDS)
        for subject, new, old in sides:
            if (whole or _is_worse(subject, old, new, standard)) and not _is_worse(subject, new, old, standard):
                tracks[subject.scenario_id] = Track(new.newest(_LARGEST_REFERENCE), since=history.next_number)
        if whole and 2 * len(sides) > len(subjects):
            history = history.model_copy(update={"reference": now})
    return Memory(history, tracks)


def _is_worse(subject: Subject, trials: Samples, than: Samples, standard: Standard) -> bool:
    if trials.failures * than.size <= than.failures * trials.size and len(subject.measures) < 2 and not subject.graded:
        return False
    found = falls(replace(subject, head=trials), than, standard)
    return any(standard.sequential_p_value(fall.measure, fall.before, fall.now) <= _RISE_LEVEL for fall in found)


def accepted(memory: Memory, acceptances: Sequence[Acceptance], now: Moment) -> Memory:
    """The new reference is the level that was on show, so a further fall is drift again."""
    history, tracks, applied = memory.history, dict(memory.tracks), memory.history.last_acceptance
    for acceptance in acceptances:
        if not (alarm := history.alarm) or acceptance.comment_id <= applied:
            continue
        left = {name: drift for name, drift in alarm.scenarios.items() if name not in acceptance.seen.scenarios}
        whole = alarm.suite is not None and acceptance.seen.fall is not None
        for name in tracks.keys() - left if whole else tracks.keys() & alarm.scenarios.keys() - left:
            if (recent := tracks[name].recent).size:
                tracks[name] = Track(recent.newest(_FEWEST), since=history.next_number, accepted=True)
        rest = Alarm(opened=alarm.opened, suite=None if whole else alarm.suite, scenarios=left)
        ending = Ending(moment=now, alarm=alarm, accepted_by=acceptance.by, reason=acceptance.reason)
        history = history.model_copy(
            update={"last_acceptance": acceptance.comment_id, "reference": now if whole else history.reference}
            | ({"alarm": rest} if rest.suite or rest.scenarios else {"alarm": None, "ending": ending})
        )
    return Memory(history, tracks)
