"""Validates what the user wrote against a model, and turns pydantic's errors into ones with file, line and fix."""

import json
from collections.abc import Collection, Iterator
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from agentci_core.redaction import excerpt
from agentci_core.suite.readers.source import Keys, LocatedValue
from agentci_core.suite.suggest import nearest, suggest
from agentci_core.support.errors import InputError, InvalidValueError

Model = TypeVar("Model", bound=BaseModel)

_MAPPING = "a mapping of keys to values"
_WANTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number, with a decimal point and no unit",
    "finite_number": "a finite number",
    "literal_error": "{expected}",
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "less than {lt:g}",
    "less_than_equal": "at most {le:g}",
    "string_too_long": "at most {max_length} characters long",
}


def validate(
    model: type[Model], written: LocatedValue, *, context: Any = None, also_known: Collection[str] = ()
) -> Model:
    """Reads `written` as `model`, or raises InputError.

    A value with only one possible reading is repaired, and `written.value` is updated. `also_known` lists top-level
    keys that the model lacks but an error may suggest.
    """
    while True:
        try:
            return model.model_validate(written.value, context=context)
        except ValidationError as error:
            problems = [(_keys(written.value, problem), problem) for problem in error.errors(include_url=False)]
        written.value = _unshared(written.value)
        # A union reports one value once for each of its types. The first type decides.
        repaired: list[Keys] = []
        for keys, problem in problems:
            is_repaired = repaired and keys[: len(repaired[-1])] == repaired[-1]
            if not is_repaired and _repair(written, keys, problem):
                repaired.append(keys)
        if not repaired:
            raise _explain(model, written, problems, also_known)


def dotted(keys: Keys) -> str:
    """Formats keys for a message, as in `checks[0].value`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")


def describe(value: Any) -> str:
    """Describes a value briefly, for a message."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return json.dumps(excerpt(value, 60) if isinstance(value, str) else value, ensure_ascii=False)


def _unshared(value: Any) -> Any:
    """Copies a value so that no two places hold the same list or mapping, as they do after a YAML alias."""
    if isinstance(value, dict):
        return {key: _unshared(part) for key, part in value.items()}
    return [_unshared(part) for part in value] if isinstance(value, list) else value


def _keys(value: Any, problem: ErrorDetails) -> Keys:
    """Returns pydantic's location of a problem without the names of union members, which the user never wrote."""
    keys = []
    for key in problem["loc"]:
        if (isinstance(value, dict) and key in value) or (isinstance(value, list) and key in range(len(value))):
            value = value[key]  # type: ignore[index]
            keys.append(key)
    return tuple(keys)


def _repair(written: LocatedValue, keys: Keys, problem: ErrorDetails) -> bool:
    """Drops a null, reads a number as text, or wraps a lone item in a list. Returns whether it changed anything."""
    kind, value = problem["type"], problem["input"]
    if not keys or kind == "extra_forbidden" or written.part(*keys).value != value:
        return False
    parent = written.part(*keys[:-1]).value
    if value is None and isinstance(parent, dict):
        del parent[keys[-1]]
    elif kind == "string_type" and isinstance(value, int | float):
        parent[keys[-1]] = written.locate(keys).spelling or json.dumps(value)
    elif kind == "list_type" and len(problem["loc"]) == len(keys) and value is not None:
        parent[keys[-1]] = [value]
    else:
        return False
    return True


def _explain(
    model: type[BaseModel],
    written: LocatedValue,
    problems: list[tuple[Keys, ErrorDetails]],
    also_known: Collection[str],
) -> InputError:
    """Picks the most telling of the problems, and builds its error."""
    # A misspelt key also shows as a missing one, and the deepest of a union's complaints is the apt one.
    keys, problem = min(problems, key=lambda pair: (pair[1]["type"] != "extra_forbidden", -len(pair[0])))
    kind, details = problem["type"], problem.get("ctx", {})
    named = keys or problem["loc"][:1]  # a model may have gathered the value from other keys
    subject = f"`{dotted(named)}`" if named else "This"
    if kind == "extra_forbidden":
        missing = [str(p["loc"][-1]) for k, p in problems if p["type"] == "missing" and k == keys[:-1]]
        fix = _suggest_key(model, keys, missing, () if keys[:-1] else also_known)
        return written.error(keys, f"Unknown key `{excerpt(dotted(keys), 100)}`.", fix)
    if kind == "missing":
        return written.error(keys, f"`{dotted((*keys, problem['loc'][-1]))}` is missing.", "Add it.")
    if kind in ("too_short", "string_too_short"):
        return written.error(keys, f"{subject} is empty.", "Give it a value.")
    if kind in _WANTED:
        wanted = _WANTED[kind].format(**details)
        return written.error(keys, f"{subject} cannot be {describe(problem['input'])}.", f"Make it {wanted}.")
    if isinstance(cause := details.get("error"), InvalidValueError):
        return written.error(keys, f"{subject} {cause.why}", cause.fix)
    return written.error(keys, f"{subject} is wrong: {cause or problem['msg']}", "Correct it.")


def _suggest_key(model: type[BaseModel], keys: Keys, missing: list[str], also_known: Collection[str]) -> str:
    """Writes the fix for an unknown key: a similar key, its proper section, or a key that is missing."""
    section = tuple(key for key in keys[:-1] if isinstance(key, str))
    everywhere = list(_known_keys(model, ()))
    here = [known[-1] for known in everywhere if known[:-1] == section]
    fix = suggest(str(keys[-1]), [*here, *also_known])
    if nearest(str(keys[-1]), [*here, *also_known]):
        return fix
    if elsewhere := [known for known in everywhere if keys[-1] in (known[-1], dotted(known))]:
        *parents, key = min(elsewhere, key=len)
        return f"Put `{key}` " + (f"under `{dotted(tuple(parents))}`." if parents else "at the top level.")
    return f"Did you mean `{missing[0]}`?" if missing else fix


def _known_keys(annotation: Any, prefix: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yields the path of every key that a model allows, down to four levels."""
    if isinstance(fields := getattr(annotation, "model_fields", None), dict) and len(prefix) < 4:
        for name, field in fields.items():
            keys = (*prefix, field.alias or name)
            yield keys
            yield from _known_keys(field.annotation, keys)
    for argument in get_args(annotation):
        yield from _known_keys(argument, prefix)
