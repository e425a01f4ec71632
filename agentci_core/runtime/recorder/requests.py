"""Reads a call of the agent back into a request."""

from __future__ import annotations

import inspect

from ..serialization import JSON_TYPES, field, snapshot, text_of
from ..signature_binding import WHOLE_INPUT, Parameter, Signature, Uncallable, is_runnable, kind_of, signature_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..signature_binding import Request

_SPEAKERS = {"human": "user", "ai": "assistant"}


def request_of(function: Callable[..., Any], args: Any, kwargs: dict[str, Any], style: str = "auto") -> Request:
    """Builds the request that makes a worker repeat this call. It has an `agent_input` if another `style` is needed."""
    given = dict(inspect.signature(function).bind(*args, **kwargs).arguments)
    unbound = next(iter(given), None) in ("self", "cls")
    owner = args[0] if unbound else getattr(function, "__self__", None)
    if is_runnable(owner):
        value = given["input"]
        given = dict(value) if isinstance(value, dict) else {"text" if isinstance(value, str) else "messages": value}
        signature = Signature([Parameter(name, kind_of(type(each))) for name, each in given.items()], True, "keywords")
    else:
        signature = signature_of(function, style, unbound)
        for name, each in inspect.signature(function).parameters.items():
            if each.kind is each.VAR_KEYWORD:
                given.update(given.pop(name, {}))
            elif each.kind is each.VAR_POSITIONAL and (rest := given.pop(name, None)):
                given.setdefault("request", rest[0])
        given = {name: value for name, value in given.items() if name not in ("self", "cls")}
    roles, messages = signature.roles({}), []
    context: dict[str, Any] = {}
    needs = {}
    for name, value in sorted(given.items(), key=lambda item: roles.get(item[0]) != "history"):
        role = roles.get(name, "messages" if name == "messages" else None)
        if role == "request" and isinstance(value, dict):
            messages += _messages(value.get("messages") or [])
            context.update(value.get("context") or {})
        elif role in (*WHOLE_INPUT, "history"):
            messages += _messages(value or [])
            if role == "request" and isinstance(value, (str, list)):
                needs["agent_input"] = "text" if isinstance(value, str) else "messages"
        elif role == "context" and isinstance(value, dict):
            context.update(value)
        elif role != "conversation_id":
            if not (is_runnable(owner) or isinstance(value, JSON_TYPES) or type(value).__name__ == "UUID"):
                raise Uncallable(f"had an argument that a scenario cannot hold, {name} ({type(value).__name__})")
            context[name] = value
    if context and not messages and not is_runnable(owner):  # keywords alone, and a scenario needs an input
        called = f"{function.__name__}({', '.join(context)})"
        for name, each in inspect.signature(function).parameters.items():
            if signature.roles(context).get(name) in WHOLE_INPUT and each.default is not each.empty:
                context[name] = each.default  # or the replay would pass the input there
        messages = [] if WHOLE_INPUT.intersection(signature.roles(context).values()) else _messages(called)
    return {"messages": snapshot(messages), "context": snapshot(context), **needs}


def _messages(value: Any) -> list[dict[str, Any]]:
    messages = []
    for each in value if isinstance(value, (list, tuple)) else [value]:
        if isinstance(each, (str, tuple)):
            role, content = ("user", each) if isinstance(each, str) else each
        else:
            role, content = field(each, "role") or field(each, "type"), field(each, "content")
        own = each if isinstance(each, dict) and "role" in each else {}
        messages.append({**own, "role": _SPEAKERS.get(role, role), "content": text_of(content)})
    return messages
