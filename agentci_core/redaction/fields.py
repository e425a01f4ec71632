"""Finds secrets and personal data in JSON-like data: by their shape, by the key that holds them, and in prose."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from agentci_core.redaction.known import find_known
from agentci_core.redaction.prose import find_in_prose, find_in_reply
from agentci_core.redaction.records import keys_in, labelled_lines, read_repr
from agentci_core.redaction.shapes import USUAL_KINDS, Detection, Kind, find_personal_data, find_secrets, outside
from agentci_core.redaction.variables import parse_json

_KEYS: dict[Kind, str] = {
    "secret": r"(.*_)?(pass(word|wd|phrase|code)|pwd|secret|(api|access|secret|private|signing)_?key|token|credentials?"
    r"|authorization|cookie|cvv|cvc|pin|otp|passport(_number)?|tax_id|national_id|account_number)",
    "card": r"(.*_)?(card_number|credit_card)",
    "ssn": r"(.*_)?(ssn|social_security(_number)?)",
    "phone": r"(.*_)?((tele)?phone|mobile|fax)(_number)?",
    "name": r"(.*_)?((first|middle|last|full|given|family|sur|customer|patient|contact|recipient|holder)_?name)",
    "address": r"((home|shipping|billing|delivery|mailing|postal|street|customer)_)?(address|street)(_?line)?_?\d?",
    "birthday": r"(.*_)?(dob|date_of_birth|birth_?da(te|y))",
}
_ADDRESS_LINE = r"line_?\d|zip(_?code)?|post(al)?_?code"
_VERSION_KEY = r"(.*_)?(version|firmware|release|build)"
# After a label, unlike inside quotes, a sentence may follow. So the value must look the part.
_AFTER_A_LABEL: dict[Kind, str] = {
    "name": r"(?:[A-ZÀ-Þ][^\W\d]*[.'’ -]{0,2}|(?:van|von|de|der|da|bin|al) ){1,5}+",
    "address": r"(?=\D*\d)[\w ,.#/'’-]+",
    "birthday": r"(?=\D*\d)[\w ,./-]{6,30}",
    "secret": r"[A-Z]{0,2}\d{3,}",
}
_NUMBER = r"[\d ().+-]+"
_LONGEST_PLAIN_KEY = 16
_LONGEST_REMEMBERED = 2000
_NAMES_A_PERSON = r"name|customer|user|patient|contact|recipient"


@lru_cache(maxsize=4096)
def snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[ .-]", "_", key).lower()


@lru_cache(maxsize=4096)
def kind_of_key(key: str, in_a_person: bool = False) -> Kind | None:
    """Tells what a key says of its value. In a record of a person, a plain `name` is that person's."""
    key = snake_case(key)
    if in_a_person and re.fullmatch(_NAMES_A_PERSON, key):
        return "name"
    return next((kind for kind, pattern in _KEYS.items() if re.fullmatch(pattern, key)), None)


def find_sensitive(value: Any, kind: Kind | None = None) -> Iterator[tuple[Kind, str]]:
    """Yields each sensitive text with its kind. `kind` is what the key above `value` says of it."""
    if isinstance(value, dict):
        is_person = any(map(_is_personal, value))
        for key, part in value.items():
            yield from _in_key(key)
            is_line = kind == "address" and re.fullmatch(_ADDRESS_LINE, snake_case(key))
            for its_kind, sensitive in find_sensitive(part, kind if is_line else kind_of_key(key, is_person)):
                if not (its_kind == "ip" and re.fullmatch(_VERSION_KEY, snake_case(key))):
                    yield its_kind, sensitive
    elif isinstance(value, list):
        for item in value:
            yield from find_sensitive(item, kind)
        for question, reply in pairwise(value):
            if (asked := _said_by("assistant", question)) and (said := _said_by("user", reply)):
                yield from find_in_reply(asked, said)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        text = str(value).strip()
        if (data := parse_json(text)) is not None:  # tools often return JSON as text
            yield from find_sensitive(data, kind)
            return
        found = _in_text(text)
        if kind and text and all(part != text for _, part in found):
            yield kind, text
        yield from found
        yield from _in_written_record(text)


def _in_written_record(text: str) -> Iterator[tuple[Kind, str]]:
    """Finds values by their key where a record was written as text: a repr, or lines of `Label: value`."""
    if any(kind_of_key(key, True) for key in keys_in(text)):
        yield from find_sensitive(read_repr(text))
    lines = list(labelled_lines(text))
    is_person = any(_is_personal(label) for label, _ in lines)
    for label, value in lines:
        if (kind := kind_of_key(label, is_person)) and re.fullmatch(_AFTER_A_LABEL.get(kind, _NUMBER), value):
            yield kind, value


def _said_by(role: str, message: Any) -> str:
    content = message.get("content") if isinstance(message, dict) and message.get("role") == role else None
    return content if isinstance(content, str) else ""


def _in_text(text: str) -> list[tuple[Kind, str]]:
    found = (_by_pattern_remembered if len(text) <= _LONGEST_REMEMBERED else _by_pattern)(text)
    if known := find_known(text):
        found = [*known, *outside(known, found)]
    return [(each.kind, each.text) for each in found]


def _by_pattern(text: str) -> list[Detection]:
    found = find_secrets(text)
    found += outside(found, find_personal_data(text, (*USUAL_KINDS, "ip")))
    return found + outside(found, find_in_prose(text)) if " " in text else found


# The texts of one scenario are in its calls and again in its mocks, and those of an export repeat.
_by_pattern_remembered = lru_cache(maxsize=4096)(_by_pattern)


def _in_key(key: str) -> list[tuple[Kind, str]]:
    return [] if key.isidentifier() and len(key) < _LONGEST_PLAIN_KEY else _in_text(key)


@lru_cache(maxsize=4096)
def _is_personal(key: str) -> bool:
    return bool(re.search("e_?mail|phone|birth|ssn|^dob$", snake_case(key)))
