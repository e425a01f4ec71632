"""Continues the shards' run: the gate gets their trials as it asks for them, and any others are run here."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

from agentci_core.engine.loop import Attempt
from agentci_core.engine.session import Prepare, Session
from agentci_core.engine.shards.gather import Part, require_terms
from agentci_core.engine.shards.terms import local_terms
from agentci_core.errors import EvaluationError
from agentci_core.model.run import Run
from agentci_core.model.shelf import Kept, fetch, kept_of
from agentci_core.model.suite import Suite
from agentci_core.model.usage import ModelUsage, Usage
from agentci_core.report.units import count, listed


@dataclass(frozen=True)
class Shards:
    parts: Sequence[Part]
    prepare: Prepare = nullcontext
    """Installs what the agent needs. It is entered only if a trial is to be run."""

    def resume(self, suite: Suite, session: Session, finished: Run | None = None) -> "Merging":
        """`finished` is an earlier merge that is being continued, and has some of the shards' trials already."""
        require_terms(self.parts, local_terms(suite, session), "this merge")
        shared = sorted(result.scenario_id for part in self.parts for result in part.run.scenarios)
        if shared != sorted(info.scenario_id for info in session.infos):
            why = "The shards' files do not hold each scenario exactly once, so there is no verdict."
            raise EvaluationError(why, fix="Run all shards again, with one version of AgentCI.")
        used = {result.scenario_id for result in finished.scenarios if result.trials} if finished else set()
        merging = Merging(session, self.parts, used)
        for part in self.parts:
            session.ledger.withhold(part.handover.billable_usd)
            unaffordable = set(part.handover.unaffordable)
            trials = [kept for result in part.run.scenarios for kept in kept_of(result.trials)]
            session.runner.meter.expect(map(fetch, trials))
            for trial in trials:
                if (trial.scenario_id, trial.index) not in unaffordable:
                    merging.held[Attempt(trial.scenario_id, trial.side, trial.index, trial.repeat)] = trial
        return merging


@dataclass(frozen=True)
class Merging:
    """Stands in for the session."""

    session: Session
    parts: Sequence[Part]
    used_before: set[str]
    held: dict[Attempt, Kept] = field(default_factory=dict)
    """The shards' trials that the gate has not asked for yet."""

    async def run_round(self, attempts: list[Attempt]) -> list[Kept]:
        lacking = [attempt for attempt in attempts if attempt not in self.held]
        trials = {attempt: self.held.pop(attempt) for attempt in attempts if attempt in self.held}
        if any(part.handover.screen_doubted for part in self.parts):
            # A screen that one shard caught out has settled nothing in the others.
            by_panel = await asyncio.gather(
                *map(self.session.runner.without_screen, trials, map(fetch, trials.values()))
            )
            trials = dict(zip(trials, by_panel, strict=True))
        for kept in trials.values():
            self.session.log.append(kept)
        return [*trials.values(), *await self.session.run_round(lacking)]

    def closing(self, notes: Sequence[str], estimate: float | None) -> dict[str, Any]:
        runs = [part.run for part in self.parts]
        handover = self.parts[0].handover
        if chosen := [*(f"--only {name}" for name in handover.only), *(f"--tag {tag}" for tag in handover.tags)]:
            notes = [*notes, f"The shards ran only the scenarios chosen by {listed(chosen)}."]
        fields = self.session.closing([*notes, *(note for run in runs for note in run.notes)], estimate)
        if unused := sum(attempt.scenario_id not in self.used_before for attempt in self.held):
            fields["notes"].append(
                f"The shards ran {count(unused, 'trial')} that the gate did not use, since a `run_first` "
                "scenario blocks."
            )
        return fields | {
            "notes": list(dict.fromkeys(fields["notes"])),
            "usage": _total([fields["usage"], *(run.usage for run in runs)]),
            "duration_s": fields["duration_s"] + max(run.duration_s for run in runs),
        }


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
    )
