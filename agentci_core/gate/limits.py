"""Latency and cost of the suite as a whole, against `limits`."""

from collections.abc import Iterable
from math import ceil

from agentci_core.gate.samples import mean
from agentci_core.model.config import Limits
from agentci_core.model.trial import Trial
from agentci_core.model.verdict import Status


def measure_load(trials: Iterable[Trial]) -> dict[str, float | None]:
    """The figure for each key of `limits`. Percentiles are by nearest rank."""
    ran = [(t.latency_ms, t.cost_usd, t.outcome == "answered") for t in trials if t.outcome != "unavailable"]
    latencies = sorted(latency for latency, _, _ in ran)
    costs = [cost for _, cost, _ in ran if cost is not None]
    every_answer_priced = all(cost is not None for _, cost, answered in ran if answered)
    return {
        "latency_p50_ms": latencies[ceil(0.5 * len(ran)) - 1] if ran else None,
        "latency_p95_ms": latencies[ceil(0.95 * len(ran)) - 1] if ran else None,
        "cost_per_trial_usd": mean(costs) if costs and every_answer_priced else None,
    }


def check_limits(load: dict[str, float | None], limits: Limits) -> list[tuple[Status, str]]:
    faults = []
    for key, limit in limits:
        if limit is None:
            continue
        if (figure := load[key]) is None:
            faults.append((Status.UNSCORED, f"`limits.{key}` could not be checked: the agent did not report it"))
        elif figure > limit:
            faults.append((Status.FAILED, f"{key} is {figure:.6g}, over the limit of {limit:g}"))
    return faults
