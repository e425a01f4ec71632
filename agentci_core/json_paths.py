"""JSON paths as in RFC 9535, whose filters keep to the time limit on patterns."""

from functools import lru_cache
from typing import Any

from iregexp_check import check
from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery
from jsonpath_rfc9535.function_extensions import Search
from jsonpath_rfc9535.function_extensions._pattern import map_re

from agentci_core.matching import keep_time, search


class _Timed(Search):
    def __init__(self, shape: str) -> None:
        self._shape = shape

    def __call__(self, string: str, pattern: object) -> bool:
        if not (isinstance(string, str) and isinstance(pattern, str) and check(pattern)):
            return False
        try:
            return search(self._shape % map_re(pattern), string) is not None
        except ValueError:
            return False


_environment = JSONPathEnvironment()
_environment.function_extensions |= {"match": _Timed(r"\A(?:%s)\Z"), "search": _Timed("(?V1)%s")}


@lru_cache(maxsize=4096)
def compile_path(path: str) -> JSONPathQuery:
    """Raises ValueError."""
    try:
        return _environment.compile(path)
    except (JSONPathError, RecursionError, OverflowError) as error:
        raise ValueError(error) from None


def find(path: str, document: Any) -> list[Any]:
    """Raises TooSlowError."""
    found = []
    for node in compile_path(path).finditer(document):
        keep_time("The path")
        found.append(node.value)
    return found
