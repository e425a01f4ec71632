"""Handles `--shard` and `--plan`, for `eval` and `baseline record`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click

from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.cli.options import SuiteRequest, stacked
from agentci_core.cli.output import Reports
from agentci_core.engine.working_tree import base_commit, changed_since
from agentci_core.suite.select import select
from agentci_core.support.errors import InputError

plan_option = click.option(
    "--plan", "plan_file", type=Path, metavar="FILE", help="Use the baseline that `agentci plan` pinned in this file."
)
shard_options = stacked(
    click.option("--shard", metavar="I/N", help="Run only shard I of N. `agentci merge` gives the verdict."),
    plan_option,
)


def shard_command(
    request: SuiteRequest,
    store: SuiteStore,
    kind: Literal["eval", "baseline"],
    reports: Reports,
    *,
    shard: str | None,
    plan_file: Path | None,
    against: str | None = None,
    only: Sequence[str] = (),
    tags: Sequence[str] = (),
) -> int:
    """Runs one shard and writes its reports. It gives no verdict, which is left to `agentci merge`."""
    from agentci_core.engine.shards.plan import lookup_of, make_plan, read_plan
    from agentci_core.engine.shards.run_shard import RunShard
    from agentci_core.engine.shards.split import parse_shard

    if shard is None:
        raise InputError("--plan is for a shard.", fix="Add --shard I/N, or leave --plan out.")
    if plan_file and against:
        raise InputError("The plan says which commit to compare with.", fix="Give --against to `agentci plan` alone.")
    suite, which = store.suite, parse_shard(shard)
    plan = read_plan(plan_file, suite) if plan_file else make_plan(suite, *store.reference(against), shared=False)
    if plan.against and kind == "baseline":
        raise InputError("This plan is for a comparison.", file=plan_file, fix="Make it without --against.")

    # The merge keeps the base's critical scenarios too, and must find the same ones here.
    commit = base_commit(suite, plan.origin, plan.against) if kind == "eval" else None
    with changed_since(request.suite, request.overrides, commit) as (whole, _):
        mode = RunShard(shard=which, plan=plan, kind=kind, only=only, tags=tags)
        result = request.run(select(whole, only, tags), lookup_of(plan), mode)
    reports.write(result.run)
    if result.error:
        raise result.error
    return 0
