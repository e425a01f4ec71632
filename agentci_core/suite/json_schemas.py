"""Generates the JSON Schemas for editors from the models and the checks. They allow what the loader allows."""

import ast
import inspect
import json
from functools import cache
from itertools import pairwise
from textwrap import dedent
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import core_schema

from agentci_core.model.config import Config
from agentci_core.model.scenario import Check, Scenario, Turn
from agentci_core.scoring.checks import registry
from agentci_core.suite.aadi import Workers

Schema = dict[str, Any]

_DRAFT = "http://json-schema.org/draft-07/schema#"  # the newest that every editor reads
_TEXT = ["string", "number", "boolean"]


@cache
def schema_text(kind: str) -> str:
    """Returns the text of the schema for `kind`, which is `config` or `scenarios`."""
    schema = _config() if kind == "config" else _scenarios()
    return _format({"$schema": _DRAFT, "title": f"AgentCI {kind}", **schema}) + "\n"


def _format(value: Any, indent: str = "") -> str:
    """Formats JSON with one line for each key or definition. Users commit it, and full indentation takes thousands."""
    if not isinstance(value, dict) or len(indent) == 4:
        return json.dumps(value)
    lines = (f"{indent}  {json.dumps(key)}: {_format(part, f'{indent}  ')}" for key, part in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _config() -> Schema:
    definitions = _definitions(Config)
    config: Schema = definitions.pop("Config")
    _accept(config, "version", {"enum": [1, "1", None]})
    _accept(config, "checks", _or_null(_one_or_many(_ref(Check))))
    for key, other in Workers.model_json_schema(schema_generator=_LenientSchema)["properties"].items():
        config["properties"][key] = other | {"description": "agentci-aadi's way to set `concurrency`."}
    return config | {"$defs": definitions}


def _scenarios() -> Schema:
    definitions = _definitions(Scenario)
    scenario = definitions["Scenario"]
    del scenario["required"]
    scenario["description"] = "An input for the agent, with what a good answer must satisfy."
    _accept(scenario, "scenario_id", _or_null({"type": _TEXT}))
    for key, meaning in {
        "input": "What the user says.",
        "difficulty": "A label. `hard` becomes the tag `difficulty:hard`.",
    }.items():
        scenario["properties"][key] = _or_null({"type": _TEXT}) | {"description": meaning}
    return _one_or_many(_ref(Scenario)) | {"$defs": definitions}


def _accept(model: Schema, key: str, values: Schema) -> None:
    """Replaces what a model's key accepts, and keeps the key's description."""
    description = model["properties"][key].get("description")
    model["properties"][key] = values | ({"description": description} if description else {})


def _definitions(top: type[BaseModel]) -> Schema:
    """Returns the definitions of `top`, of the models inside it, and of every type of check."""
    kinds = {name: kind for name in registry.names() if (kind := registry.find(name))}
    _, schema = models_json_schema(
        [(each, "validation") for each in (top, *kinds.values())], schema_generator=_LenientSchema
    )
    definitions: Schema = schema["$defs"]
    for kind in kinds.values():
        check = definitions[kind.__name__]
        if "tool" in check.get("required", ()):
            check["required"].remove("tool")
            check["anyOf"] = [{"required": ["tool"]}, {"required": ["name"]}]
        if "schema" in check["properties"]:
            check["properties"]["schema"] = {
                "type": ["object", "string", "null"],
                "description": "A JSON Schema, written in place, or the name of its file.",
            }
    # With `if`, an editor offers the keys of the one type, and reports its mistakes alone.
    definitions["Check"] = {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"enum": list(kinds)}},
        "allOf": [
            {"if": {"required": ["type"], "properties": {"type": {"const": name}}}, "then": _ref(kind)}
            for name, kind in kinds.items()
        ],
    }
    return definitions


class _LenientSchema(GenerateJsonSchema):
    """Allows what `validation.validate` repairs, and each model's one-line form."""

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        return super().str_schema(schema) | {"type": _TEXT}

    def list_schema(self, schema: core_schema.ListSchema) -> Schema:
        many = super().list_schema(schema)
        return {"anyOf": [many, many["items"]]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Schema:
        given = super().default_schema(schema)
        default = given.pop("default", None)
        return _or_null(given) | ({} if default in (None, "") else {"default": default})

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        model, result = schema["cls"], super().model_schema(schema)
        del result["title"]
        for key, text in _field_docs(model).items():
            if key in result["properties"]:
                result["properties"][key]["description"] = text
        return result | {"type": ["object", *_TEXT]} if _has_short_form(model) else result

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _has_short_form(model: type[BaseModel]) -> bool:
    try:
        return model is Turn or bool(model.model_validate("text"))
    except ValidationError:
        return False


def _field_docs(model: type[BaseModel]) -> dict[str, str]:
    """Reads the docstrings of a model's fields from its source. Having pydantic do so would slow every start-up."""
    docs: dict[str, str] = {}
    for base in reversed(model.__mro__):
        docs |= _own_docs(base) if base.__module__.startswith("agentci_core.") else {}
    return docs


@cache
def _own_docs(model: type) -> dict[str, str]:
    (definition,) = ast.parse(dedent(inspect.getsource(model))).body
    assert isinstance(definition, ast.ClassDef)
    docs = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docs[name] = text
    return docs


def _ref(model: type[BaseModel]) -> Schema:
    return {"$ref": f"#/$defs/{model.__name__}"}


def _one_or_many(item: Schema) -> Schema:
    return {"anyOf": [{"type": "array", "items": item}, item]}


def _or_null(schema: Schema) -> Schema:
    null = {"type": "null"}
    if "type" in schema and not schema.keys() & {"enum", "const"}:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return schema | {"type": [*types, "null"]}
    choices = schema["anyOf"] if schema.keys() == {"anyOf"} else [schema]
    return {"anyOf": choices if null in choices else [*choices, null]}
