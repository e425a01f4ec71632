"""Sorts the programs that the base starts into those that log their files, small tools, and unseen ones."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentci_core.agents.shim import SHIM
from agentci_core.engine.base_commit.access_log import Launch
from agentci_core.engine.base_commit.ordinary_files import is_in_package
from agentci_core.runtime import AUDIT_VARIABLE

_PYTHON = re.compile(r"python[\d.]*|uvx?")
_NODE = re.compile(r"node|npm|npx|pnpm|yarn")
_INTERPRETER = re.compile(r"\b(python[\d.]*|uv|node|sh|bash|dash|zsh)\b")
_IGNORES_THE_SHIM = re.compile(r"-[a-zA-Z]*[EIS][a-zA-Z]*")
_SHELLS = {"sh", "bash", "dash", "zsh"}
_TASK_RUNNERS = {"make", "just", "task"}
_SMALL_TOOLS = {
    *("cd", "date", "echo", "exit", "export", "false", "printf", "pwd", "set", "sleep", "test", "true", "which"),
    *("getconf", "hostname", "id", "ldconfig", "lsb_release", "nproc", "sw_vers", "sysctl", "uname", "whoami"),
    *("cat", "cut", "file", "find", "git", "grep", "head", "ls", "mkdir", "rg", "sort", "tail", "tr", "wc"),
}
"""They read nothing of the project's but their working folder and the paths in their arguments."""


def simple_commands(launch: Launch) -> Iterator[Launch]:
    """Splits `sh -c "a && b"` into its commands. A line that is not that plain is left as it is."""
    words = launch.words
    if len(words) < 3 or Path(words[0]).name not in _SHELLS or words[1] != "-c" or re.search(r"`|\$\(", words[2]):
        yield launch
        return
    lexer = shlex.shlex(words[2].replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = [os.path.expandvars(os.path.expanduser(token)) for token in lexer]  # noqa: PTH111
    except ValueError:
        yield launch
        return
    command: list[str] = []
    environ = dict(launch.environ)
    for token in (*tokens, ";"):
        if token in (";", "&", "&&", "|", "||", "(", ")"):
            if command:
                yield Launch(command, launch.folder, environ, by_shell=True)
            command = []
        elif not command and (assignment := re.fullmatch(r"(\w+)=(.*)", token)):
            environ = environ | {assignment[1]: assignment[2]}
        elif command or token not in ("exec", "env"):
            command.append(token)


def is_seen(launch: Launch) -> bool:
    """Whether the program logs its files, is a small tool, or is part of an installed package."""
    runtime, program = _runtime(launch, launch.words[0]), _locate(launch, launch.words[0])
    if runtime in _SMALL_TOOLS:
        return True
    has_log = bool(launch.environ.get(AUDIT_VARIABLE))
    if _PYTHON.fullmatch(runtime):
        is_isolated = any(_IGNORES_THE_SHIM.fullmatch(word) for word in launch.words[1:2])
        return has_log and str(SHIM) in launch.environ.get("PYTHONPATH", "") and not is_isolated
    if _NODE.fullmatch(runtime):
        if len(launch.words) == 2 and is_in_package(Path(launch.words[1])) and not launch.environ.get("NODE_OPTIONS"):
            return True  # a package's own helper, such as vitest's watchdog, which is given nothing of the project's
        return has_log and str(SHIM / "auditing.cjs") in launch.environ.get("NODE_OPTIONS", "")
    if program is None:  # Libraries try tools that may not be installed. A shell may have looked elsewhere for it.
        return not launch.by_shell
    return is_in_package(program)


def is_wrapper(launch: Launch) -> bool:
    """Whether the agent's command only leads to Python or Node.js, as `./run.sh` and `doppler run -- node a.js` do."""
    if _runtime(launch, launch.words[0]) in {*_SHELLS, *_TASK_RUNNERS, "source", ""}:  # `.` has no name
        return True
    return any(is_seen(launch._replace(words=[word])) for word in launch.words[1:] if _is_runtime(launch, word))


def named_paths(launch: Launch) -> Iterator[Path]:
    """Lists the files and folders that a small tool was given."""
    if Path(launch.words[0]).name in _SMALL_TOOLS:
        for before, word in zip(launch.words, launch.words[1:], strict=False):
            path = os.path.join(launch.folder, word)  # noqa: PTH118
            if ">" not in before and os.path.exists(path):  # noqa: PTH110 - never raises
                yield Path(path).resolve()


def _is_runtime(launch: Launch, word: str) -> bool:
    runtime = _runtime(launch, word)
    return bool(_PYTHON.fullmatch(runtime) or _NODE.fullmatch(runtime))


def _runtime(launch: Launch, word: str) -> str:
    """Returns the name of the program, or for a script the name of its interpreter."""
    name = Path(word).name
    if name in _SMALL_TOOLS or _PYTHON.fullmatch(name) or _NODE.fullmatch(name):
        return name
    if program := _locate(launch, word):
        with suppress(OSError), program.open("rb") as file:
            if (start := file.read(1024)).startswith(b"#!"):
                # Installers write a script for sh that starts Python in its second line, if Python's path is long.
                lines = os.fsdecode(start).splitlines()
                header = lines[1] if "".join(lines[1:2]).startswith("'''exec'") else lines[0]
                return [name, *_INTERPRETER.findall(header)][-1]
    return name


def _locate(launch: Launch, word: str) -> Path | None:
    found = shutil.which(Path(launch.folder, word) if os.sep in word else word, path=launch.environ.get("PATH") or None)
    return Path(found).resolve() if found else None
