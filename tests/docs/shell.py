"""Command lines from the manual: parsed by the real command line, and run by bash."""

import os
import re
import shlex
import subprocess
from itertools import dropwhile, groupby, pairwise
from pathlib import Path

import click

from agentci_core.cli.main import agentci
from tests.helpers.project import AGENTCI

# Only parsed. Each needs an account, a network or a person, or is too slow; the comment says what runs it instead.
NOT_RUN = re.compile(
    r"(docker|sam|export \w+=\$\(openssl) "  # tests/action and tests/app, with buildah and an emulator
    r"|(\S*/)?(pip|pipx|uv|uvx) |python3? -m (venv|pip|spacy) |git (clone|tag) |git push origin v"  # install tests
    r"|python3 dev\.py |\S*python -m benchmarks\."  # .ci/run, and whoever measures
    r"|agentci (app|dashboard|report .*--open)\b"  # tests/app and tests/dashboard
)


def lines_of(script):
    lines = (line.strip() for line in script.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def commands_of(script):
    """The words of each simple command, without the variables that are set before it."""
    for line in lines_of(re.sub(r"\$\{\{.*?\}\}", "1", script)):
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        for is_operator, group in groupby(words, lambda word: bool(re.fullmatch(r"[();<>|&]+", word))):
            if not is_operator and (command := list(dropwhile(re.compile(r"\w+=").match, group))):
                yield command


def agentci_arguments(words):
    """What a command gives to `agentci`, also through `docker run` or `uvx`. None if it does not call it."""
    if Path(words[0]).name == "agentci":
        return words[1:]
    pairs = enumerate(pairwise(words), 1)
    return next((words[at:] for at, (word, then) in pairs if word == "agentci" and then.isalpha()), None)


def subcommands(group):
    context = click.Context(group)
    return {name: group.get_command(context, name) for name in group.list_commands(context)}


def leaves(group, prefix="agentci"):
    """Yields the full name and the object of every command that can be run."""
    for name, command in subcommands(group).items():
        if isinstance(command, click.Group):
            yield from leaves(command, f"{prefix} {name}")
        if not isinstance(command, click.Group) or command.invoke_without_command:
            yield f"{prefix} {name}", command


def resolve(arguments):
    """The command that the first words name, and the other words."""
    command = agentci
    while isinstance(command, click.Group) and arguments and arguments[0] in subcommands(command):
        command, arguments = subcommands(command)[arguments[0]], arguments[1:]
    return command, arguments


def flags_of(command):
    return {flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("-")}


def assert_parses(script):
    for words in commands_of(script):
        if (arguments := agentci_arguments(words)) is not None and not {"--help", "--version"} & set(arguments):
            command, rest = resolve(arguments)
            assert not isinstance(command, click.Group), f"`{shlex.join(words)}` names no command"
            command.make_context(command.name, rest)


def run(project, script, *, exits=0):
    """Runs the lines that can be run here, up to the first that fails, and returns all that they printed."""
    script = "\n".join(line for line in lines_of(script) if not NOT_RUN.match(line))
    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=project.root,
        env=os.environ | {"PATH": f"{Path(AGENTCI).parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=180,
    )
    assert result.returncode == exits, f"{script}\n\n{result.stdout}"
    return result.stdout


def typed(session):
    """The commands of an example that shows both them and their output."""
    return "\n".join(line[2:] for line in session.text.splitlines() if line.startswith("$ "))
