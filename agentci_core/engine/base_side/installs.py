"""Finds the head's code where it is installed in a Python environment."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from agentci_core.agents.environment import read_pyproject
from agentci_core.agents.processes import open_launcher
from agentci_core.engine.base_side.head import Head
from agentci_core.errors import EvaluationError

_PROBE_S = 60
_PROBE = """
import importlib.metadata, json, sys
installed = [(d.metadata["Name"], d.read_text("direct_url.json"), bool(d.read_text("RECORD")))
             for d in importlib.metadata.distributions()]
print("\\n" + json.dumps([sys.path[1:], installed]))
"""


@dataclass(frozen=True)
class Installs:
    linked: list[Path]
    """The head's folders that the interpreter imports from, relative to the repository."""
    copied: list[str]
    """Packages that were built from the head and copied in."""
    namesakes: list[str]
    """Packages of no known origin that have the name of one of the repository's projects."""


async def find_installs(python: Path, head: Head, scratch: Path) -> Installs:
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
