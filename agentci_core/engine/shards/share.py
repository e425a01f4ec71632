"""Runs one shard: the planned trials of its scenarios, and none that a result would call for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from agentci_core.engine.loop import Attempt, Planner, attempts_for
from agentci_core.engine.pools import comparable_pools, subjects_of
from agentci_core.engine.previous_baseline import pooling_for, previous_of
from agentci_core.engine.session import Session, open_session
from agentci_core.engine.shards.plan import lookup_of
from agentci_core.engine.shards.split import expected, share_of
from agentci_core.engine.shards.terms import local_terms, plan_terms
from agentci_core.errors import EvaluationError
from agentci_core.gate.gate import Gate
from agentci_core.model.run import Run, ScenarioResult
from agentci_core.model.shard import Handover, Plan, Shard
from agentci_core.model.shelf import Kept, fetch, trials_of
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Status, Verdict
from agentci_core.redaction import excerpt
from agentci_core.report.progress import Progress
from agentci_core.report.units import count, listed

_UNDECIDED = "only `agentci merge` decides"


async def run_shard(
    suite: Suite,
    shard: Shard,
    plan: Plan,
    kind: Literal["eval", "baseline"],
    *,
    progress: Progress,
    cache_folder: Path | None,
    command: list[str],
    only: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> Run:
    """`suite` is the whole of it, after the filters `only` and `tags`. The run's verdict is always `error`."""
    async with open_session(
        suite, base=None, progress=progress, cache_folder=cache_folder, command=command, kind=kind, shard=shard
    ) as session:
        terms = local_terms(suite, session) | plan_terms(plan) | {"number of shards": str(shard.of)}
        planned = _planned(suite, session, plan)
        sizes = {name: len(attempts) for name, attempts in planned.items()}
        pools = plan.baseline.scenarios if plan.baseline else {}
        share = share_of(shard, expected(sizes, {name: pool.latency_ms for name, pool in pools.items()}))
        costs = expected(sizes, {name: pool.cost_usd for name, pool in pools.items()})
        withheld = (suite.config.budget_usd or 0) * (1 - sum(costs[name] for name in share) / sum(costs.values()))
        session.ledger.withhold(withheld)

        trials: dict[str, list[Kept]] = {name: [] for name in share}
        finished = await session.run_round([attempt for name in share for attempt in planned[name]])
        for trial in sorted(finished, key=lambda trial: trial.index):
            trials[trial.scenario_id].append(trial)

        # The first shard also hands over the pools that no shard runs, or the merge would lose them.
        own = {n: pool for n, pool in pools.items() if n in trials or (shard.number == 1 and n not in planned)}
        baseline = plan.baseline and plan.baseline.model_copy(update={"scenarios": own})
        fields = session.closing([], None)
        fields["notes"] = [note for note in fields["notes"] if note != session.ledger.refusal]
        run = Run(
            **fields,
            verdict=Verdict.ERROR,
            scenarios=[
                ScenarioResult(
                    **vars(info), status=Status.UNSCORED, reason=_UNDECIDED, trials=trials_of(trials[info.scenario_id])
                )
                for info in session.infos
                if info.scenario_id in trials
            ],
            handover=Handover(
                plan=plan.model_copy(update={"baseline": baseline}),
                terms=terms,
                only=list(only),
                tags=list(tags),
                billable_usd=session.ledger.billable_usd - withheld,
                unaffordable=_unaffordable(session, finished),
                screen_doubted=bool(session.runner.judging and session.runner.judging.screen_doubted),
            ),
        )
        return await session.close(run)


def shortfall(run: Run) -> EvaluationError | None:
    """Why a shard should be run again: a merge of it could not pass."""
    assert run.handover
    left = set(run.handover.unaffordable)
    trials = (trial for result in run.scenarios for trial in result.trials)
    if not (unscored := [t for t in trials if t.score is None and (t.scenario_id, t.index) not in left]):
        return None
    names = listed(list(dict.fromkeys(trial.scenario_id for trial in unscored)))
    why = f"Shard {run.shard} could not evaluate {count(len(unscored), 'trial')}, of {names}."
    return EvaluationError(f"{why} The first: {excerpt(unscored[0].unscored_reason or '', 600)}", fix="Run it again.")


def _planned(suite: Suite, session: Session, plan: Plan) -> dict[str, list[Attempt]]:
    """The first round on a single machine, but that `run_first` holds nothing back."""
    planner: Planner
    if session.header.kind == "baseline":
        planner = pooling_for(suite, session.infos, lookup_of(plan))
        pools = comparable_pools(session.infos, previous_of(lookup_of(plan)))
        first_index = {name: pool.next_index for name, pool in pools.items()}
    else:
        pools = comparable_pools(session.infos, plan.baseline)
        planner, first_index = Gate(subjects_of(session.infos, pools), suite.config), {}
    return {request.subject.scenario_id: attempts_for([request], {}, first_index) for request in planner.next_trials()}


def _unaffordable(session: Session, trials: Sequence[Kept]) -> list[tuple[str, int]]:
    """Failed ones too, since to keep only those would tilt the sample. But a critical failure stands."""
    if not (refusal := session.ledger.refusal):
        return []
    critical = {info.scenario_id for info in session.infos if info.critical}
    return [
        (trial.scenario_id, trial.index)
        for trial in map(fetch, trials)
        if refusal in (trial.unscored_reason or "") and not (trial.passed is False and trial.scenario_id in critical)
    ]
