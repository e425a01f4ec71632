"""`agentci plan`: pins the baseline for a sharded run."""

from pathlib import Path

import click

from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.cli.options import SuiteRequest, suite_options
from agentci_core.cli.output import Reports
from agentci_core.engine.shards.plan import describe_plan, make_plan, write_plan
from agentci_core.support.text import inert


@click.command("plan")
@click.argument("file", type=Path)
@click.option("--against", metavar="REF", help="Have the merge run this commit too, and compare with it.")
@suite_options
def command(request: SuiteRequest, file: Path, against: str | None) -> None:
    """Pin the current baseline in FILE for a sharded run.

    Pass FILE to every shard and to the merge with --plan, so that they all compare with the same baseline.
    """
    Reports([("json", file)]).refuse_overwriting(request.suite)
    plan = make_plan(request.suite, *SuiteStore.open(request.suite).reference(against))
    write_plan(plan, file)
    click.echo(inert(describe_plan(plan)))
