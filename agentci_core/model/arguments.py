"""A pattern for a tool call's arguments, as users write it. `runtime.arguments` applies it."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, JsonValue

from agentci_core.redaction import excerpt
from agentci_core.support.errors import InvalidValueError

_OPERATORS = ("$exact", "$regex", "$ignore")


def _usable(pattern: dict[str, JsonValue]) -> dict[str, JsonValue]:
    _examine(pattern)
    named = pattern.get("$exact", pattern)
    if not isinstance(named, dict) or named.keys() & _OPERATORS:
        raise InvalidValueError(
            "names no argument.", fix="Write it like {query: {$regex: refund}}, or {$exact: {id: 42}}."
        )
    return pattern


def _examine(pattern: Any) -> None:
    if pattern == "$ignore":
        raise InvalidValueError("holds `$ignore` as a text.", fix="Write {$ignore: true}, or leave the argument out.")
    if isinstance(pattern, dict):
        for key, part in pattern.items():
            if key.startswith("$"):
                _examine_operator(key, part, pattern)
    for part in pattern.values() if isinstance(pattern, dict) else pattern if isinstance(pattern, list) else ():
        _examine(part)


def _examine_operator(key: str, operand: Any, pattern: dict[str, Any]) -> None:
    """Refuses a misspelt or misused operator, which would silently match nothing.

    Other keys with a `$` are data, as in a database's filter.
    """
    if key not in _OPERATORS:
        from difflib import get_close_matches

        for meant in get_close_matches(key.lower(), _OPERATORS, 1, 0.8):
            raise InvalidValueError(f"holds `{key}`, which is unknown.", fix=f"Did you mean `{meant}`?")
    elif len(pattern) > 1 and pattern.keys() != {"$regex", "$options"}:
        raise InvalidValueError(
            f"has other keys beside `{key}`.", fix="Let it stand alone. A regex takes flags as (?i)."
        )
    elif key == "$ignore" and operand is not True:
        raise InvalidValueError("holds an `$ignore` that is not true.", fix="Write {$ignore: true}.")
    elif key == "$regex":
        if not isinstance(operand, str) or "\b" in operand:
            raise InvalidValueError("holds a `$regex` that is not plain text.", fix="Put it in single quotes.")
        try:
            re.compile(operand)
        except (re.error, RecursionError, OverflowError) as error:
            fix = "Put a backslash before each of ( ) [ ] * + ? that stands for itself."
            raise InvalidValueError(f"holds /{excerpt(operand)}/, which is no regex: {error}.", fix=fix) from None


def _read_blank_as_empty(pattern: Any) -> Any:
    return {} if pattern is None or pattern == "" else pattern


Arguments = Annotated[dict[str, JsonValue], BeforeValidator(_read_blank_as_empty), AfterValidator(_usable)]
