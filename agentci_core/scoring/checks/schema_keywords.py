"""Replaces the keywords of JSON Schema that could outrun a check's time limit, or that misjudge decimals."""

import math
import re
import sys
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache
from types import SimpleNamespace
from typing import Any

from jsonschema import ValidationError, validators

from agentci_core.support.patterns import is_timed, keep_time, search

_BRANCHING = ("$ref", "$dynamicRef", "$recursiveRef", "items")


@cache
def timed_validator(draft: Any) -> Any:
    """`draft` is one of jsonschema's validator classes, and so is the result."""
    _time_property_patterns()
    keywords = {name: _timed(keyword) for name, keyword in draft.VALIDATORS.items() if name in _BRANCHING}
    keywords |= {"pattern": _pattern, "uniqueItems": _unique_items}
    keywords |= {name: _multiple_of for name in ("multipleOf", "divisibleBy") if name in draft.VALIDATORS}
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
    """Alternatives that refer to each other take exponential time on a deep answer."""

    def check(*arguments: Any) -> Any:
        keep_time("The schema")
        return keyword(*arguments)

    return check


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and search(pattern, instance) is None:
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _multiple_of(validator: Any, step: float, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """Divides the numbers as they were written. In binary floating point, 19.99 is no multiple of 0.01."""
    if validator.is_type(instance, "number") and (
        instance in (math.inf, -math.inf) or Fraction(str(instance)) % Fraction(str(step))
    ):
        yield ValidationError(f"{instance!r} is not a multiple of {step}")


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """By hashing, where jsonschema compares every object with every other."""
    if wanted and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError(f"{instance!r} has non-unique elements")


def _hashable(value: Any) -> object:
    if isinstance(value, dict):
        return frozenset((key, _hashable(part)) for key, part in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value  # true is not 1


def _time_property_patterns() -> None:
    """`extend` cannot reach the helpers that match `patternProperties` for the keywords on the remaining properties.

    So jsonschema gets a `re` that differs only during a check. If a release drops `re`, only this limit is lost.
    """
    timed_re = SimpleNamespace(**vars(re) | {"search": _search})
    for name, module in sys.modules.copy().items():
        if name.startswith("jsonschema.") and vars(module).get("re") is re:
            vars(module)["re"] = timed_re


def _search(pattern: Any, string: str, flags: int = 0) -> Any:
    if is_timed() and isinstance(pattern, str) and not flags:
        return search(pattern, string)
    return re.search(pattern, string, flags)
