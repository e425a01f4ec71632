"""Converts DeepEval's goldens. Their metrics are chosen in code, so the checks follow from what each expects."""

import re
from itertools import takewhile
from pathlib import Path
from typing import Any

from agentci_core.authoring.drafts import AGREES
from agentci_core.authoring.importers.conversion import Check, Conversion
from agentci_core.authoring.importers.documents import TABLES, each, get, holding, mapping, read_items, read_rows, text
from agentci_core.authoring.importers.right_answers import as_reference, may_name_reference, split_references
from agentci_core.authoring.scenario_file import Draft
from agentci_core.suite.readers.csv_text import read_json_cell
from agentci_core.suite.readers.source import LocatedValue

_COLUMNS = (
    *("input", "expected_output", "expected_tools", "context", "name", "comments", "additional_metadata"),
    *("scenario", "turns", "expected_outcome", "user_description", "expectations", "expected_labels"),
    "custom_column_key_values",
)
_BY_LETTERS = {name.replace("_", ""): name for name in _COLUMNS}


def column(title: str) -> str | None:
    """Returns the golden's field that a column's title names, if any."""
    return _BY_LETTERS.get(re.sub(r"[\s_-]", "", title.lower()))


def convert(conversion: Conversion, path: Path) -> None:
    items = read_rows(path, column) if path.suffix.lower() in TABLES else read_items(path)
    conversion.note("Goldens name no metric. A judge compares each answer with what its golden expects.")
    for item in items:
        for golden in each(get(item, "goldens")) or [item]:
            with conversion.attempt(golden, "golden"):
                conversion.add(golden, _draft(conversion, golden), words=text(get(golden, "name")))


def _draft(conversion: Conversion, golden: LocatedValue) -> Draft:
    scenario = text(get(golden, "scenario"))
    draft = {"description": scenario or text(get(golden, "comments"))}
    draft |= _conversation(golden, scenario) if scenario or _data(golden, "turns").value else _single(golden)
    if (labels := _data(golden, "expected_labels")).value:
        conversion.refuse(labels, "expected_labels", "They are for classifiers that the goldens do not hold.")
    # DeepEval never gives these to the agent, so teams keep answers and grading notes in them.
    own = mapping(_data(golden, "additional_metadata")) | mapping(_data(golden, "custom_column_key_values"))
    context, found = split_references(
        own, lambda key, value: may_name_reference(key) or as_reference(value) == draft.get("expected")
    )
    for name in found:
        conversion.withhold(name)
    return draft | {
        "context": context,
        "expected_tool_calls": [_call(tool) for tool in each(_data(golden, "expected_tools"))] or None,
        "checks": [*draft.get("checks", ()), *_expectations(_data(golden, "expectations"))],
    }


def _single(golden: LocatedValue) -> Draft:
    asked = {"input": text(get(golden, "input"))}
    if expected := text(get(golden, "expected_output")):
        return asked | {"expected": expected, "checks": [AGREES]}
    # `context` is the ground truth, so it is for the judge and not for the agent.
    truth = "\n".join(text(fact) for fact in each(get(golden, "context")))
    return asked | ({"expected": truth, "checks": [{"type": "hallucination"}]} if truth else {})


def _conversation(golden: LocatedValue, scenario: str) -> Draft:
    said = [{key: text(get(turn, key)) for key in ("role", "content")} for turn in each(_data(golden, "turns"))]
    opening = list(takewhile(lambda message: message["role"] != "user", said))
    turns: list[Draft] = []
    for message in said[len(opening) :]:
        if message["role"] == "user":
            turns.append({"input": message["content"]})
        else:
            turns[-1]["expected"] = message["content"]
    outcome = text(get(golden, "expected_outcome"))
    draft: Draft = {"conversation": opening, "turns": turns}
    if not turns:
        persona = text(get(golden, "user_description"))
        draft["simulated_user"] = {"goal": scenario} | ({"persona": persona} if persona else {})
    return draft | {"rubric": outcome and f"The conversation reaches this outcome: {outcome}"}


def _expectations(given: LocatedValue) -> list[Check]:
    verbs = {"must": "The agent meets this demand", "must_not": "The agent does not do this"}
    return [
        {"type": "llm_judge", "prompt": f"{verb}: {text(demand)}"}
        for key, verb in verbs.items()
        for demand in each(get(given, key))
    ]


def _call(tool: LocatedValue) -> dict[str, Any]:
    if isinstance(tool.value, str):
        return {"name": tool.value}
    arguments = mapping(get(tool, "input_parameters"))
    return {"name": text(get(tool, "name"))} | ({"arguments": arguments} if arguments else {})


def _data(golden: LocatedValue, key: str) -> LocatedValue:
    """Returns a field as data. DeepEval saves some fields as JSON text, even inside a JSON file."""
    given = get(golden, key)
    if not isinstance(given.value, str):
        return given
    return holding(given, read_json_cell(key, given.value, given.locate(())) if given.value.strip() else None)
