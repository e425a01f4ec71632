"""Defines the interface that the engine uses for every kind of agent, and the request that an agent gets."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol
from uuid import uuid4

from pydantic import JsonValue

from agentci_core.agents.interception import Interceptor
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer, ToolCall

if TYPE_CHECKING:
    from agentci_core.agents.call_routing import TurnCalls
    from agentci_core.agents.state.trial_state import TrialState

Say = Callable[[Scenario], Awaitable[Answer]]
"""Sends one turn, as a scenario whose `conversation` is all that has been said so far."""
Talk = Callable[[Say], Awaitable[Answer]]
"""Plays the user from the first turn to the last. It must let any exception of `say` pass."""


@dataclass(eq=False, slots=True)
class Conversation:
    """The state of one attempt at a trial, kept from turn to turn."""

    one_turn: bool
    alone: bool
    """Whether it must have the agent's process to itself."""
    scenario_id: str | None = None
    """The scenario that this is a trial of, so that a repeat can be given a process that has not run it."""
    interceptor: Interceptor | None = None
    """Gets its model calls, if the agent was opened with an `interceptor`."""
    state: "TrialState | None" = None
    """Set if the suite has a workspace or a set-up."""
    calls: "TurnCalls | None" = None
    """What became of the running turn's requests, if the agent's processes ask before each."""
    mocks: list[dict[str, Any]] | None = None
    """The running turn's mocks, as sent to a command or a service."""
    shown_results: list[ToolCall] = field(default_factory=list)
    """The running turn's tool calls, with the results that such a program was seen to show its model."""
    id: str = field(default_factory=lambda: str(uuid4()))
    turns: int = 0
    """How many turns have been answered."""
    tool_calls: list[ToolCall] = field(default_factory=list)
    """The calls that mocks have answered so far."""
    tools_without_code: set[str] = field(default_factory=set)
    """The agent's handoffs and structured outputs. They need no mock."""


class ProcessLost(Exception):
    """The process that held a conversation has ended, perhaps through another trial's fault."""


class Agent(Protocol):
    """An agent under test, as the engine calls it."""

    async def begin_round(self, scenario_ids: Sequence[str]) -> None:
        """Announces a round's trials, one id for each, so that repeats get a fresh process. No call is in flight."""

    async def call(self, scenario: Scenario, interceptor: Interceptor | None = None) -> Answer:
        """Runs a trial of one turn. Raises only InputError, if the agent cannot be imported or started."""

    async def converse(
        self, talk: Talk, scenario_id: str | None = None, interceptor: Interceptor | None = None
    ) -> Answer:
        """Runs a trial of several turns. On a retry, `talk` starts again with an agent that remembers nothing."""


def request_for(scenario: Scenario, conversation_id: str, state: "TrialState | None" = None) -> dict[str, JsonValue]:
    """Builds the request, which is all that an agent is told about a scenario."""
    request: dict[str, JsonValue] = {
        "messages": [message.model_dump(exclude_unset=True) for message in scenario.conversation],
        "context": scenario.context,
        "conversation_id": conversation_id,
    }
    if state and state.files:
        request["files"] = list(state.files)
    if state and state.workspace:
        request["workspace"] = str(state.workspace.path)
    if scenario.tool_mocks is not None:
        request["tool_mocks"] = [mock.as_sent() for mock in scenario.tool_mocks]
    return request
