"""Gives the base a Python environment: the head's if none of the head's code is installed there, or else a new one."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from agentci_core.agents.environment import install_environment, read_pyproject
from agentci_core.agents.interpreter import find_python
from agentci_core.agents.processes import open_launcher
from agentci_core.engine.base_commit.head import Head
from agentci_core.engine.base_commit.setup_changes import changed_python_manifest
from agentci_core.engine.base_commit.worktree import scratch_beside
from agentci_core.model.suite import Suite
from agentci_core.support.errors import EvaluationError, InputError

_PROBE_S = 60
_PROBE = """
import importlib.metadata, json, sys
installed = [(d.metadata["Name"], d.read_text("direct_url.json"), bool(d.read_text("RECORD")))
             for d in importlib.metadata.distributions()]
print("\\n" + json.dumps([sys.path[1:], installed]))
"""


@dataclass(frozen=True)
class Installs:
    """How the head's code is present in a Python environment."""

    linked: list[Path]
    """The head's folders that the interpreter imports from, relative to the repository."""
    copied: list[str]
    """Packages that were built from the head and copied in."""
    namesakes: list[str]
    """Packages of no known origin that have the name of one of the repository's projects."""


async def find_installs(python: Path, head: Head, scratch: Path) -> Installs:
    """Asks an interpreter for its packages and search path, and picks out what comes from the head."""
    async with open_launcher(scratch, os.environ) as launcher:
        probe = launcher.start([str(python), "-Ec", _PROBE], stdout="keep")
        if not await probe.ends_within(_PROBE_S) or probe.exit.result():
            raise EvaluationError(f"{python} cannot list its packages: {probe.last_words()}")
    search_path, installed = json.loads(probe.output.splitlines()[-1])

    def in_head(path: str) -> Path | None:
        real = Path(path).resolve()
        inside = real.is_relative_to(head.root) and not head.is_borrowed(real.relative_to(head.root))
        return real.relative_to(head.root) if inside else None

    projects = {_project_name(head.root / path) for path in head.tracked if Path(path).name == "pyproject.toml"}
    found = Installs([folder for path in search_path if (folder := in_head(path))], [], [])
    for name, direct_url, was_installed in installed:
        origin = json.loads(direct_url or "{}")
        url = urlsplit(origin.get("url", ""))
        source = in_head(unquote(url.path)) if url.scheme.endswith("file") else None
        if not origin.get("dir_info", {}).get("editable"):
            if source:
                found.copied.append(name)
            elif was_installed and name and _normalised(name) in projects:
                found.namesakes.append(name)
        elif source and not any(folder.is_relative_to(source) for folder in found.linked):  # by an import hook
            found.linked.extend([source / "src", source])
    return found


def _project_name(file: Path) -> str:
    pyproject = read_pyproject(file.parent)
    return _normalised(str((pyproject.get("project") or pyproject.get("tool", {}).get("poetry", {})).get("name", "")))


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True)
class BaseInterpreter:
    """The interpreter that runs the base."""

    python: Path
    heads_python: Path
    first_on_path: list[Path]
    """The base's folders that must hide the head's editable installs."""
    doubt: str | None
    """Why it may hold the head's code or dependencies."""

    @property
    def shared(self) -> bool:
        return self.python == self.heads_python

    def environ(self, inherited: dict[str, str]) -> dict[str, str]:
        search_path = filter(None, [inherited.get("PYTHONPATH"), *map(str, self.first_on_path)])
        # Or `uv run` in the base's tree would install the base into the user's own environment.
        uv = {"UV_NO_SYNC": "1"} | ({} if self.shared else {"UV_PROJECT_ENVIRONMENT": str(self.python.parent.parent)})
        return inherited | uv | {"PYTHONPATH": os.pathsep.join(search_path)}


async def choose_interpreter(
    suite: Suite, head: Head, tree: Path, root: Path, *, own: bool, python_changed: bool
) -> BaseInterpreter:
    """Chooses the base's interpreter, and builds a new environment if the head's will not do.

    `root` is the suite's folder in the base's `tree`.
    """
    scratch = scratch_beside(tree)
    shared = find_python(suite)
    installs = await find_installs(shared, head, scratch)
    need = None
    if changed := "agent_python" if python_changed else changed_python_manifest(head):
        need = f"{changed} changed"
    elif copies := installs.copied + installs.namesakes:
        need = f"{copies[0]} is installed as a copy of the head's code (`pip install -e` would avoid that)"

    python, doubt = None, None
    if own or need:
        try:
            python = await install_environment(
                root, scratch / "environment", with_tests=bool(suite.config.test_command)
            )
        except InputError as error:
            doubt = f"{need or 'AgentCI builds the environments here'}, so the base needs its own environment. {error}"
    if python:
        installs = await find_installs(python, head, scratch)
        if installs.copied:
            doubt = f"The base installs {installs.copied[0]} from the head's checkout. Use a relative path."
    elif need and not doubt:
        doubt = (
            f"{need}, and the base has nothing to build its own environment from. "
            "Commit a uv.lock, requirements.txt or pyproject.toml beside or above the config."
        )
    return BaseInterpreter(python or shared, shared, [tree / folder for folder in installs.linked], doubt)
