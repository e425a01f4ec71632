"""Reads scenarios from a spreadsheet: one a row, with plain columns for common fields and JSON for the rest."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from agentci_core.redaction import excerpt
from agentci_core.suite.readers import columns
from agentci_core.suite.readers.json_text import read_json
from agentci_core.suite.readers.source import LocatedValue, SourceLocation
from agentci_core.support.errors import InputError

Rows = Iterator[tuple[SourceLocation, list[str]]]

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 20
MAX_COLUMNS = 16_384
MAX_LABEL = 60
_POINT_OR_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_LIST_SEPARATOR = re.compile(r"(?<!\d),\s*\S|,(?!\d)\s*\S|[;|\n，；、]\s*\S| (/|OR) ")
_MARKDOWN_RULE = re.compile(r":?-+:?")
_QUOTED_CELL = re.compile(r'(?<![^,]) *+"(?:[^"]|"")*+"')
_COMMA_IN_SENTENCE = re.compile(r'\w, ++[^\s",]')
_COMMA_BETWEEN_CELLS = re.compile(r"[^\s,],++[^\s,]")


class NoHeaderError(InputError):
    """No row near the top of a table names a known column."""


def read_csv(text: str, file: str) -> Iterator[LocatedValue]:
    """Yields a scenario for each row."""
    header_place, header, rows = read_table(text, file, columns.field_named)
    fields = columns.assign_fields(header, header_place)
    for place, cells in rows:
        yield place.holding(scenario_from(fields, cells, place))


def read_table(
    text: str, file: str, is_title: Callable[[str], object] | None
) -> tuple[SourceLocation, list[str], Rows]:
    """Returns the header's place, its titles, and the rows, which may end in fewer or more empty cells.

    `is_title` knows the titles that mark the header. Without it, the header is the first row that is not empty.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text).readlines()
    rows = _rows(lines, *_find_header(lines[:_LINES_BEFORE_HEADER], file, is_title), file)
    place, header = next(rows)
    if len(header) > MAX_COLUMNS:
        raise place.error(f"The header passes the limit of {MAX_COLUMNS:,} columns.", "Remove some.")
    return place, header, _titled(rows, header)


def _titles(line: str, delimiter: str) -> list[str]:
    return [title for cell in line.split(delimiter, MAX_COLUMNS) if (title := cell.strip().strip('"').strip())]


def _find_header(lines: list[str], file: str, is_title: Callable[[str], object] | None) -> tuple[int, str]:
    """Returns the index of the line that names the most columns, and the delimiter under which it does."""
    splits = [(at, each, _titles(line, each)) for at, line in enumerate(lines) for each in _DELIMITERS]
    filled = [split for split in splits if lines[split[0]].strip(f'{_DELIMITERS}" \n')]
    if is_title is None:
        filled = [split for split in filled if split[0] == filled[0][0]]
    if not filled:
        raise NoHeaderError("The file is empty.", fix="Start it with a row of column names.", file=file, line=1)
    counts = [sum(map(bool, map(is_title or bool, titles))) for _, _, titles in filled]
    index, delimiter, titles = filled[counts.index(known := max(counts))]
    # One known word below a row that is as wide is a cell of data, such as "question" in a column of kinds.
    widest_above = max((len(above) for at, each, above in filled if at < index and each == delimiter), default=0)
    if known > 1 or (known and (widest_above < len(titles) or not index)):
        return index, delimiter
    index, _, titles = max(filled[: len(_DELIMITERS)], key=lambda split: len(split[2]))
    why = f"No column has a known name. The first row holds {columns.named(titles)}."
    fix = "Start with a row of names, such as input,contains. `agentci import` maps others with `--column input=NAME`."
    raise NoHeaderError(why, fix=fix, file=file, line=index + 1)


def _rows(lines: list[str], skipped: int, delimiter: str, file: str) -> Rows:
    """Yields the trimmed cells of each row from the header on, with the line where the row starts."""
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line, width = skipped + 1, 0
    is_unspaced = delimiter == "," and ", " not in _QUOTED_CELL.sub('"', lines[skipped])
    try:
        for cells in reader:
            end, width = skipped + reader.line_num, width or len(cells)
            if delimiter == "," and len(cells) > width and not any(cells[width:]):
                _refuse_split_sentence(lines[line - 1 : end], SourceLocation(file, line))
            elif is_unspaced and 2 < len(cells) <= width:
                _refuse_mixed_commas("".join(lines[line - 1 : end]), SourceLocation(file, line))
            yield SourceLocation(file, line), [cell.strip() for cell in cells]
            line = end + 1
    except csv.Error as error:
        fix = 'Close every quoted cell, and double each " inside one.'
        raise SourceLocation(file, line).error(f"The quotes in this row are wrong: {error}.", fix) from None


def _refuse_split_sentence(row: list[str], place: SourceLocation) -> None:
    """Refuses `Hi, you,refund,`, where a comma in a sentence has pushed the later cells into the wrong columns."""
    cells = [cell for cell in next(csv.reader(row))[1:] if cell.strip()]
    if any(cell.startswith(" ") and not following.startswith(" ") for cell, following in pairwise(cells)):
        why = "This row has more cells than the header, and a comma seems to split a sentence."
        raise place.error(why, "Put quotes around that cell, or remove the extra commas at the end.")


def _refuse_mixed_commas(row: str, place: SourceLocation) -> None:
    """Refuses `Hi, can I?,Yes` in a file with no space after its delimiters, even if the cells fit the header."""
    if ", " not in row:
        return
    unquoted = _QUOTED_CELL.sub('"', row)
    if _COMMA_IN_SENTENCE.search(unquoted) and _COMMA_BETWEEN_CELLS.search(unquoted):
        why = "A comma in this row has a space after it and others have none, so it seems to split a sentence."
        raise place.error(why, "Put quotes around that cell. If the comma does end a cell, remove the space.")


def _titled(rows: Rows, header: list[str]) -> Rows:
    """Drops empty rows, repeated headers and a Markdown table's rule, and refuses a cell that has no title."""
    for number, (place, cells) in enumerate(rows):
        if number == 0 and len(header) > 1 and all(map(_MARKDOWN_RULE.fullmatch, filter(None, cells))):
            continue
        if cells and not header[0] and cells[0].isdecimal():  # a data frame's row numbers
            cells[0] = ""
        for at, cell in enumerate(cells):
            if cell and (at >= len(header) or not header[at]):
                fix = "Name the column, or put quotes around the cell before it if that holds the delimiter."
                raise place.error(f"Cell {at + 1}, {excerpt(cell, 40)!r}, is under no column name.", fix)
        if any(cells) and cells[: len(header)] != header:
            yield place, cells


def scenario_from(fields: Sequence[str], cells: Sequence[Any], place: SourceLocation) -> dict[str, Any]:
    """Builds a scenario from one row. A cell is text, or else data that is parsed already."""
    scenario: dict[str, Any] = {}
    context: dict[str, Any] = {}
    checks: list[Any] = []
    labels: list[str] = []
    for field, cell in zip(fields, cells, strict=False):
        if cell == "" or field == columns.IGNORE:
            continue
        if isinstance(cell, str) and (
            field in columns.JSON_FIELDS or (field in columns.TEXT_OR_JSON_FIELDS and cell[0] in "{[")
        ):
            cell = read_json_cell(field, cell, place)
        if field == "max_latency_ms" and _POINT_OR_THOUSANDS.fullmatch(str(cell)):
            why = f"The point in `max_latency_ms`, {cell}, may be a decimal point or a thousands separator."
            raise place.error(why, "Write a whole number of milliseconds, with digits only.")
        if field in columns.CHECK_FIELDS:
            settings, key = columns.CHECK_FIELDS[field]
            values = _forbidden_texts(cell, place) if field == "not_contains" else [cell]
            checks += [settings | {key: value} for value in values]
        elif field.startswith(columns.CONTEXT):
            context[field.removeprefix(columns.CONTEXT)] = cell
        elif field.startswith(columns.LABEL):
            if isinstance(cell, str) and len(cell) <= MAX_LABEL and cell.isprintable():
                labels.append(f"{field.removeprefix(columns.LABEL)}:{cell}")
        elif field == "checks":
            checks += cell if isinstance(cell, list) else [cell]
        elif field == "input" and "input" in scenario:
            if not (isinstance(cell, str) and isinstance(scenario["input"], str)):
                raise place.error("Only texts can be joined into one input.", "Map the data to `context.NAME`.")
            scenario["input"] += f"\n\n{cell}"
        else:
            scenario[field] = cell
    if context and isinstance(scenario.setdefault("context", {}), dict):
        if twice := context.keys() & scenario["context"].keys():
            why = f"`{columns.CONTEXT}{min(twice)}` is also given in the `context` cell."
            raise place.error(why, "Keep one of them.")
        scenario["context"] |= context
    if labels:
        tags = scenario.get("tags", [])
        tags = columns.split_tags(tags) if isinstance(tags, str) else tags
        scenario["tags"] = [*(tags if isinstance(tags, list) else [tags]), *labels]
    return scenario | {"checks": checks}


def _forbidden_texts(cell: Any, place: SourceLocation) -> list[Any]:
    """Reads a `not_contains` cell, which is one text or a JSON list of texts.

    A list in any other form is refused. As one text it would never occur in an answer, so the check would always pass.
    """
    if isinstance(cell, str) and re.match(r"\[\s*[\"']", cell):
        cell = read_json_cell("not_contains", cell, place)
    if isinstance(cell, str) and _LIST_SEPARATOR.search(cell.strip()):
        why = f"The `not_contains` cell {excerpt(cell, 40)!r} could be one text or several."
        raise place.error(why, 'Write a JSON list: ["cannot", "unable"] for several, or ["Sorry, no"] for one.')
    return cell if isinstance(cell, list) else [cell]


def read_json_cell(column: str, cell: str, place: SourceLocation) -> Any:
    """Parses a cell that must hold JSON, or raises an error that names its column."""
    try:
        return read_json(cell, place.file, place.line or 1).value
    except InputError as error:
        raise place.error(f"The `{column}` cell must hold JSON. {error.why}", "Use straight double quotes.") from None
