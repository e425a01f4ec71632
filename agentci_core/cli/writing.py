"""Shares the flags and messages of the commands that write scenarios: record, ingest, generate and import."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.authoring.scenario_file import Mode, files_of
from agentci_core.engine.request import eval_command
from agentci_core.model.suite import Suite
from agentci_core.redaction.names import missing_part
from agentci_core.suite.readers.source import display_path
from agentci_core.support.errors import InputError
from agentci_core.support.text import inert
from agentci_core.support.units import count

ANY_AGENT = "YOUR_AGENT.py"


def mode_of(append: bool, replace: bool) -> Mode:
    """Turns --append and --replace into a way to open the scenario file."""
    if append and replace:
        raise InputError("--append and --replace contradict each other.", fix="Pass one of them.")
    return "append" if append else "replace" if replace else "create"


def say(text: str) -> None:
    """Prints a message on standard error, with control characters made harmless."""
    click.echo(inert(text), err=True)


def say_written(number: int, file: Path) -> None:
    say(f"Wrote {count(number, 'scenario')} to {display_path(file)}. Read it before you commit it.")


def say_what_is_unredacted(*, by_default: bool, redact: bool = True) -> None:
    """Warns of personal data that may be left. `by_default` is whether `default_for_real_data` chose the file."""
    missing = missing_part()
    if redact and not missing:
        return
    why = "It may hold people's names, since the model that finds them is not installed"
    moving = " So it is where git ignores it. Read it, then move it to your scenarios." if by_default else ""
    say(f"{why if redact else 'Nothing in it is redacted'}.{moving}")
    if redact:
        say(f"To have names replaced, install {missing}: see docs/secrets.md.")


def say_next(
    file: Path,
    suite: Suite | None,
    config_file: Path | None = None,
    settings: Sequence[str] = (),
    agent: str | None = None,
) -> None:
    """Prints the command that runs the scenarios in `file`, with a placeholder if no agent is known."""
    if not agent and suite and not suite.config_file and not any(each.startswith("agent_") for each in settings):
        agent = ANY_AGENT
    flags = [("--config", config_file), ("--agent", agent), *(("--set", each) for each in settings)]
    if not (suite and file.resolve() in files_of(suite)):
        flags.append(("--scenarios", display_path(file)))
    say(f"Next: {shlex.join(eval_command(flags))}")
