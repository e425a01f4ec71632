"""Replaces the keywords of JSON Schema that could outrun a check's time limit, or that misjudge decimals."""

import math
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any

from jsonschema import ValidationError, validators

from agentci_core.support.patterns import keep_time, search

_BRANCHING = ("$ref", "$dynamicRef", "$recursiveRef", "items")
_ESCAPE_OR_SET = r"\\.|\[\^?\]?(?:\\.|[^]\\])*+\]"


@cache
def timed_validator(draft: Any) -> Any:
    """Extends one of jsonschema's validator classes with the keywords of this module."""
    keywords = {name: _timed(keyword) for name, keyword in draft.VALIDATORS.items() if name in _BRANCHING}
    keywords |= {"pattern": _pattern, "patternProperties": _pattern_properties, "uniqueItems": _unique_items}
    keywords["additionalProperties"] = _with_timed_patterns(draft.VALIDATORS["additionalProperties"])
    keywords |= {name: _multiple_of for name in ("multipleOf", "divisibleBy") if name in draft.VALIDATORS}
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def is_linear(pattern: str) -> bool:
    """Tells whether Python's `re` surely matches `pattern` in linear time, so that it needs no time limit.

    jsonschema matches `patternProperties` with `re` for `unevaluatedProperties`, and has no public way to change that.
    """
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError):
        return False
    structure = re.sub(_ESCAPE_OR_SET, "a", pattern)
    repeats = len(re.findall("[*+{]", structure))
    is_anchored = structure.startswith("^") and "|" not in re.sub(r"\([^()]*\)", "", structure)
    return not re.search(r"\)[*+{]", structure) and repeats <= (1 if is_anchored else 0)


def _timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a keyword check the time limit. Alternatives that refer to each other take exponential time."""

    def check(*arguments: Any) -> Any:
        keep_time("The schema")
        return keyword(*arguments)

    return check


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and search(pattern, instance) is None:
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, patterns: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, dict):
        for pattern, subschema in patterns.items():
            for key, value in instance.items():
                if search(pattern, key) is not None:
                    yield from validator.descend(value, subschema, path=key, schema_path=pattern)


def _with_timed_patterns(additional_properties: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps that keyword, so that it gets the keys that `patternProperties` matches as plain `properties`."""

    def check(validator: Any, subschema: Any, instance: Any, schema: Any) -> Any:
        if isinstance(instance, dict) and (patterns := schema.get("patternProperties")):
            matched = [key for key in instance if any(search(pattern, key) is not None for pattern in patterns)]
            schema = {"properties": dict.fromkeys([*schema.get("properties", ()), *matched], True)}
        return additional_properties(validator, subschema, instance, schema)

    return check


def _multiple_of(validator: Any, step: float, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """Divides the numbers as they were written. In binary floating point, 19.99 is no multiple of 0.01."""
    if validator.is_type(instance, "number") and (
        instance in (math.inf, -math.inf) or Fraction(str(instance)) % Fraction(str(step))
    ):
        yield ValidationError(f"{instance!r} is not a multiple of {step}")


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """Finds duplicates by hashing. jsonschema compares every object with every other."""
    if wanted and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError(f"{instance!r} has non-unique elements")


def _hashable(value: Any) -> object:
    if isinstance(value, dict):
        return frozenset((key, _hashable(part)) for key, part in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value  # true is not 1
