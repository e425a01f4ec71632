"""Keeps a program from hearing that its model asks for a tool which has no mock.

`runtime/mocks/screening.py` does the same in Python. The trial then fails, and all its further requests are refused.
"""

from collections.abc import Sequence
from typing import Any

from agentci_core.agents.carried.programs import CarriedTurn
from agentci_core.agents.interception import ModelCall
from agentci_core.redaction import excerpt

_ASKED = (
    "The model asked for {name}, which has no mock, so the agent was stopped before it could run it. "
    "Add one to `tool_mocks`, or {{name: {name}, real: true}} if it is harmless."
)


def with_mocks(turns: Sequence[CarriedTurn]) -> list[CarriedTurn]:
    return [turn for turn in turns if turn.conversation.mocks is not None]


def stop(turns: Sequence[CarriedTurn], why: str | None) -> None:
    for turn in with_mocks(turns):
        turn.stopped = turn.stopped or why


def check_request(turns: Sequence[CarriedTurn], call: ModelCall) -> None:
    """Stops a request for a tool that the provider would run."""
    for turn in with_mocks(turns):
        from agentci_core.runtime.mocks.hosted import why_not_sent

        stop([turn], why_not_sent(turn.conversation.mocks or [], call.method, call.url, call.body))


def check_event(turns: Sequence[CarriedTurn], event: dict[str, Any]) -> None:
    from agentci_core.runtime.mocks.choice import mocks_for
    from agentci_core.runtime.mocks.screening import tool_names

    for name in tool_names(event):
        forbidding = [turn for turn in turns if not mocks_for(turn.conversation.mocks or [], name)]
        stop(forbidding, _ASKED.format(name=excerpt(name)))
