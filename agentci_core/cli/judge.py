"""`agentci judge`: lists the judges, or makes test calls to them."""

from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.cli.options import config_options, load_settings
from agentci_core.diagnostics.judges import judges_by_role, ping_judge, prompt_panel
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.llm.endpoint import locate
from agentci_core.llm.errors import ModelError
from agentci_core.llm.ledger import Ledger
from agentci_core.model.config import Config
from agentci_core.model.suite import Suite
from agentci_core.support.text import inert


@click.command("judge")
@click.option("--list", "list_", is_flag=True, help="Show each judge's role, address and price. Calls no model.")
@click.option("--ping", metavar="MODEL", help="Check that MODEL gives a structured reply, and time it.")
@click.option("--prompt", metavar="TEXT", help="Send TEXT to each judge of the panel, and print the replies.")
@config_options
def command(
    list_: bool, ping: str | None, prompt: str | None, config_file: Path | None, settings: Sequence[str]
) -> int:
    """List the judges, or check that they answer.

    Give one of --list, --ping and --prompt. Exits with 3 if a judge cannot be used.
    """
    if [list_, bool(ping), bool(prompt)].count(True) != 1:
        raise click.UsageError("Give one of --list, --ping MODEL and --prompt TEXT.")
    suite = load_settings(config_file, settings)
    usable = run_until_interrupted(_list(suite.config) if list_ else _call(suite, ping, prompt or ""))
    return 0 if usable else ModelError.exit_code


async def _list(config: Config) -> bool:
    """Prints the table of judges, and returns whether all of them can be used."""
    judges = config.judges
    rows, usable = [("ROLE", "MODEL", "ADDRESS", "$ A MILLION TOKENS, IN / OUT")], True
    for role, model in await judges_by_role(judges):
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
    """Pings one model or prompts the panel, prints the replies and their cost, and returns whether all answered."""
    ledger, usable = Ledger(suite.config.budget_usd, suite.config.prices), True
    if ping:
        _say(f"{ping} answered in {await ping_judge(suite, ledger, ping):.2f} s.")
    else:
        for model, reply in await prompt_panel(suite, ledger, prompt):
            if isinstance(reply, ModelError):
                _say(f"Error: {reply}", err=True)
                usable = False
            else:
                _say(f"{model.model}:\n{reply}\n")
    for name, used in ledger.usage().models.items():
        cost = "price unknown" if used.cost_usd is None else f"${used.cost_usd:.6f}"
        _say(f"{name}: {used.input_tokens} tokens in, {used.output_tokens} out, {cost}", err=True)
    for note in ledger.notes:
        _say(note, err=True)
    return usable


def _say(text: str, *, err: bool = False) -> None:
    click.echo(inert(text), err=err)
