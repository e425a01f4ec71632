"""Continues the shards' run: the gate gets their trials as it asks for them, and any others are run here."""

import asyncio
from collections.abc import Sequence

from agentci_core.engine.loop import Attempt
from agentci_core.engine.session import Session
from agentci_core.engine.shards.gather import Part, require_terms
from agentci_core.engine.shards.terms import local_terms
from agentci_core.errors import EvaluationError
from agentci_core.model.run import Run
from agentci_core.model.shelf import Kept, fetch, kept_of
from agentci_core.model.usage import ModelUsage, Usage
from agentci_core.report.units import count, listed


class Merge:
    def __init__(self, parts: Sequence[Part], session: Session) -> None:
        """Refuses shards that are not of this session's suite and commit, and charges the budget what they spent."""
        require_terms(parts, local_terms(session), "this merge")
        shared = sorted(result.scenario_id for part in parts for result in part.run.scenarios)
        if shared != sorted(info.scenario_id for info in session.infos):
            why = "The shards' files do not hold each scenario exactly once, so there is no verdict."
            raise EvaluationError(why, fix="Run all shards again, with one version of AgentCI.")
        self._parts, self._session = parts, session
        self._held: dict[Attempt, Kept] = {}
        """The shards' trials that the gate has not asked for yet."""
        for part in parts:
            session.ledger.withhold(part.handover.billable_usd)
            unaffordable = set(part.handover.unaffordable)
            trials = [kept for result in part.run.scenarios for kept in kept_of(result.trials)]
            session.runner.meter.expect(map(fetch, trials))
            for trial in trials:
                if (trial.scenario_id, trial.index) not in unaffordable:
                    self._held[Attempt(trial.scenario_id, trial.side, trial.index, trial.repeat)] = trial

    async def run_round(self, attempts: list[Attempt]) -> list[Kept]:
        """Gives the shards' trials where they have them, and runs the others."""
        session = self._session
        lacking = [attempt for attempt in attempts if attempt not in self._held]
        trials = {attempt: self._held.pop(attempt) for attempt in attempts if attempt in self._held}
        if any(part.handover.screen_doubted for part in self._parts):
            # If one shard found the screen wrong, what it settled in the others is in doubt too.
            by_panel = await asyncio.gather(*map(session.runner.without_screen, trials, map(fetch, trials.values())))
            trials = dict(zip(trials, by_panel, strict=True))
        for kept in trials.values():
            session.log.append(kept)
        return [*trials.values(), *await session.run_round(lacking)]

    def notes(self) -> list[str]:
        handover = self._parts[0].handover
        chosen = [*(f"--only {name}" for name in handover.only), *(f"--tag {tag}" for tag in handover.tags)]
        filtered = [f"The shards ran only the scenarios chosen by {listed(chosen)}."] if chosen else []
        return [*filtered, *(note for part in self._parts for note in part.run.notes)]

    def with_totals(self, run: Run) -> Run:
        """Adds what the shards spent, and the time of the slowest, to the merge's own."""
        shards = [part.run for part in self._parts]
        tried = {result.scenario_id for result in run.scenarios if result.trials}
        if unused := sum(attempt.scenario_id not in tried for attempt in self._held):
            why = "that the gate did not use, since a `run_first` scenario blocks"
            run = run.with_notes(last=[f"The shards ran {count(unused, 'trial')} {why}."])
        usage = _total([run.usage, *(shard.usage for shard in shards)])
        duration_s = run.duration_s + max(shard.duration_s for shard in shards)
        return run.model_copy(update={"usage": usage, "duration_s": duration_s})


def _total(usages: Sequence[Usage]) -> Usage:
    """The estimate is the first one's."""
    models = {}
    for model in dict.fromkeys(model for usage in usages for model in usage.models):
        accounts = [usage.models[model] for usage in usages if model in usage.models]
        columns = {name: [getattr(account, name) for account in accounts] for name in ModelUsage.model_fields}
        models[model] = ModelUsage.model_validate({n: None if None in c else sum(c) for n, c in columns.items()})
    counted = ("agent_runs", "base_runs", "retries", "judge_calls", "cache_hits", "cost_usd")
    return Usage(
        **{name: sum(getattr(usage, name) for usage in usages) for name in counted},
        unpriced=list(dict.fromkeys(name for usage in usages for name in usage.unpriced)),
        estimated_cost_usd=usages[0].estimated_cost_usd,
        models=models,
        agent_models=sorted({name for usage in usages for name in usage.agent_models}),
    )
