"""Runs the core's job for this step, with the Action's defaults."""

from functools import partial
from pathlib import Path
from typing import Literal

from agentci_action import sharding
from agentci_action.container import installed
from agentci_action.context import Job
from agentci_action.outcome import Outcome
from agentci_action.triggers import relative
from agentci_core.baselines.lookup import Lookup
from agentci_core.engine import job as engine
from agentci_core.engine.mode import JobResult, Mode
from agentci_core.engine.shards.plan import describe_plan, lookup_of
from agentci_core.engine.shards.run_shard import RunShard
from agentci_core.model.shard import Shard
from agentci_core.model.suite import Suite
from agentci_core.report.summary import headline
from agentci_core.support.git import Repo


def store_kind(suite: Suite) -> str:
    return suite.config.baselines.store or "git"


async def run(
    job: Job, repo: Repo, suite: Suite, lookup: Lookup, mode: Mode, cache_folder: Path | None = None
) -> JobResult:
    """Runs `mode` on the suite. In a merge, the shards' trials are used first."""
    return await engine.run_job(
        engine.Job(
            suite=suite,
            mode=mode,
            lookup=lookup,
            shards=sharding.finished_shards(job, suite),
            command=_local_command(job, repo, suite),
            cache_folder=cache_folder,
            install=partial(installed, job),
        )
    )


async def run_part(
    job: Job, repo: Repo, suite: Suite, kind: Literal["eval", "baseline"], cache_folder: Path | None = None
) -> Outcome:
    """Finishes a step of a sharded run that gives no verdict: the plan, or one shard."""
    plan = sharding.pinned_plan(job, suite)
    if not isinstance(shard := job.shard, Shard):
        return Outcome(suite=suite.name, pending=describe_plan(plan))
    result = await run(job, repo, suite, lookup_of(plan), RunShard(shard=shard, plan=plan, kind=kind), cache_folder)
    sharding.write_shard(job, shard, result.run)
    return Outcome(suite=suite.name, pending=headline(result.run), error=result.error)


def _local_command(job: Job, repo: Repo, suite: Suite) -> list[str]:
    """Gives the command that does the same in the root of a developer's clone."""
    config = ["--config", relative(job.config, repo.root)] if job.config else []
    store = "local" if store_kind(suite).startswith("http") else store_kind(suite)  # the App answers only to a job
    return ["agentci", "eval", *config, "--set", f"baselines.store={store}"]
