"""Converts `ankora.yaml` with the cases that it names, or one case with the scorers of the config above it."""

from functools import partial
from pathlib import Path
from typing import Any

from agentci_core.authoring.drafts import AGREES
from agentci_core.authoring.importers.common import (
    NO_EQUIVALENT,
    input_fields,
    map_schemas,
    schema_check,
    threshold,
    verbatim,
)
from agentci_core.authoring.importers.conversion import Check, Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import each, get, has, holding, read_items, text
from agentci_core.suite.discovery import expand
from agentci_core.suite.readers.source import LocatedValue

_IGNORED_KEYWORDS = {"format", "const", "multipleOf", "exclusiveMinimum", "exclusiveMaximum", "uniqueItems", "contains"}
_IGNORED_KEYWORDS |= {"allOf", "anyOf", "oneOf", "not", "if", "$ref", "patternProperties", "propertyNames"}
_IGNORED_KEYWORDS |= {"minProperties", "maxProperties", "prefixItems", "dependentRequired"}
_CONFIG_KEYS = ("scorers", "suites", "target")
_CONFIG = "ankora.yaml"
_CASES = "evals/**/*.yaml"


def convert(conversion: Conversion, path: Path) -> None:
    cases = read_items(path)
    if cases and has(cases[0], *_CONFIG_KEYS):
        configs, cases = cases, _read_cases(conversion, cases[0], path)
    else:
        above = (folder / _CONFIG for folder in path.resolve().parents if (folder / _CONFIG).is_file())
        configs = read_items(conversion.reading(file)) if (file := next(above, None)) else []
    if not configs:
        conversion.note(f"No {_CONFIG} names the scorers. A judge compares each answer with the reference.")
    for case in cases:
        with conversion.attempt(case, "case"):
            expected = text(get(case, "reference", "output"))
            checks = [AGREES] if expected and not configs else []
            for scorer in (scorer for config in configs for scorer in each(get(config, "scorers"))):
                with conversion.attempt(scorer, f"scorer {text(get(scorer, 'type'))}"):
                    checks += conversion.valid([_check(conversion, scorer, expected)])
            if get(case, "reference", "tool_calls").value:
                conversion.note("ankora never scored `reference.tool_calls`, so they became no check.")
            messages = [_message(message) for message in each(get(case, "input", "messages"))]
            draft = {"tags": get(case, "metadata", "tags").value} | input_fields(messages or None)
            conversion.add(case, draft | {"expected": expected, "checks": checks}, name=text(get(case, "id")))


def _read_cases(conversion: Conversion, config: LocatedValue, path: Path) -> list[LocatedValue]:
    files: dict[Path, None] = {}
    for pattern in each(get(config, "suites")) or [holding(config, _CASES)]:
        if not (found := expand(text(pattern), path.parent)):
            conversion.refuse(pattern, f"suite {text(pattern)}", "It matches no file.")
        files |= dict.fromkeys(file for file in found if not file.samefile(path))
    return [case for file in files for case in read_items(conversion.reading(file))]


def _note_stricter(conversion: Conversion, schema: dict[str, Any]) -> dict[str, Any]:
    """Notes each keyword of a schema that ankora ignores and AgentCI enforces. The schema is returned unchanged."""
    for keyword in sorted(schema.keys() & _IGNORED_KEYWORDS):
        conversion.note(f"ankora ignores `{keyword}` in a schema. Here it counts, so more answers may fail.")
    return schema


def _message(message: LocatedValue) -> dict[str, object]:
    return {"role": text(get(message, "role")), "content": text(get(message, "content"))}


def _check(conversion: Conversion, scorer: LocatedValue, expected: str) -> Check:
    kind, given = text(get(scorer, "type")), get(scorer, "threshold")
    least = threshold(given, {"llm_judge": 0.7, "embedding_similarity": 0.85}.get(kind, 1))
    match kind:
        case "exact" if get(scorer, "normalize").value is False:
            return verbatim(expected)
        case "exact":
            return {"type": "exact", "value": expected, "ignore_case": True}
        case "regex":
            return {"type": "regex", "pattern": text(get(scorer, "pattern"))}
        case "json_schema":
            schema = get(scorer, "schema").value or get(scorer, "json_schema").value
            return schema_check(map_schemas(schema, partial(_note_stricter, conversion)))
        case "embedding_similarity":
            return {"type": "embedding_similarity", "value": expected} | least
        case "llm_judge":
            return {"type": "llm_judge", "prompt": text(get(scorer, "rubric"))} | least
    raise UnconvertibleError(NO_EQUIVALENT)
