"""Finds the judges that a config would use, and makes test calls to them, for `agentci judge`."""

import asyncio
from collections.abc import Sequence
from time import perf_counter
from typing import Any

from agentci_core.llm.budget import require_prices
from agentci_core.llm.choice import NO_JUDGE, choose_judges
from agentci_core.llm.errors import ModelError
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import Models, open_models
from agentci_core.model.judges import Judges, ModelRef
from agentci_core.model.suite import Suite
from agentci_core.scoring.judges.prompts import strict_object

_PING = [{"role": "user", "content": 'Reply in JSON, with "ready" set to true.'}]
_PONG = strict_object({"ready": {"type": "boolean"}})


async def judges_by_role(judges: Judges) -> list[tuple[str, ModelRef]]:
    """Lists each judge with its role: panel, screen, tiebreaker or fallback."""
    return _roles(judges, await _panel(judges))


async def ping_judge(suite: Suite, ledger: Ledger, name: str) -> float:
    """Asks a model for a structured reply, and returns the seconds that it took. Raises ModelError if it gives none."""
    judges = suite.config.judges
    configured = (model for _, model in _roles(judges, judges.models) if model.model == name)
    model = next(configured, None) or ModelRef(model=name)
    require_prices(suite, [model])

    def parse(reply: dict[str, Any]) -> None:
        if not isinstance(reply.get("ready"), bool):
            raise ValueError("it does not fit the schema")

    async with open_models(ledger, concurrency=judges.concurrency, cache_folder=None) as models:
        started = perf_counter()
        await models.ask(model, _PING, schema=_PONG, parse=parse, temperature=judges.temperature, cache_key=None)
        return perf_counter() - started


async def prompt_panel(suite: Suite, ledger: Ledger, text: str) -> list[tuple[ModelRef, str | ModelError]]:
    """Sends `text` to every judge of the panel, and returns each one's reply or error."""
    judges = suite.config.judges
    panel = await _panel(judges)
    require_prices(suite, panel)

    async def ask(models: Models, model: ModelRef) -> tuple[ModelRef, str | ModelError]:
        messages = [{"role": "user", "content": text}]
        try:
            reply = await models.complete(model, messages, temperature=judges.temperature, role="judge")
        except ModelError as error:
            return model, error
        return model, reply.text

    async with open_models(ledger, concurrency=judges.concurrency, cache_folder=None) as models:
        return await asyncio.gather(*(ask(models, model) for model in panel))


async def _panel(judges: Judges) -> list[ModelRef]:
    if panel := await choose_judges(judges):
        return panel
    raise ModelError(NO_JUDGE)


def _roles(judges: Judges, panel: list[ModelRef]) -> list[tuple[str, ModelRef]]:
    roles: dict[str, Sequence[ModelRef | None]] = {
        "panel": panel,
        "screen": [judges.screen_model],
        "tiebreaker": [judges.tiebreaker_model],
        "fallback": judges.fallbacks,
    }
    return [(role, model) for role, models in roles.items() for model in models if model]
