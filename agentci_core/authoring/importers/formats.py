"""Detects a file's format, and runs that format's importer."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from agentci_core.authoring.importers import aadi, dataset
from agentci_core.authoring.importers.conversion import Conversion
from agentci_core.authoring.importers.documents import TABLES, read_items
from agentci_core.suite.readers import columns
from agentci_core.suite.readers.csv_text import read_table
from agentci_core.suite.readers.source import SourceLocation, display_path, read_text
from agentci_core.support.errors import InputError

FORMATS = {
    "dataset": "dataset",
    "promptfoo": "promptfoo.suite",
    "adk": "adk",
    "deepeval": "deepeval",
    "pydantic-evals": "pydantic_evals",
    "agentci-aadi": "aadi",
    "ankora": "ankora",
    "panner-ai": "panner",
    "dot-ai-evals": "dot_ai",
}
"""The module that converts each format."""
Fields = dict[str, Any]
"""A mapping of the file, with its keys in snake case."""

_PROMPTFOO_COLUMNS = ("__expected", "__description", "__prefix", "__suffix", "__metadata:", "__threshold", "__metric")
_ONLY_IN_DEEPEVAL = {"actual_output", "additional_metadata", "custom_column_key_values", "source_file", "tools_called"}
_ONLY_IN_DEEPEVAL |= {"expected_tools", "expected_outcome", "user_description", "expected_labels"}


def convert(
    path: Path, name: str | None = None, *, rubric: str | None = None, chosen: Mapping[str, str] = {}
) -> tuple[str, Conversion]:
    """Converts a file, and returns its format's name too. Raises InputError if it cannot be read, or holds no test."""
    if chosen and name not in (None, "dataset"):
        raise InputError(f"--column maps the columns of a dataset, not of {name}.", fix="Leave out --format.")
    name = "dataset" if chosen else name or _detect(path)
    conversion = Conversion(rubric)
    if name == "dataset":
        dataset.convert(conversion, conversion.reading(path), chosen)
    else:
        import_module(f"{__package__}.{FORMATS[name]}").convert(conversion, conversion.reading(path))
    if not (conversion.drafts or conversion.problems):
        raise SourceLocation(display_path(path)).error(
            f"holds no {name} test.", "Check the path, or name the format with --format."
        )
    return name, conversion


def _detect(path: Path) -> str:
    """Chooses a tool's format only for something that no other has. A common word such as `query` is no evidence."""
    if path.is_dir() and (file := next(iter(sorted(path.glob("*.json"))), None)) and _detect(file) == "agentci-aadi":
        return "agentci-aadi"
    if path.suffix.lower() in TABLES:
        return _format_of_table(path)
    items = read_items(path)
    rows = [_fields(item.value) for item in items if isinstance(item.value, dict)]
    first = next(iter(rows), {})
    if _is_own(first):
        raise items[0].error((), "This is in AgentCI's own format already.", "Pass it to `agentci eval --scenarios`.")
    if path.name.endswith((".test.json", ".evalset.json")) and _is_adk_without_calls(rows):
        return "adk"
    if found := next((name for name, shows in _EVIDENCE.items() if any(map(shows, rows))), None):
        return found
    if _is_deepeval({key for row in rows for key in row}):
        return "deepeval"
    listed = [row.value for row in dataset.rows_in(items)]
    if any(map(dataset.has_input, listed)):
        return "dataset"
    keys = next(([*row] for row in listed if isinstance(row, dict)), [])
    raise SourceLocation(display_path(path)).error(
        "is in no format that is known." + (f" Its keys are {columns.named(keys)}." if keys else ""),
        f"For a dataset pass `--column input=NAME`, and otherwise --format {'|'.join(FORMATS)}.",
    )


def _format_of_table(path: Path) -> str:
    def is_title(title: str) -> bool:
        is_foreign = title.lower().startswith(_PROMPTFOO_COLUMNS) or columns.plain_name(title) in _ONLY_IN_DEEPEVAL
        return is_foreign or bool(columns.field_named(title))

    _, header, _ = read_table(read_text(path), display_path(path), is_title)
    if any(title.lower().startswith(_PROMPTFOO_COLUMNS) for title in header):
        return "promptfoo"
    return "deepeval" if _is_deepeval({columns.plain_name(title) for title in header}) else "dataset"


def _fields(value: Any) -> Fields:
    return {columns.plain_name(key): part for key, part in value.items()} if isinstance(value, dict) else {}


def _lists(row: Fields, key: str, *marks: str) -> bool:
    """Checks that `key` holds a list with a mapping that has one of the marks."""
    return isinstance(row.get(key), list) and any(_fields(item).keys() & marks for item in row[key])


def _is_own(row: Fields) -> bool:
    is_scenario = row.keys() & {"checks", "expected_tool_calls"} and row.keys() & columns.INPUT_FIELDS
    return bool(is_scenario) and all(columns.field_named(key) in (key, None) for key in row)


def _is_adk(row: Fields) -> bool:
    if "eval_cases" in row or "expected_tool_use" in row or _lists(row, "data", "expected_tool_use"):
        return True
    is_case = "eval_id" in row and row.keys() & {"conversation", "conversation_scenario"}
    return bool(is_case) or row.keys() >= {"data", "initial_session"}


def _is_adk_without_calls(rows: list[Fields]) -> bool:
    """Checks for the turns of a legacy test file. Only ADK's name for that file tells them from a dataset's rows."""
    turns = [_fields(turn) for row in rows for turn in (row["data"] if isinstance(row.get("data"), list) else [row])]
    return bool(turns) and all("query" in turn and turn.keys() <= {"query", "reference"} for turn in turns)


def _is_ankora(row: Fields) -> bool:
    if _lists(row, "scorers", "type") or ("suites" in row and "target" in row):
        return not any(_lists(row, key, *columns.INPUT_NAMES) for key in row)
    is_case = "id" in row and "messages" in _fields(row.get("input"))
    return is_case and isinstance(row.get("reference", {}), dict) and not row.keys() & columns.REFERENCE_NAMES


def _is_promptfoo(row: Fields) -> bool:
    if isinstance(row.get("vars"), dict) or _lists(row, "assert", "type", "$ref"):
        return True
    if dataset.has_input(row):
        return False
    if row.keys() & {"providers", "default_test", "redteam"} or _lists(row, "tests", "vars", "assert"):
        return True
    tests = row.get("tests")
    names_files = isinstance(tests[0] if isinstance(tests, list) and tests else tests, str)
    return names_files or bool(row.keys() & {"prompts", "targets"} and row.keys() & {"tests", "scenarios"})


def _is_aadi(row: Fields) -> bool:
    is_scenario = "scenario_id" in row and "conversation" in row and not row.keys() & {"input", "expected"}
    return is_scenario or bool(row.keys() & aadi.CONFIG_KEYS and not dataset.has_input(row))


def _is_dot_ai(row: Fields) -> bool:
    tasks = _fields(row.get("tasks"))
    return any(_lists(tasks, name, "input") or "metrics" in _fields(task) for name, task in tasks.items())


def _is_deepeval(keys: set[str]) -> bool:
    """A reference under any name but DeepEval's shows a dataset, and would be lost as a golden."""
    if any(columns.field_named(key) in ("expected", *columns.CHECK_FIELDS) for key in keys - {"expected_output"}):
        return False
    is_golden = keys & {"input", "scenario"} and keys & _ONLY_IN_DEEPEVAL
    return bool(is_golden) or "goldens" in keys or keys >= {"scenario", "turns"}


_EVIDENCE: dict[str, Callable[[Fields], bool]] = {
    "adk": _is_adk,
    "panner-ai": lambda row: _lists(row, "test_cases", "assertions", "endpoint"),
    "pydantic-evals": lambda row: _lists(row, "cases", "inputs"),
    "dot-ai-evals": _is_dot_ai,
    "ankora": _is_ankora,
    "promptfoo": _is_promptfoo,
    "agentci-aadi": _is_aadi,
}
