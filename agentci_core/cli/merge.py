"""`agentci merge`: combines the shards of a run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from agentci_core.baselines import replay_file
from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.cli.baseline import accept_option, record_and_save
from agentci_core.cli.options import SuiteRequest, label_option, running_options, suite_options
from agentci_core.cli.output import Reports, report_options
from agentci_core.cli.sharding import plan_option
from agentci_core.engine.shards.merge import gather, joined_plan, require_terms
from agentci_core.engine.shards.plan import lookup_of, read_plan
from agentci_core.suite.select import select
from agentci_core.support.errors import EvaluationError, InputError


@click.command("merge")
@click.argument("files", metavar="FILE...", nargs=-1)
@plan_option
@accept_option
@label_option
@report_options
@running_options
@suite_options
def command(
    request: SuiteRequest, files: Sequence[str], plan_file: Path | None, accept: str | None, reports: Reports
) -> int:
    """Combine the shards of a run and give the verdict.

    Runs any further trials that the verdict needs. For the shards of a recording, it saves the baseline. Each FILE is a
    shard's JSON report, or its run's id or log.
    """
    suite = request.suite
    reports.refuse_overwriting(suite, plan_file, *files)
    pinned = read_plan(plan_file, suite) if plan_file else None
    parts = gather(suite.root, files, pinned)
    require_terms(parts, {"suite": suite.name}, "this merge")
    handover, plan = parts[0].handover, joined_plan(parts)
    try:
        store = SuiteStore.open(select(suite, handover.only, handover.tags))
    except InputError as error:
        raise EvaluationError(f"{parts[0]} is foreign: its filter does not fit this suite. {error.why}") from None
    # The shards hand over the baseline, but not its recordings.
    lookup = lookup_of(pinned or plan)
    if not pinned and plan.baseline:
        lookup = replace(lookup, read_recordings=partial(replay_file.read, plan.baseline, store.store.recordings))
    if parts[0].run.kind == "baseline":
        return record_and_save(request, store, lookup, reports, parts, accept)
    if accept is not None:
        raise InputError("These are the shards of an evaluation.", fix="Leave --accept out: it is for a recording.")
    run = request.evaluate(store.repo, lookup, plan.against, only=handover.only, tags=handover.tags, shards=parts)
    reports.write(run)
    return run.verdict.exit_code
