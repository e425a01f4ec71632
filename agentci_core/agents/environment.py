"""Builds a project's Python environment with uv."""

import os
import shutil
import tomllib
from pathlib import Path
from typing import Any

from agentci_core.agents.answers import timed_out
from agentci_core.agents.interpreter import folders_upward
from agentci_core.agents.packages_for_tests import ListsForTests, flags
from agentci_core.agents.processes import open_launcher
from agentci_core.support.errors import InputError
from agentci_core.support.git import Repo

_TIMEOUT_S = 1800
# Each would make uv act on another environment, or stop it from checking the lock.
_MISLEADING = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_SYSTEM_PYTHON", "UV_FROZEN", "UV_NO_SYNC", "PYTHONPATH")


def find_uv() -> str | None:
    """Returns the path of uv, preferring the copy that was installed with AgentCI."""
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        return shutil.which("uv")


async def install_environment(root: Path, destination: Path, *, with_tests: bool = False) -> Path | None:
    """Installs from the nearest manifest at or above `root`. Returns the interpreter, or None if there is none."""
    destination = destination.absolute()
    python = destination / "bin" / "python"
    folders = folders_upward(root) if Repo.find(root) else [root.resolve()]
    for depth, folder in enumerate(folders):
        if steps := _steps(folder, folders[depth + 1 :], destination, with_tests):
            before = _build_leftovers(folders[-1])
            try:
                for step in steps:
                    await _run_uv(step, folder, destination)
            finally:
                for leftover in _build_leftovers(folders[-1]) - before:
                    shutil.rmtree(leftover, ignore_errors=True)
            return python
    return None


def read_pyproject(folder: Path) -> dict[str, Any]:
    """Parses a folder's pyproject.toml. Returns an empty dict if there is none."""
    file = folder / "pyproject.toml"
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.is_file() else {}
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read it: {error}.", fix="Make it valid TOML, in UTF-8.", file=file) from error


def _steps(folder: Path, above: list[Path], destination: Path, with_tests: bool) -> list[list[str]]:
    """Returns the uv commands that install this folder's project, or none if it has no manifest."""
    pyproject = read_pyproject(folder)
    extras, groups, files = ListsForTests.of(folder, pyproject) if with_tests else ([], [], [])
    locked = ["sync", "--locked", *flags("--extra", extras), *flags("--group", groups)]
    if (folder / "uv.lock").is_file():
        return [[*locked, "--all-packages"]]
    if "project" in pyproject and any(_locks_member(parent, folder) for parent in above):
        return [locked]
    is_package = "build-system" in pyproject and ("project" in pyproject or "poetry" in pyproject.get("tool", {}))
    if (folder / "requirements.txt").is_file():
        wanted = ["-r", "requirements.txt"]
    elif is_package:
        wanted = ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif "project" in pyproject:
        wanted = ["-r", "pyproject.toml", *flags("--extra", extras)]
    elif files:
        wanted = []
    else:
        return []
    wanted += [*flags("-r", files), *flags("--group", groups)]
    return [["venv", "--allow-existing", str(destination)], ["pip", "install", "--python", str(destination), *wanted]]


def _locks_member(folder: Path, member: Path) -> bool:
    """Tells whether `folder` is a locked uv workspace that has `member` among its members."""
    if not (folder / "uv.lock").is_file():
        return False
    workspace = read_pyproject(folder).get("tool", {}).get("uv", {}).get("workspace", {})

    def listed(key: str) -> bool:
        return any(member in folder.glob(pattern) for pattern in workspace.get(key, []) if pattern != ".")

    return listed("members") and not listed("exclude")


def _build_leftovers(top: Path) -> set[Path]:
    """Lists the egg-info folders that setuptools writes beside the source. The install does not need them."""
    return {path for depth in range(4) for path in top.glob("*/" * depth + "*.egg-info")}


async def _run_uv(arguments: list[str], folder: Path, destination: Path) -> None:
    uv = find_uv()
    if not uv:
        raise InputError("uv is needed to build the agent's environment.", fix="Run `pip install uv`.")
    environ = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
    environ |= {"UV_PROJECT_ENVIRONMENT": str(destination), "NO_COLOR": "1"}
    # An agent imports a small part of its packages, and Python compiles that part once, unless it may not keep it.
    if environ.get("PYTHONDONTWRITEBYTECODE"):
        environ["UV_COMPILE_BYTECODE"] = "1"
    async with open_launcher(folder, environ) as launcher:
        process = launcher.start([uv, *arguments], stdout="log")
        ended = await process.ends_within(_TIMEOUT_S)
        if not ended or process.exit.result():
            raise InputError(
                f"Cannot build the agent's environment: uv {process.ending() if ended else timed_out(_TIMEOUT_S)}",
                fix=f"Make `uv {arguments[0]}` work on a fresh checkout, or set `agent_python` to an environment "
                "that you build.",
            )
