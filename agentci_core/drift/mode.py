"""Defines the engine's mode for a scheduled run, and converts the watch's state to and from its stored form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from agentci_core.baselines.building import grow_pool, judging_cost_per_trial
from agentci_core.baselines.lookup import Lookup
from agentci_core.baselines.pools import comparable_pools, scenario_states, unlike_notes
from agentci_core.drift.findings import decide
from agentci_core.drift.planner import DriftPlanner
from agentci_core.drift.reference import (
    ScenarioHistory,
    WatchState,
    align_with_suite,
    apply_acceptances,
    watch_thresholds,
)
from agentci_core.drift.update_state import next_state
from agentci_core.engine.mode import JobResult, Steps
from agentci_core.engine.rounds import Attempt, RunRound, Trials, planned_trials
from agentci_core.engine.session import Session, SessionSetup
from agentci_core.gate.decision import Decision, cannot_pass
from agentci_core.gate.samples import Samples
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.baseline import Baseline, BaselineOrigin, Pool
from agentci_core.model.drift import Moment, StoredScenarioHistory, StoredWatch
from agentci_core.model.run import Run
from agentci_core.model.scenario import ANSWERED, PASS
from agentci_core.support.errors import EvaluationError

_LOW = (
    "The suite is lower than in earlier runs. So far that may be a bad spell at the provider, so it is not yet called "
    "drift. The next runs will tell."
)


@dataclass(frozen=True, kw_only=True)
class WatchDrift:
    """Compares the suite with the reference, and saves the reference with what this run has added to it."""

    reference: Baseline
    now: Moment
    save: Callable[[Baseline], None]
    acceptances: Sequence[Acceptance] = ()

    def setup(self, lookup: Lookup) -> SessionSetup:
        return SessionSetup(panel_only=True)  # any of these trials may become the reference

    def start(self, session: Session, lookup: Lookup, run_trials: RunRound) -> Steps:
        return _DriftSteps(self, session, lookup, run_trials)


class _DriftSteps(Steps):
    """The drift watch's part in each step of `run_job`."""

    planner: DriftPlanner

    def __init__(self, mode: WatchDrift, session: Session, lookup: Lookup, run_trials: RunRound) -> None:
        super().__init__(session, run_trials)
        self._mode, self._lookup = mode, lookup
        config, infos, now = session.suite.config, session.infos, mode.now
        in_baseline, in_reference = comparable_pools(infos, lookup.baseline), comparable_pools(infos, mode.reference)
        scenarios = scenario_states(infos, in_baseline)
        state = align_with_suite(
            apply_acceptances(_state_of(mode.reference), mode.acceptances, now), scenarios, in_reference
        )
        if not in_reference:
            start = lookup.origin if in_baseline else None
            moment = Moment(at=start.recorded_at, commit=start.commit) if start else now
            state = replace(state, history=state.history.model_copy(update={"reference": moment}))
        readings = state.history.readings
        days = (now.at - readings[-1].moment.at) / timedelta(days=1) if readings else 1
        self.planner = DriftPlanner(scenarios, state, watch_thresholds(config, len(scenarios), days), now)

        tracks = self.planner.state.tracks
        # The reference of a scenario is taken afresh if the baseline proved a gain, or a drop was accepted.
        risen = {name for name in in_reference if tracks[name] is not state.tracks[name]}
        self._renewed = risen | {name for name, track in tracks.items() if track.accepted and not track.good}
        self._compared_with = mode.reference if in_reference else lookup.baseline
        self._since = self.planner.state.history.reference
        from_baseline = {name: pool for name, pool in in_baseline.items() if name in risen or name not in in_reference}
        self.pools = in_reference | from_baseline
        self.planned = {info.scenario_id: config.num_runs for info in infos}

    async def run_round(self, attempts: list[Attempt]) -> None:
        """Runs the trials. The panel judges again any that a shard settled with the screen."""
        await self.run_trials(attempts)
        await self.session.runner.judge_screened_again(attempts)

    def decide(self, trials: Trials) -> Decision:
        self._state_after = next_state(self.planner)
        return decide(self.planner, self._state_after.history.alarm, planned_trials(trials))

    def notes(self) -> list[str]:
        unlike = unlike_notes(self.session.infos, self._compared_with, self.pools)
        search = self.planner.search
        low = [_LOW] if search.low and not search.proof else []
        return [*low, *(() if self.pools else self._lookup.notes), *unlike]

    def finish(self, run: Run) -> JobResult:
        old, baseline, complete = self._mode.reference, self._lookup.origin, self.planner.complete
        if self.pools:
            run_id = old.run_id or (baseline.run_id if baseline else "")
            since = self._since
            origin = BaselineOrigin(commit=since.commit, recorded_at=since.at, run_id=run_id, drift_reference=True)
            run = run.model_copy(update={"compared_with": origin})
        reference = _stored(old, self._state_after, run, self.pools, self._renewed if complete else set())
        try:
            self._mode.save(reference)
        except EvaluationError as error:
            return JobResult(cannot_pass(run, str(error)), error)
        return JobResult(run, saved=reference, complete=complete)


def _state_of(reference: Baseline) -> WatchState:
    """Reads the watch's state from a stored reference."""
    assert reference.watch
    tracks = {}
    for name, kept in reference.watch.tracks.items():
        recent = Samples({key: tuple(column) for key, column in kept.recent.items()}, tuple(kept.recent_scores))
        tracks[name] = ScenarioHistory(
            Samples.of_pool(reference.scenarios[name]), recent, kept.since, kept.good, kept.accepted
        )
    return WatchState(reference.watch.history, tracks)


def _stored(old: Baseline, state: WatchState, run: Run, pools: dict[str, Pool], renewed: set[str]) -> Baseline:
    """Builds the reference to store. A pool keeps its sample answer, unless its scenario is in `renewed`."""
    assert old.watch
    scenarios, tracks, cost = {}, {}, judging_cost_per_trial(run)
    for result in run.scenarios:
        name, track = result.scenario_id, state.tracks[result.scenario_id]
        if not track.reference:
            continue
        pool = pools.get(name)
        if pool is None or (name in renewed and not result.status.fails):
            pool = grow_pool(result, None, 0, result.trials, old.serial, cost)
        columns = track.reference.measures
        scenarios[name] = pool.model_copy(
            update={
                "runs": [old.serial] * track.reference.size,
                "passed": [int(value) for value in columns[PASS]],
                "crashed": [at for at, answered in enumerate(columns[ANSWERED]) if not answered],
                "score": list(track.reference.scores),
                "measures": {measure: list(columns[measure]) for measure in pool.measures},
            }
        )
        tracks[name] = StoredScenarioHistory(
            recent={key: list(column) for key, column in track.recent.measures.items()},
            recent_scores=list(track.recent.scores),
            since=track.since,
            good=track.good,
            accepted=track.accepted,
        )
    watch = StoredWatch(history=state.history, tracks=tracks, issue=old.watch.issue)
    fields = {"recorded_at": run.started_at, "run_id": run.run_id, "judges": run.judges}
    return old.model_copy(update=fields | {"scenarios": scenarios, "watch": watch})
