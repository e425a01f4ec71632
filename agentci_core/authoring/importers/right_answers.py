"""Keeps the right answer out of what an imported scenario gives to the agent."""

import json
import re
from collections.abc import Callable
from typing import Any

from agentci_core.suite.readers.columns import LIKELY_REFERENCE_NAMES, REFERENCE_NAMES, plain_name

_ANSWER_WORDS = {
    *LIKELY_REFERENCE_NAMES,
    *("correct", "right", "expected", "gold", "golden", "ideal", "truth", "true", "gt", "y"),
    *("label", "labels", "class", "category", "intent", "verdict", "output", "result", "response", "completion"),
}


def names_reference(key: str) -> bool:
    """Checks for a name that can only be that of the right answer, such as `ground_truth`."""
    return plain_name(key) in REFERENCE_NAMES


def may_name_reference(key: str) -> bool:
    """Also accepts a name such as `answer` or `target`, which may be an agent's own input."""
    return plain_name(key) in (*REFERENCE_NAMES, *LIKELY_REFERENCE_NAMES)


def holds_reference(key: str, value: Any, expected: str | None) -> bool:
    """Checks whether one of the agent's inputs gives the right answer away.

    Under a name such as `answer` or `label`, it must also equal the scenario's reference. An equal value under any
    other name is kept, since it may be one of several choices, or what the agent has to look up.
    """
    if names_reference(key):
        return True
    if expected is None or _ANSWER_WORDS.isdisjoint(plain_name(key).split("_")):
        return False
    is_choice = re.fullmatch(r".*_[a-e1-9]", plain_name(key))
    return not is_choice and as_reference(value).strip().casefold() == expected.strip().casefold()


def as_reference(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def split_references(data: Any, is_reference: Callable[[str, Any], bool]) -> tuple[Any, dict[str, Any]]:
    """Returns the data without the references in it or in its nested mappings, and those references by name."""
    if not isinstance(data, dict):
        return data, {}
    kept, found = {}, {}
    for key, value in data.items():
        if is_reference(key, value):
            found[key] = value
        else:
            kept[key], nested = split_references(value, is_reference)
            found = nested | found
    return kept, found
