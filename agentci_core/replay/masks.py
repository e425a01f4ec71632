"""Takes the values that may differ between equal trials out of a text, and leaves their format in their place.

This goes by looks alone. `trial_values.py` decides whether such a value may really differ.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from tempfile import gettempdir
from typing import Literal, NamedTuple

from agentci_core.replay.times import TIME, format_of
from agentci_core.support.temp_folders import PREFIX, WORKSPACE

Kind = Literal["uuid", "time", "folder", "call_id", "cli"]

UUID = "[0-9a-fA-F]{8}-?[0-9a-fA-F]{4}-?[147][0-9a-fA-F]{3}-?[89abAB][0-9a-fA-F]{3}-?[0-9a-fA-F]{12}"
"""The versions that are random or hold the time. The others are digests of a name. `git grep` reads this too."""
_CLI_FIELDS = (
    r"(?<=Chunk ID: )[0-9a-f]{6}(?=\\nWall time: )",  # Codex
    r"(?<=\\nWall time: )[\d.]+(?= seconds\\n(?:Process|Output|Total))",
    r"(?<=\\nProcess Group PGID: )\d+",  # Gemini CLI
    r"(?<=; cch=)[0-9a-f]{5}(?=;)",  # Claude Code
)
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_LONGEST_CACHED = 50_000


class Value(NamedTuple):
    kind: Kind
    text: str


class Masked(NamedTuple):
    template: str
    values: tuple[Value, ...]


class Masks:
    """Masks JSON text. `folders` are those that another machine has elsewhere. Of equal ones the last counts."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        paths = {str(each): name for name, path in folders.items() for each in (path.absolute(), path.resolve())}
        paths.pop("/", None)
        # Claude Code names a folder after the project's path.
        self._folders = {_dashed(path): f"-{name}" for path, name in paths.items()} | paths
        scratch = rf"{re.escape(gettempdir())}/{PREFIX}\w+|{_dashed(gettempdir())}-{PREFIX}[a-z0-9-]{{8}}-{WORKSPACE}"
        self._pattern = pattern_for(scratch, *map(re.escape, sorted(self._folders, key=len, reverse=True)))
        self._cached = lru_cache(maxsize=1024)(self._mask)  # each request repeats the prompt and the history

    def mask(self, text: str) -> Masked:
        return self._cached(text) if len(text) <= _LONGEST_CACHED else self._mask(text)

    def _mask(self, text: str) -> Masked:
        values: list[Value] = []

        def take(match: re.Match[str]) -> str:
            values.append(value := Value(match.lastgroup, match[0]))  # type: ignore[arg-type]
            return f"\0{value.kind} {self._format_of(value)}\0"  # JSON text has no bare NUL, so none can imitate this

        return Masked(self._pattern.sub(take, text), tuple(values))

    def _format_of(self, value: Value) -> str:
        if value.kind == "time":
            return format_of(value.text)
        if value.kind == "uuid":
            return f"{len(value.text)} {'upper' if value.text.isupper() else 'lower'}"
        return self._folders.get(value.text, "")


def _dashed(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)


def pattern_for(*folders: str) -> re.Pattern[str]:
    """Builds the pattern that finds all values but call ids, given a pattern for each folder."""
    return re.compile(
        rf"{_WORD_START}(?:(?P<folder>{'|'.join(folders) or '(?!)'})(?![\w-])|(?P<uuid>{UUID})(?![A-Za-z0-9])"
        rf"|(?P<time>{TIME})|(?P<cli>{'|'.join(_CLI_FIELDS)}))",
        re.ASCII,
    )
