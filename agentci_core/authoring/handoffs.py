"""Tells a handoff between agents from an ordinary tool.

A handoff must run for real, since it is what moves the run to the next agent. A tool's name never shows that it is
one: `transfer_to_account` may move money.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

_NAMED = re.compile(r"transfer_(?:back_)?to_(.+)")
_LANGGRAPH = re.compile(r"Successfully transferred (?:back )?to (.{1,200})")
_AUTOGEN = re.compile(r"Transferred to (.{1,200}), adopting the role of \1 immediately\.")
_SPAN_LABEL = re.compile(r"^(?:invoke_agent|agent_run|execute_task|handoff to) |\.(?:task|agent|workflow)$")


def is_named_like_handoff(tool: str) -> bool:
    """Checks for a name such as `transfer_to_billing`, which is a hint and no proof."""
    return bool(_NAMED.fullmatch(tool))


def is_handoff(tool: str, arguments: Any, result: Any, later_agents: Iterable[str] = ()) -> bool:
    """Checks a call for evidence of a handoff. `later_agents` are the agents that were seen to start after it.

    Either the result is one that only a framework writes, or the call names an agent that then took over.
    """
    named = _agent_key(found[1]) if (found := _NAMED.fullmatch(tool)) else None
    took_over = (_agent_key(_SPAN_LABEL.sub("", agent)) for agent in later_agents if agent)
    if isinstance(result, str):
        if _AUTOGEN.fullmatch(result):
            return True
        if found := _LANGGRAPH.fullmatch(result):  # a bank's tool could say the same
            return _agent_key(found[1]) in took_over
        with suppress(ValueError, RecursionError):
            result = json.loads(result)
    if isinstance(result, dict) and result.keys() == {"assistant"}:  # the OpenAI Agents SDK
        return _agent_key(result["assistant"]) in {named, *took_over}
    if result not in (None, {}, {"result": None}):
        return False
    if tool == "transfer_to_agent" and isinstance(arguments, dict) and "agent_name" in arguments:  # Google ADK
        return _agent_key(arguments["agent_name"]) in took_over
    return named is not None and not arguments and named in took_over


def _agent_key(name: object) -> str:
    """Drops case and punctuation, so that the agent `Billing Desk` matches the tool `transfer_to_billing_desk`."""
    return re.sub(r"[\W_]+", "", str(name).lower())
