"""Evaluates JSON paths as in RFC 9535, with filters that keep to the time limit on patterns."""

import re
from functools import lru_cache
from typing import Any

from iregexp_check import check as is_iregexp
from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery
from jsonpath_rfc9535.function_extensions import Search

from agentci_core.support.patterns import keep_time, search

_ESCAPE_SET_OR_DOT = re.compile(r"\\.|\[(?:\\.|[^]\\])*+]|\.")
_STRING_OR_NAME = re.compile(
    r"""'(?:\\.|[^'\\])*+'?|"(?:\\.|[^"\\])*+"?|(\.\.?)((?![0-9])[0-9A-Za-z_\x80-\U0010ffff]++)"""
)


class _TimedFilter(Search):
    """A `match` or `search` filter with a time limit. `frame` is a regular expression with `%s` for the pattern."""

    def __init__(self, frame: str) -> None:
        self._frame = frame

    def __call__(self, string: str, pattern: object) -> bool:
        if not (isinstance(string, str) and isinstance(pattern, str) and is_iregexp(pattern)):
            return False
        # RFC 9485, 5.3: a dot matches neither kind of line end.
        translated = _ESCAPE_SET_OR_DOT.sub(lambda token: r"[^\r\n]" if token[0] == "." else token[0], pattern)
        try:
            return search(self._frame % translated, string) is not None
        except ValueError:
            return False


_environment = JSONPathEnvironment()
_environment.function_extensions |= {"match": _TimedFilter(r"\A(?:%s)\Z"), "search": _TimedFilter("(?V1)%s")}


def rooted(path: str) -> str:
    """Adds the `$` or `$.` that users may leave out."""
    if path.startswith("$"):
        return path
    return f"${path}" if path.startswith((".", "[")) else f"$.{path}"


@lru_cache(maxsize=4096)
def compile_path(path: str) -> JSONPathQuery:
    """Compiles a path. Raises ValueError if it is invalid."""
    try:
        return _environment.compile(_STRING_OR_NAME.sub(_in_brackets, path))
    except (JSONPathError, RecursionError, OverflowError) as error:
        raise ValueError(error) from None


def _in_brackets(token: re.Match[str]) -> str:
    """Rewrites `.名前` as `['名前']`. RFC 9535 allows any script after a dot, but the library reads only some."""
    dots, name = token.groups()
    if name is None or name.isascii():
        return token[0]
    return f"{dots if dots == '..' else ''}['{name}']"


def find(path: str, document: Any) -> list[Any]:
    """Returns the values that `path` selects. Raises TooSlowError."""
    found = []
    for node in compile_path(path).finditer(document):
        keep_time("The path")
        found.append(node.value)
    return found
