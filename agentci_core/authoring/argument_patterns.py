"""Decides which arguments of a recorded tool call the next run must repeat: ids, numbers and choices, not free text."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from agentci_core.redaction.fields import snake_case
from agentci_core.runtime.arguments import IGNORE

_FREE_TEXT = re.compile(
    r"(.*_)?(q|query|queries|search|terms?|keywords?|question|text|message|prompt|content|body|subject|title|summary"
    r"|description|reason|reasoning|notes?|comment|thought|input|topic|answer|instructions?|explanation|sql|expression)"
)
_CHOICE = re.compile(r"(.*_)?(status|state|type|kind|category|mode|priority|unit|level|action|plan|tier)")
_CHANGES_EACH_RUN = re.compile(
    r"(.*_)?(nonce|idempotency_key|timestamp|ts|now|at|(request|trace|session|conversation)_id)"
)
_RANDOM = re.compile(r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|^/(tmp|var/folders)/")
_DATE = re.compile(r"([0-9]{4})-[0-9]{2}-[0-9]{2}")
_MOST_WORDS = 3


@dataclass(frozen=True)
class Sources:
    """The texts that the agent could have taken a value from."""

    asked: str
    """The input and the context."""
    results: str
    """The results of its tools."""
    pseudonyms: Collection[str] = ()
    retrieved: str = ""

    def hold(self, value: object) -> bool:
        """Checks whether the value occurs in any of the texts."""
        return str(value).casefold() in f"{self.asked}\n{self.results}\n{self.retrieved}".casefold()

    def stay_real(self, text: str) -> bool:
        """Checks whether `text` has a pseudonym whose real value a replay will see, from retrieval or the agent's
        settings.
        """
        return any(each in text and each not in self.asked and each not in self.results for each in self.pseudonyms)


def pattern_for(arguments: Any, sources: Sources) -> dict[str, Any]:
    """Returns the part of a call's arguments that should be the same in every run."""
    pattern = _pattern(arguments, "", sources) if isinstance(arguments, dict) else IGNORE
    return {} if pattern is IGNORE else pattern


def _pattern(value: Any, key: str, sources: Sources) -> Any:
    if isinstance(value, dict):
        parts = {name: _pattern(part, snake_case(name), sources) for name, part in value.items() if name[:1] != "$"}
        return {name: part for name, part in parts.items() if part is not IGNORE} or IGNORE
    if isinstance(value, list):
        items = [_pattern(item, key, sources) for item in value]
        return items if any(item is not IGNORE for item in items) else IGNORE
    return value if _is_stable(value, key, sources) else IGNORE


def _is_stable(value: Any, key: str, sources: Sources) -> bool:
    if value is None or value == "":  # a model may as well leave it out
        return False
    if _CHANGES_EACH_RUN.fullmatch(key):
        return sources.hold(value)
    if not isinstance(value, str):
        return True
    if sources.stay_real(value):
        return False
    words = value.split()
    if _FREE_TEXT.fullmatch(key):
        return len(words) == 1 and bool(re.search("[0-9@]", value)) and value.isascii() and sources.hold(value)
    if date := _DATE.match(value):  # a date that nobody stated may stand for "tomorrow"
        return sources.hold(value) or date[1] in sources.asked
    if _RANDOM.search(value) or not value.isascii():  # some languages put no spaces in a sentence
        return sources.hold(value) and len(words) <= _MOST_WORDS
    return len(words) == 1 or (len(words) <= _MOST_WORDS and (sources.hold(value) or bool(_CHOICE.fullmatch(key))))
