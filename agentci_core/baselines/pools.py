"""Finds the stored trials that a run can be compared with, and hands them to the gate."""

from collections.abc import Sequence

from agentci_core.gate.samples import NO_SAMPLES, Samples, ScenarioState
from agentci_core.model.baseline import Baseline, Pool
from agentci_core.model.run import ScenarioInfo
from agentci_core.support.units import listed


def comparable_pools(infos: Sequence[ScenarioInfo], baseline: Baseline | None) -> dict[str, Pool]:
    """Gives the pools of the scenarios that mean the same now as then, under the same judges."""
    pools = baseline.scenarios if baseline else {}
    return {
        info.scenario_id: pool
        for info in infos
        if (pool := pools.get(info.scenario_id))
        and (pool.fingerprint, pool.judges, set(pool.measures)) == (info.fingerprint, info.judges, set(info.measures))
        and pool.user_model == info.user_model
    }


def unlike_notes(infos: Sequence[ScenarioInfo], baseline: Baseline | None, pools: dict[str, Pool]) -> list[str]:
    """Says which scenarios the baseline does not cover, and why."""
    unlike: dict[str, list[str]] = {}
    for info in infos if baseline else ():
        if baseline and info.scenario_id not in pools:
            old = baseline.scenarios.get(info.scenario_id)
            why = "new" if not old else "other judges" if old.fingerprint == info.fingerprint else "edited"
            if old and why == "other judges" and old.user_model != info.user_model:
                why = "another model plays the user"
            unlike.setdefault(why, []).append(info.scenario_id)
    return [f"Not compared with the stored baseline ({why}): {listed(names)}." for why, names in unlike.items()]


def scenario_states(
    infos: Sequence[ScenarioInfo], pools: dict[str, Pool], run_first: Sequence[str] = ()
) -> list[ScenarioState]:
    """Builds the gate's state of each scenario, with its stored trials."""
    return [
        ScenarioState(
            info.scenario_id,
            info.measures,
            Samples.of_pool(pool) if (pool := pools.get(info.scenario_id)) else NO_SAMPLES,
            category=info.category,
            critical=info.critical,
            run_first=any(tag in run_first for tag in info.tags),
            num_runs=info.num_runs,
            marked=info.known_failing or "",
            calls_model=bool(pool and pool.calls_model),
        )
        for info in infos
    ]
