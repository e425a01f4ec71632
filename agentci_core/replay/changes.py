"""Says in words which part of a request changed, and how."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from agentci_core.agents.interception import ModelCall
from agentci_core.replay.masks import Masks
from agentci_core.replay.request import HISTORY, SYSTEM, TOOLS, Part, body_parts, embeds
from agentci_core.runtime.traces.messages import TraceMessage, messages_in

_ROLES = {"system": "the system prompt", "user": "the user's message", "assistant": "the model's earlier reply"}
TOOL_RESULT = "the result of "
"""How the name of a tool's result begins."""
_LONG_LINE = 200
"""A longer line is compared sentence by sentence."""
_SENTENCE_END = re.compile(r"(?<=[.!?]) +")
_MOST_LINES = 2000
"""Aligning more lines than this, after the equal start and end, could take minutes."""


def name_of(part: Part, parts: Sequence[Part]) -> str:
    """Names a part of a request, given all its parts. The name holds none of the prompt's text."""
    if part.field in HISTORY:
        return _message_name(part, parts)
    if part.field in TOOLS:
        names = list(_tool_names(part.data))
        return _named("the tool", names[0]) if len(names) == 1 else "the tools"
    if part.field in SYSTEM:
        return _ROLES["system"]
    if part.field in ("model", "prompt"):
        return f"the {part.field}"
    return part.field if re.fullmatch(r"the [\w .-]{1,80}", part.field) else _named("the setting", part.field)


def changed_lines(
    old: ModelCall | bytes, new: ModelCall | bytes, masks: Masks | None = None
) -> tuple[str, list[str], list[str]]:
    """Returns the first part of the body that differs, with its removed and added lines. They are not redacted.

    The name is empty if the bodies are equal. Pass the context's `masks`, so that its folders count as no change.
    """
    masks, is_embedding = masks or Masks({}), isinstance(new, ModelCall) and embeds(new)
    try:
        bodies = [json.loads(each if isinstance(each, bytes) else each.body) for each in (old, new)]
        before, after = (_by_name(list(body_parts(body, masks, embeds=is_embedding))) for body in bodies)
    except (ValueError, TypeError, RecursionError):
        return "the body", [], []
    names = [name for name in {**after, **before} if not name.startswith("the list of")]
    # A masked value is shown only if nothing else differs, since it is most likely the trial's own.
    for comparable in (lambda line: masks.mask(line).template, str):
        for name in names:
            removed, added = before.get(name, []), after.get(name, [])
            if changes := _changes([*map(comparable, removed)], [*map(comparable, added)]):
                return (
                    name,
                    [x for cut, _ in changes for x in removed[cut]],
                    [x for _, cut in changes for x in added[cut]],
                )
    return "", [], []


def _by_name(parts: list[Part]) -> dict[str, list[str]]:
    lines: dict[str, list[str]] = {}
    for part in parts:
        lines.setdefault(name_of(part, parts), []).extend(_lines(part.data, part.field))
    return lines


def _changes(old: list[str], new: list[str]) -> list[tuple[slice, slice]]:
    if max(len(old), len(new)) <= _MOST_LINES:
        steps = SequenceMatcher(None, old, new).get_opcodes()
        return [(slice(a, b), slice(c, d)) for step, a, b, c, d in steps if step != "equal"]
    start = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    steps = SequenceMatcher(None, old[start : start + _MOST_LINES], new[start : start + _MOST_LINES]).get_opcodes()
    return [(slice(start + a, start + b), slice(start + c, start + d)) for s, a, b, c, d in steps if s != "equal"][:1]


def _lines(data: Any, name: str) -> Iterator[str]:
    """Writes data as lines. Prose stands bare, as it does in the file that it came from."""
    if isinstance(data, dict):
        for key, value in data.items():
            if isinstance(value, dict):
                yield f"{key}:"
            yield from _lines(value, key)
    elif isinstance(data, list):
        for item in data:
            yield from _lines(item, name)
    elif isinstance(data, str) and (name in ("content", "text", "description", *SYSTEM) or re.search(r"\s", data)):
        yield from (
            part
            for line in data.split("\n")
            for part in (_SENTENCE_END.split(line) if len(line) > _LONG_LINE else [line])
        )
    else:
        yield f"{name}: {data if isinstance(data, str) else json.dumps(data)}"


def _message_name(part: Part, parts: Sequence[Part]) -> str:
    message = _message(part)
    if not (message and message.results):
        return _ROLES.get(message.role if message else "", "the messages")
    earlier = filter(None, (_message(each) for each in parts if each.field in HISTORY))
    names_by_id = {call.id: call.name for each in earlier for call in each.calls}
    names = dict.fromkeys(result.name or names_by_id.get(result.id, "") for result in message.results)
    return TOOL_RESULT + " or ".join(name if _is_name(name) else "a tool" for name in names)


def _message(part: Part) -> TraceMessage | None:
    try:
        return next(iter(messages_in(part.data, "user")), None)
    except (AttributeError, LookupError, TypeError):  # not a message as any provider takes it
        return None


def _tool_names(data: Any) -> Iterator[str]:
    if isinstance(data, dict) and isinstance(data.get("name"), str):
        yield data["name"]
    elif isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _tool_names(each)


def _named(kind: str, name: str) -> str:
    return f"{kind} {name}" if _is_name(name) else kind


def _is_name(text: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]{1,64}", text))
