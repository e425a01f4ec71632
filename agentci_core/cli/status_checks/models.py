"""Checks that no model is about to be retired, and that each has the price that a budget needs."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

from agentci_core.cli.status_checks.finding import Finding
from agentci_core.engine.suite_models import models_called
from agentci_core.errors import InputError
from agentci_core.llm.budget import require_prices
from agentci_core.llm.endpoint import listing_of
from agentci_core.llm.model_table import listing
from agentci_core.model.baseline import Baseline
from agentci_core.model.suite import Suite
from agentci_core.report.units import count
from agentci_core.store.runs import read_run

_NOTICE_DAYS = 90


async def check_models(suite: Suite, baseline: Baseline | None) -> AsyncIterator[Finding]:
    called, judges = await models_called(suite), suite.config.judges
    named = {model.model: listing_of(model) for model in (*called, *judges.with_helpers(judges.models))}
    for name, entry in named.items():
        for finding in _retirement(name, entry):
            yield finding
    for name in _agents_models(suite, baseline):
        for finding in _retirement(f"The agent's model {name}", listing(name)):
            yield finding
    require_prices(suite, called)


def _agents_models(suite: Suite, baseline: Baseline | None) -> list[str]:
    """Returns the models that the agent called in the last local run or in the baseline, whichever is newer."""
    with suppress(InputError):  # there may be no run
        run = read_run(suite.root, "last")
        is_newer = not baseline or run.started_at >= baseline.recorded_at
        if run.suite == suite.name and run.usage.agent_models and is_newer:
            return run.usage.agent_models
    return baseline.agent_models if baseline else []


def _retirement(name: str, entry: Mapping[str, Any]) -> Iterator[Finding]:
    """It is only a warning, since a gateway or a contract may keep a model for longer than LiteLLM's table says."""
    try:
        day = date.fromisoformat(entry.get("deprecation_date", ""))
    except ValueError:
        return
    days = (day - datetime.now(UTC).date()).days
    if days <= _NOTICE_DAYS:
        when = f"is to be retired on {day}, in {count(days, 'day')}" if days > 0 else f"was retired on {day}"
        successor = f"its successor, {entry['successor_model']}," if "successor_model" in entry else "another model"
        yield Finding("warning", f"{name} {when}.", f"Move to {successor} and record a new baseline.")
