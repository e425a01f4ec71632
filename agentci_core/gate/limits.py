"""Latency and cost of the suite as a whole, against `limits`."""

from collections.abc import Iterable
from math import ceil

from agentci_core.gate.samples import mean
from agentci_core.model.config import Limits
from agentci_core.model.trial import Trial
from agentci_core.model.verdict import Status


def measure_load(trials: Iterable[Trial]) -> dict[str, float | None]:
    """The figure for each key of `limits`. Percentiles are by nearest rank."""
    latencies, costs, every_answer_priced = [], [], True
    for trial in (trial for trial in trials if trial.outcome != "unavailable"):
        latencies.append(trial.latency_ms)
        if trial.cost_usd is not None:
            costs.append(trial.cost_usd)
        elif trial.outcome == "answered":
            every_answer_priced = False
    latencies.sort()
    return {
        "latency_p50_ms": latencies[ceil(0.5 * len(latencies)) - 1] if latencies else None,
        "latency_p95_ms": latencies[ceil(0.95 * len(latencies)) - 1] if latencies else None,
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
