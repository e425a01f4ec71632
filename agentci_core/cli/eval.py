"""`agentci eval`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agentci_core.cli.options import Invocation, running_options, suite_options
from agentci_core.cli.output import Reports, report_options
from agentci_core.cli.sharding import shard_command, shard_options
from agentci_core.cli.stores import SuiteStore
from agentci_core.engine.evaluate import evaluate
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.engine.sides import Base
from agentci_core.model.run import Run
from agentci_core.report.progress import open_progress
from agentci_core.store.lookup import Lookup
from agentci_core.suite.select import select

if TYPE_CHECKING:
    from agentci_core.engine.shards.merging import Shards


@click.command("eval")
@click.option("--only", multiple=True, metavar="ID", help="Run only this id or pattern. May be repeated.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Run only scenarios with this tag. May be repeated.")
@click.option("--against", metavar="REF", help="Run this commit too, and compare with it.")
@shard_options
@report_options
@running_options
@suite_options
def command(
    invocation: Invocation,
    only: Sequence[str],
    tags: Sequence[str],
    against: str | None,
    shard: str | None,
    plan_file: Path | None,
    reports: Reports,
) -> int:
    """Run the scenarios and give the verdict.

    It compares with the baseline, and never writes one. Exits with 0 for pass, 1 for fail and 3 if something could not
    be evaluated.
    """
    suite = select(invocation.suite, only, tags)
    reports.spare(suite, plan_file)
    store = SuiteStore.open(suite)
    if shard is not None or plan_file:
        return shard_command(
            invocation, store, "eval", reports, shard=shard, plan_file=plan_file, against=against, only=only, tags=tags
        )
    return evaluate_and_report(invocation, store, *store.reference(against), reports, ref=against)


def evaluate_and_report(
    invocation: Invocation,
    store: SuiteStore,
    lookup: Lookup,
    against: str | None,
    reports: Reports,
    shards: "Shards | None" = None,
    ref: str | None = None,
) -> int:
    """`against` is a commit, and `ref` what the user called it."""
    base = Base(store.repo, store.repo.resolve(against), always=True) if store.repo and against else None
    words = [*invocation.command, *(("--against", ref or against) if against else ())]

    async def work() -> Run:
        async with open_progress() as progress:
            cache = invocation.cache_folder()
            return await evaluate(
                store.suite, lookup, base=base, progress=progress, cache_folder=cache, command=words, shards=shards
            )

    run = run_until_interrupted(work())
    reports.write(run)
    return run.verdict.exit_code
