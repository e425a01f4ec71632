"""Works out how a workflow installs pytest and what the tests need, which a project often lists apart."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agentci_core.agents.environment import read_pyproject

_FOR_TESTS = re.compile(r"(?i)pytest|deepeval|ragas|pydantic.evals|openevals|agentevals|autoevals")
_NAMED_FOR_TESTS = re.compile(r"(?i)(^|[^a-z])(dev|test(s|ing)?|evals?)($|[^a-z])")
_UV = "pipx install uv"


def install_command(folder: Path, *, docker_sees_it: bool) -> str:
    """Returns the command that makes `.venv` in `folder`, or "" if the Docker action installs all that by itself."""
    pyproject = read_pyproject(folder)
    project, tool = _table(pyproject, "project"), _table(pyproject, "tool")
    extras, groups = _wanted(_table(project, "optional-dependencies")), _wanted(_table(pyproject, "dependency-groups"))
    if (folder / "uv.lock").is_file():
        flags = [*_flags("--extra", extras), *_flags("--group", [name for name in groups if name != "dev"])]
        has_pytest = 'name = "pytest"' in _text(folder / "uv.lock")
        if docker_sees_it and has_pytest and not flags:
            return ""
        sync = shlex.join(["uv", "sync", "--locked", "--all-packages", *flags])
        return f"{_UV} && {sync}" + " && uv pip install pytest" * (not has_pytest)
    if poetry := _table(tool, "poetry"):
        flags = [*_flags("--with", _wanted(_table(poetry, "group"))), *_flags("--extras", extras)]
        return _in_venv("poetry", shlex.join(["poetry", "install", *flags]), folder / "pyproject.toml")
    if (folder / "Pipfile").is_file():
        return _in_venv("pipenv", "pipenv install --dev", folder / "Pipfile")

    main = folder / "requirements.txt"
    others = sorted({*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt")} - {main})
    lists = _wanted({file.relative_to(folder).as_posix(): _text(file) for file in others if file.is_file()})
    declared = _text(main) if main.is_file() else str(project.get("dependencies"))
    if docker_sees_it and "pytest" in declared and not (lists or extras or groups):
        return ""
    words = _flags("-r", [main.name] * main.is_file() + lists)
    if (folder / "setup.py").is_file() or (project and "build-system" in pyproject):
        words += ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif project:
        words += ["-r", "pyproject.toml", *_flags("--extra", extras)]
    return f"{_UV} && uv venv && {shlex.join(['uv', 'pip', 'install', *words, *_flags('--group', groups), 'pytest'])}"


def _in_venv(tool: str, install: str, manifest: Path) -> str:
    """Builds the command for a tool that uses the project's `.venv` if there is one."""
    more = "" if "pytest" in _text(manifest) else " && .venv/bin/pip install pytest"
    return f"pipx install {tool} && python3 -m venv .venv && {install}{more}"


def _wanted(lists: Mapping[str, object]) -> list[str]:
    """Picks the lists of packages that are for tests, by their names or by what they hold."""
    return [
        name for name, packages in lists.items() if _NAMED_FOR_TESTS.search(name) or _FOR_TESTS.search(str(packages))
    ]


def _flags(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def _table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    return table if isinstance(table := parent.get(key), dict) else {}


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
