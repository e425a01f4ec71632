"""Does what only the Docker action needs, since it cannot see the job's Python and it runs as root."""

import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from agentci_action.context import ActionContext
from agentci_core.agents.environment import install_environment
from agentci_core.model.suite import Suite
from agentci_core.suite.load import load_config, load_suite
from agentci_core.support.temp_folders import scratch_folder


@asynccontextmanager
async def installed(context: ActionContext, suite: Suite) -> AsyncIterator[Suite]:
    """Installs the agent's dependencies outside the workspace, and yields the suite with that interpreter."""
    if not (context.in_container and _runs_code(suite)):
        yield suite
        return
    with scratch_folder() as folder:
        built = await install_environment(suite.root, folder / "env", with_tests=bool(suite.config.test_command))
        python = built or Path(sys.executable).resolve()
        yield replace(suite, config=suite.config.model_copy(update={"agent_python": str(python)}))


async def load_installed_suite(context: ActionContext) -> Suite:
    """Loads the suite. Its own tests can be listed only with the project's dependencies installed."""
    settings = load_config(context.config)
    if not (context.in_container and settings.config.test_command):
        return load_suite(context.config)
    async with installed(context, settings) as ready:
        tests = load_suite(context.config, {"agent_python": ready.config.agent_python}).tests
    return load_suite(context.config, tests=tests)


def _runs_code(suite: Suite) -> bool:
    config = suite.config
    if config.agent_entry or config.agent_program:
        return True
    return any(check.type == "python" for case in suite.cases for check in case.scenario.checks)


def hand_back(context: ActionContext, *folders: Path | None) -> None:
    """Gives what root wrote to the workspace's owner, or later steps could neither change nor delete it."""
    owner = context.workspace.stat()
    if context.in_container and owner.st_uid:
        paths = [folder for folder in (context.workspace, Path("/github/home"), *folders) if folder and folder.exists()]
        subprocess.run(["chown", "-RhP", "--from=0", f"{owner.st_uid}:{owner.st_gid}", "--", *paths], check=False)
