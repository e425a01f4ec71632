"""Converts the user's values and exceptions to JSON."""

from __future__ import annotations

import json
import os

from .loading import is_library

TYPE_CHECKING = False  # importing `typing` would add a fifth to the worker's start
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(__file__)
JSON_TYPES = (str, int, float, list, tuple, dict, type(None))
_LONGEST_MESSAGE = 100_000
_MOST_CAUSES = 20
_LARGEST_SNAPSHOT = 1_000_000


def plain(value: Any) -> Any:
    """Converts the kinds of object that agents commonly return to JSON types. Raises TypeError for the rest."""
    if isinstance(value, JSON_TYPES):
        return value
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="replace")
    if isinstance(value, (set, frozenset)):
        return list(value)
    if hasattr(value, "model_dump"):  # pydantic, and so the providers' SDKs
        return value.model_dump()
    if hasattr(value, "tolist"):  # numpy
        return value.tolist()
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if hasattr(value, "keys"):
        return dict(value)
    raise TypeError(f"{type(value).__name__} is not a string, a dict or anything else that JSON can hold")


def plain_or_text(value: Any) -> Any:
    """Converts like `plain`, or else to text, since a date inside a tool's result is no reason to fail."""
    try:
        return plain(value)
    except TypeError:
        return str(value)


encode = json.JSONEncoder(default=plain_or_text).encode


def snapshot(value: Any) -> Any:
    """Copies a value as JSON, so that the agent's later changes do not reach it. It never raises."""
    try:
        text = encode(value)
        return json.loads(text) if len(text) <= _LARGEST_SNAPSHOT else "[over 1 MB, so not kept]"
    except Exception:
        return f"[a {type(value).__name__} that JSON cannot hold]"


def decoded(value: Any) -> Any:
    """Parses a string that holds a JSON object or list. Returns any other value unchanged."""
    try:
        return json.loads(value) if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") else value
    except (ValueError, RecursionError):
        return value


def text_of(content: Any) -> str:
    """Returns the text of a message's content, which is a string or a list of parts, without any thinking."""
    if not isinstance(content, list):
        return "" if content is None else str(content)
    parts = (part if isinstance(part, str) else field(part, "text") for part in content if not _is_thinking(part))
    return "".join(part for part in parts if isinstance(part, str))


def _is_thinking(part: Any) -> bool:
    return str(field(part, "type")).startswith(("thinking", "reasoning")) or field(part, "thought") is True


def describe(error: BaseException) -> list[dict[str, Any]]:
    """Describes an exception and then each of its causes, as JSON."""
    chain = [error]
    for each in chain:
        cause = each.__cause__ or (None if each.__suppress_context__ else each.__context__)
        members = field(each, "exceptions")
        for other in (cause, *(members if isinstance(members, tuple) else ())):
            if isinstance(other, BaseException) and len(chain) < _MOST_CAUSES and all(other is not e for e in chain):
                chain.append(other)
    return [_describe_one(each) for each in chain]


def _describe_one(error: BaseException) -> dict[str, Any]:
    try:
        message = str(error)[:_LONGEST_MESSAGE]
    except Exception:
        message = ""
    response = field(error, "response")
    aws = field(response, "ResponseMetadata")
    statuses = [field(owner, name) for owner in (error, response) for name in ("status_code", "status")]
    statuses += [field(aws, "HTTPStatusCode"), field(error, "code") if isinstance(error, Exception) else None]
    headers = field(response, "headers") or field(error, "headers") or field(aws, "HTTPHeaders")
    return {
        "classes": [kind.__name__ for kind in type(error).__mro__],
        "message": message,
        "status": next((int(each) for each in statuses if isinstance(each, int) and 400 <= each < 600), None),
        "retry_after": str(field(headers, "retry-after") or ""),
        "frames": _frames(error),
    }


def _frames(error: BaseException) -> list[tuple[str, int, str]]:
    """Returns the user's own frames, outermost first, or all frames if the user's code is an installed package."""
    frames = []
    trace = error.__traceback__
    while trace:
        code = trace.tb_frame.f_code
        if not code.co_filename.startswith((_HERE, "<")) and "/importlib/" not in code.co_filename:
            frames.append((code.co_filename, trace.tb_lineno or 0, code.co_name))
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename and not error.filename.startswith("<"):
        frames.append((error.filename, error.lineno or 0, "<module>"))
    own = [frame for frame in frames if not is_library(frame[0])]
    return own if own or type(error).__name__ == "UnmockedCall" else frames  # a framework's insides explain no mock


def field(owner: Any, name: str) -> Any:
    """Returns an attribute or an item, or None. It never raises, though a property may."""
    try:
        return getattr(owner, name) if hasattr(owner, name) else owner[name]
    except Exception:
        return None


def kinds_of(value: Any) -> set[str]:
    """Names a value's classes, each after its top package, so that a library's type is known without importing it."""
    return {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(value).__mro__}
