"""Turns the recorder's raw calls into episodes, from which scenarios are drafted."""

import json
import re
from dataclasses import replace
from typing import Any

from agentci_core.agents.answers import answer_from
from agentci_core.authoring.drafts import Episode
from agentci_core.authoring.handoffs import is_handoff
from agentci_core.authoring.record.command import RawCall

_LIVE_OBJECT = re.compile(r"<[^<>\"]* at 0x[0-9a-f]+>|<\w*Mock [^<>\"]*>")
_LONGEST_ORIGIN = 200


def episodes_of(raw_calls: list[RawCall]) -> tuple[list[Episode], list[str]]:
    """Returns the episodes, and a reason for each call that cannot be replayed, worded to follow "a call that"."""
    episodes: dict[object, Episode] = {}
    skipped = []
    for raw in raw_calls:
        try:
            episode = _episode(raw)
        except ValueError as why:
            skipped.append(str(why))
            continue
        # A later call that brings no history of its own relies on the agent's memory of the earlier ones.
        remembers = raw["memory"] and episode.is_plain
        key = (raw["memory"], raw["test"], json.dumps(episode.context)) if remembers else object()
        episodes[key] = _continued(episodes[key], episode) if key in episodes else episode
    return list(episodes.values()), skipped


def _episode(raw: RawCall) -> Episode:
    """Builds the episode of one call. Raises ValueError with the reason if the call cannot be replayed."""
    if "skipped" in raw:
        raise ValueError(raw["skipped"])
    request, answer = raw["request"], answer_from(raw["value"], 0)
    if answer.outcome != "answered":
        raise ValueError("gave no answer")
    if not isinstance(request["messages"], list) or not any(each.get("content") for each in request["messages"]):
        raise ValueError("had no input")
    if not isinstance(request["context"], dict) or _LIVE_OBJECT.search(json.dumps(request["context"])):
        raise ValueError("had an argument that a scenario cannot hold, such as a client")

    recorded = raw["exchanges"]
    seen = raw["calls"] if answer.tool_calls is None else [call.model_dump() for call in answer.tool_calls]
    # A failed call that no tool saw was refused by the framework, and the model need not repeat its mistake.
    failed = {exchange["name"] for exchange in recorded if "error" in exchange}
    calls = seen and [call for call in seen if "error" not in call or call["name"] in failed]
    unrecorded = [call for call in calls or () if all(call["name"] != exchange["name"] for exchange in recorded)]
    ran = [call for call in unrecorded if call["result"] is not None or answer.tool_calls is not None]
    mocked = {call["name"] for call in ran if not is_handoff(call["name"], call["arguments"], call["result"])}
    mocked -= set(raw["without_code"])  # what the framework itself declares a handoff or structured output
    return Episode(
        messages=request["messages"],
        context=request["context"],
        answer=answer.output,
        calls=calls and [_only(call, "name", "arguments") for call in calls],
        # A test may have put a double of its own in a tool's place.
        exchanges=[exchange for exchange in recorded if exchange.keys() & {"result", "error"}]
        + [_only(call, "name", "arguments", "result") for call in ran if call["name"] in mocked],
        real=[call["name"] for call in ran if call["name"] not in mocked],
        retrieved=(raw["retrieved"] if answer.retrieved is None else answer.retrieved) or [],
        origin=raw["test"] and f"Recorded from {raw['test'].partition('[')[0]}"[:_LONGEST_ORIGIN],
    )


def unreplayable_tools(raw_calls: list[RawCall]) -> list[str]:
    """Lists the tools that returned an object which no mock can reproduce."""
    exchanges = (exchange for raw in raw_calls for exchange in raw.get("exchanges", ()))
    return list(dict.fromkeys(each["name"] for each in exchanges if not each.keys() & {"result", "error"}))


def _only(call: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: call[key] for key in keys}


def _continued(earlier: Episode, turn: Episode) -> Episode:
    """Joins a later turn to an episode."""
    return replace(
        turn,
        messages=earlier.messages + turn.messages,
        as_turns=True,
        calls=None if earlier.calls is None or turn.calls is None else earlier.calls + turn.calls,
        exchanges=earlier.exchanges + turn.exchanges,
        real=earlier.real + turn.real,
        retrieved=earlier.retrieved + turn.retrieved,
    )
