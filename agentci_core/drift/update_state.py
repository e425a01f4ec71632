"""Works out what a scheduled run leaves for the next: the drift that stands, when it began, and the trials to reuse."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from agentci_core.drift.planner import Watching
from agentci_core.drift.reference import Memory, Track
from agentci_core.drift.suite_test import KINDS, WINDOWS, Proof, Sides, change_of, with_window
from agentci_core.gate.samples import NO_SAMPLES, Subject, mean
from agentci_core.gate.scenario_finding import describe_change
from agentci_core.model.acceptance import Change
from agentci_core.model.drift import Alarm, Ending, History, Reading, ScenarioDrift, SuiteDrift
from agentci_core.model.verdict import Tally

_PLAUSIBLE = 9.0  # how much worse than the best a fit may be, in chi-squared
_READINGS = 60


def last_unchanged(changes: Sequence[Change]) -> tuple[int, int]:
    """The positions of the last run that surely came before the fall, and of the last that most likely did; or -1.

    Fits "level, then a slope, then level again" for every start and end, for the earliest start that fits and the best.
    """
    sizes = [change.size for change in changes]
    weights = [1 / max(change.noise, 1e-3) ** 2 for change in changes]
    gains: dict[int, float] = {}
    for start, end in combinations(range(-1, len(changes)), 2):
        shape = [min(1.0, max(0.0, (at - start) / (end - start))) for at in range(len(changes))]
        along = sum(weight * part * size for weight, part, size in zip(weights, shape, sizes, strict=True))
        length = sum(weight * part * part for weight, part in zip(weights, shape, strict=True))
        gains[start] = max(gains.get(start, 0), min(along, 0) ** 2 / length)
    best = max(gains, key=gains.__getitem__, default=-1)
    return min((start for start, gain in gains.items() if gain >= gains[best] - _PLAUSIBLE), default=-1), best


def conclude(watching: Watching) -> Memory:
    """A run that is not complete leaves only the drift that it proved."""
    history = watching.memory.history
    old, now = history.alarm, watching.now
    if watching.complete:
        history = history.model_copy(update={"readings": [*history.readings, _reading(watching)][-_READINGS:]})
    recovered = {subject.scenario_id for subject in watching.recovered}
    scenarios = {name: drift for name, drift in (old.scenarios if old else {}).items() if name not in recovered}
    scenarios |= {subject.scenario_id: _scenario_drift(watching, subject) for subject in watching.named}
    suite = old.suite if old and not watching.suite_recovered else None
    if proof := watching.outcome.proof:
        suite = _suite_drift(watching, proof, history)
    alarm = Alarm(opened=old.opened if old else now, suite=suite, scenarios=scenarios) if suite or scenarios else None
    ending = Ending(moment=now, alarm=old) if old and not alarm else history.ending
    return Memory(history.model_copy(update={"alarm": alarm, "ending": ending}), _tracks(watching))


def _reading(watching: Watching) -> Reading:
    # Repeats of suspects would tilt the figures, so each scenario counts with the trials that all were given.
    rounds = watching.outcome.rounds
    fair = [Sides(s, s.stored, s.head.first(max(rounds, planned))) for s, planned in watching.planned.items()]
    compared = [side for side in fair if side.before.size]
    return Reading(
        number=watching.memory.history.next_number,
        moment=watching.now,
        pass_rate=mean([side.now.passes / side.now.size for side in fair]),
        changes={kind: found[1] for kind in KINDS if (found := change_of(kind, compared))},
    )


def _scenario_drift(watching: Watching, subject: Subject) -> ScenarioDrift:
    fall, history = watching.rulings[subject].fall, watching.memory.history
    assert fall
    track = watching.memory.tracks[subject.scenario_id]
    # A flaky scenario fails before it breaks, so its last good run is an early bound and never a late one.
    good = (reading.moment for reading in history.readings if reading.number == track.good)
    return ScenarioDrift(
        size=fall.size,
        after=next(good, history.reference),
        found=watching.now,
        measure=fall.measure.name,
        words=describe_change(fall.measure.name, fall.measure.graded, fall.before, fall.now),
        tally=Tally(passed=subject.head.passes, trials=subject.head.size),
        critical=subject.critical,
    )


def _suite_drift(watching: Watching, proof: Proof, history: History) -> SuiteDrift:
    tracks = watching.memory.tracks
    sides = [with_window(s, tracks[s.scenario_id].recent, proof.window, proof.rounds) for s in watching.members]
    found = change_of(proof.kind, sides)
    assert found
    before, change = found
    calm_since = max(history.reference.at, history.ending.moment.at if history.ending else history.reference.at)
    readings = [each for each in history.readings if proof.kind in each.changes and each.moment.at >= calm_since]
    starts = last_unchanged([reading.changes[proof.kind] for reading in readings])
    surely, likely = (readings[start].moment if start >= 0 else history.reference for start in starts)
    return SuiteDrift(
        size=-change.size,
        after=surely,
        likely_after=likely,
        found=watching.now,
        kind=proof.kind,
        noise=change.noise,
        before=before,
        number=watching.memory.history.next_number,
    )


def _tracks(watching: Watching) -> dict[str, Track]:
    tracks, number, proof = dict(watching.memory.tracks), watching.memory.history.next_number, watching.outcome.proof
    named, growing, members = set(watching.named), set(watching.growing), set(watching.members)
    for subject, planned in watching.planned.items():
        track = tracks[subject.scenario_id]
        today, reference, recent, good = subject.head.first(planned), track.reference, track.recent, track.good
        if subject in named:
            reference, recent = watching.rulings[subject].reference, subject.head  # it may be a mended baseline
        elif proof and subject in members:
            recent = with_window(subject, recent, proof.window, proof.rounds).now
        elif not watching.complete:
            continue
        elif subject in watching.recovered or (watching.suite_recovered and subject in members):
            recent, good = NO_SAMPLES, number
        elif subject in growing:
            reference = reference.joined(today)
        else:
            recent = recent.joined(today)
        if subject not in named and _did_as_well(subject, watching):
            good = number
        recent = recent.newest(WINDOWS[-1]) if recent.size > WINDOWS[-1] else recent
        tracks[subject.scenario_id] = replace(track, reference=reference, recent=recent, good=good)
    return tracks


def _did_as_well(subject: Subject, watching: Watching) -> bool:
    ruling = watching.rulings.get(subject)
    return ruling is not None and ruling.fall is None
