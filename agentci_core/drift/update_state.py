"""Works out what a scheduled run leaves for the next: the drift that stands, when it began, and the trials to reuse."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import median_high

from agentci_core.drift.planner import DriftPlanner
from agentci_core.drift.reference import ScenarioHistory, WatchState
from agentci_core.drift.suite_test import KINDS, RECENT, Proof, ScenarioSides, change_of, with_window
from agentci_core.gate.samples import NO_SAMPLES, ScenarioState, mean
from agentci_core.gate.scenario_finding import describe_change
from agentci_core.model.acceptance import MeanChange
from agentci_core.model.drift import Alarm, AlarmEnd, DriftKind, ScenarioDrift, ScheduledRun, SuiteDrift, WatchHistory
from agentci_core.model.verdict import Tally

_PLAUSIBLE = 9.0
"""A start is plausible if its fit is within this much of the best, in chi-squared."""
_READINGS = 60
"""How many of the newest runs the history keeps."""
_FIRST_READINGS = 20
"""It also keeps this many of the first runs against the reference, so that a very slow decline still adds up."""


def last_unchanged(changes: Sequence[MeanChange]) -> tuple[int, int]:
    """Dates a drop: returns the positions of the last run surely before it, and of the last most likely before it.

    It fits "level, then a slope, then level again" by weighted least squares, for every start and end. The first result
    is the earliest start that fits, and the second the best. Either is -1 if the drop began before all runs.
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


def next_state(planner: DriftPlanner) -> WatchState:
    """Builds the state after a finished run. A run that was not scored in full adds only the drift that it proved."""
    history = planner.state.history
    old, now = history.alarm, planner.now
    tracks = _tracks(planner)
    history = history.model_copy(update={"readings": _readings(planner, tracks)})
    recovered = {scenario.scenario_id for scenario in planner.recovered}
    drifts = {name: drift for name, drift in (old.scenarios if old else {}).items() if name not in recovered}
    drifts |= {scenario.scenario_id: _scenario_drift(planner, scenario) for scenario in planner.named}
    suite = old.suite if old and not planner.suite_recovered else None
    if proof := planner.search.proof:
        suite = _suite_drift(planner, proof, history)
    alarm = Alarm(opened=old.opened if old else now, suite=suite, scenarios=drifts) if suite or drifts else None
    ending = AlarmEnd(moment=now, alarm=old) if old and not alarm else history.ending
    return WatchState(history.model_copy(update={"alarm": alarm, "ending": ending}), tracks)


def _readings(planner: DriftPlanner, tracks: dict[str, ScenarioHistory]) -> list[ScheduledRun]:
    """Adds this run to the history. Earlier ones are measured from the grown reference, or left out if they drifted."""
    comparable, proof = [run.number for run in planner.state.comparable_runs()], planner.search.proof
    first, drifted = comparable[:_FIRST_READINGS], comparable[1 - proof.runs :] if proof else []
    grown = _sizes(
        ScenarioSides(s, s.stored, tracks[s.scenario_id].reference) for s in planner.members if planner.growing
    )

    def restated(run: ScheduledRun) -> ScheduledRun:
        tested = {kind: size - grown.get(kind, 0) for kind, size in (run.tested or {}).items()}
        return run.model_copy(update={"tested": {} if run.number in drifted else tested}) if grown or proof else run

    readings = [*map(restated, planner.state.history.readings), *([_reading(planner)] if planner.complete else [])]
    return [run for run in readings[:-_READINGS] if run.number in first] + readings[-_READINGS:]


def _sizes(sides: Iterable[ScenarioSides]) -> dict[DriftKind, float]:
    listed = list(sides)
    return {kind: found[1].size for kind in KINDS if (found := change_of(kind, listed))}


def _reading(planner: DriftPlanner) -> ScheduledRun:
    """Summarises this run for the history and the issue's chart."""
    # Repeats of suspects would bias the figures, so each scenario counts only the trials that all were given.
    rounds = planner.search.rounds
    unbiased = [
        ScenarioSides(s, s.stored, s.head.first(max(rounds, planned))) for s, planned in planner.planned.items()
    ]
    compared = [side for side in unbiased if side.before.size]
    alarm, members = planner.state.history.alarm, set(planner.members)
    drifted = planner.search.proof or (alarm and alarm.suite and not planner.suite_recovered)
    ordinary = not drifted and 2 * len(planner.growing) <= len(members)
    tested = [side for side in compared if ordinary and side.scenario in members]
    return ScheduledRun(
        number=planner.state.history.next_number,
        moment=planner.now,
        pass_rate=mean([side.now.passes / side.now.size for side in unbiased]),
        changes={kind: found[1] for kind in KINDS if (found := change_of(kind, compared))},
        tested=_sizes(tested),
        trials=median_high(side.now.size for side in tested) if tested else 1,
    )


def _scenario_drift(planner: DriftPlanner, scenario: ScenarioState) -> ScenarioDrift:
    drop, history = planner.assessments[scenario].drop, planner.state.history
    assert drop
    track = planner.state.tracks[scenario.scenario_id]
    # A flaky scenario fails before it breaks, so its last good run is an early bound and never a late one.
    good = (reading.moment for reading in history.readings if reading.number == track.good)
    return ScenarioDrift(
        size=drop.size,
        after=next(good, history.reference),
        found=planner.now,
        measure=drop.measure.name,
        words=describe_change(drop.measure.name, drop.measure.graded, drop.before, drop.now),
        tally=Tally(passed=scenario.head.passes, trials=scenario.head.size),
        critical=scenario.critical,
    )


def _suite_drift(planner: DriftPlanner, proof: Proof, history: WatchHistory) -> SuiteDrift:
    tracks = planner.state.tracks
    sides = [with_window(s, tracks[s.scenario_id].recent, proof.window, proof.rounds) for s in planner.members]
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
        found=planner.now,
        kind=proof.kind,
        noise=change.noise,
        before=before,
        number=planner.state.history.next_number,
    )


def _tracks(planner: DriftPlanner) -> dict[str, ScenarioHistory]:
    """Adds today's trials to each scenario's reference or recent trials."""
    tracks, number, proof = dict(planner.state.tracks), planner.state.history.next_number, planner.search.proof
    named, growing, members = set(planner.named), set(planner.growing), set(planner.members)
    for scenario, planned in planner.planned.items():
        track = tracks[scenario.scenario_id]
        today, reference, recent, good = scenario.head.first(planned), track.reference, track.recent, track.good
        if scenario in named:
            reference, recent = planner.assessments[scenario].reference, scenario.head  # that may be the baseline's
        elif proof and scenario in members:
            recent = with_window(scenario, recent, proof.window, proof.rounds).now
        elif not planner.complete:
            continue
        elif scenario in planner.recovered or (planner.suite_recovered and scenario in members):
            recent, good = NO_SAMPLES, number
        elif scenario in growing:
            reference = reference.joined(today)
        else:
            recent = recent.joined(today)
        if scenario not in named and _did_as_well(scenario, planner):
            good = number
        recent = recent.newest(RECENT) if recent.size > RECENT else recent
        tracks[scenario.scenario_id] = replace(track, reference=reference, recent=recent, good=good)
    return tracks


def _did_as_well(scenario: ScenarioState, planner: DriftPlanner) -> bool:
    assessment = planner.assessments.get(scenario)
    return assessment is not None and assessment.drop is None
