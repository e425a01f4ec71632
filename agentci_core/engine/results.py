"""Puts findings and trials together into a run, as the reports show it."""

from collections.abc import Mapping, Sequence
from typing import Any

from agentci_core.engine.rounds import Trials
from agentci_core.gate.decision import Decision
from agentci_core.gate.samples import mean
from agentci_core.model.baseline import Pool
from agentci_core.model.run import Run, ScenarioInfo, ScenarioResult
from agentci_core.model.trial import best_answered
from agentci_core.model.verdict import Finding, Status
from agentci_core.redaction import excerpt
from agentci_core.support.units import count, listed


def cancelled_run(logged: Run, closing: dict[str, Any]) -> Run:
    """Builds the report of a cancelled run, which has the trials so far and no verdict.

    `logged` is read from the unfinished log, and `closing` is the session's.
    """
    trials = sum(len(result.trials) + len(result.base_trials) for result in logged.scenarios)
    note = f"The run was cancelled after {count(trials, 'trial')}, so it has no verdict."
    results = [result.model_copy(update={"reason": _so_far(result)}) for result in logged.scenarios]
    return logged.model_copy(update=closing | {"scenarios": results, "notes": [note, *closing["notes"]]})


def _so_far(result: ScenarioResult) -> str:
    if not result.now:
        return "cancelled before a trial was scored"
    return "cancelled, with " + ("only passes" if result.now.passed == result.now.trials else "a failure") + " so far"


def decided_run(
    decision: Decision, infos: Sequence[ScenarioInfo], trials: Trials, pools: dict[str, Pool], fields: Mapping[str, Any]
) -> Run:
    """Builds a run from the gate's decision. `fields` has the fields of `Run` that the gate does not decide."""
    results = _scenario_results(infos, decision.findings, trials, pools)
    run = Run(
        **fields,
        verdict=decision.verdict,
        score=_suite_score(decision.findings),
        overall=decision.overall,
        scenarios=results,
    )
    return run.with_notes(last=_crash_notes(results))


def _scenario_results(
    infos: Sequence[ScenarioInfo], findings: Sequence[Finding], trials: Trials, pools: dict[str, Pool]
) -> list[ScenarioResult]:
    results, by_id = [], {info.scenario_id: info for info in infos}
    for finding in findings:
        info = by_id[finding.scenario_id]
        base_trials = trials.get((info.scenario_id, "base"), [])
        output, tools = None, None
        if pool := pools.get(info.scenario_id):
            output, tools = pool.answer, pool.tools
        elif best := best_answered(base_trials):
            output, tools = best.output, best.tool_names
        result = ScenarioResult(
            **vars(info) | vars(finding),
            baseline_output=output,
            baseline_replies=pool.replies if pool else [],
            baseline_tools=tools,
            baseline_arguments=pool.arguments if pool else None,
            pool=pool.without_sample() if pool and finding.replayed else None,
        )
        results.append(
            result.with_trials(
                trials.get((info.scenario_id, "head"), []), base_trials, trials.get((info.scenario_id, "replay"), [])
            )
        )
    return results


def _suite_score(findings: Sequence[Finding]) -> float | None:
    scores = [finding.score for finding in findings if finding.score is not None]
    return mean(scores) if scores else None


def _crash_notes(results: Sequence[ScenarioResult]) -> list[str]:
    """Names the scenarios that always crash, which a baseline recorded during an outage would switch off unseen."""
    known = [result for result in results if result.status is Status.KNOWN_FAILING and result.trials]
    if not (crashing := [result for result in known if all(trial.outcome == "crashed" for trial in result.trials)]):
        return []
    names, error = listed([result.scenario_id for result in crashing]), excerpt(crashing[0].trials[0].error or "")
    return [f"Known to crash, and so not really tested: {names}. The first error: {error}"]
