"""Builds the inputs and checks that several formats have in common."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from agentci_core.authoring.importers.conversion import Check, UnconvertibleError
from agentci_core.authoring.importers.documents import number
from agentci_core.authoring.importers.right_answers import holds_reference, split_references
from agentci_core.authoring.scenario_file import Draft
from agentci_core.suite.readers.source import LocatedValue

NO_EQUIVALENT = "No check means the same. A `python` check can take its place."
NEVER_FAILS = "It could never fail."
_SUBSCHEMAS = {"items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"}
_SUBSCHEMAS |= {"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
_NAMED_SUBSCHEMAS = {"properties", "patternProperties", "definitions", "$defs", "dependencies"}
_MESSAGE_NAME = re.compile(r"(?i)(user_?)?(input|prompt|query|question|message|text|request|utterance|inquiry|task)")


def input_fields(value: Any, expected: str | None = None) -> Draft:
    """Turns a function's input into a scenario's. Named arguments go in `context`, from where the agent gets them."""
    if is_conversation(value):
        is_plain = len(value) == 1 and value[0] == {"role": "user", "content": str(value[0].get("content"))}
        return {"input": value[0]["content"]} if is_plain else {"conversation": value}
    if isinstance(value, dict) and is_conversation(value.get("messages")):
        return input_fields(value["messages"]) | {
            "context": {key: part for key, part in value.items() if key != "messages"}
        }
    if isinstance(value, dict) and value:
        given, _ = split_references(value, partial(holds_reference, expected=expected))
        said = given[key] if (key := message_key(given)) else json.dumps(given, ensure_ascii=False, sort_keys=True)
        return {"input": said, "context": value}
    return {"input": value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)}


def message_key(arguments: dict[str, Any]) -> str | None:
    """Returns the name of the argument that holds the user's message, if exactly one does."""
    texts = [key for key, part in arguments.items() if isinstance(part, str) and part]
    named = [key for key in texts if _MESSAGE_NAME.fullmatch(key) or len(arguments) == 1]
    return named[0] if len(named) == 1 else None


def is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(m, dict) and "role" in m for m in value)


def escaped(text: str) -> str:
    """Escapes text for a regex. Unlike `re.escape`, it leaves spaces alone, so the pattern stays readable."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def verbatim(text: str) -> Check:
    """Builds a check that the answer is this text. Unlike `exact`, it counts the white space around the answer."""
    return {"type": "regex", "pattern": rf"\A{escaped(text)}\Z"}


def equals(value: Any) -> Check:
    """Builds a check that the answer equals a text or JSON data."""
    if not isinstance(value, str):
        return {"type": "json_path", "path": "$", "value": value}
    return {"type": "exact", "value": value} if value == value.strip() else verbatim(value)


def schema_check(schema: Any) -> Check:
    """Builds a check that the answer fits a JSON Schema, or without one that it is JSON."""
    if not isinstance(schema, dict | None):
        raise UnconvertibleError("Its schema is not a mapping.")
    any_json = {"type": ["object", "array", "string", "number", "boolean", "null"]}
    return {"type": "json_schema", "schema": schema or any_json}


def map_schemas(schema: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """Applies `change` to a copy of a schema and of each schema in it. A property named `format` is no keyword."""
    if not isinstance(schema, dict):
        return [map_schemas(part, change) for part in schema] if isinstance(schema, list) else schema
    copy = dict(schema)
    for key, part in schema.items():
        if key in _SUBSCHEMAS:
            copy[key] = map_schemas(part, change)
        elif key in _NAMED_SUBSCHEMAS and isinstance(part, dict):
            copy[key] = {name: map_schemas(inner, change) for name, inner in part.items()}
    return change(copy)


def threshold(given: LocatedValue, default: float | None = None) -> Check:
    """Returns a graded check's `threshold` setting. It is empty if none is given, so `baselines.min_score` applies."""
    if given.value is None and default is None:
        return {}
    return {"threshold": read_threshold(given, default)}


def read_threshold(given: LocatedValue, default: float | None = None) -> float:
    """Reads a threshold, and refuses one that every answer would reach."""
    if (least := number(given, default)) <= 0:
        raise UnconvertibleError(f"Its threshold is {least:g}. {NEVER_FAILS}")
    return least


def weighted(check: Check, weight: float) -> Check:
    return check if weight == 1 else check | {"weight": weight}
