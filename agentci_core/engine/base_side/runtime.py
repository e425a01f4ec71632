"""The base's Python environment: the head's where that holds nothing of the head's, else one of its own."""

import os
from dataclasses import dataclass
from pathlib import Path

from agentci_core.agents.environment import install_environment
from agentci_core.agents.interpreter import find_python
from agentci_core.engine.base_side.dependency_changes import changed_python_manifest
from agentci_core.engine.base_side.head import Head
from agentci_core.engine.base_side.installs import find_installs
from agentci_core.engine.base_side.tree import scratch_beside
from agentci_core.errors import InputError
from agentci_core.model.suite import Suite


@dataclass(frozen=True)
class Runtime:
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


async def choose_runtime(
    suite: Suite, head: Head, tree: Path, root: Path, *, own: bool, python_changed: bool
) -> Runtime:
    """`root` is the suite's folder in the base's `tree`."""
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
            python = await install_environment(root, scratch / "environment")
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
    return Runtime(python or shared, shared, [tree / folder for folder in installs.linked], doubt)
