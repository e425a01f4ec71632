"""A run in three kinds of job: `plan` pins the baseline, each shard runs its share, and `merge` alone reports."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from agentci_action.container import installed
from agentci_action.job import Job
from agentci_action.outcome import Outcome
from agentci_core.engine.shards.gather import gather
from agentci_core.engine.shards.merging import Shards
from agentci_core.engine.shards.plan import describe_plan, lookup_of, make_plan, read_plan, write_plan
from agentci_core.engine.shards.share import run_shard, shortfall
from agentci_core.errors import EvaluationError
from agentci_core.files import write_atomically
from agentci_core.model.shard import Shard
from agentci_core.model.suite import Suite
from agentci_core.report.formats import pieces
from agentci_core.report.progress import open_progress
from agentci_core.report.summary import headline
from agentci_core.store.entries import suite_key
from agentci_core.store.lookup import Lookup


def pinned(job: Job, suite: Suite, look_up: Callable[[], Lookup]) -> Lookup:
    """The baseline for this job. Of a sharded run's jobs, only the plan's asks the store."""
    if job.shard not in (None, "plan"):
        return lookup_of(read_plan(_plan_file(job, suite), suite))
    lookup = look_up()
    if job.shard == "plan":
        write_plan(make_plan(suite, lookup), _plan_file(job, suite))
    return lookup


async def contribute(
    job: Job, suite: Suite, kind: Literal["eval", "baseline"], cache_folder: Path | None, command: list[str]
) -> Outcome:
    """The rest of a job that does not decide."""
    plan = read_plan(_plan_file(job, suite), suite)
    if not isinstance(shard := job.shard, Shard):
        return Outcome(suite=suite.name, pending=describe_plan(plan))
    async with installed(job, suite) as ready, open_progress() as progress:
        run = await run_shard(ready, shard, plan, kind, progress=progress, cache_folder=cache_folder, command=command)
    file = job.shards / f"{suite_key(suite.name)}.{shard.number}-of-{shard.of}.shard.json"
    try:
        write_atomically(file, pieces(run, "json"))
    except OSError as error:
        raise EvaluationError(f"The shard's file cannot be written: {error.strerror}.", file=file) from error
    return Outcome(suite=suite.name, pending=headline(run), error=shortfall(run))


def to_merge(job: Job, suite: Suite) -> Shards | None:
    if job.shard != "merge":
        return None
    files = sorted(job.shards.rglob(f"{suite_key(suite.name)}.*.shard.json"))
    parts = gather(suite.root, list(map(str, files)), read_plan(_plan_file(job, suite), suite))
    return Shards(parts, partial(installed, job))


def _plan_file(job: Job, suite: Suite) -> Path:
    return job.shards / f"{suite_key(suite.name)}.plan.json"
