"""Reads promptfoo tests from a sheet. A column is a variable, unless its name starts with two underscores."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from agentci_core.authoring.importers.documents import holding, read_rows
from agentci_core.authoring.importers.promptfoo.references import FILE, is_code
from agentci_core.suite.readers.csv_text import NoHeaderError
from agentci_core.suite.readers.source import LocatedValue

# Any other cell is a text that the answer must equal, colon and all.
_TYPES = (
    r"i?contains(?:-all|-any)?|(?:is|contains)-(?:json|html|sql|xml)|is-refusal|is-valid-[a-z-]+|equals|regex"
    r"|starts-with|word-count|similar(?::(?:cosine|dot|euclidean))?|latency|cost|javascript|python|ruby|webhook"
    r"|llm-rubric|(?:agent|search)-rubric|g-eval|factuality|model-graded-[a-z]+|answer-relevance|classifier"
    r"|(?:context|conversation)-(?:faithfulness|recall|relevance)|moderation|guardrails|finish-reason|pi|bleu|gleu"
    r"|meteor|rouge-n|levenshtein|perplexity(?:-score)?|tool-call-f1|skill-used|trace-[a-z-]+|trajectory:[a-z-]+"
)
_ASSERTION = re.compile(rf"((?:not-)?(?:{_TYPES})|(?:grade|fn|eval)(?=:))(?:\(([0-9.]+)\))?(?::(.*))?", re.DOTALL)
_ALIASES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_SETTING = re.compile(r"__config:__expected([0-9]*):threshold")
_SIMILAR_IN_A_CELL = 0.8


def read_sheet(path: Path, variables: Collection[str]) -> list[LocatedValue]:
    """Reads each row as a test. `variables` are those that the prompts use, and help to find the header."""
    by_lower_case = {name.lower(): name for name in variables}

    def column(title: str) -> str | None:
        if title.startswith("__"):
            return title.lower()
        return title if title in variables else by_lower_case.get(title.lower())

    try:
        rows = read_rows(path, column)
    except NoHeaderError:
        if variables:
            raise
        rows = read_rows(path, None)  # nothing marks the header, so it comes first
    return [holding(row, _test(row.value)) for row in rows]


def _test(row: dict[str, str]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "options": {}, "metadata": {}}
    test["assert"] = [_assertion(cell) for name, cell in row.items() if name.startswith("__expected") and cell]
    for name, cell in row.items():
        if not name.startswith("__"):
            test["vars"][name] = cell
        elif not cell or name.startswith("__expected") or name == "__metric":
            continue
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = f"{cell} " if name == "__prefix" else f" {cell}"  # cells come trimmed
        elif name.startswith("__metadata:"):
            key = name.partition(":")[2].replace("conversationid", "conversationId")
            test["metadata"][key.removesuffix("[]")] = re.split(r"\s*,\s*", cell) if key.endswith("[]") else cell
        elif setting := _SETTING.fullmatch(name):
            for assertion in test["assert"][int(setting[1] or 1) - 1 :][:1]:
                assertion["threshold"] = cell
        else:
            test[name[2:].replace("provideroutput", "providerOutput")] = cell
    return test


def _assertion(cell: str) -> dict[str, Any]:
    """Parses an `__expected` cell, such as `similar(0.8): text`."""
    if cell.startswith(FILE) and is_code(cell):
        return {"type": "python" if ".py" in cell else "javascript"}
    if not (match := _ASSERTION.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind, threshold, value = match.groups()
    default = _SIMILAR_IN_A_CELL if kind.endswith("similar") else None
    return {"type": _ALIASES.get(kind, kind), "value": value and value.strip(), "threshold": threshold or default}
