"""Opens the agent that a suite names."""

import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agentci_core.agents.agent import Agent
from agentci_core.agents.conversations import Retrying
from agentci_core.agents.failures import Target
from agentci_core.agents.interpreter import activated, find_python
from agentci_core.agents.mocking import BaseTools, named_tools, require_mock_support, with_mocks
from agentci_core.agents.processes import open_launcher
from agentci_core.agents.python_agent import call_function, locate_entry
from agentci_core.agents.shim import with_shim
from agentci_core.agents.traffic_log import logs_in
from agentci_core.agents.worker_pool import Pool
from agentci_core.model.suite import Suite
from agentci_core.support.errors import InputError
from agentci_core.support.temp_folders import scratch_folder

if TYPE_CHECKING:
    from agentci_core.llm.models import Models

_MOST_FOLDERS = 5000


def drop_stale_bytecode(root: Path) -> None:
    for folder, folders, files in itertools.islice(os.walk(root), _MOST_FOLDERS):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("node_modules", "site-packages")]
        for name in files if folder.endswith("__pycache__") else ():
            compiled = Path(folder, name)
            source = compiled.parent.with_name(f"{name.partition('.')[0]}.py")
            with contextlib.suppress(OSError):
                if compiled.suffix == ".pyc" and source.stat().st_mtime_ns >= compiled.stat().st_mtime_ns:
                    compiled.unlink()


@asynccontextmanager
async def open_agent(
    suite: Suite, models: "Models", environ: Mapping[str, str] = os.environ, *, base: BaseTools | None = None
) -> AsyncIterator[Agent]:
    """Starts no process until the first call, and leaves none."""
    async with AsyncExitStack() as cleanup:
        yield await _connect(suite, models, environ, cleanup, base)


async def _connect(
    suite: Suite, models: "Models", environ: Mapping[str, str], cleanup: AsyncExitStack, base: BaseTools | None
) -> Agent:
    config, root = suite.config, suite.root.resolve()
    if config.agent_model:
        from agentci_core.agents.model_agent import BareModel

        return BareModel(suite, config.agent_model, models)

    python = find_python(suite)
    environ, logs = activated(python, environ), logs_in(None)
    if config.capture and not (config.agent_http and not config.agent_http.start):
        environ, logs = with_shim(environ), logs_in(cleanup.enter_context(scratch_folder()))
    launcher = await cleanup.enter_async_context(open_launcher(root, environ))
    if config.agent_entry:
        options = {
            "agent_input": config.agent_input,
            "capture": config.capture,
            "tools": named_tools(suite, base),
        }
        target = Target(locate_entry(suite, config.agent_entry), config.agent_function, python, root, options)
        pool = Pool(
            target, launcher, size=config.concurrency, timeout=config.timeout, isolate=config.isolate, logs=logs
        )
        cleanup.push_async_callback(pool.close)
        attempt = with_mocks(partial(call_function, pool, models.ledger), intercepted=True)
        return Retrying(attempt, pool.hold, pool.begin_round)
    if config.agent_command:
        from agentci_core.agents.command_agent import CommandAgent

        require_mock_support(suite)
        drop_stale_bytecode(root)
        command = CommandAgent(config.agent_command, launcher, logs, config.timeout, models.ledger)
        return Retrying(with_mocks(command.attempt, intercepted=False))
    if config.agent_http:
        from agentci_core.agents.http_agent import open_web_agent

        if config.agent_http.start:
            drop_stale_bytecode(root)
        require_mock_support(suite)
        opening = open_web_agent(suite, config.agent_http, launcher, next(logs), models.ledger)
        web = await cleanup.enter_async_context(opening)
        return Retrying(with_mocks(web.attempt, intercepted=False), web.hold, web.begin_round)
    raise InputError("No agent is named.", fix="Set `agent_entry`, or pass --agent.", file=suite.config_file)
