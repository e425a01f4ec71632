"""Writes the text of a GitHub workflow. The template is a working workflow, so it is adapted by replacing text."""

import posixpath
import re
from pathlib import Path

from agentci_core.agents.environment import read_pyproject
from agentci_core.agents.interpreter import folders_upward
from agentci_core.authoring.init.pytest_install import install_command
from agentci_core.authoring.init.workflows import ActionStep
from agentci_core.authoring.init.yaml_edits import extended, inline
from agentci_core.suite.config import CONFIG_NAMES
from agentci_core.support.git import Repo

_STEP = re.compile(r"(?m)^ {6}- uses: agentci/action@(.*)\n {8}env:\n(?: {10}.*\n)+")
_USES = re.compile(r"agentci/action(/action/host)?@\S+")
_VENV = "python3 -m venv .venv && .venv/bin/pip install"
_NODE_INSTALLS = {
    "pnpm-lock.yaml": "corepack enable && pnpm install --frozen-lockfile",
    "yarn.lock": "corepack enable && yarn install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "package.json": "npm install",
}
# The Docker action installs from any other manifest by itself.
_PYTHON_INSTALLS = {
    "Pipfile": "pipx install pipenv && mkdir .venv && pipenv install",
    "setup.py": f"{_VENV} -e .",
}
_NESTED_INSTALLS = {"requirements.txt": f"{_VENV} -r requirements.txt", "pyproject.toml": f"{_VENV} -e ."}
"""It does not look below the config's folder."""


def template(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text(encoding="utf-8")


def suffix_for(config: str) -> str:
    """Returns the suffix that keeps a subfolder's workflow, check, queue and cache apart from other suites'."""
    folder = posixpath.dirname(config)
    return f"-{re.sub(r'[^A-Za-z0-9]+', '-', folder).strip('-') or 'suite'}" if folder else ""


def install_step(root: Path, top: Path, agent_file: str, *, is_node: bool) -> tuple[bool, str]:
    """Returns whether the agent needs the host action, and the step that installs its packages there."""
    below, upward = _folders_around(root, agent_file)
    workspaces = [folder for folder in upward if is_node and _is_node_workspace(folder)]
    for folder in (*workspaces, *below, *upward):  # a workspace's members cannot be installed on their own
        if not is_node and folder not in below and has_manifest(folder):
            break
        installs = _PYTHON_INSTALLS | (_NESTED_INSTALLS if folder in below else {})
        for manifest, command in (_NODE_INSTALLS if is_node else installs).items():
            if (folder / manifest).is_file():
                return True, _run_step(command, folder, top)
    return is_node, ""


def _is_node_workspace(folder: Path) -> bool:
    package = folder / "package.json"
    return (folder / "pnpm-workspace.yaml").is_file() or (package.is_file() and b'"workspaces"' in package.read_bytes())


def pytest_install_step(root: Path, top: Path, test_file: str) -> tuple[bool, str]:
    """Does the same for a project's pytest tests."""
    folder = python_project(root, test_file) or root
    docker_sees_it = has_manifest(folder) and root.resolve().is_relative_to(folder.resolve())
    command = install_command(folder, docker_sees_it=docker_sees_it)
    return bool(command), command and _run_step(command, folder, top)


def python_project(root: Path, file: str) -> Path | None:
    """Finds the folder whose manifest lists what a file needs. That at or above the config's comes first."""
    below, upward = _folders_around(root, file)
    return next((folder for folder in (*upward, *below) if _lists_packages(folder)), None)


def _lists_packages(folder: Path) -> bool:
    others = ("Pipfile", "setup.py", "*requirements*.txt")
    return (
        has_manifest(folder)
        or "poetry" in read_pyproject(folder).get("tool", {})
        or any(any(folder.glob(name)) for name in others)
    )


def _folders_around(root: Path, file: str) -> tuple[list[Path], list[Path]]:
    """Lists the folders below `root` that hold the file, and then `root` with its parents in the repository."""
    below = [root / folder for folder in Path(file).parents[:-1]]
    return below, folders_upward(root) if Repo.find(root) else [root]


def _run_step(command: str, folder: Path, top: Path) -> str:
    where = f"        working-directory: {inline(folder.relative_to(top).as_posix())}\n" * (folder != top)
    is_plain = not re.search(r": | #", command)
    return f"      - run: {command if is_plain else inline(command)}\n{where}\n"


def has_manifest(folder: Path) -> bool:
    """Checks whether the folder has a list of packages that the Docker action can install from."""
    pyproject = read_pyproject(folder)
    is_poetry = "build-system" in pyproject and "poetry" in pyproject.get("tool", {})
    return "project" in pyproject or is_poetry or any((folder / n).is_file() for n in ("uv.lock", "requirements.txt"))


def workflow_text(*, config: str, branch: str, keys: list[str], on_host: bool, install: str) -> str:
    """Returns the gate's workflow for one config."""
    settings = f"        with:\n          config: {inline(config)}\n" * (config != CONFIG_NAMES[0])
    if keys:
        settings += "        env:\n" + "".join(f"          {name}: {_secret(name)}\n" for name in keys)
    action = "agentci/action" + "/action/host" * on_host
    text = _STEP.sub(lambda step: f"{install}      - uses: {action}@{step[1]}\n{settings}", template("agentci.yml"))
    text = text.replace("branches: [main]", f"branches: {inline([branch])}")
    if suffix := suffix_for(config):
        text = re.sub(r"(?m)^name: AgentCI$|group: agentci|agentci-pr", rf"\g<0>{suffix}", text)
        text = text.replace("\n  gate:\n", f"\n  gate:\n    name: gate{suffix}\n")
    return text


def with_action_of(text: str, steps: list[ActionStep]) -> str:
    """Makes a new workflow run the same copy of the Action as the repository's other workflows."""
    return _USES.sub(lambda uses: steps[0].uses(on_host=bool(uses[1])), text) if steps else text


def with_keys(text: str, steps: list[ActionStep], keys: list[str]) -> str:
    """Adds each of the secrets in `keys` to the steps that lack it."""
    for step in steps:
        text = extended(text, (*step.keys, "env"), {name: _secret(name) for name in keys if name not in step.variables})
    return text


def _secret(name: str) -> str:
    return f"${{{{ secrets.{name} }}}}"
