"""Runs a suite on trusted code, and pools the result with the previous baseline."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from agentci_core.engine.estimate import announce_estimate
from agentci_core.engine.loop import Trials, planned_trials, run_until_settled
from agentci_core.engine.new_baseline import grow_pool, judging_cost_per_trial, new_baseline, refusal, within_size
from agentci_core.engine.pools import comparable_pools, next_serial, pooling_for
from agentci_core.engine.results import crash_notes, scenario_results, suite_score
from agentci_core.engine.session import open_session
from agentci_core.errors import EvaluationError
from agentci_core.gate.pooling import Pooling
from agentci_core.model.baseline import Baseline, Pool
from agentci_core.model.run import Run
from agentci_core.model.shelf import trials_of
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Verdict
from agentci_core.redaction import redact
from agentci_core.report.progress import Progress
from agentci_core.report.units import listed

if TYPE_CHECKING:
    from agentci_core.engine.shards.merging import Shards


async def record(
    suite: Suite,
    previous: Baseline | None,
    *,
    save: Callable[[Baseline], None],
    progress: Progress,
    cache_folder: Path | None,
    command: list[str],
    shards: "Shards | None" = None,
) -> tuple[Run, EvaluationError | None]:
    """Gives the run, and the error of a `save` that failed. That comes before the log's end, which must tell of it."""
    async with open_session(
        suite,
        base=None,
        progress=progress,
        cache_folder=cache_folder,
        command=command,
        prepare=shards.prepare if shards else None,
        kind="baseline",
    ) as session:
        source = shards.resume(suite, session) if shards else session
        pools = comparable_pools(session.infos, previous)
        pooling = pooling_for(session.infos, pools, previous, suite.config)
        estimate = announce_estimate(progress, pools, {s.scenario_id: len(span) for s, span in pooling.joining.items()})
        first_index = {name: pool.next_index for name, pool in pools.items()}
        trials = await run_until_settled(pooling, source.run_round, first_index)

        refused = _refusal(pooling, trials)
        findings, overall = pooling.findings(planned_trials(trials))
        results = scenario_results(session.infos, findings, trials, pools)
        notes = [str(refused)] if refused else _restart_notes(pooling) + crash_notes(results)
        run = Run(
            **source.closing(notes, estimate),
            verdict=Verdict.ERROR if refused else Verdict.PASS,
            score=suite_score(findings),
            overall=overall,
            scenarios=results,
        )
        unsaved = None
        try:
            if not refused:
                serial = next_serial(previous)
                save(new_baseline(run, within_size(_grown(run, pooling, pools, serial), len(results)), serial))
        except EvaluationError as error:
            unsaved = error
            run = run.model_copy(update={"verdict": Verdict.ERROR, "notes": [redact(str(error)), *run.notes]})
        return await session.close(run), unsaved


def _refusal(pooling: Pooling, trials: Trials) -> EvaluationError | None:
    """Reads the trials again only if the samples show a crash, a stand-in or a missing score."""
    sides = ((subject.head, trials[subject.scenario_id, "head"]) for subject in pooling.subjects)
    if not any(head.crashed or head.stand_in or len(head.scores) < len(some) for head, some in sides):
        return None
    return refusal({name: trials_of(some) for (name, _), some in trials.items()})


def _grown(run: Run, pooling: Pooling, pools: dict[str, Pool], serial: int) -> Iterator[tuple[str, Pool]]:
    cost = judging_cost_per_trial(run)
    for result, (subject, span) in zip(run.scenarios, pooling.joining.items(), strict=True):
        name = result.scenario_id
        keep = 0 if subject in pooling.restarted else pooling.kept.get(name, 0)
        yield name, grow_pool(result, pools.get(name), keep, result.trials[span.start : span.stop], serial, cost)


def _restart_notes(pooling: Pooling) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for subject, why in pooling.restarted.items():
        by_reason.setdefault(why, []).append(subject.scenario_id)
    return [f"The baseline starts afresh for {listed(names)}: {why}." for why, names in by_reason.items()]
