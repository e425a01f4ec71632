"""Scenarios as a spreadsheet: one a row, with plain columns for what is common and JSON cells for the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from agentci_core.errors import InputError
from agentci_core.redaction import excerpt
from agentci_core.suite.readers.json_text import read_json
from agentci_core.suite.readers.source import Place, Written
from agentci_core.suite.suggest import suggest

_TEXT = ("scenario_id", "description", "category", "difficulty", "input", "expected")
_GATE = ("critical", "known_failing", "skip", "num_runs", "timeout")
_JSON = ("conversation", "turns", "context", "checks", "expected_tool_calls", "tool_mocks", "http")
_TEXT_OR_JSON = ("tags", "rubric", "simulated_user")
_CHECKS: dict[str, tuple[dict[str, Any], str]] = {
    "contains": ({"type": "contains"}, "value"),
    "not_contains": ({"type": "contains", "negate": True}, "value"),
    "exact": ({"type": "exact"}, "value"),
    "regex": ({"type": "regex"}, "pattern"),
    "tool_called": ({"type": "tool_called"}, "tool"),
    "tool_not_called": ({"type": "tool_not_called"}, "tool"),
    "status_code": ({"type": "status_code"}, "value"),
    "max_latency_ms": ({"type": "latency"}, "max_ms"),
    "max_cost_usd": ({"type": "cost"}, "max_usd"),
}
_COLUMNS = (*_TEXT, *_GATE, *_TEXT_OR_JSON, *_JSON, *_CHECKS)
_CONTEXT = "context."
_NOTES = "notes"
_LINES_BEFORE_HEADER = 20
MAX_COLUMNS = 16_384


def read_csv(text: str, file: str) -> Iterator[Written]:
    header_place, header, rows = read_table(text, file)
    columns = _read_header(header, header_place)
    for place, cells in rows:
        yield place.holding(_read_row(columns, cells, place))


def read_table(
    text: str, file: str, is_title: Callable[[str], bool] = lambda cell: _column(cell) in _COLUMNS
) -> tuple[Place, list[str], Iterator[tuple[Place, list[str]]]]:
    """The header's place, its titles, and the rows that are neither empty nor the header again."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text).readlines()
    rows = _rows(lines, *_find_header(lines, file, is_title), file)
    line, header = next(rows)
    if len(header) > MAX_COLUMNS:
        raise Place(file, line).error(f"The header passes the limit of {MAX_COLUMNS:,} columns.", "Remove some.")
    return Place(file, line), header, ((Place(file, n), cells) for n, cells in rows if cells != header and any(cells))


def _column(title: str) -> str:
    """`Scenario ID` is `scenario_id`, and `Contains 2` is one more `contains`."""
    title = title.strip()
    if title.lower().startswith(_CONTEXT):
        return _CONTEXT + title[len(_CONTEXT) :]
    name = re.sub(r"[\s_-]+", "_", title.lower())
    if name.startswith("#"):
        return _NOTES
    unnumbered = name.rstrip("0123456789._")
    return unnumbered if unnumbered in _CHECKS else {"id": "scenario_id"}.get(name, name)


def _find_header(lines: list[str], file: str, is_title: Callable[[str], bool]) -> tuple[int, str]:
    """How many lines of titles come first, and the delimiter under which the header names most columns."""
    for index, line in enumerate(lines[:_LINES_BEFORE_HEADER]):
        known = {d: sum(is_title(cell.strip(' "\n')) for cell in line.split(d, MAX_COLUMNS)) for d in ",;\t|"}
        delimiter = max(known, key=known.__getitem__)
        if known[delimiter]:
            return index, delimiter
    raise Place(file, 1).error("No header row was found.", "Start with a row of column names, such as input,contains.")


def _rows(lines: list[str], skipped: int, delimiter: str, file: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        fix = 'Close every quoted cell, and double each " inside one.'
        raise Place(file, line).error(f"The quotes in this row are wrong: {error}.", fix) from None


def _read_header(header: list[str], place: Place) -> list[str]:
    columns = [_column(title) for title in header]
    times = Counter(columns)
    for title, column in zip(header, columns, strict=True):
        if column not in ("", _NOTES, *_COLUMNS) and not column.startswith(_CONTEXT):
            otherwise = f"Name a column for the agent `{_CONTEXT}NAME`, and start one to be ignored with `#`."
            raise place.error(f"Unknown column `{excerpt(title, 60)}`.", f"{suggest(column, _COLUMNS)} {otherwise}")
        if times[column] > 1 and column not in ("", _NOTES, *_CHECKS):
            raise place.error(f"The column `{column}` is given twice.", "Keep one of them.")
    return columns


def _read_row(columns: list[str], cells: list[str], place: Place) -> dict[str, Any]:
    scenario: dict[str, Any] = {}
    context: dict[str, Any] = {}
    checks: list[Any] = []
    for index, cell in enumerate(cells):
        column = columns[index] if index < len(columns) else ""
        if not cell or column == _NOTES:
            continue
        if not column:
            fix = "Name the column, or put quotes around the cell before it if that holds the delimiter."
            raise place.error(f"Cell {index + 1}, {excerpt(cell, 40)!r}, is under no column name.", fix)
        if column in _CHECKS:
            settings, key = _CHECKS[column]
            checks.append(settings | {key: cell})
        elif column.startswith(_CONTEXT):
            context[column.removeprefix(_CONTEXT)] = cell
        elif column == "checks":
            value = read_json_cell(column, cell, place)
            checks += value if isinstance(value, list) else [value]
        elif column in _JSON or (column in _TEXT_OR_JSON and cell[0] in "{["):
            scenario[column] = read_json_cell(column, cell, place)
        else:
            scenario[column] = cell
    if context and isinstance(scenario.setdefault("context", {}), dict):
        if twice := context.keys() & scenario["context"].keys():
            raise place.error(f"`{_CONTEXT}{min(twice)}` is also given in the `context` cell.", "Keep one of them.")
        scenario["context"] |= context
    return scenario | {"checks": checks}


def read_json_cell(column: str, cell: str, place: Place) -> Any:
    try:
        return read_json(cell, place.file, place.line or 1).value
    except InputError as error:
        raise place.error(f"The `{column}` cell must hold JSON. {error.why}", "Use straight double quotes.") from None
