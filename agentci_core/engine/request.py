"""Loads the suite that a developer asks for, and runs jobs on it. The command line and the Python API share this."""

from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentci_core.engine.label import checked_label
from agentci_core.model.suite import Suite
from agentci_core.suite.explain import without_secrets
from agentci_core.suite.load import load_config, load_requested_suite
from agentci_core.suite.overrides import from_flags
from agentci_core.support.errors import InputError
from agentci_core.support.files import cache_folder

if TYPE_CHECKING:
    from agentci_core.baselines.lookup import Lookup
    from agentci_core.engine.mode import JobResult, Mode
    from agentci_core.engine.shards.merge import FinishedShard
    from agentci_core.model.run import Run
    from agentci_core.report.progress import Progress
    from agentci_core.support.git import Repo


def eval_command(flags: Iterable[tuple[str, object]]) -> list[str]:
    """Builds an `agentci eval` command line from the flags that have a value, with their secrets masked."""
    words = (word for flag, value in flags if value for word in (flag, without_secrets(flag, str(value))))
    return ["agentci", "eval", *words]


@dataclass(frozen=True)
class SuiteRequest:
    """A loaded suite, with the flags that asked for it."""

    suite: Suite
    command: list[str]
    """The command line that evaluates the same suite again."""
    cached: bool
    overrides: Mapping[str, Any]
    label: str | None = None
    progress: "Progress | None" = None
    """By default, progress is shown on standard error."""
    run_loop: "Callable[[Coroutine[Any, Any, JobResult]], JobResult] | None" = None
    """Runs a job in a new event loop. By default a signal stops it, which works only on the main thread."""

    @classmethod
    def load(
        cls,
        config_file: Path | None,
        *,
        agent: str | None = None,
        scenarios: Sequence[str] = (),
        judges: Sequence[str] = (),
        settings: Sequence[str] = (),
        concurrency: int | None = None,
        cached: bool = True,
        label: str | None = None,
        settings_only: bool = False,
    ) -> "SuiteRequest":
        """Loads the suite, or raises InputError. All but `settings_only` are the values of the flags."""
        if "" in scenarios:  # an unset shell variable would otherwise select the whole folder
            raise InputError("--scenarios is empty.", fix="Give a file, a folder or a glob.")
        overrides = from_flags(
            agent=agent, scenarios=scenarios, judges=judges, concurrency=concurrency, settings=settings
        )
        flags: dict[str, Sequence[object]] = {
            "--config": [config_file],
            "--agent": [agent],
            "--scenarios": scenarios,
            "--judge": judges,
            "--set": settings,
        }
        suite = (load_config if settings_only else load_requested_suite)(config_file, overrides)
        given = [(flag, value) for flag, values in flags.items() for value in values]
        return cls(suite, eval_command(given), cached, overrides, checked_label(label))

    def cache_folder(self) -> Path | None:
        return cache_folder(self.suite.root) if self.cached else None

    def run(self, suite: Suite, lookup: "Lookup", mode: "Mode", shards: "Sequence[FinishedShard]" = ()) -> "JobResult":
        """Runs a job until it ends or is stopped. `suite` is the loaded one, after any filter."""
        from agentci_core.engine.interrupt import run_until_interrupted  # commands that run nothing do not pay for it
        from agentci_core.engine.job import Job, run_job

        job = Job(
            suite=suite,
            mode=mode,
            lookup=lookup,
            shards=shards,
            command=self.command,
            label=self.label,
            progress=self.progress,
            cache_folder=self.cache_folder(),
        )
        return (self.run_loop or run_until_interrupted)(run_job(job))

    def evaluate(
        self,
        repo: "Repo | None",
        lookup: "Lookup",
        against: str | None,
        *,
        only: Sequence[str],
        tags: Sequence[str],
        shards: "Sequence[FinishedShard]" = (),
        ref: str | None = None,
    ) -> "Run":
        """Evaluates the working tree. `against` is the commit to compare with, and `ref` the user's name for it."""
        from agentci_core.engine.evaluate import Evaluate
        from agentci_core.engine.older_commit import Base
        from agentci_core.engine.working_tree import BranchBlockers, base_commit, changed_since
        from agentci_core.suite.select import select

        commit = base_commit(self.suite, lookup.origin, against)
        base = Base(repo, repo.resolve(commit), always=bool(against)) if repo and commit else None
        request = replace(self, command=[*self.command, "--against", ref or against]) if against else self
        blockers = BranchBlockers(self.suite, repo, lookup.origin)

        with changed_since(self.suite, self.overrides, commit) as (suite, change):
            mode = Evaluate(base=base, change=change, blocked=blockers.earlier)
            run = request.run(select(suite, only, tags), lookup, mode, shards).run
        blockers.remember(run)
        return run
