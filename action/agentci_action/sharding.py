"""Passes files between the jobs of a sharded run: `plan` pins the baseline, shards run trials, and `merge` reports."""

from collections.abc import Callable
from pathlib import Path

from agentci_action.context import ActionContext
from agentci_core.baselines.lookup import Lookup
from agentci_core.engine.shards.merge import FinishedShard, gather
from agentci_core.engine.shards.plan import lookup_of, make_plan, read_plan, write_plan
from agentci_core.model.run import Run
from agentci_core.model.shard import Plan, Shard
from agentci_core.model.suite import Suite
from agentci_core.report.formats import pieces
from agentci_core.storage.documents import suite_key
from agentci_core.support.errors import EvaluationError
from agentci_core.support.files import write_atomically


def pinned(context: ActionContext, suite: Suite, look_up: Callable[[], Lookup]) -> Lookup:
    """Gives the baseline for this job. Of a sharded run's jobs, only the plan's asks the store."""
    if context.shard not in (None, "plan"):
        return lookup_of(pinned_plan(context, suite))
    lookup = look_up()
    if context.shard == "plan":
        write_plan(make_plan(suite, lookup), _plan_file(context, suite))
    return lookup


def pinned_plan(context: ActionContext, suite: Suite) -> Plan:
    return read_plan(_plan_file(context, suite), suite)


def write_shard(context: ActionContext, shard: Shard, run: Run) -> None:
    file = context.shards / f"{suite_key(run.suite)}.{shard.number}-of-{shard.of}.shard.json"
    try:
        write_atomically(file, pieces(run, "json"))
    except OSError as error:
        raise EvaluationError(f"The shard's file cannot be written: {error.strerror}.", file=file) from error


def finished_shards(context: ActionContext, suite: Suite) -> list[FinishedShard]:
    """Reads the shards' files in a merge. Any other job has none."""
    if context.shard != "merge":
        return []
    files = sorted(context.shards.rglob(f"{suite_key(suite.name)}.*.shard.json"))
    return gather(suite.root, list(map(str, files)), pinned_plan(context, suite))


def _plan_file(context: ActionContext, suite: Suite) -> Path:
    return context.shards / f"{suite_key(suite.name)}.plan.json"
