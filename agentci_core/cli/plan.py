"""`agentci plan`"""

from pathlib import Path

import click

from agentci_core.cli.options import SuiteRequest, suite_options
from agentci_core.cli.output import Reports
from agentci_core.cli.stores import SuiteStore
from agentci_core.engine.shards.plan import describe_plan, make_plan, write_plan
from agentci_core.support.text import inert


@click.command("plan")
@click.argument("file", type=Path)
@click.option("--against", metavar="REF", help="Have the merge run this commit too, and compare with it.")
@suite_options
def command(invocation: SuiteRequest, file: Path, against: str | None) -> None:
    """Pin today's baseline in FILE, for all shards of one run."""
    Reports([("json", file)]).spare(invocation.suite)
    plan = make_plan(invocation.suite, *SuiteStore.open(invocation.suite).reference(against))
    write_plan(plan, file)
    click.echo(inert(describe_plan(plan)))
