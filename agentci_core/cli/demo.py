"""`agentci demo`: records a baseline and evaluates three changes, on the agent in `demo_project`."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import click

from agentci_core.support.errors import EvaluationError, InputError
from agentci_core.support.git import Repo
from agentci_core.support.temp_folders import scratch_folder

_PROJECT = Path(__file__).with_name("demo_project")


@click.command("demo")
@click.option("--keep", type=Path, metavar="FOLDER", help="Work in this new folder, and keep it afterwards.")
def command(keep: Path | None) -> None:
    """See the gate pass two changes and block a third.

    Uses a bundled agent, and needs no API key.
    """
    with ExitStack() as stack:
        folder = keep or stack.enter_context(scratch_folder()) / "demo"
        try:
            shutil.copytree(_PROJECT, folder, ignore=shutil.ignore_patterns("__pycache__"))
        except OSError as error:
            raise InputError(
                f"{error.strerror}.", file=folder, fix="Give --keep a folder that is not there yet."
            ) from error
        config = (folder / "agentci.yml").rename(folder / ".agentci.yml")
        config.write_text(f"{config.read_text()}agent_python: {json.dumps(sys.executable)}\n")

        _commit_all(folder)

        story = "1. On the main branch, record how the agent does. It has a known bug and a flaky answer."
        _step(folder, story, 0, "baseline", "record")
        _edit(folder / "agent.py", r"\bquestion\b", "user_message")
        _step(folder, "2. A pull request refactors the code. The model sees no change, so it is not called.", 0, "eval")
        _edit(folder / "prompt.txt", "I am sorry", "I am so sorry")
        _step(folder, "3. Another one rewords the prompt. Neither old fault is blamed on it: green.", 0, "eval")
        _edit(
            folder / "prompt.txt", "(?<=money back: ).*", "I am so sorry to hear that. Is there anything else I can do?"
        )
        story = "4. A third one shortens the prompt, and loses the refund policy: red."
        _step(folder, story, 1, "eval", "--against", "main")
    ending = f"The project is in {keep}." if keep else "`agentci demo --keep demo` leaves the project for you to edit."
    click.secho(f"\nThe gate let the harmless changes through and blocked the harmful one. {ending}", bold=True)


def _commit_all(folder: Path) -> None:
    """Makes the folder a repository. The user's git settings are left out, since they may sign or run hooks."""
    repo = Repo(folder, {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})
    repo.run("init", "--quiet", "--initial-branch=main")
    repo.run("add", "--all")
    repo.run(
        "-c", "user.name=AgentCI", "-c", "user.email=demo@example.invalid", "commit", "--quiet", "-m", "Add the agent"
    )


def _edit(file: Path, pattern: str, replacement: str) -> None:
    file.write_text(re.sub(pattern, replacement, file.read_text()))


def _step(folder: Path, story: str, expected: int, *arguments: str) -> None:
    """Prints a step of the story, runs its command, and checks the exit code."""
    click.secho(f"\n{story}", bold=True)
    click.secho(f"$ agentci {' '.join(arguments)}", fg="cyan")
    code = subprocess.call([sys.executable, "-P", "-m", "agentci_core", *arguments], cwd=folder)
    if code != expected:
        raise EvaluationError(f"The demo expected exit code {expected} here, and got {code}.")
