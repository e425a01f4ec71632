"""Writes docs/reference.md and the editors' schemas from the code: `python3 dev.py docs`.

Commands and flags come from click, the Action's inputs and outputs from action.yml, and keys from the pydantic models.
A key's description is its field's docstring, read through the JSON Schemas so that editors show the same words.
"""

import inspect
import json
import typing

import click
import yaml
from pydantic import BaseModel

from agentci_core.cli.main import agentci
from agentci_core.model.config import (
    Baselines,
    Config,
    HttpAgent,
    Limits,
    McpAgent,
    ModelAgent,
    MustPass,
    Triggers,
    Variant,
)
from agentci_core.model.judges import Judges, ListedPrice, ModelRef
from agentci_core.model.mocks import ToolMock
from agentci_core.model.scenario import (
    Criterion,
    ExpectedCall,
    HttpRequest,
    Message,
    Rubric,
    Scenario,
    SimulatedUser,
    Turn,
)
from agentci_core.scoring.checks import registry
from agentci_core.scoring.checks.base import LocalCheck
from agentci_core.suite.json_schemas import schema_text
from tests.docs.shell import leaves
from tests.helpers.parts import ROOT

PAGE = ROOT / "docs" / "reference.md"
SCHEMAS = ("config", "scenarios")
INTRODUCTION = """\
# Reference

<!-- Written by `python3 dev.py docs`. Change the code's help texts and docstrings, and not this file. -->

Use this page to look up a [command or flag](#commands), a [config key](#config-keys), a [scenario key](#scenario-keys),
a [type of check](#check-types), or one of [the Action's inputs and outputs](#the-actions-inputs-and-outputs).
It is generated from the code. [Configuration](configuration.md) explains how to set and override keys, and
[the verdict](verdict.md#exit-codes) lists the exit codes.
"""
MAIN_KEYS = ("scenario_id", "input", "name", "model", "tool")
KEY_COLUMNS = ("Key", "Default", "Meaning")

# Each section has a title, and the models whose keys it lists, with the prefix under which users write those keys.
CONFIG_SECTIONS = {
    "The suite and its agent": {Config: ""},
    "An HTTP agent": {HttpAgent: "agent_http."},
    "An MCP server": {McpAgent: "agent_mcp."},
    "A model as the agent": {ModelAgent: "agent_model."},
    "Baselines": {Baselines: "baselines."},
    "Rules for a run": {MustPass: "must_pass.", Limits: "limits.", Triggers: "triggers."},
    "Judges": {Judges: "judges."},
    "A model": {ModelRef: ""},
    "A price": {ListedPrice: ""},
    "A variant": {Variant: "variants.NAME."},
}
SCENARIO_SECTIONS = {
    "A scenario": {Scenario: "", HttpRequest: "http."},
    "A rubric": {Rubric: "", Criterion: "criteria[]."},
    "A message": {Message: ""},
    "A turn": {Turn: ""},
    "A simulated user": {SimulatedUser: ""},
    "An expected tool call": {ExpectedCall: ""},
    "A mock": {ToolMock: ""},
}


def page():
    return "\n".join([INTRODUCTION, *_commands(), *_keys(), *_checks(), *_action()])


def _table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "".join("| " + " | ".join(_one_line(cell).replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def _one_line(text):
    return " ".join(text.split())


def _commands():
    commands = dict(leaves(agentci))
    shared = _shared_flags(commands)
    yield "## Commands\n"
    yield "Several commands share the following flags. Each command's section says which of them it takes.\n"
    yield _table(("Flag", "Meaning"), shared)
    for name, command in commands.items():
        context = click.Context(command, info_name=name)
        usage = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
        flags = _flags(command)
        yield f"### `{name}`\n"
        if usage:
            yield f"Usage: `{' '.join([name, *usage])}`\n"
        yield _one_line(command.help) + "\n"
        if own := [row for row in flags if row not in shared]:
            yield _table(("Flag", "Meaning"), own)
        if names := [f"`{flags[row]}`" for row in shared if row in flags]:
            yield f"Shared flags: {', '.join(names)}.\n"


def _flags(command):
    """Maps the table row of each of a command's flags to the flag's long name."""
    context = click.Context(command)
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    records = {each.get_help_record(context): max(each.opts, key=len) for each in options}
    return {(f"`{usage}`", meaning): name for (usage, meaning), name in records.items()}


def _shared_flags(commands):
    """Finds the flags of `eval` that at least three other commands describe in the same words."""
    every = [_flags(command) for command in commands.values()]
    return [row for row in _flags(commands["agentci eval"]) if sum(row in flags for flags in every) > 3]


def definitions():
    """Returns the JSON Schema of every model that users write, by its class name."""
    config, scenarios = (json.loads(schema_text(kind)) for kind in SCHEMAS)
    return config["$defs"] | scenarios["$defs"] | {"Config": config}


def _keys():
    schemas = definitions()
    for title, sections in {"Config keys": CONFIG_SECTIONS, "Scenario keys": SCENARIO_SECTIONS}.items():
        yield f"## {title}\n"
        for heading, models in sections.items():
            rows = [row for model, prefix in models.items() for row in _key_rows(model, schemas, prefix)]
            yield f"### {heading}\n"
            if len(models) == 1 or Rubric in models:
                yield _summary(next(iter(models))) + "\n"
            yield _table(KEY_COLUMNS, rows)


def _summary(model):
    return _one_line((model.__doc__ or "").partition("\n\n")[0])


def _key_rows(model, schemas, prefix=""):
    schema = schemas[model.__name__]
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    # The schema also has the shorthands, such as `input`, that the loader turns into other keys.
    keys = dict.fromkeys([*fields, *schema["properties"]])
    for key in sorted(keys, key=lambda key: _position(model, key)):
        field = fields.get(key)
        default = "required" if key in schema.get("required", ()) else _default(field)
        yield f"`{prefix}{key}`", default, schema["properties"][key].get("description", "") + _choices(field)


def _position(model, key):
    """Sorts the keys that say what a mapping is about first, then the model's own keys, then those that it inherits."""
    is_own = key in inspect.get_annotations(model)
    return key not in MAIN_KEYS or model is Config, not is_own


def _default(field):
    if field is None or field.is_required() or field.default_factory_takes_validated_data:
        return ""
    value = field.get_default(call_default_factory=True)
    if isinstance(value, ModelRef):
        value = value.model
    if isinstance(value, BaseModel) or value in (None, "", [], {}):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _choices(field):
    values = _literals(field.annotation) if field else []
    return f" Values: {', '.join(f'`{value}`' for value in values)}." if len(values) > 1 else ""


def _literals(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [value for part in typing.get_args(annotation) for value in _literals(part)]


def _checks():
    schemas = definitions()
    shared = {f"`{key}`" for key in LocalCheck.model_fields}
    yield "## Check types\n"
    yield "Every check takes these keys, except that a check that a model grades has no `turn`.\n"
    rows = _key_rows(registry.find("exact"), schemas)
    yield _table(KEY_COLUMNS, [row for row in rows if row[0] in shared - {"`type`"}])
    for name in registry.names():
        kind = registry.find(name)
        yield f"### `{name}`\n"
        yield _summary(kind) + "\n"
        if own := [row for row in _key_rows(kind, schemas) if row[0] not in shared]:
            yield _table(KEY_COLUMNS, own)


def _action():
    action = yaml.safe_load((ROOT / "action.yml").read_text(encoding="utf-8"))
    inputs = [
        (f"`{name}`", spec["default"] and f"`{spec['default']}`", spec["description"])
        for name, spec in action["inputs"].items()
    ]
    yield "## The Action's inputs and outputs\n"
    yield _table(("Input", "Default", "Meaning"), inputs)
    yield _table(
        ("Output", "Meaning"), [(f"`{name}`", spec["description"]) for name, spec in action["outputs"].items()]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    for kind in SCHEMAS:
        (ROOT / "schemas" / f"{kind}.json").write_text(schema_text(kind), encoding="utf-8")
