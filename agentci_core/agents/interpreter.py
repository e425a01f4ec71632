"""Chooses the Python interpreter that runs the user's code."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from agentci_core.agents.pydantic_plugins import with_users_pydantic_plugins
from agentci_core.model.suite import Suite
from agentci_core.support.errors import InputError
from agentci_core.support.git import Repo


def find_python(suite: Suite) -> Path:
    """Returns the agent's interpreter. Links are not resolved, since a virtual environment's is a link out of it."""
    named = suite.config.agent_python
    if named is None:
        return next(_candidates(suite.root, _folders_of_the_agent(suite)))
    path = suite.root / Path(named).expanduser()
    if found := shutil.which(path / "bin" / "python") or shutil.which(path if os.sep in named else named):
        return Path(os.path.normpath(Path(found).absolute()))
    raise InputError(
        f"agent_python: there is no interpreter at {named!r}.",
        fix="Create that environment, or remove `agent_python` to use the project's own.",
        file=suite.config_file,
    )


def activated(python: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment for the user's code, in which `python` or `uvicorn` means that interpreter's own."""
    environ = with_users_pydantic_plugins(environ)
    home = python.parent.parent
    if not (home / "pyvenv.cfg").exists():
        return dict(environ)
    return {
        **environ,
        "VIRTUAL_ENV": str(home),
        "PATH": f"{python.parent}{os.pathsep}{environ.get('PATH', os.defpath)}",
    }


def folders_upward(root: Path) -> list[Path]:
    """Lists `root` and its parents within the repository."""
    repo = Repo.find(root)
    root = root.resolve()
    return [folder for folder in (root, *root.parents) if not repo or folder.is_relative_to(repo.root)]


def _folders_of_the_agent(suite: Suite) -> list[Path]:
    """Lists the folders below the config's that hold the agent, the outermost first."""
    named = (Path(word) for word in (suite.config.agent_entry or "", *suite.config.agent_program))
    inside = [path for path in named if not path.is_absolute() and ".." not in path.parts]
    return [suite.root / folder for path in inside for folder in reversed([path, *path.parents][:-1])]


def _candidates(root: Path, below: list[Path]) -> Iterator[Path]:
    """Yields the interpreters to try, best first: the project's, the active one, then those on PATH."""
    # Another user's folder, such as /tmp, holds no environment of this project.
    owner = root.stat().st_uid
    ours = [folder for folder in folders_upward(root) if folder.stat().st_uid == owner]
    homes = [folder / name for folder in (*ours, *below) for name in (".venv", "venv")]
    homes += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    programs = [home / "bin" / "python" for home in homes]
    programs += [Path(folder, name) for folder in os.get_exec_path() for name in ("python3", "python")]
    for program in programs:
        if shutil.which(program) and not _is_agentci_alone(program.parent.parent):
            yield program.absolute()
    plain = Path(sys.base_prefix, "bin", "python3")
    yield plain if plain.exists() else Path(sys.executable)


def _is_agentci_alone(home: Path) -> bool:
    """Detects the environment that pipx, `uv tool` or uvx made for AgentCI, which may be on PATH."""
    if home.resolve() != Path(sys.prefix).resolve():
        return False
    signs = (home / "pipx_metadata.json", home / "uv-receipt.toml", home.resolve().parent.parent / "CACHEDIR.TAG")
    return any(sign.exists() for sign in signs)
