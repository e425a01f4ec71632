"""The mode that runs one shard: the planned trials of its scenarios, and none that a result would call for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

from agentci_core.baselines.lookup import Lookup
from agentci_core.baselines.pools import comparable_pools, scenario_states
from agentci_core.baselines.previous import pooling_for, previous_of
from agentci_core.engine.change import change_from_baseline
from agentci_core.engine.evaluate import can_replay, hold_to_baseline
from agentci_core.engine.mode import JobResult, Steps
from agentci_core.engine.record import start_recorder
from agentci_core.engine.rounds import Planner, RunRound, Trials
from agentci_core.engine.session import Session, SessionSetup
from agentci_core.engine.shards.compatibility import local_terms, plan_terms
from agentci_core.engine.shards.split import expected, share_of
from agentci_core.gate.decision import Decision
from agentci_core.gate.planner import Gate
from agentci_core.gate.samples import ScenarioState, TrialRequest
from agentci_core.model.run import Run
from agentci_core.model.shard import Handover, Plan, Shard
from agentci_core.redaction import excerpt
from agentci_core.support.errors import EvaluationError
from agentci_core.support.units import count, listed

if TYPE_CHECKING:
    from agentci_core.engine.replay.recording import Recordings
    from agentci_core.engine.shards.merge import FinishedShard


@dataclass(frozen=True, kw_only=True)
class RunShard:
    """Runs one machine's share of the first round, and hands it over to the merge, which alone decides.

    The job's suite is the whole of it, after the filters `only` and `tags`. Its lookup is the plan's.
    """

    shard: Shard
    plan: Plan
    kind: Literal["eval", "baseline"]
    only: Sequence[str] = ()
    tags: Sequence[str] = ()

    def setup(self, lookup: Lookup) -> SessionSetup:
        return SessionSetup(kind=self.kind, shard=self.shard, panel_only=self.kind == "baseline")

    def start(self, session: Session, lookup: Lookup, run_trials: RunRound) -> Steps:
        return _ShardSteps(self, session, lookup, run_trials)


class _OneRound:
    """A planner that asks for the given trials, and then for none."""

    def __init__(self, requests: list[TrialRequest]) -> None:
        self.scenarios: Sequence[ScenarioState] = [request.scenario for request in requests]
        self._requests = requests

    def next_trials(self) -> list[TrialRequest]:
        requests, self._requests = self._requests, []
        return requests


class _ShardSteps(Steps):
    def __init__(self, mode: RunShard, session: Session, lookup: Lookup, run_trials: RunRound) -> None:
        super().__init__(session, run_trials)
        self._mode, self.pools, self.planned = mode, {}, {}
        self._terms = local_terms(session) | plan_terms(mode.plan) | {"number of shards": str(mode.shard.of)}
        self._lookup, self._notes = lookup, list[str]()
        self._recorder = start_recorder(session, lookup) if mode.kind == "baseline" else None
        self._recordings: Recordings | None = None
        self._requests = self._whole_planner().next_trials()
        sizes = {request.scenario.scenario_id: request.total for request in self._requests}
        pools = lookup.baseline.scenarios if lookup.baseline else {}
        share = share_of(mode.shard, expected(sizes, {name: pool.latency_ms for name, pool in pools.items()}))
        self._share = {name: place for place, name in enumerate(share)}
        self._infos = [info for info in session.infos if info.scenario_id in self._share]
        # The first shard also hands over the pools that no shard runs, or the merge would lose them.
        own = self._share.keys() | (pools.keys() - sizes.keys() if mode.shard.number == 1 else set())
        self._handed_pools = {name: pool for name, pool in pools.items() if name in own}

        costs = expected(sizes, {name: pool.cost_usd for name, pool in pools.items()})
        others_part = 1 - sum(costs[name] for name in share) / sum(costs.values())
        self._withheld_usd = (session.suite.config.budget_usd or 0) * others_part
        session.ledger.withhold(self._withheld_usd)

    async def before_rounds(self, shards: "Sequence[FinishedShard]") -> None:
        """Replays this shard's scenarios. The split comes first, since no shard knows what the others' replays show."""
        session, lookup, requests = self.session, self._lookup, self._requests
        if self._recorder:
            plan = partial(pooling_for, session.suite, session.infos, lookup)
            requests = (await self._recorder.replay_and_plan(plan, self._infos)).next_trials()
        elif self._mode.kind == "eval" and can_replay(session.suite.config, lookup):
            from agentci_core.engine.replay.evaluation import ChangeReplay  # other runs do not pay for the import

            scenarios = scenario_states(self._infos, comparable_pools(self._infos, lookup.baseline))
            hold_to_baseline(scenarios, lookup, change_from_baseline(session.suite, lookup.baseline), with_base=False)
            replay = ChangeReplay(session, lookup)
            await replay.run(scenarios, blocked=(), merging=False)
            self._notes = replay.notes
            replayed = {scenario.scenario_id for scenario in scenarios if scenario.replayed}
            requests = [request for request in requests if request.scenario.scenario_id not in replayed]
        own = [request for request in requests if request.scenario.scenario_id in self._share]
        self.planner = _OneRound(sorted(own, key=lambda request: self._share[request.scenario.scenario_id]))

    async def after_rounds(self, shards: "Sequence[FinishedShard]") -> None:
        if self._recorder:
            self._recordings = await self._recorder.collect(self._infos, with_others=self._mode.shard.number == 1)

    def notes(self) -> list[str]:
        return self._recorder.replayer.notes if self._recorder else self._notes

    def _whole_planner(self) -> Planner:
        """Gives the planner of a run on one machine, except that `run_first` holds nothing back."""
        suite, infos, lookup = self.session.suite, self.session.infos, self._lookup
        if self._mode.kind == "eval":
            return Gate(scenario_states(infos, comparable_pools(infos, lookup.baseline)), suite.config)
        pools = comparable_pools(infos, previous_of(lookup))
        self.first_index = {name: pool.next_index for name, pool in pools.items()}
        return pooling_for(suite, infos, lookup)

    def decide(self, trials: Trials) -> Decision:
        return Decision.withheld((info.scenario_id for info in self._infos), "only `agentci merge` decides")

    def finish(self, run: Run) -> JobResult:
        mode, session, judging = self._mode, self.session, self.session.runner.judging
        baseline = mode.plan.baseline and mode.plan.baseline.model_copy(update={"scenarios": self._handed_pools})
        handover = Handover(
            plan=mode.plan.model_copy(update={"baseline": baseline}),
            terms=self._terms,
            only=list(mode.only),
            tags=list(mode.tags),
            billable_usd=session.ledger.billable_usd - self._withheld_usd,
            unaffordable=_unaffordable(run),
            screen_doubted=bool(judging and judging.screen_doubted),
            recordings=(self._recordings.encode() or b"").hex() if self._recordings else "",
            replay_misses=self._recordings.misses if self._recordings else {},
        )
        run = run.model_copy(update={"handover": handover})
        return JobResult(run, _shortfall(run))


def _shortfall(run: Run) -> EvaluationError | None:
    """Says why a shard should be run again, if a merge of it could not pass."""
    assert run.handover
    left = set(run.handover.unaffordable)
    trials = (trial for result in run.scenarios for trial in result.trials if not trial.skipped)
    if not (unscored := [t for t in trials if t.score is None and (t.scenario_id, t.index) not in left]):
        return None
    names = listed(list(dict.fromkeys(trial.scenario_id for trial in unscored)))
    why = f"Shard {run.shard} could not evaluate {count(len(unscored), 'trial')}, of {names}."
    return EvaluationError(f"{why} The first: {excerpt(unscored[0].unscored_reason or '', 600)}", fix="Run it again.")


def _unaffordable(run: Run) -> list[tuple[str, int]]:
    """Lists the trials that the shard's part of the budget cut short, for the merge to run again.

    Those that had already failed a check are listed too, since keeping only those would bias the sample. A critical
    scenario's failure stands.
    """
    return [
        (trial.scenario_id, trial.index)
        for result in run.scenarios
        for trial in result.trials
        if trial.cut_by_budget and not (trial.passed is False and result.critical)
    ]
