"""Holds what all readers share: a value with its location, the limits on input, and reading a file's text."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from agentci_core.redaction import excerpt
from agentci_core.support.errors import InputError

MAX_FILE_MIB = 256
MAX_DEPTH = 64

Keys = tuple[str | int, ...]
"""The path from a value to one of its parts."""


class SourceLocation(NamedTuple):
    """The location of a value in the user's input."""

    file: str
    """A file's name as messages show it, or the flag that gave the value."""
    line: int | None = None
    spelling: str | None = None
    """A scalar as it was typed: `1.10`, where the value is 1.1."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def holding(self, value: Any) -> "LocatedValue":
        """Wraps a value whose parts have no locations of their own, such as a row or a flag."""
        return LocatedValue(value, self.line or 0, lambda keys: self)

    def error(self, why: str, fix: str) -> InputError:
        return InputError(why, fix=fix, file=self.file, line=self.line)


@dataclass(slots=True)
class LocatedValue:
    """A value as the user wrote it, before validation, with a way to locate each of its parts."""

    value: Any
    line: int
    locate: Callable[[Keys], SourceLocation]
    """Finds a part, or else its nearest parent. It may be slow, so it is for errors and repairs."""

    def part(self, *keys: str | int) -> "LocatedValue":
        """Returns the value at `keys`, which must exist."""
        value = self.value
        for key in keys:
            value = value[key]
        return LocatedValue(value, self.line, lambda rest: self.locate((*keys, *rest)))

    def error(self, keys: Keys, why: str, fix: str) -> InputError:
        """Builds an error that points at the value at `keys`."""
        return self.locate(keys).error(why, fix)


def display_path(path: Path) -> str:
    """Formats a path for a message: relative if it is under the working folder, and absolute otherwise."""
    absolute = Path(os.path.normpath(path.absolute()))
    return str(absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute)


def require_readable(path: Path) -> None:
    """Refuses a file that would never end or would fill the memory: a device, a pipe or one past the size limit."""
    place = SourceLocation(display_path(path))
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        raise place.error("is not a file." if os.path.exists(path) else "does not exist.", "Check the path.")  # noqa: PTH110
    if path.stat().st_size > MAX_FILE_MIB * 2**20:
        raise place.error(f"is larger than the limit of {MAX_FILE_MIB} MiB.", "Split it into several files.")


def matching_names(pattern: str, root: Path) -> list[str]:
    """Lists the paths that match a glob, sorted. They are relative to `root` unless the pattern is absolute."""
    from wcmatch import glob  # a suite without globs does not pay for these imports

    from agentci_core.suite.paths import MAX_ALTERNATIVES, has_too_many_alternatives

    try:
        if has_too_many_alternatives(pattern):
            why = f"The braces in `{excerpt(pattern, 60)}` pass the limit of {MAX_ALTERNATIVES:,} alternatives."
            raise InputError(why, fix="Use `*` in their place.")
        return sorted(glob.glob(pattern, root_dir=root, flags=glob.GLOBSTAR | glob.BRACE, limit=0))
    except (ValueError, re.error, RecursionError):  # a pattern that names no file, such as one with a NUL
        return []


def read_text(path: Path) -> str:
    """Reads a user's file as UTF-8, or raises an InputError that says how to fix it."""
    require_readable(path)
    place = SourceLocation(display_path(path))
    save_as_utf8 = 'Save it as UTF-8 (in Excel: "CSV UTF-8").'
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SourceLocation(place.file, line).error("The file is not UTF-8 text.", save_as_utf8) from None
    except OSError as error:
        raise place.error(f"cannot be read: {error.strerror}.", "Check its permissions.") from None
    if "\0" in text:
        raise place.error("holds NUL bytes, so it is not UTF-8 text.", save_as_utf8)
    if text.startswith("```"):
        raise SourceLocation(place.file, 1).error(
            "The file is wrapped in a Markdown code fence.", "Remove the ``` lines."
        )
    return text


def too_deep(place: SourceLocation) -> InputError:
    return place.error(f"This is nested deeper than the limit of {MAX_DEPTH} levels.", "Flatten it.")


def duplicate_key(key: str, place: SourceLocation, first_line: int | None) -> InputError:
    return place.error(f"The key `{key}` is given twice, first on line {first_line}.", "Keep one of them.")
