"""Declares the options that several commands share, and loads the suite that they describe."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from agentci_core.engine.request import SuiteRequest as SuiteRequest
from agentci_core.model.suite import Suite
from agentci_core.suite.load import load_config
from agentci_core.suite.overrides import from_flags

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
filter_options = stacked(
    click.option(
        "--only",
        multiple=True,
        metavar="ID",
        help="Run only scenarios with this id, where `*` matches any text. May be repeated.",
    ),
    click.option(
        "--tag", "tags", multiple=True, metavar="TAG", help="Run only scenarios with this tag. May be repeated."
    ),
)
live_options = stacked(
    click.option("--concurrency", type=int, metavar="N", help="Run up to N agent calls at once."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write the judges' cache."),
)
running_options = stacked(
    live_options,
    click.option("--no-replay", is_flag=True, help="Run every scenario live. A baseline then keeps no recordings."),
)


def load_settings(config_file: Path | None, settings: Sequence[str]) -> Suite:
    """Loads the config without its scenarios, for commands that run none."""
    return load_config(config_file, from_flags(settings=settings))


def suite_options(command: Command, *, settings_only: bool = False) -> Command:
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
        request = SuiteRequest.load(
            config_file,
            agent=agent,
            scenarios=scenarios,
            judges=judges,
            settings=[*settings, *(["replay=false"] if no_replay else [])],
            concurrency=concurrency,
            cached=not no_cache,
            label=label,
            settings_only=settings_only,
        )
        return command(request, **others)

    return with_suite
