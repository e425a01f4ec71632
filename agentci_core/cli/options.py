"""Options that several commands share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from agentci_core.model.suite import Suite
from agentci_core.suite.explain import without_secrets
from agentci_core.suite.load import load_config, load_requested_suite
from agentci_core.suite.overrides import from_flags
from agentci_core.support.errors import InputError
from agentci_core.support.files import cache_folder

if TYPE_CHECKING:
    from agentci_core.baselines.lookup import Lookup
    from agentci_core.engine.mode import JobResult, Mode
    from agentci_core.engine.shards.merge import Part

Command = Callable[..., Any]


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


config_options = stacked(
    click.option("--config", "-c", "config_file", type=Path, metavar="FILE", help="Instead of ./.agentci.yml."),
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a key of the config."),
)
running_options = stacked(
    click.option("--concurrency", type=int, metavar="N", help="Agent calls at once."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the judges' cache."),
)


def load_settings(config_file: Path | None, settings: Sequence[str]) -> Suite:
    """The config alone, for commands that run no scenario."""
    return load_config(config_file, from_flags(settings=settings))


def eval_command(flags: Iterable[tuple[str, object]]) -> list[str]:
    """With the flags that have a value, and without their secrets."""
    words = (word for flag, value in flags if value for word in (flag, without_secrets(flag, str(value))))
    return ["agentci", "eval", *words]


@dataclass(frozen=True)
class SuiteRequest:
    """A loaded suite, and how it was asked for."""

    suite: Suite
    command: list[str]
    """Evaluates the same suite again."""
    cached: bool
    overrides: Mapping[str, Any]

    def cache_folder(self) -> Path | None:
        return cache_folder(self.suite.root) if self.cached else None

    def run(self, suite: Suite, lookup: "Lookup", mode: "Mode", shards: "Sequence[Part]" = ()) -> "JobResult":
        """Runs a job until it ends or a signal stops it. `suite` is the loaded one, after any filter."""
        from agentci_core.engine.interrupt import run_until_interrupted  # commands that run nothing do not pay for it
        from agentci_core.engine.job import Job, run_job

        job = Job(
            suite=suite, mode=mode, lookup=lookup, shards=shards, command=self.command, cache_folder=self.cache_folder()
        )
        return run_until_interrupted(run_job(job))


def suite_options(command: Command) -> Command:
    """Passes the command an `SuiteRequest`. One that runs trials puts `running_options` above it."""

    @click.option("--agent", "-a", help="A Python FILE or MODULE, with :FUNCTION if it is not `run`; a URL; or echo.")
    @click.option("--scenarios", "-s", multiple=True, metavar="PATH", help="A file, folder or glob. May be repeated.")
    @click.option("--judge", "judges", multiple=True, metavar="MODEL", help="A judge; repeat it for a panel.")
    @config_options
    @wraps(command)
    def with_suite(
        agent: str | None,
        scenarios: Sequence[str],
        judges: Sequence[str],
        config_file: Path | None,
        settings: Sequence[str],
        concurrency: int | None = None,
        no_cache: bool = False,
        **others: Any,
    ) -> Any:
        if "" in scenarios:  # as from a shell variable that is not set; it would mean the whole folder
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
        suite = load_requested_suite(config_file, overrides)
        given = [(flag, value) for flag, values in flags.items() for value in values]
        return command(SuiteRequest(suite, eval_command(given), not no_cache, overrides), **others)

    return with_suite
