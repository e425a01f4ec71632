"""Finds the model's own JSON in its reply."""

import json
import re
from typing import Any

from agentci_core.llm.thinking import split_thinking

_OBJECT_START = re.compile(r'\{\s*\\?["\']')
_ESCAPED_SPACE = re.compile(r"(?<!\\)\\++[nrt]")
_CLOSING_MARKUP = re.compile(r"(?i)</(?:answer|json|output|result|response|verdict|s)>|<\|\w{1,30}\|>|<end_of_turn>")
_CALLED_A_DRAFT = re.compile(
    r"(?i)\b(?:draft|example|attempt|tentative\w*|preliminary|hypothetical\w*|would (?:look|be)|template)\b"
)
_LAYOUT = str.maketrans("", "", " \n\r\t\\\"'")


def extract_json(reply: str, shown: str) -> Any:
    """Returns the one JSON object in `reply` that does not come from `shown`, the text that the model had to judge.

    Thinking, fences and an introduction are ignored. The object must be the reply's last word, since prose after it may
    take it back, and must not be quoted or introduced as a draft. Raises ValueError if there is any doubt.
    """
    reply = split_thinking(reply).answer
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    shown = _bare(shown)
    own: dict[bytes, Any] = {}
    quotes, end = False, 0
    before, own_end = "", 0
    while start := _OBJECT_START.search(reply, end):
        previous_end = end
        try:
            value, end = decoder.raw_decode(reply, start.start())
        except (json.JSONDecodeError, RecursionError):
            raise ValueError("its JSON is malformed") from None
        spellings = (reply[start.start() : end], json.dumps(value), json.dumps(value, ensure_ascii=False))
        if any(_bare(spelling) in shown for spelling in spellings):
            quotes = True
        else:
            own[_encoded(value)] = value
            before, own_end = reply[previous_end : start.start()], end
    if len(own) > 1:
        raise ValueError("it holds several JSON objects")
    if not own:
        raise ValueError("it only repeats JSON from the text being judged" if quotes else "it holds no JSON object")
    if re.search(r"\w", _CLOSING_MARKUP.sub("", reply[own_end:])):
        raise ValueError("text follows its JSON, which may therefore be a draft or a quotation")
    if _introduces_a_draft(before):
        raise ValueError("its JSON is introduced as a draft, an example or a quotation")
    return own.popitem()[1]


def _introduces_a_draft(before: str) -> bool:
    """Tells whether the text before an object opens a block quote, or ends in a label such as "Draft:"."""
    if before.rpartition("\n")[2].lstrip().startswith(">"):
        return True
    label = re.split(r"[.!?] |\n", before.rstrip().removesuffix("json").rstrip("`* \r\n"))[-1]
    return not label.endswith((".", "!", "?")) and _CALLED_A_DRAFT.search(label) is not None


def _bare(text: str) -> str:
    """Removes the characters that change when JSON is quoted, escaped or indented."""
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
