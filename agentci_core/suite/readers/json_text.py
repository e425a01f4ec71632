"""Reads JSON and JSON Lines. A list is decoded item by item, which gives each item's line cheaply."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from agentci_core.scoring.checks.json_values import refuse_constant
from agentci_core.suite.readers.source import MAX_DEPTH, Keys, LocatedValue, SourceLocation, duplicate_key, too_deep
from agentci_core.support.errors import InputError

_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SYNTAX_FIX = "Use double quotes, and no comment or trailing comma. YAML allows all three."


class _DuplicateKeyError(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _DuplicateKeyError
    return members


_strict = json.JSONDecoder(object_pairs_hook=_object, parse_constant=refuse_constant)
_lenient = json.JSONDecoder(parse_int=str)


def read_json(text: str, file: str, line: int = 1) -> LocatedValue:
    """Reads the one value in `text`, which starts on `line` of `file`."""
    source = _Source(text, file, line)
    written, end = source.decode(source.skip(0))
    source.expect_end(end)
    return written


def read_json_items(text: str, file: str) -> Iterator[LocatedValue]:
    """Yields the items of a list, or a lone value."""
    source = _Source(text, file, 1)
    position = source.skip(0)
    if not text.startswith("[", position):
        yield read_json(text, file)
        return
    position = source.skip(position + 1)
    more = not text.startswith("]", position)
    while more:
        written, position = source.decode(position)
        yield written
        if more := text.startswith(",", position):
            position = source.skip(position + 1)
        elif not text.startswith("]", position):
            raise source.syntax_error(position, "Expecting ',' or ']'")
    source.expect_end(source.skip(position + 1))


def read_json_lines(text: str, file: str) -> Iterator[LocatedValue]:
    """Yields each value of a JSON Lines file. A file that holds one JSON list is accepted too."""
    source = _Source(text, file, 1)
    position = source.skip(0)
    if text.startswith("[", position):
        yield from read_json_items(text, file)
        return
    while position < len(text):
        written, position = source.decode(position)
        yield written


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list)]
        if not containers:
            return False
        level = [part for container in containers for part in container]
    return True


class _Source:
    """Decodes a JSON text from front to back, and keeps count of its lines."""

    def __init__(self, text: str, file: str, line: int) -> None:
        self.text = text
        self.file = file
        self.position = 0
        self.line = line
        self.parts: dict[int, dict[str | int, int]] = {}  # a cache, since an import may locate thousands of parts

    def skip(self, position: int) -> int:
        """Returns the next position that is not white space."""
        return space.end() if (space := _SPACE.match(self.text, position)) else position

    def decode(self, start: int) -> tuple[LocatedValue, int]:
        """Returns the value at `start`, and the position of the next token."""
        text = self.text
        self.line += text.count("\n", self.position, start)
        self.position = start
        try:
            value, end = _strict.raw_decode(text, start)
            if _SURROGATE.search(text, start, end):
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            raise self.syntax_error(error.pos, error.msg.removesuffix(" at")) from None
        except _DuplicateKeyError:
            raise self._find_duplicate(start) from None
        except RecursionError:
            raise too_deep(self._place(start)) from None
        except UnicodeEncodeError:
            why = "A `\\ud...` escape here is half of a character."
            raise self._place(start).error(why, "Remove it. The text was probably cut inside an emoji.") from None
        except ValueError as error:
            raise self._place(start).error(f"This is not valid JSON: {error}.", "Write null, or quote it.") from None
        if text.count("{", start, end) + text.count("[", start, end) > MAX_DEPTH and _is_too_deep(value):
            raise too_deep(self._place(start))
        return LocatedValue(value, self.line, partial(self._locate, start, self.line)), self.skip(end)

    def expect_end(self, position: int) -> None:
        if position < len(self.text):
            fix = "Put the values in one list. A file with one value a line must be named .jsonl."
            raise self._place(position).error("More text follows the end of the JSON value.", fix)

    def syntax_error(self, position: int, problem: str) -> InputError:
        if position >= len(self.text):
            return self._place(position).error("The JSON is empty or ends too early.", "Complete it.")
        column = position - self.text.rfind("\n", 0, position)
        return self._place(position).error(f"This is not valid JSON: {problem} at column {column}.", _SYNTAX_FIX)

    def _place(self, position: int) -> SourceLocation:
        return SourceLocation(self.file, self.line + self.text.count("\n", self.position, position))

    def _parts(self, start: int) -> Iterator[tuple[str | int, int]]:
        """Yields the key and position of each part of the value at `start`. A part is decoded only after its yield."""
        if (opener := self.text[start]) not in "[{":
            return
        position, index = self.skip(start + 1), 0
        while self.text[position] not in "]}":
            key: str | int = index
            if opener == "{":
                key, position = _lenient.raw_decode(self.text, position)
                position = self.skip(self.skip(position) + 1)
            yield key, position
            position = self.skip(_lenient.raw_decode(self.text, position)[1])
            position, index = self.skip(position + (self.text[position] == ",")), index + 1

    def _locate(self, start: int, line: int, keys: Keys) -> SourceLocation:
        position = start
        for key in keys:
            if position not in self.parts:
                self.parts[position] = dict(self._parts(position))
            position = self.parts[position].get(key, position)
        spelling = self.text[position : _lenient.raw_decode(self.text, position)[1]]
        return SourceLocation(self.file, line + self.text.count("\n", start, position), spelling)

    def _find_duplicate(self, start: int) -> InputError:
        """Locates the repeated key. It stops where decoding did, since what follows may not be JSON at all."""
        while True:
            seen: dict[str | int, int] = {}
            for key, position in self._parts(start):
                if key in seen:
                    return duplicate_key(str(key), self._place(position), self._place(seen[key]).line)
                seen[key] = position
                try:
                    _strict.raw_decode(self.text, position)
                except _DuplicateKeyError:
                    start = position
                    break
