"""Matches a tool call's arguments against a pattern. Checks and mocks share these rules."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Search = Callable[[str, str], Any]

IGNORE: dict[str, Any] = {"$ignore": True}
_ABSENT = object()


def _search(pattern: str, text: str) -> object:
    import re

    return re.search(pattern, text)


def fits(pattern: dict[str, Any], arguments: Any, search: Search = _search) -> bool:
    """Tells whether the arguments fit the pattern.

    Both are decoded JSON. `search(regex, text)` gives None for no match.
    """
    return not pattern or _fits(pattern, {} if arguments is None else arguments, False, search)


def misfits(pattern: dict[str, Any], arguments: Any, search: Search = _search) -> dict[str, Any]:
    """Returns the wrong or missing arguments, each with what was wanted. An unwanted extra one maps to None."""
    exact = pattern.keys() == {"$exact"}
    wanted = pattern["$exact"] if exact else pattern
    given = arguments if isinstance(arguments, dict) else {}
    wrong = {key: part for key, part in wanted.items() if not _fits(part, given.get(key, _ABSENT), exact, search)}
    return {**wrong, **dict.fromkeys(key for key in given if exact and key not in wanted)}


def _fits(wanted: Any, actual: Any, exact: bool, search: Search) -> bool:
    if isinstance(wanted, list):
        alike = isinstance(actual, list) and len(wanted) == len(actual)
        return alike and all(_fits(one, other, exact, search) for one, other in zip(wanted, actual))
    if not isinstance(wanted, dict):
        return bool(wanted == actual) and isinstance(wanted, bool) == isinstance(actual, bool)
    if wanted == IGNORE:
        return True
    if wanted.keys() == {"$exact"}:
        return _fits(wanted["$exact"], actual, True, search)
    if wanted.keys() == {"$regex"} and not isinstance(actual, dict):  # a database's filter may hold a `$regex` too
        return type(actual) in (str, int, float) and search(wanted["$regex"], str(actual)) is not None
    if not isinstance(actual, dict) or (exact and not actual.keys() <= wanted.keys()):
        return False
    return all(_fits(part, actual.get(key, _ABSENT), exact, search) for key, part in wanted.items())
