"""Works out how a workflow installs pytest and what the tests need, which a project often lists apart."""

import shlex
from pathlib import Path

from agentci_core.agents.environment import read_pyproject
from agentci_core.agents.packages_for_tests import ListsForTests, flags, for_tests, table, text_of

_UV = "pipx install uv"


def install_command(folder: Path, *, docker_sees_it: bool) -> str:
    """Returns the command that makes `.venv` in `folder`, or "" if the Docker action installs all that by itself."""
    pyproject = read_pyproject(folder)
    project, tool = table(pyproject, "project"), table(pyproject, "tool")
    extras, groups, lists = ListsForTests.of(folder, pyproject)
    if (folder / "uv.lock").is_file():
        options = [*flags("--extra", extras), *flags("--group", [name for name in groups if name != "dev"])]
        has_pytest = 'name = "pytest"' in text_of(folder / "uv.lock")
        if docker_sees_it and has_pytest and not options:
            return ""
        sync = shlex.join(["uv", "sync", "--locked", "--all-packages", *options])
        return f"{_UV} && {sync}" + " && uv pip install pytest" * (not has_pytest)
    if poetry := table(tool, "poetry"):
        options = [*flags("--with", for_tests(table(poetry, "group"))), *flags("--extras", extras)]
        return _in_venv("poetry", shlex.join(["poetry", "install", *options]), folder / "pyproject.toml")
    if (folder / "Pipfile").is_file():
        return _in_venv("pipenv", "pipenv install --dev", folder / "Pipfile")

    main = folder / "requirements.txt"
    declared = text_of(main) if main.is_file() else str(project.get("dependencies"))
    if docker_sees_it and "pytest" in declared and not (lists or extras or groups):
        return ""
    words = flags("-r", [main.name] * main.is_file() + lists)
    if (folder / "setup.py").is_file() or (project and "build-system" in pyproject):
        words += ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif project:
        words += ["-r", "pyproject.toml", *flags("--extra", extras)]
    return f"{_UV} && uv venv && {shlex.join(['uv', 'pip', 'install', *words, *flags('--group', groups), 'pytest'])}"


def _in_venv(tool: str, install: str, manifest: Path) -> str:
    """Builds the command for a tool that uses the project's `.venv` if there is one."""
    more = "" if "pytest" in text_of(manifest) else " && .venv/bin/pip install pytest"
    return f"pipx install {tool} && python3 -m venv .venv && {install}{more}"
