"""Runs an MCP server as an agent: a model is offered its tools, and calls them until it has an answer."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from mcp import ConnectionClosedError, MCPError

from agentci_core.agents.agent import Agent, Conversation
from agentci_core.agents.answers import as_text, crashed, decoded, storable, timed_out, total_of
from agentci_core.agents.conversations import RetryingAgent
from agentci_core.agents.interpreter import activated, find_python
from agentci_core.agents.mcp_server import NotConnected, Server, connect
from agentci_core.agents.mocking import with_mocks
from agentci_core.agents.model_agent import BareModel
from agentci_core.agents.processes import passable, start_limit
from agentci_core.agents.provider_errors import Unavailable
from agentci_core.agents.setup import AgentSetup, drop_stale_bytecode
from agentci_core.agents.templates import check_template, fill_text
from agentci_core.model.config import McpAgent
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer, ToolCall
from agentci_core.redaction import excerpt
from agentci_core.runtime.mocks.calls import Mocks
from agentci_core.runtime.mocks.responses import UnmockedCall
from agentci_core.support.errors import InputError


class _Fails(Exception):
    """The trial fails, through the server's or the model's fault."""


class ToolLoop:
    """Gives each trial its own session, and its own process if the server is a command."""

    def __init__(self, setup: AgentSetup, settings: McpAgent) -> None:
        suite = setup.suite
        self._settings, self._root, self._timeout = settings, suite.root.resolve(), suite.config.timeout
        self._model = BareModel(suite, settings.model, setup.models)
        self._environ = passable(activated(find_python(suite), setup.environ))
        check_template([settings.url, settings.headers], self._environ, suite.config_file, "agent_mcp", names=())
        self._servers: dict[Conversation, Server | NotConnected] = {}
        self._messages: dict[Conversation, list[dict[str, Any]]] = {}
        self._has_started = False

    @classmethod
    async def open(cls, setup: AgentSetup) -> Agent:
        assert setup.suite.config.agent_mcp
        drop_stale_bytecode(setup.suite.root)
        agent = cls(setup, setup.suite.config.agent_mcp)
        return RetryingAgent(with_mocks(agent.attempt, intercepted=True), agent.hold, states=setup.states())

    @asynccontextmanager
    async def hold(self, conversation: Conversation) -> AsyncIterator[None]:
        settings, state, command = self._settings, conversation.state, self._settings.command or []
        command = state.resolved(command) if state else command
        async with AsyncExitStack() as stack:
            stack.callback(self._messages.pop, conversation, None)
            stack.callback(self._servers.pop, conversation, None)
            session = connect(
                command or fill_text(str(settings.url), {}, self._environ),
                folder=state.folder if state else self._root,
                environ={**self._environ, **(state.environ if state else {})},
                headers={name: fill_text(text, {}, self._environ) for name, text in settings.headers.items()},
                within_s=start_limit(self._timeout),
            )
            try:
                self._servers[conversation], self._has_started = await stack.enter_async_context(session), True
            except NotConnected as error:
                if command and not self._has_started:
                    fix = "Make the command serve MCP on its standard input and output, in the config's folder."
                    raise InputError(f"agent_mcp cannot start: {error}", fix=fix) from error
                self._servers[conversation] = error
            yield

    async def attempt(self, scenario: Scenario, conversation: Conversation) -> Answer | Unavailable:
        if isinstance(server := self._servers[conversation], NotConnected):
            return Unavailable(f"No session with the MCP server: {server}", transient=True)
        said = self._model.messages_for(scenario, server.client.instructions or "")
        messages = self._messages[conversation] = (
            [*self._messages[conversation], said[-1]] if conversation.turns else said
        )
        mocks = None if scenario.tool_mocks is None else Mocks([mock.as_sent() for mock in scenario.tool_mocks])
        steps, calls, started = list[Answer](), list[ToolCall](), time.perf_counter()
        ending: dict[str, Any] = {}
        try:
            while len(steps) < self._settings.max_steps:
                steps.append(step := await self._model.ask(messages, scenario, conversation.interceptor, server.tools))
                asked = [(f"call{len(messages):03}{at:02}", call) for at, call in enumerate(step.tool_calls or ())]
                messages.append(_reply_message(step.output, asked))
                if step.outcome != "answered" or not asked:
                    break
                for call_id, call in asked:
                    text, failed = await _result(server, call, mocks, scenario.timeout or self._timeout)
                    messages.append({"role": "tool", "tool_call_id": call_id, "content": text})
                    outcome = {"result": {"error": text}} if failed else {"result": decoded(text), "status": "ran"}
                    calls.append(call.model_copy(update=outcome))
            else:
                raise _Fails(f"The model was still calling tools after {len(steps)} replies, which is `max_steps`.")
        except (_Fails, UnmockedCall) as error:
            ending = crashed(excerpt(str(error), 1000)).model_dump(include={"outcome", "error"})
        facts = {"tool_calls": calls, "log": server.log, "latency_ms": (time.perf_counter() - started) * 1000}
        return steps[-1].model_copy(update=total_of(steps) | facts | ending)


def _reply_message(text: str, asked: list[tuple[str, ToolCall]]) -> dict[str, Any]:
    calls = [
        {"id": id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.arguments or {})}}
        for id, call in asked
    ]
    return (
        {"role": "assistant", "content": text or None, "tool_calls": calls}
        if calls
        else {"role": "assistant", "content": text}
    )


async def _result(server: Server, call: ToolCall, mocks: Mocks | None, timeout: float) -> tuple[str, bool]:
    """Returns what the model is told of a call, and whether that is an error. Raises _Fails or UnmockedCall."""
    if not isinstance(arguments := call.arguments or {}, dict):
        return "The arguments must be a JSON object.", True
    if mocks and (response := mocks.response(call.name, arguments)):
        await asyncio.sleep(response.get("delay_ms", 0) / 1000)
        return as_text(response.get("error", response.get("result"))), "error" in response
    try:
        async with asyncio.timeout(timeout):
            text, failed = await server.call(call.name, arguments)
    except TimeoutError:
        raise _Fails(f"The tool {call.name} {timed_out(timeout)}.") from None
    except ConnectionClosedError:
        raise _Fails(f"The server closed the connection during {call.name}.") from None
    except MCPError as error:  # such as an unknown tool, which a client also shows its model
        return storable(str(error)), True
    except (RuntimeError, ValueError) as error:
        raise _Fails(f"The server's result for {call.name} is not valid: {error}") from None
    return storable(text), failed
