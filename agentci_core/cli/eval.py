"""`agentci eval`: runs the suite and gives the verdict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agentci_core.baselines.lookup import Lookup
from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.cli.options import SuiteRequest, label_option, running_options, suite_options
from agentci_core.cli.output import Reports, report_options
from agentci_core.cli.sharding import shard_command, shard_options
from agentci_core.engine.evaluate import Evaluate
from agentci_core.engine.older_commit import Base
from agentci_core.engine.working_tree import BranchBlockers, base_commit, changed_since
from agentci_core.suite.select import select
from agentci_core.support.git import Repo

if TYPE_CHECKING:
    from agentci_core.engine.shards.merge import FinishedShard


@click.command("eval")
@click.option(
    "--only",
    multiple=True,
    metavar="ID",
    help="Run only scenarios with this id, where `*` matches any text. May be repeated.",
)
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Run only scenarios with this tag. May be repeated.")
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
    return evaluate_and_report(request, store.repo, lookup, commit, reports, only=only, tags=tags, ref=against)


def evaluate_and_report(
    request: SuiteRequest,
    repo: Repo | None,
    lookup: Lookup,
    against: str | None,
    reports: Reports,
    *,
    only: Sequence[str],
    tags: Sequence[str],
    shards: "Sequence[FinishedShard]" = (),
    ref: str | None = None,
) -> int:
    """Evaluates the suite, writes the reports and returns the exit code. `agentci merge` calls it too.

    `against` is the commit to compare with, and `ref` is the name that the user gave it.
    """
    commit = base_commit(request.suite, lookup.origin, against)
    base = Base(repo, repo.resolve(commit), always=bool(against)) if repo and commit else None
    if against:
        request = replace(request, command=[*request.command, "--against", ref or against])
    blockers = BranchBlockers(request.suite, repo, lookup.origin)

    with changed_since(request.suite, request.overrides, commit) as (suite, change):
        mode = Evaluate(base=base, change=change, blocked=blockers.earlier)
        run = request.run(select(suite, only, tags), lookup, mode, shards).run
    blockers.remember(run)
    reports.write(run)
    return run.verdict.exit_code
