"""Works out what the agent cost a trial in each of two stored runs, on the scenarios that they share."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from agentci_core.model.run import ComparedRun, ComparedRuns, Run, ScenarioResult


@dataclass(frozen=True)
class RunCosts:
    """All that the comparison of costs needs of a run, so that the run itself need not stay in memory."""

    whole: ComparedRun
    by_scenario: dict[str, float | None]
    """The cost of a trial, or None if that is unknown. A scenario that never answered is left out."""

    @classmethod
    def of(cls, run: Run) -> Self:
        usage = run.usage
        spent = usage.cost_usd if (usage.cost_usd or usage.saved_usd) and not usage.unpriced else None
        whole = ComparedRun(run_id=run.run_id, label=run.label, models=run.models, cost_usd=spent)
        answered = ((result, costs) for result in run.scenarios if (costs := _costs(result, bool(run.models))))
        return cls(whole, {result.scenario_id: _known_mean(costs) for result, costs in answered})

    def over(self, names: list[str]) -> ComparedRun:
        """Gives the run with its cost a trial. That is unknown if one scenario's is, which may be the dearest."""
        costs = [self.by_scenario[name] for name in names]
        return self.whole.model_copy(update={"cost_per_trial_usd": None if None in costs else _known_mean(costs)})


def compared_runs(before: RunCosts, after: RunCosts, alike: Iterable[str]) -> ComparedRuns:
    """Sets two runs side by side. `alike` has the scenarios that are the same in both."""
    names = [name for name in alike if name in before.by_scenario and name in after.by_scenario]
    return ComparedRuns(before=before.over(names), after=after.over(names), scenarios=len(names))


def _costs(result: ScenarioResult, calls_are_seen: bool) -> list[float | None]:
    """Lists the cost of each answer. A replayed scenario has those of its recordings."""
    trials = result.replays if result.pool else result.trials
    answered = [trial for trial in trials if trial.outcome == "answered" and not trial.difference]
    costs = [trial.uncached_usd for trial in answered]
    if not answered and result.pool:
        return [*result.pool.costs] or [None]
    if calls_are_seen and set(costs) == {None} and all(trial.model_calls == 0 for trial in answered):
        return [0]
    return costs


def _known_mean(costs: list[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return fmean(known) if known else None
