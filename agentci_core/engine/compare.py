"""Gives the gate's verdict on two stored runs, by replaying the later one's trials."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import ValidationError

from agentci_core.baselines.building import baseline_of_run
from agentci_core.baselines.pools import comparable_pools, scenario_states, unlike_notes
from agentci_core.engine.compared_costs import RunCosts, compared_runs
from agentci_core.engine.results import decided_run
from agentci_core.engine.rounds import Attempt, Trials, planned_trials, run_rounds
from agentci_core.gate.decision import decide
from agentci_core.gate.planner import Gate
from agentci_core.model.baseline import Baseline, BaselineOrigin, Pool
from agentci_core.model.config import Policy
from agentci_core.model.run import Run, RunHeader, ScenarioInfo, ScenarioResult
from agentci_core.model.trial import Score, Trial
from agentci_core.runs.spool import TrialSpool
from agentci_core.support.errors import InputError
from agentci_core.support.units import listed

_TOO_SMALL = "these runs are too small to tell. Run again with a higher `num_runs`"


class EarlierRun(NamedTuple):
    """Only what a comparison needs of the earlier run, so that two large runs need not be in memory together."""

    baseline: Baseline
    scenario_ids: list[str]
    costs: RunCosts

    @classmethod
    def of(cls, run: Run) -> "EarlierRun":
        return cls(baseline_of_run(run), [result.scenario_id for result in run.scenarios], RunCosts.of(run))


async def compare(before: Run, after: Run) -> Run:
    """Decides `after` as if `before` had been its baseline."""
    return await compare_with(EarlierRun.of(before), after)


async def compare_with(earlier: EarlierRun, after: Run) -> Run:
    """Decides `after` against a baseline made from the earlier run."""
    baseline, earlier_ids, earlier_costs = earlier
    infos = [ScenarioInfo.model_validate(vars(result)) for result in after.scenarios]
    if not (pools := comparable_pools(infos, baseline)):
        fix = "Compare two runs of the same scenarios, checks and judges."
        raise InputError(f"Runs {baseline.run_id} and {after.run_id} have no scored scenario in common.", fix=fix)
    stored = {result.scenario_id: _trials_of(result) for result in after.scenarios}
    unchanged = {result.scenario_id for result in after.scenarios if _has_the_same_pool(result, pools)}
    # Decide as the run itself did, if it has the later trials for that. Otherwise its first round must count as proof.
    for live in (True, False):
        scenarios = scenario_states(infos, pools)
        for scenario in scenarios:
            scenario.replayed = scenario.scenario_id in unchanged
        gate = Gate(scenarios, _policy(after), live=live, whole=not after.filtered)
        if await _replay(gate, stored) or not gate.thresholds.set_aside:
            break
    unusable = set(earlier_ids) - set(baseline.scenarios)
    notes = unlike_notes([info for info in infos if info.scenario_id not in unusable], baseline, pools)
    if unusable:
        notes.append(
            f"Not compared, since the panel did not score them in the earlier run: {listed(sorted(unusable))}."
        )
    if gone := [name for name in earlier_ids if name not in stored]:
        notes.append(f"Only in the earlier run: {listed(gone)}.")
    origin = BaselineOrigin(commit=baseline.commit, recorded_at=baseline.recorded_at, run_id=baseline.run_id)
    fields = {name: getattr(after, name) for name in RunHeader.model_fields}
    fields |= {"kind": "compare", "against": None, "compared_with": origin, "notes": notes, "models": after.models}
    fields["runs"] = compared_runs(earlier_costs, RunCosts.of(after), pools)
    trials: Trials = {(name, "head"): some for name, some in stored.items()}
    return decided_run(decide(gate, planned_trials(trials)), infos, trials, pools, fields)


def _has_the_same_pool(result: ScenarioResult, pools: Mapping[str, Pool]) -> bool:
    """Says whether the scenario was replayed from the very trials that stand for it in the earlier run."""
    old, new = pools.get(result.scenario_id), result.pool
    return bool(old and new and (old.next_index, old.score) == (new.next_index, new.score))


def _trials_of(result: ScenarioResult) -> Sequence[Trial]:
    """Gives the scenario's trials. If it was replayed, those are the baseline's, of which only the scores are known."""
    if not (pool := result.pool):
        return result.trials
    return [
        Trial(
            scenario_id=result.scenario_id,
            index=at,
            repeat=at > 0,
            output=result.baseline_output or "",
            outcome="crashed" if at in pool.crashed else "answered",
            scores=[Score(name=name, value=values[at], passed=None) for name, values in pool.measures.items()],
            passed=bool(passed),
            score=pool.score[at],
            latency_ms=pool.latency_ms,
            cost_usd=pool.costs[at % len(pool.costs)] if pool.costs else None,
        )
        for at, passed in enumerate(pool.passed)
    ]


async def _replay(gate: Gate, stored: Mapping[str, Sequence[Trial]]) -> bool:
    """Answers the gate's requests from stored trials, in their order. Returns whether there were enough of them."""
    replayed, enough = TrialSpool(), True

    async def run_round(attempts: list[Attempt]) -> None:
        nonlocal enough
        for attempt in attempts:
            unpaired = [trial for trial in stored[attempt.scenario_id] if not trial.paired]
            if attempt.index < len(unpaired):
                trial = unpaired[attempt.index]
            else:
                trial, enough = Trial(outcome="unavailable", error=_TOO_SMALL, **attempt.fields), False
            trial = trial.model_copy(update={"index": attempt.index})
            replayed.add(trial, trial.to_json())

    await run_rounds(gate, run_round, replayed)
    return enough


def _policy(run: Run) -> Policy:
    """Gives the run's own policy, limited to the number of trials that the run has."""
    try:
        policy = Policy.model_validate(run.policy)
    except ValidationError as error:
        setting = ".".join(map(str, error.errors()[0]["loc"]))
        why = f"Run {run.run_id} has a setting that this AgentCI cannot use: `{setting}`."
        raise InputError(why, fix="Upgrade AgentCI, if a newer version made the run.") from None
    repeats = {tuple(trial.repeat for trial in _trials_of(result)) for result in run.scenarios}
    planned, had_repeats = max(1, min(flags.count(False) for flags in repeats)), any(map(any, repeats))
    most = max(policy.max_runs, planned) if had_repeats else planned
    return policy.model_copy(update={"num_runs": planned, "max_runs": most})
