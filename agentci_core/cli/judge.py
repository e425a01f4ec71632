"""`agentci judge`: which models would judge, whether they answer, and what they say."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import click

from agentci_core.cli.options import config_options, load_settings
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.llm.budget import require_prices
from agentci_core.llm.choice import NO_JUDGE, choose_judges
from agentci_core.llm.endpoint import locate
from agentci_core.llm.errors import ModelError
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import Models, open_models
from agentci_core.model.config import Config
from agentci_core.model.judges import Judges, ModelRef
from agentci_core.model.suite import Suite
from agentci_core.scoring.judges.prompts import strict_object
from agentci_core.support.text import inert

_PING = [{"role": "user", "content": 'Reply in JSON, with "ready" set to true.'}]
_PONG = strict_object({"ready": {"type": "boolean"}})


@click.command("judge")
@click.option("--list", "list_", is_flag=True, help="Show each judge's role, address and price. Calls no model.")
@click.option("--ping", metavar="MODEL", help="Check that MODEL gives a structured reply, and time it.")
@click.option("--prompt", metavar="TEXT", help="Send TEXT to each judge of the panel, and print the replies.")
@config_options
def command(
    list_: bool, ping: str | None, prompt: str | None, config_file: Path | None, settings: Sequence[str]
) -> int:
    """Look at the judges, or try them. Exits with 3 if one cannot be used."""
    if [list_, bool(ping), bool(prompt)].count(True) != 1:
        raise click.UsageError("Give one of --list, --ping MODEL and --prompt TEXT.")
    suite = load_settings(config_file, settings)
    usable = run_until_interrupted(_list(suite.config) if list_ else _call(suite, ping, prompt or ""))
    return 0 if usable else ModelError.exit_code


async def _list(config: Config) -> bool:
    judges = config.judges
    rows, usable = [("ROLE", "MODEL", "ADDRESS", "$ A MILLION TOKENS, IN / OUT")], True
    for role, model in _roles(judges, await _panel(judges)):
        try:
            endpoint = locate(model, config.prices)
        except ModelError as error:
            rows.append((role, model.model, "-", str(error)))
            usable = False
            continue
        rates = endpoint.rates
        price = f"{rates.input * 1e6:g} / {rates.output * 1e6:g}" if rates else "unknown"
        rows.append((role, model.model, endpoint.host, price))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        _say("  ".join(map(str.ljust, row, widths)).rstrip())
    if not judges.models:
        _say("\nThe panel was chosen from this environment. To pin it, name it in `judges.models`.")
    return usable


async def _call(suite: Suite, ping: str | None, prompt: str) -> bool:
    judges, ledger = suite.config.judges, Ledger(suite.config.budget_usd, suite.config.prices)
    async with open_models(ledger, concurrency=judges.concurrency, cache_folder=None) as models:
        if ping:
            known = [model for _, model in _roles(judges, judges.models) if model.model == ping]
            model = known[0] if known else ModelRef(model=ping)
            require_prices(suite, [model])
            await _ping(models, model, judges.temperature)
            answered = [True]
        else:
            panel = await _panel(judges)
            require_prices(suite, panel)
            answered = await asyncio.gather(*(_prompt(models, model, prompt, judges.temperature) for model in panel))
    for name, used in ledger.usage().models.items():
        cost = "price unknown" if used.cost_usd is None else f"${used.cost_usd:.6f}"
        _say(f"{name}: {used.input_tokens} tokens in, {used.output_tokens} out, {cost}", err=True)
    for note in ledger.notes:
        _say(note, err=True)
    return all(answered)


async def _ping(models: Models, model: ModelRef, temperature: float) -> None:
    def parse(reply: dict[str, Any]) -> None:
        if not isinstance(reply.get("ready"), bool):
            raise ValueError("it does not fit the schema")

    started = perf_counter()
    await models.ask(model, _PING, schema=_PONG, parse=parse, temperature=temperature, cache_key=None)
    _say(f"{model.model} answered in {perf_counter() - started:.2f} s.")


async def _prompt(models: Models, model: ModelRef, text: str, temperature: float) -> bool:
    try:
        reply = await models.complete(model, [{"role": "user", "content": text}], temperature=temperature, role="judge")
    except ModelError as error:
        _say(f"Error: {error}", err=True)
        return False
    _say(f"{model.model}:\n{reply.text}\n")
    return True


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


def _say(text: str, *, err: bool = False) -> None:
    click.echo(inert(text), err=err)
