"""Finds the model's own JSON in its reply."""

import json
import re
from typing import Any

_OBJECT_START = re.compile(r'\{\s*\\?["\']')
_ESCAPED_SPACE = re.compile(r"(?<!\\)\\++[nrt]")
_LAYOUT = str.maketrans("", "", " \n\r\t\\\"'")


def own_json(reply: str, shown: str) -> Any:
    """The one JSON object in `reply` that does not come from `shown`, the text that the model was given to judge.

    Fences and prose around it are ignored. Raises ValueError if there is none, or any doubt which one is meant.
    """
    if reply.lstrip().startswith("<think>"):
        reply = reply.partition("</think>")[2]
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    shown = _bare(shown)
    own: dict[bytes, Any] = {}
    quotes, end = False, 0
    while start := _OBJECT_START.search(reply, end):
        try:
            value, end = decoder.raw_decode(reply, start.start())
        except (json.JSONDecodeError, RecursionError):
            raise ValueError("its JSON is malformed") from None
        if _bare(reply[start.start() : end]) in shown:
            quotes = True
        else:
            own[_encoded(value)] = value
    if len(own) > 1:
        raise ValueError("it holds several JSON objects")
    if not own:
        raise ValueError("it only repeats JSON from the text being judged" if quotes else "it holds no JSON object")
    return own.popitem()[1]


def _bare(text: str) -> str:
    """Without what changes when JSON is quoted, escaped or indented."""
    return _ESCAPED_SPACE.sub("", text).translate(_LAYOUT)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise ValueError("its JSON gives one key twice")
    return value


def _encoded(value: Any) -> bytes:
    try:
        return json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        raise ValueError("its JSON holds NaN, an infinity or half a character") from None
