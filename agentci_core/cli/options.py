"""Declares the options that several commands share, and loads the suite that they describe."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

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

Command = Callable[..., Any]


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Combines several decorators into one."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


config_options = stacked(
    click.option(
        "--config", "-c", "config_file", type=Path, metavar="FILE", help="Use this config instead of ./.agentci.yml."
    ),
    click.option(
        "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override a config key. May be repeated."
    ),
)
label_option = click.option("--label", metavar="TEXT", help="Name this run in the history and in comparisons.")
running_options = stacked(
    click.option("--concurrency", type=int, metavar="N", help="Run up to N agent calls at once."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the judges' cache."),
    click.option("--no-replay", is_flag=True, help="Run every scenario live. A baseline then keeps no recordings."),
)


def load_settings(config_file: Path | None, settings: Sequence[str]) -> Suite:
    """Loads the config without its scenarios, for commands that run none."""
    return load_config(config_file, from_flags(settings=settings))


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

    def cache_folder(self) -> Path | None:
        return cache_folder(self.suite.root) if self.cached else None

    def run(self, suite: Suite, lookup: "Lookup", mode: "Mode", shards: "Sequence[FinishedShard]" = ()) -> "JobResult":
        """Runs a job until it ends or a signal stops it. `suite` is the loaded one, after any filter."""
        from agentci_core.engine.interrupt import run_until_interrupted  # commands that run nothing do not pay for it
        from agentci_core.engine.job import Job, run_job

        job = Job(
            suite=suite,
            mode=mode,
            lookup=lookup,
            shards=shards,
            command=self.command,
            label=self.label,
            cache_folder=self.cache_folder(),
        )
        return run_until_interrupted(run_job(job))


def suite_options(command: Command) -> Command:
    """Adds the options that choose a suite, and passes the command a `SuiteRequest`.

    A command that runs trials puts `running_options`, and perhaps `label_option`, above this decorator.
    """

    @click.option(
        "--agent", "-a", help="The agent: a Python FILE or MODULE (add :FUNCTION unless it is `run`), a URL, or `echo`."
    )
    @click.option(
        "--scenarios",
        "-s",
        multiple=True,
        metavar="PATH",
        help="Read scenarios from this file, folder or glob. May be repeated.",
    )
    @click.option(
        "--judge", "judges", multiple=True, metavar="MODEL", help="Judge with this model. Repeat it for a panel."
    )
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
        no_replay: bool = False,
        label: str | None = None,
        **others: Any,
    ) -> Any:
        if "" in scenarios:  # an unset shell variable would otherwise select the whole folder
            raise InputError("--scenarios is empty.", fix="Give a file, a folder or a glob.")
        settings = [*settings, *(["replay=false"] if no_replay else [])]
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
        return command(
            SuiteRequest(suite, eval_command(given), not no_cache, overrides, checked_label(label)), **others
        )

    return with_suite
