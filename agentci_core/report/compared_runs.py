"""Words the models of a run, and what two compared runs cost."""

from collections.abc import Sequence

from agentci_core.model.run import ComparedRun, ComparedRuns
from agentci_core.support.units import count, dollars, listed, percent

NO_MODEL = "none seen"


def describe_models(models: Sequence[str] | None) -> str:
    """Lists an agent's models. The text is empty if they are unknown."""
    return "" if models is None else listed(models, 5) or NO_MODEL


def describe_side(run: ComparedRun) -> str:
    spent = [] if run.cost_usd is None else [f"{dollars(run.cost_usd)} spent in all"]
    name = f"{run.label} ({run.run_id})" if run.label else run.run_id
    return "; ".join([name, f"models: {describe_models(run.models) or 'unknown'}", *spent])


def cost_change(runs: ComparedRuns | None) -> str | None:
    """Says how the agent's cost a trial changed, unless it is unknown in both runs."""
    if not runs:
        return None
    before, after = runs.before.cost_per_trial_usd, runs.after.cost_per_trial_usd
    if before is None and after is None:
        return None
    old, new = ("unknown" if cost is None else dollars(cost) for cost in (before, after))
    change = ""
    if before and after is not None and abs(share := after / before - 1) >= 0.005:
        change = f" ({percent(abs(share))} {'less' if share < 0 else 'more'})"
    return f"{old} before, {new} now{change}, over {count(runs.scenarios, 'shared scenario')} and without judges"
