"""Converts a plain dataset: rows of questions and answers in CSV, JSON, JSON Lines or YAML."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from agentci_core.authoring.drafts import AGREES
from agentci_core.authoring.importers.common import input_fields, is_conversation
from agentci_core.authoring.importers.conversion import Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import TABLES, each, holding, read_items, read_rows, text
from agentci_core.authoring.scenario_file import Draft
from agentci_core.redaction import excerpt
from agentci_core.suite.readers import columns
from agentci_core.suite.readers.csv_text import MAX_COLUMNS, scenario_from
from agentci_core.suite.readers.source import LocatedValue, SourceLocation, display_path
from agentci_core.suite.suggest import suggest
from agentci_core.support.errors import InputError

PASSAGES = "contexts"
"""The field for the passages that an answer rests on. They often spell it out, so the agent never gets them."""
_PASSAGE_NAMES = (PASSAGES, "reference_contexts", "ground_truth_contexts", "retrieved_contexts", "retrieval_context")
_MAPPABLE = (*columns.FIELDS, PASSAGES, columns.IGNORE)
_CHECKING = {"expected", PASSAGES, "checks", "rubric", "expected_tool_calls", "conversation", "turns"}
_ASKED_FIRST = ("description", "tags", "input", "conversation", "turns", "context", "expected")
_GRADERS = ("evaluators", "metrics", "graders", "scorers", "testing_criteria")


def parse_columns(pairs: Sequence[str]) -> dict[str, str]:
    """Reads the values of `--column FIELD=NAME`, and returns the field for each name."""
    chosen: dict[str, str] = {}
    for pair in pairs:
        field, _, title = (part.strip() for part in pair.partition("="))
        if not title or not (field in _MAPPABLE or field.removeprefix(columns.CONTEXT) not in ("", field)):
            fix = suggest(field, (*_MAPPABLE, "context.NAME")) if title else "Write it like `--column input=Frage`."
            raise InputError(f"`--column {excerpt(pair, 60)}` is not FIELD=NAME with a known field.", fix=fix)
        if chosen.setdefault(title, field) != field:
            raise InputError(f"`--column` names `{excerpt(title, 60)}` twice.", fix="Give each column one field.")
    return chosen


def has_input(row: Any) -> bool:
    """Checks whether a row has a column that is usually the input."""
    return isinstance(row, dict) and any(columns.field_named(key) in columns.INPUT_FIELDS for key in row)


def _has_reference(row: dict[str, Any]) -> bool:
    return any(columns.field_named(key) == "expected" for key in row)


def rows_in(items: list[LocatedValue]) -> list[LocatedValue]:
    """Returns the rows of a JSON or YAML file, without an object around them all, or an `item` around each."""
    if len(items) == 1 and _is_by_column(items[0].value):
        return _transposed(items[0])
    if len(items) == 1 and isinstance(whole := items[0].value, dict):
        tables = [key for key, part in whole.items() if key not in _GRADERS and _is_table(part)]
        if has_input({key: part for key, part in whole.items() if key not in tables}):
            # It may be the only row, with a list of passages or sources in it.
            tables = [key for key in tables if _has_reference(whole[key][0]) and not _has_reference(whole)]
        tables = [key for key in tables if has_input(whole[key][0])] or ([] if has_input(whole) else tables)
        if len(tables) == 1:
            items = each(items[0].part(tables[0]))
    return [
        row.part("item") if isinstance(row.value, dict) and has_input(row.value.get("item")) else row for row in items
    ]


def _is_by_column(value: Any) -> bool:
    """Checks for a table as pandas writes it by default: a mapping of row labels to cells under each column's name."""
    if not (has_input(value) and all(isinstance(column, dict) and column for column in value.values())):
        return False
    labels, *others = (column.keys() for column in value.values())
    if any(other != labels for other in others):
        return False
    # A single row may have named arguments as its `input`, and data with the same keys as its reference.
    may_be_one_row = not others or value.keys() & {"input", "inputs", "http", "simulated_user"}
    return all(map(str.isdecimal, labels)) or not may_be_one_row


def _transposed(table: LocatedValue) -> list[LocatedValue]:
    def row(label: str) -> LocatedValue:
        cells = {title: column[label] for title, column in table.value.items()}
        return LocatedValue(cells, table.line, lambda keys: table.locate((*keys[:1], label, *keys[1:])))

    return [row(label) for label in next(iter(table.value.values()))]


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and not is_conversation(value)


def convert(conversion: Conversion, path: Path, chosen: Mapping[str, str] = {}) -> None:
    """Converts each row into a scenario. `chosen` maps column names to fields, as `--column` does."""
    rows = _read(conversion, path, chosen)
    if not rows:
        return
    place = SourceLocation(display_path(path), None if path.suffix.lower() in TABLES else rows[0].line)
    fields = _assign(rows, place, chosen)
    if not columns.INPUT_FIELDS & {*fields.values()}:
        raise place.error(
            f"None of the columns {columns.named([*fields])} is the input.", "Pass `--column input=NAME`."
        )
    if not (conversion.rubric or {*fields.values()} & {*_CHECKING, *columns.CHECK_FIELDS}):
        why = f"None of the columns {columns.named([*fields])} is the right answer or a check."
        raise place.error(why, "Pass `--column expected=NAME`, or `--rubric TEXT`.")
    _note_fields(conversion, fields)
    paths = [title for title in chosen if title in fields]
    for row in rows:
        with conversion.attempt(row, "row"):
            draft = _draft(conversion, row, fields, paths)
            conversion.add(row, draft, name=draft.pop("scenario_id", ""), words=text(_cell(row, "name")))


def _read(conversion: Conversion, path: Path, chosen: Mapping[str, str]) -> list[LocatedValue]:
    if path.suffix.lower() in TABLES:
        marks = {columns.plain_name(title) for title in chosen}
        return read_rows(path, lambda t: t if columns.field_named(t) or columns.plain_name(t) in marks else None)
    items = read_items(path)
    rows = rows_in(items)
    if len(items) == 1 and isinstance(items[0].value, dict) and not has_input(items[0].value):
        for key in (key for key in _GRADERS if items[0].value.get(key)):
            conversion.refuse(items[0].part(key), key, "They belong to another tool. Add checks that mean the same.")
    for row in rows:
        if not isinstance(row.value, dict):
            raise row.error(
                (), "A row of a dataset must be a mapping.", 'Write it like {"input": ..., "expected": ...}.'
            )
    return rows


def _assign(rows: list[LocatedValue], place: SourceLocation, given: Mapping[str, str]) -> dict[str, str]:
    """Returns the field of every column that any row has, and of every nested value that `given` names."""
    titles = list(dict.fromkeys(title for row in rows for title in row.value))
    if len(titles) > MAX_COLUMNS:
        raise place.error(f"The rows pass the limit of {MAX_COLUMNS:,} different keys.", "Remove some.")
    by_name = {columns.plain_name(title): title for title in titles}
    chosen: dict[str, str] = {}
    for name, field in given.items():
        title = name if name in titles else by_name.get(columns.plain_name(name), name)
        if title not in titles:
            if all(_cell(row, title).value is None for row in rows):
                raise place.error(f"There is no column `{excerpt(name, 60)}`.", f"Use one of {columns.named(titles)}.")
            chosen.setdefault(title.partition(".")[0], columns.IGNORE)  # the rest of it may hold the reference
            titles.append(title)
        chosen[title] = field
    passages = [by_name[name] for name in _PASSAGE_NAMES if name in by_name]
    if (context := by_name.get("context")) and not any(_is_object(row.value.get(context)) for row in rows):
        passages.insert(0, context)
    for title in passages:
        chosen.setdefault(title, columns.IGNORE if PASSAGES in chosen.values() else PASSAGES)
    return dict(zip(titles, columns.assign_fields(titles, place, chosen), strict=True))


def _is_object(cell: Any) -> bool:
    return isinstance(cell, dict) or (isinstance(cell, str) and cell.startswith("{") and cell.endswith("}"))


def _cell(row: LocatedValue, title: str) -> LocatedValue:
    """Returns a row's value under a title, or at a path such as `outputs.answer`."""
    for key in [title] if title in row.value else title.split("."):
        row = row.part(key) if isinstance(row.value, dict) and key in row.value else holding(row, None)
    return row


def _note_fields(conversion: Conversion, fields: dict[str, str]) -> None:
    """Tells the user how each column was read."""
    unsent = [title for title, field in fields.items() if field.startswith(columns.LABEL)]
    unread = [title for title, field in fields.items() if field == columns.IGNORE]
    others = {*unsent, *unread}
    read = (f"`{excerpt(title, 40)}` as `{field}`" for title, field in fields.items() if title not in others)
    conversion.note(f"Read {', '.join(read)}." + (f" Ignored {columns.named(unread)}." if unread else ""))
    if unsent:
        conversion.note(
            f"Short values of {columns.named(unsent)} became tags. "
            "To give a column to the agent, pass `--column context.NAME=COLUMN`."
        )


def _draft(conversion: Conversion, row: LocatedValue, fields: dict[str, str], paths: list[str]) -> Draft:
    """Builds one row's scenario. If the row has a reference and no check, a judge compares the answer with it."""
    titles = list(dict.fromkeys([*row.value, *paths]))
    cells = [_value(_cell(row, title), fields[title]) for title in titles]
    draft = scenario_from([fields[title] for title in titles], cells, SourceLocation("", row.line))
    if "input" in draft:
        if isinstance(draft["input"], list) and not is_conversation(draft["input"]):
            raise UnconvertibleError("Its input is a list, but not one of messages with `role` and `content`.")
        asked = input_fields(draft.pop("input"), draft.get("expected"))
        if "conversation" in asked and "conversation" in draft:
            raise UnconvertibleError("It has two conversations.")
        if isinstance(draft.get("context"), dict):
            asked["context"] = asked.get("context", {}) | draft["context"]
        draft |= asked
    said = draft.get("conversation", [])
    if is_conversation(said) and said[-1]["role"] == "assistant" and not {"input", "turns"} & draft.keys():
        draft = {"expected": text(holding(row, said[-1].get("content")))} | draft | {"conversation": said[:-1]}
    passages = draft.pop(PASSAGES, None)
    if passages and "expected" in draft:
        conversion.note(
            "Where a row has a reference, its passages are left out, since they may give the answer away. "
            "If the agent needs them, pass `--column context.passages=COLUMN`."
        )
    if draft.get("expected") and not (draft["checks"] or draft.get("rubric")):
        conversion.note("A judge compares each answer with its reference. `--column contains=COLUMN` needs no judge.")
        draft["checks"] = [AGREES]
    elif passages and "expected" not in draft:
        draft |= {"expected": passages, "checks": [*draft["checks"], {"type": "hallucination"}]}
    return {key: draft[key] for key in _ASKED_FIRST if key in draft} | draft


def _value(cell: LocatedValue, field: str) -> Any:
    """Returns a cell as text, or as data where the field takes data."""
    if cell.value in (None, [], {}) and not (field == "expected_tool_calls" and cell.value == []):
        return ""
    if field == PASSAGES:
        return "\n".join(text(passage) for passage in each(cell))
    if field == "expected" or field in columns.CHECK_FIELDS:
        if isinstance(cell.value, list) and len(cell.value) == 1 and isinstance(cell.value[0], str):
            cell = cell.part(0)
        elif isinstance(cell.value, dict) and len(cell.value) == 1 and _names_an_answer(key := min(cell.value)):
            cell = cell.part(key)
        return text(cell) if field == "expected" or not isinstance(cell.value, list) else cell.value
    return cell.value if isinstance(cell.value, dict | list) or field.startswith(columns.CONTEXT) else text(cell)


def _names_an_answer(key: str) -> bool:
    return columns.field_named(key) == "expected" or key in ("output", "response", "text")
