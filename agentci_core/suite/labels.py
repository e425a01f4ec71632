"""Reads a file of labelled outputs, for `agentci calibrate`."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from agentci_core.model.scenario import Message, Rubric, Scenario
from agentci_core.redaction import excerpt
from agentci_core.scoring.calibration.calibrate import halves
from agentci_core.scoring.calibration.examples import Mark, Pair, Single, judged_measure, still_applies
from agentci_core.scoring.calibration.readings import Item
from agentci_core.scoring.judges.measures import Measure
from agentci_core.suite.discovery import read_scenarios
from agentci_core.suite.readers.columns import INPUT_NAMES, REFERENCE_NAMES, near_miss, plain_name
from agentci_core.suite.readers.csv_text import read_json_cell, read_table
from agentci_core.suite.readers.source import LocatedValue, SourceLocation, display_path, read_text
from agentci_core.suite.suggest import suggest
from agentci_core.suite.validation import validate
from agentci_core.support.errors import InputError
from agentci_core.support.units import count, listed

_OUTPUTS = ("output", "output_1", "output_2")
_JSON_COLUMNS = (
    "conversation",
    "context",
    "rubric",
    "tool_calls",
    "retrieved",
    "transcript",
    "judge_ratings",
    "judge_preferences",
)
_OPTIONAL = (*_JSON_COLUMNS, "expected")
_FIELDS = {*_OPTIONAL, *_OUTPUTS, "scenario_id", "input", "label", "human_label"}
_USUAL_NAMES = dict.fromkeys(INPUT_NAMES, "input") | dict.fromkeys((*REFERENCE_NAMES, "reference"), "expected")
_TITLES = {*_FIELDS, *_USUAL_NAMES}


def read_items(
    path: Path,
    scenarios: Callable[[], Mapping[str, Scenario]],
    *,
    rubric: Rubric,
    min_score: float,
    scale: float,
    notes: list[str] | None = None,
) -> list[Item]:
    """Reads the labelled examples, and pairs each with its scenario and with what a judge should score.

    `scenarios` loads the suite, and is called only for a row that has no input of its own. A note on outdated marks is
    appended to `notes`.
    """
    items: list[Item] = []
    outdated = []
    for example, written in read_examples(path):
        if items and isinstance(example, Pair) != isinstance(items[0].example, Pair):
            raise written.error((), "Pairs and single outputs are mixed.", "Put each kind in a file of its own.")
        if isinstance(example, Mark) and not still_applies(example, scenarios().get(example.scenario_id)):
            outdated.append(example.scenario_id)
            continue
        scenario = _scenario(example, written, scenarios)
        measure = judged_measure(scenario, min_score) if isinstance(example, Mark) else None
        item = Item(example, scenario, measure or Measure.of_rubric(scenario.rubric or rubric, min_score))
        try:
            recorded = example.recorded(scale)
        except ValueError as error:
            raise written.error(("judge_ratings",), str(error), "Give the top of the scale with --scale.") from None
        item.readings.update({judge: list(map(item.overall, scores)) for judge, scores in recorded.items()})
        items.append(item)
    notes = [] if notes is None else notes
    if outdated:
        names = listed(sorted(set(outdated)))
        notes.append(
            f"Left out {count(len(outdated), 'mark')} of scenarios that are gone or have a new input: {names}."
        )
    if any(len({item.example.good for item in half}) < 2 for half in halves(items)):
        why = " ".join(["There are too few labels of each kind to fill two halves.", *notes])
        fix = "Label at least two inputs each way. A hundred examples or more give figures worth acting on."
        raise InputError(why, fix=fix, file=display_path(path))
    return items


def read_examples(path: Path) -> Collection[tuple[Single | Pair, LocatedValue]]:
    """Reads and validates the rows of a file. If a git merge has left two marks of one trial, the later counts."""
    found: dict[object, tuple[Single | Pair, LocatedValue]] = {}
    rows = _read_table(path) if path.suffix.lower() in (".csv", ".tsv") else read_scenarios(path)
    for number, written in enumerate(map(_with_usual_names, rows)):
        keys = set(written.value) if isinstance(written.value, dict) else set()
        if keys >= {"run_id", "scenario_id", "side", "index", "asked"}:
            mark = validate(Mark, written)
            found[mark.trial] = mark, written
        else:
            found[number] = validate(Pair, written) if "output_1" in keys else validate(Single, written), written
    return found.values()


def _scenario(
    example: Single | Pair, written: LocatedValue, scenarios: Callable[[], Mapping[str, Scenario]]
) -> Scenario:
    """Builds a scenario from the example's own input, or else looks it up in the suite."""
    own = {key: value for key in ("context", "expected", "rubric") if (value := getattr(example, key)) is not None}
    if example.conversation or example.input:
        conversation = example.conversation or [Message(role="user", content=example.input)]
        return Scenario(scenario_id="labelled", conversation=conversation, **own)
    name = example.scenario_id or ""
    if name not in scenarios():
        why = f"The suite has no scenario `{excerpt(name, 60)}`."
        raise written.error(("scenario_id",), why, suggest(name, scenarios()))
    return scenarios()[name].model_copy(update=own)


def _read_table(path: Path) -> Iterator[LocatedValue]:
    header_place, header, rows = read_table(
        read_text(path), display_path(path), lambda title: _column(title) in _TITLES
    )
    columns = [_column(title) for title in header]
    if twice := next((column for column, times in Counter(filter(None, columns)).items() if times > 1), None):
        raise header_place.error(f"The column `{excerpt(twice, 60)}` is given twice.", "Keep one of them.")
    for place, cells in rows:
        given = ((column, cell) for column, cell in zip(columns, cells, strict=False) if cell or column in _OUTPUTS)
        yield place.holding({column: _cell(column, cell, place) for column, cell in given})


def _with_usual_names(written: LocatedValue) -> LocatedValue:
    """Renames `question` and `ground_truth`, and refuses a misspelt field, since other fields are ignored."""
    if not isinstance(written.value, dict):
        return written
    row = dict(written.value)
    for key in sorted(written.value.keys() - _FIELDS):
        name = plain_name(key)
        field = name if name in _FIELDS else _USUAL_NAMES.get(name)
        if field and written.value.get(field) is None and not (field == "input" and "scenario_id" in row):
            if row.get(field) is not None:
                raise written.error((key,), f"Several fields could be the `{field}`.", f"Name one of them `{field}`.")
            row[field] = row.pop(key)
        elif not field and (meant := _misspelt(key.partition(".")[0])) and meant not in row:
            raise written.error((key,), f"Unknown field `{excerpt(key, 60)}`.", f"Did you mean `{meant}`?")
    return LocatedValue(row, written.line, written.locate)


@lru_cache(1000)
def _misspelt(key: str) -> str | None:
    return None if key in _FIELDS else near_miss(key, _OPTIONAL)


def _column(title: str) -> str:
    """Turns a title such as `Human Label` into a field's name. What follows a dot is a judge's name, and is kept."""
    field, dot, judge = title.partition(".")
    return re.sub(r"[\s-]+", "_", field.lower()) + dot + judge


def _cell(column: str, cell: str, place: SourceLocation) -> Any:
    is_json = column.partition(".")[0] in _JSON_COLUMNS and cell[0] in "[{"
    return read_json_cell(column, cell, place) if is_json else cell
