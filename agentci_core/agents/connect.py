"""Opens the agent that a suite names."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from agentci_core.agents.agent import Agent
from agentci_core.agents.interception import Interceptor
from agentci_core.agents.mocking import BaseTools
from agentci_core.agents.setup import AgentSetup
from agentci_core.model.suite import Suite
from agentci_core.support.errors import InputError

if TYPE_CHECKING:
    from agentci_core.agents.service import FixedPorts
    from agentci_core.llm.models import Models

_KINDS = {
    "agent_model": ("model_agent", "BareModel"),
    "agent_entry": ("python_agent", "PythonAgent"),
    "agent_command": ("command_agent", "CommandAgent"),
    "agent_mcp": ("mcp_agent", "ToolLoop"),
    "agent_http": ("http_agent", "WebAgent"),
    "test_command": ("runners.agent", "TestAgent"),
}
"""The module and class for each config key. Only the one in use is imported, since aiohttp is slow to import."""
_FIXED_PORTS: "FixedPorts" = {}


@asynccontextmanager
async def open_agent(
    suite: Suite,
    models: "Models",
    environ: Mapping[str, str] = os.environ,
    *,
    base: BaseTools | None = None,
    interceptor: Interceptor | None = None,
    fixed_ports: "FixedPorts" = _FIXED_PORTS,
) -> AsyncIterator[Agent]:
    """Opens the suite's agent. No process starts until the first call, and none is left on exit.

    With an `interceptor` for the calls outside any trial, its processes ask before each model call, so that a trial
    may be given one too.
    Services that share `fixed_ports` take turns on a port. By default all do, since a port belongs to the machine.
    """
    key = next((key for key in _KINDS if getattr(suite.config, key)), None)
    if key is None:
        raise InputError("No agent is named.", fix="Set `agent_entry`, or pass --agent.", file=suite.config_file)
    module, name = _KINDS[key]
    kind = getattr(import_module(f"{__package__}.{module}"), name)
    async with AsyncExitStack() as cleanup:
        yield await kind.open(AgentSetup(suite, models, environ, cleanup, base, fixed_ports, interceptor))
