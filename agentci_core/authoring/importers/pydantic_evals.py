"""Converts a pydantic-evals dataset, in YAML or JSON."""

from datetime import timedelta
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from agentci_core.authoring.importers.common import NO_EQUIVALENT, equals, input_fields, schema_check
from agentci_core.authoring.importers.conversion import Check, Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import each, get, holding, number, read_items, text
from agentci_core.suite.readers.source import LocatedValue

_FIRST_ARGUMENT = {
    "Equals": "value",
    "Contains": "value",
    "MaxDuration": "seconds",
    "LLMJudge": "rubric",
    "MaxToolCalls": "max_calls",
    "ToolCorrectness": "expected_tools",
}


def convert(conversion: Conversion, path: Path) -> None:
    for dataset in read_items(path):
        for evaluator in each(get(dataset, "report_evaluators")):
            conversion.refuse(evaluator, f"report evaluator {_name(evaluator)}", "It analyses a whole run.")
        for case in each(get(dataset, "cases")):
            with conversion.attempt(case, "case"):
                expected, checks = get(case, "expected_output"), []
                for evaluator in [*each(get(case, "evaluators")), *each(get(dataset, "evaluators"))]:
                    with conversion.attempt(evaluator, f"evaluator {_name(evaluator)}"):
                        checks += conversion.valid(_checks(evaluator, expected))
                draft = input_fields(get(case, "inputs").value, text(expected)) | {
                    "expected": text(expected),
                    "checks": checks,
                }
                conversion.add(case, draft, name=text(get(case, "name")))


def _name(evaluator: LocatedValue) -> str:
    is_call = isinstance(evaluator.value, dict) and len(evaluator.value) == 1
    return next(iter(evaluator.value)) if is_call else text(evaluator)


def _checks(evaluator: LocatedValue, expected: LocatedValue) -> list[Check]:
    name = _name(evaluator)
    given = get(evaluator, name) if isinstance(evaluator.value, dict) else holding(evaluator, None)
    if not isinstance(given.value, dict):
        given = holding(given, {_FIRST_ARGUMENT.get(name, ""): given.value})
    match name:
        case "EqualsExpected":  # pydantic-evals too passes over a case that expects nothing
            return [] if expected.value is None else [equals(expected.value)]
        case "Equals" if "value" in given.value:
            return [equals(given.value["value"])]
        case "Contains":
            return [_contains(given, expected)]
        case "MaxDuration":
            return [{"type": "latency", "max_ms": _seconds(get(given, "seconds")) * 1000}]
        case "LLMJudge" if get(given, "assertion").value is False:
            raise UnconvertibleError("It gives a score and asserts nothing.")
        case "LLMJudge":
            return [{"type": "llm_judge", "prompt": text(get(given, "rubric"))}]
        case "MaxToolCalls" if get(given, "include_failed").value is not False:
            return [{"type": "max_tool_calls", "max": number(get(given, "max_calls"))}]
        case "ToolCorrectness":
            tools = [text(tool) for tool in each(get(given, "expected_tools"))]
            made = [{"type": "tool_sequence", "calls": tools, "order": "any_order"}] if tools else []
            return made if made and get(given, "allow_extra").value else [*made, _at_most(tools, given)]
        case "IsInstance":
            raise UnconvertibleError("An answer has no Python type. A `json_schema` check can take its place.")
    raise UnconvertibleError(NO_EQUIVALENT)


def _at_most(tools: list[str], given: LocatedValue) -> Check:
    if get(given, "allow_extra").value:
        raise UnconvertibleError("It expects no tool and allows any, so it could never fail.")
    return {"type": "max_tool_calls", "max": len(tools)}


def _contains(given: LocatedValue, expected: LocatedValue) -> Check:
    """Converts `Contains`, which searches text, a list or a mapping.

    The expected output shows which the task returns.
    """
    value, as_text = get(given, "value").value, get(given, "as_strings").value
    if isinstance(value, dict) and not as_text and not isinstance(expected.value, list):
        return schema_check(
            {"type": "object", "required": [*value], "properties": {k: {"const": v} for k, v in value.items()}}
        )
    if isinstance(expected.value, dict) and isinstance(value, str) and not as_text:
        return schema_check({"type": "object", "required": [value]})
    if not as_text and (isinstance(expected.value, list) or not isinstance(value, str)):
        return schema_check({"type": "array", "contains": {"const": value}})
    if isinstance(value, dict | list | None) or isinstance(expected.value, dict | list):
        raise UnconvertibleError("It searches Python's spelling of data, and an answer is JSON.")
    case = {"ignore_case": True} if get(given, "case_sensitive").value is False else {}
    return {"type": "contains", "value": str(value), **case}


def _seconds(given: LocatedValue) -> float:
    try:
        return TypeAdapter(timedelta).validate_python(given.value).total_seconds()
    except ValidationError:
        return number(given)
