"""`agentci eval`: runs the suite and gives the verdict."""

from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.cli.options import SuiteRequest, filter_options, label_option, running_options, suite_options
from agentci_core.cli.output import Reports, report_options
from agentci_core.cli.sharding import shard_command, shard_options
from agentci_core.suite.select import select


@click.command("eval")
@filter_options
@click.option("--against", metavar="REF", help="Run the agent of this commit or branch too, and compare with it.")
@shard_options
@label_option
@report_options
@running_options
@suite_options
def command(
    request: SuiteRequest,
    only: Sequence[str],
    tags: Sequence[str],
    against: str | None,
    shard: str | None,
    plan_file: Path | None,
    reports: Reports,
) -> int:
    """Run the scenarios and give the verdict.

    The results are compared with the baseline, which this command never changes. Exits with 0 for pass, 1 for fail and
    3 if something could not be evaluated.
    """
    reports.refuse_overwriting(select(request.suite, only, tags), plan_file)
    store = SuiteStore.open(request.suite)
    if shard is not None or plan_file:
        return shard_command(
            request, store, "eval", reports, shard=shard, plan_file=plan_file, against=against, only=only, tags=tags
        )
    lookup, commit = store.reference(against)
    run = request.evaluate(store.repo, lookup, commit, only=only, tags=tags, ref=against)
    reports.write(run)
    return run.verdict.exit_code
