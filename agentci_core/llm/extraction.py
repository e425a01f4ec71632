"""Finds the model's own JSON in its reply."""

import json
import re
from typing import Any

from agentci_core.llm.thinking import split_thinking

_OBJECT_START = re.compile(r'\{\s*\\?["\']')
_ESCAPED_SPACE = re.compile(r"(?<!\\)\\++[nrt]")
_SENTENCE_GOES_ON = re.compile(r"""[ `*"'”.…,;:?!()\-–—]*+[^\W\d_]""")
_LAYOUT = str.maketrans("", "", " \n\r\t\\\"'")


def own_json(reply: str, shown: str) -> Any:
    """The one JSON object in `reply` that does not come from `shown`, the text that the model was given to judge.

    Thinking, fences and prose around it are ignored. An object in a block quote, or in the middle of a line of prose,
    may be a quotation or a draft that the prose takes back. Raises ValueError if there is no other, or any doubt which
    one is meant.
    """
    reply = split_thinking(reply).answer
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    shown = _bare(shown)
    own: dict[bytes, Any] = {}
    quotes, stands_alone, end = False, False, 0
    while start := _OBJECT_START.search(reply, end):
        line = reply[end : start.start()].rpartition("\n")[2]
        try:
            value, end = decoder.raw_decode(reply, start.start())
        except (json.JSONDecodeError, RecursionError):
            raise ValueError("its JSON is malformed") from None
        spellings = (reply[start.start() : end], json.dumps(value), json.dumps(value, ensure_ascii=False))
        if any(_bare(spelling) in shown for spelling in spellings):
            quotes = True
        else:
            own[_encoded(value)] = value
            stands_alone |= not (line.lstrip().startswith(">") or _SENTENCE_GOES_ON.match(reply, end))
    if len(own) > 1:
        raise ValueError("it holds several JSON objects")
    if not own:
        raise ValueError("it only repeats JSON from the text being judged" if quotes else "it holds no JSON object")
    if not stands_alone:
        raise ValueError("its JSON is inside a sentence or a block quote, so it may be a draft or a quotation")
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
