"""Reads another tool's files, and navigates values whose shape has not been validated."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path
from typing import Any

from agentci_core.redaction import excerpt
from agentci_core.suite.discovery import read_scenarios
from agentci_core.suite.readers.csv_text import read_table
from agentci_core.suite.readers.source import LocatedValue, display_path, read_text
from agentci_core.suite.validation import describe

TABLES = (".csv", ".tsv")


def read_items(path: Path) -> list[LocatedValue]:
    """Reads the items of a list, or a lone value, from JSON, JSON Lines or YAML."""
    return list(read_scenarios(path))


def read_rows(path: Path, column: Callable[[str], str | None] | None) -> list[LocatedValue]:
    """Reads a table. `column` gives the proper name of a title that it knows, and such titles mark the header."""
    place, header, rows = read_table(read_text(path), display_path(path), column)
    names = [(column and column(title)) or title for title in header]
    if twice := next((name for name, times in Counter(names).items() if name and times > 1), None):
        raise place.error(f"The column `{excerpt(twice, 60)}` is given twice.", "Rename one of them.")
    return [
        place.holding({name: cell for name, cell in zip_longest(names, cells, fillvalue="") if name})
        for place, cells in rows
    ]


def has(written: LocatedValue, *keys: str) -> bool:
    """Checks for a mapping with one of the keys."""
    return isinstance(written.value, dict) and any(key in written.value for key in keys)


def get(written: LocatedValue, *keys: str) -> LocatedValue:
    """Returns the part at `keys`, whose value is None if it is missing. `tool_uses` also finds `toolUses`."""
    for key in keys:
        camel = re.sub(r"(?<=.)_(.)", lambda match: match[1].upper(), key)
        found = next((name for name in (key, camel) if name in mapping(written)), None)
        written = written.part(found) if found else holding(written, None)
    return written


def holding(written: LocatedValue, value: Any) -> LocatedValue:
    """Wraps another value in the location of `written`."""
    return LocatedValue(value, written.line, lambda _: written.locate(()))


def each(written: LocatedValue) -> list[LocatedValue]:
    """Returns the items of a list. A lone value is one item, and None is no item."""
    if isinstance(written.value, list):
        return [written.part(at) for at in range(len(written.value))]
    return [] if written.value is None else [written]


def mapping(written: LocatedValue) -> dict[str, Any]:
    """Returns the value as a mapping, which is empty for None. Raises InputError for anything else."""
    if written.value is not None and not isinstance(written.value, dict):
        raise written.error((), f"A mapping of keys to values belongs here, not {describe(written.value)}.", "")
    return written.value or {}


def text(written: LocatedValue) -> str:
    """Returns the value as text: "" for None, a number as it was typed, and data as JSON."""
    value = written.value
    if value is None or isinstance(value, str):
        return value or ""
    spelling = written.locate(()).spelling if isinstance(value, float) else None
    return spelling or json.dumps(value, ensure_ascii=False)


def number(written: LocatedValue, default: float | None = None) -> float:
    """Returns the value as a finite number, or raises InputError."""
    value = default if written.value in (None, "") else written.value
    try:
        if not isinstance(value, bool) and math.isfinite(result := float(value)):  # type: ignore[arg-type]
            return int(result) if result.is_integer() else result
    except (TypeError, ValueError, OverflowError):
        pass
    raise written.error((), f"A number with a decimal point belongs here, not {describe(value)}.", "")
