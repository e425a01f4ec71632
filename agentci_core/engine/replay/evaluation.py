"""Finds the scenarios that a change does not touch, so that the gate runs only the others."""

from collections.abc import Collection, Sequence

from agentci_core.baselines.lookup import Lookup
from agentci_core.engine.replay.explaining import explain_differences
from agentci_core.engine.replay.replayer import Replayer, Subject
from agentci_core.engine.session import Session
from agentci_core.gate.samples import ScenarioState
from agentci_core.gate.scenario_rules import replay_settles
from agentci_core.gate.suite_finding import check_limits, measure_load
from agentci_core.model.config import Config
from agentci_core.model.replay import Difference, DifferenceKind
from agentci_core.support.git import Repo
from agentci_core.support.units import listed


class ChangeReplay:
    """Replay's part in the evaluation of a change."""

    def __init__(self, session: Session, lookup: Lookup) -> None:
        self._replayer, self._session = Replayer(session, lookup), session
        self._index = lookup.baseline and lookup.baseline.replay
        self._subjects: list[Subject] = []
        self.notes = self._replayer.notes

    async def run(self, scenarios: Sequence[ScenarioState], *, blocked: Collection[str], merging: bool) -> None:
        """Replays what can be replayed, and sets the scenarios' `replayed` and `failed_in_replay`.

        `blocked` names the scenarios that made an earlier run red. A merge only reads the replays of its shards.
        """
        replayer, session = self._replayer, self._session
        config = session.suite.config
        candidates = [s for s in scenarios if s.scenario_id not in blocked and _replay_may_settle(s, config)]
        self._subjects = _subjects(replayer, candidates)
        if not merging:
            await replayer.replay(self._subjects)
            _enforce_limits(replayer, self._subjects)
        for scenario in candidates:
            replays = session.log.trials.get((scenario.scenario_id, "replay"), ())
            scenario.replayed = replayer.unchanged(scenario.scenario_id)
            scenario.failed_in_replay = not scenario.stored.failures and any(each.passed is False for each in replays)
        live = {s.scenario_id: s for s in scenarios if not s.replayed}
        for why, names in self._index.misses.items() if self._index else ():
            if unrecorded := [name for name in names if name in live]:
                replayer.note(
                    f"These scenarios cannot be replayed, and so always run live: {listed(unrecorded)}. {why}"
                )
            for name in unrecorded:
                live[name].unrecorded = True
        await replayer.prepare_live_trials(list(live.values()), merging=merging)

    async def explain(self, repo: Repo) -> None:
        """Adds the lines that the model saw differently to the logged replays. The session must have a base."""
        await explain_differences(self._replayer, self._subjects, repo)


def _replay_may_settle(scenario: ScenarioState, config: Config) -> bool:
    """Says whether it would be enough that the scenario behaves as it did for the baseline."""
    if scenario.below_level or scenario.blocks_only:
        return False
    # The default branch may have mended it since, and the change may undo that.
    perhaps_mended = scenario.outdated and scenario.stored and not scenario.stored.passes and not scenario.marked
    return not perhaps_mended and replay_settles(scenario, config)


def _subjects(replayer: Replayer, scenarios: Sequence[ScenarioState]) -> list[Subject]:
    config = replayer.session.suite.config
    infos = {info.scenario_id: info for info in replayer.session.infos}
    by_name = replayer.read_recordings() if scenarios else {}
    by_fingerprint = {each.fingerprint: each for each in by_name.values()}  # finds a scenario that was renamed
    holds_back = any(scenario.run_first for scenario in scenarios)
    subjects = []
    for scenario in scenarios:
        info, pool = infos[scenario.scenario_id], scenario.stored
        if not (stored := by_name.get(info.scenario_id) or by_fingerprint.get(info.fingerprint)):
            continue
        known_to_fail = scenario.marked or (pool and not pool.passes)
        if known_to_fail or any(recording.passed for recording in stored.recordings):
            subjects.append(
                Subject(
                    info=info,
                    recordings=stored.recordings,
                    edited=not pool,
                    live_index=0 if scenario.run_first or not holds_back else None,
                    counts_midway=_first_trial_only_raises_suspicion(scenario, config),
                )
            )
    return subjects


def _first_trial_only_raises_suspicion(scenario: ScenarioState, config: Config) -> bool:
    """Says whether a trial that went live midway may be the first. It inherits its recording's luck.

    So that trial must prove nothing, and the pool must have had no luck to pass on.
    """
    pool, set_aside = scenario.stored, config.max_runs >= 2 * config.num_runs
    steady = bool(pool) and not (pool.passes and pool.failures)
    return steady and set_aside and not scenario.critical and config.fail_on != "absolute"


def _enforce_limits(replayer: Replayer, subjects: Sequence[Subject]) -> None:
    """Sends everything live if the replays exceed one of `limits`, since a replay never blocks."""
    session = replayer.session
    trials = [session.log.trials[s.name, "replay"][0] for s in subjects if replayer.unchanged(s.name)]
    if trials and check_limits(measure_load(trials), session.suite.config.limits):
        replayer.send_live(subjects, Difference(kind=DifferenceKind.SCORE, field="a figure that `limits` caps"))
