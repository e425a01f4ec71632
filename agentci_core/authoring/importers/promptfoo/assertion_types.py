"""Maps each type of promptfoo assertion to the checks that mean the same."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agentci_core.authoring.importers.common import NO_EQUIVALENT, equals, escaped, schema_check, threshold
from agentci_core.authoring.importers.conversion import Check, UnconvertibleError
from agentci_core.authoring.importers.documents import each, get, mapping, number, text
from agentci_core.authoring.importers.promptfoo.patterns import JSON_OBJECT, from_javascript
from agentci_core.authoring.importers.promptfoo.schemas import from_ajv
from agentci_core.authoring.importers.promptfoo.templates import as_text
from agentci_core.suite.readers.source import LocatedValue
from agentci_core.suite.readers.yaml_text import read_yaml

CODE = ("javascript", "python", "ruby")
RAG_CHECKS = {
    "answer-relevance": "answer_relevance",
    "context-faithfulness": "faithfulness",
    "context-recall": "context_recall",
    "context-relevance": "context_precision",
}
_FACTUAL = "The answer does not disagree in any fact with this reference, though it may say more or less: "
_JUST_OVER = 1e-6


@dataclass(frozen=True)
class Assertion:
    """One promptfoo assertion, with helpers that apply its negation and threshold to a check."""

    type: str
    """Its type, without `not-`."""
    negated: bool
    value: LocatedValue
    """Its value, with templates rendered."""
    threshold: LocatedValue
    losses: list[str] = field(default_factory=list)
    """Filled by the conversion: how the checks that it gives differ from the assertion."""

    def check(self, check: Check) -> list[Check]:
        return [check | ({"negate": True} if self.negated else {})]

    def pattern(self, pattern: str, name: str) -> list[Check]:
        return self.check({"type": "regex", "name": f"{'not ' * self.negated}{name}", "pattern": pattern})

    def graded(self, check: Check, default: float | None, margin: float = 0) -> list[Check]:
        """Adds the threshold to a check. A negated check's threshold applies to 1 minus the grade."""
        least = threshold(self.threshold, default)
        if least and self.negated:
            least = {"threshold": round(1 - least["threshold"] + margin, 9)}
        return self.check(check | least)

    @property
    def text(self) -> str:
        if isinstance(self.value.value, list | dict | None):
            raise UnconvertibleError("Its `value` is not one text.")
        return as_text(self.value.value)

    @property
    def texts(self) -> list[str]:
        """Its texts.

        Several are allowed only if it is negated, since promptfoo otherwise takes them as alternatives.
        """
        texts = [as_text(part.value) for part in each(self.value)]
        if not texts or (texts[1:] and not self.negated):
            raise UnconvertibleError("Its `value` is not one text, and checks cannot be alternatives.")
        return texts


def checks_for(assertion: Assertion) -> list[Check]:
    if assertion.type not in _KINDS:
        raise UnconvertibleError(NO_EQUIVALENT)
    return _KINDS[assertion.type](assertion)


def _contains(assertion: Assertion) -> list[Check]:
    form = assertion.type.partition("-")[2]
    if not form:
        wanted: Any = assertion.text
    elif isinstance(assertion.value.value, list):
        wanted = [as_text(part) for part in assertion.value.value]
    else:
        line = re.sub(r'\\(?!["\\])', r"\\\\", assertion.text)
        cells = csv.reader(line.splitlines(), skipinitialspace=True, escapechar="\\")
        wanted = [cell.strip() for row in cells for cell in row if cell.strip()]
    case = {"ignore_case": True} if assertion.type.startswith("i") else {}
    return assertion.check({"type": "contains", form or "value": wanted, **case})


def _equals(assertion: Assertion) -> list[Check]:
    value = assertion.value.value
    if not isinstance(value, dict | list):
        return assertion.check(equals(assertion.text))
    # Negated, a schema lets an answer pass that is no JSON at all, as promptfoo does.
    return assertion.check(schema_check({"const": value}) if assertion.negated else equals(value))


def _is_json(assertion: Assertion) -> list[Check]:
    schema = assertion.value.value
    if isinstance(schema, str):
        schema = next((document.value for document in read_yaml(schema, "")), None)
    if isinstance(schema, dict):
        schema, losses = from_ajv(schema)
        assertion.losses.extend(losses)
    return assertion.check(schema_check(schema))


def _contains_json(assertion: Assertion) -> list[Check]:
    if assertion.value.value:
        raise UnconvertibleError("`json_schema` needs the whole answer to be JSON, not a part of it.")
    return assertion.pattern(JSON_OBJECT, "contains a JSON object")


def _word_count(assertion: Assertion) -> list[Check]:
    value = assertion.value
    least, most = (get(value, "min"), get(value, "max")) if isinstance(value.value, dict) else (value, value)
    low, high = number(least, 0), "" if most.value is None else number(most)
    if not (isinstance(low, int) and isinstance(high, int | str)) or (low, high) == (0, ""):
        raise UnconvertibleError("Its `value` is not a whole number, or `min` and `max`.")
    name = f"{low} words or more" if high == "" else f"{low} to {high} words"
    return assertion.pattern(rf"\A\s*+(?:\S++\s*+){{{low},{high}}}\Z", name)


def _similar(assertion: Assertion) -> list[Check]:
    checks = ({"type": "embedding_similarity", "value": value} for value in assertion.texts)
    return [graded for check in checks for graded in assertion.graded(check, 0.75)]


def _judged(assertion: Assertion) -> list[Check]:
    prompt = (_FACTUAL if assertion.type.endswith("factuality") else "") + assertion.text.strip()
    check = {"type": "llm_judge", "prompt": prompt}
    if assertion.type == "g-eval":
        return assertion.graded(check, 0.7, _JUST_OVER)
    # Only a rubric heeds `threshold`, and at 0 the grader's own yes or no still decides.
    is_scored = assertion.type == "llm-rubric" and assertion.threshold.value
    return assertion.graded(check, None, _JUST_OVER) if is_scored else assertion.check(check)


def _rag(assertion: Assertion) -> list[Check]:
    """Converts a retrieval assertion. promptfoo's default threshold of 0 passes anything, so ours applies instead."""
    return assertion.graded({"type": RAG_CHECKS[assertion.type]}, None, _JUST_OVER)


def _tool(step: LocatedValue, *allowed: str) -> str:
    if not isinstance(step.value, dict):
        return text(step)
    if others := step.value.keys() - {"name", *allowed}:
        raise UnconvertibleError(f"No tool check has `{min(others)}`.")
    return text(get(step, "name"))


def _tool_used(assertion: Assertion) -> list[Check]:
    kind = "tool_not_called" if assertion.negated else "tool_called"
    return [{"type": kind, "name": _tool(step)} for step in each(assertion.value) or [assertion.value]]


def _tool_sequence(assertion: Assertion) -> list[Check]:
    value = assertion.value
    steps, order = (value, "") if isinstance(value.value, list) else (get(value, "steps"), text(get(value, "mode")))
    calls = [_tool(step) for step in each(steps)]
    return assertion.check({"type": "tool_sequence", "calls": calls, "order": order or "in_order"})


def _tool_arguments(assertion: Assertion) -> list[Check]:
    value = assertion.value
    name = _tool(value, "args", "arguments", "mode")
    arguments = mapping(get(value, "args")) or mapping(get(value, "arguments"))
    arguments = {"$exact": arguments} if text(get(value, "mode")) == "exact" else arguments
    return assertion.check({"type": "tool_called", "name": name, "arguments": arguments})


_KINDS: dict[str, Callable[[Assertion], list[Check]]] = {
    **{f"{case}contains{form}": _contains for case in ("", "i") for form in ("", "-any", "-all")},
    **dict.fromkeys(("llm-rubric", "g-eval", "model-graded-closedqa"), _judged),
    **dict.fromkeys(("factuality", "model-graded-factuality"), _judged),
    **dict.fromkeys(("similar", "similar:cosine"), _similar),
    **dict.fromkeys(RAG_CHECKS, _rag),
    "equals": _equals,
    "regex": lambda it: it.check({"type": "regex", "pattern": from_javascript(it.text)}),
    "starts-with": lambda it: it.check({"type": "regex", "pattern": rf"\A{escaped(it.text)}"}),
    "is-json": _is_json,
    "contains-json": _contains_json,
    "word-count": _word_count,
    "latency": lambda it: it.check({"type": "latency", "max_ms": number(it.threshold)}),
    "cost": lambda it: it.check({"type": "cost", "max_usd": number(it.threshold)}),
    "trajectory:tool-used": _tool_used,
    "trajectory:tool-sequence": _tool_sequence,
    "trajectory:tool-args-match": _tool_arguments,
}
