"""Converts a Google ADK eval set or test file, current or legacy, with the file of criteria near it."""

from pathlib import Path
from typing import Any

from agentci_core.authoring.drafts import AGREES
from agentci_core.authoring.importers.common import NO_EQUIVALENT, read_threshold
from agentci_core.authoring.importers.conversion import Check, Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import each, get, has, holding, mapping, read_items, text
from agentci_core.authoring.scenario_file import Draft
from agentci_core.suite.readers.source import LocatedValue, SourceLocation, display_path

_SET_KEYS = ("eval_cases", "evalCases")
_TRAJECTORY = "tool_trajectory_avg_score"
_ROUGE = "response_match_score"
_DEFAULTS = {_TRAJECTORY: 1.0, _ROUGE: 0.8}
_ORDERS = ("exact", "in_order", "any_order")
_RUBRIC_BASED = ("rubric_based_final_response_quality_v1", "rubric_based_tool_use_quality_v1")
_CONFIGS = ("test_config.json", "eval_config.json")
_NO_TRAJECTORY = "Some turns state no tool calls, so theirs are not checked. `expected_tool_calls: []` forbids all."
_MEDIA = ("inline_data", "file_data", "function_response")


def convert(conversion: Conversion, path: Path) -> None:
    items = read_items(path)
    criteria = _read_criteria(conversion, path)
    if items and has(items[0], "query"):  # the whole file is one conversation
        cases = [holding(items[0], None)]
    else:
        cases = [case for item in items for case in each(get(item, "eval_cases") if has(item, *_SET_KEYS) else item)]
    for case in cases:
        with conversion.attempt(case, "case"):
            invocations = items if case.value is None else each(get(case, "conversation")) or each(get(case, "data"))
            name = text(get(case, "eval_id")) or text(get(case, "name"))
            conversion.add(case, _draft(conversion, case, invocations, criteria), name=name)


def _read_criteria(conversion: Conversion, path: Path) -> dict[str, LocatedValue]:
    """Reads the criteria beside the file, or one folder up, where ADK's project templates keep them."""
    criteria = SourceLocation(display_path(path), 1).holding(_DEFAULTS)
    candidates = (folder / name for folder in path.resolve().parents[:2] for name in _CONFIGS)
    for file in filter(Path.is_file, candidates):
        if config := next((each for each in read_items(conversion.reading(file)) if has(each, "criteria")), None):
            conversion.note(f"The criteria come from {display_path(file)}.")
            criteria = get(config, "criteria")
            break
    else:
        conversion.note(f"No {' or '.join(_CONFIGS)} with `criteria` was found, so ADK's default criteria apply.")
    return {name: criteria.part(name) for name in mapping(criteria)}


def _draft(
    conversion: Conversion, case: LocatedValue, invocations: list[LocatedValue], criteria: dict[str, LocatedValue]
) -> Draft:
    state = get(case, "session_input", "state").value or get(case, "initial_session", "state").value
    if (final := get(case, "final_session_state")).value:
        conversion.refuse(final, "final_session_state", "No check sees the session's state.")
    turns = [_turn(conversion, invocation) for invocation in invocations]
    draft: Draft = {"turns": turns, "context": state, "checks": _rubrics(conversion, case)}
    if (plan := get(case, "conversation_scenario")).value:
        persona = get(plan, "user_persona")
        user = {"goal": text(get(plan, "conversation_plan"))}
        if persona.value:
            user["persona"] = text(get(persona, "description") if has(persona, "description") else persona)
        draft |= {"input": text(get(plan, "starting_prompt")), "simulated_user": user}
    for name, criterion in criteria.items():
        with conversion.attempt(criterion, f"criterion {name}"):
            _add_criterion(conversion, name, criterion, draft, invocations)
    for turn in turns:
        kinds = {check["type"] for check in turn["checks"] + draft["checks"]}
        if turn["expected"] and kinds == {"expected_tool_calls"}:
            conversion.note("No criterion reads the reference answers, so they are left out.")
            turn["expected"] = ""
    if len(turns) == 1:
        return turns[0] | {"context": state, "checks": turns[0]["checks"] + draft["checks"]}
    return draft


def _turn(conversion: Conversion, invocation: LocatedValue) -> Draft:
    if has(invocation, "query"):
        return {"input": text(get(invocation, "query")), "expected": text(get(invocation, "reference")), "checks": []}
    said = get(invocation, "user_content")
    if any(get(part, key).value for part in each(get(said, "parts")) for key in _MEDIA):
        raise UnconvertibleError("The user sends something other than text.")
    expected = _text_of(get(invocation, "final_response"))
    return {"input": _text_of(said), "expected": expected, "checks": _rubrics(conversion, invocation)}


def _text_of(content: LocatedValue) -> str:
    parts = (part for part in each(get(content, "parts")) if not get(part, "thought").value)
    return "\n".join(filter(None, (text(get(part, "text")) for part in parts)))


def _rubrics(conversion: Conversion, owner: LocatedValue) -> list[Check]:
    checks = []
    for rubric in each(get(owner, "rubrics")):
        with conversion.attempt(rubric, "rubric"):
            prompt = text(get(rubric, "rubric_content", "text_property"))
            checks += conversion.valid([{"type": "llm_judge", "prompt": prompt}])
    return checks


def _add_criterion(
    conversion: Conversion, name: str, criterion: LocatedValue, draft: Draft, invocations: list[LocatedValue]
) -> None:
    """Adds the checks for one ADK criterion to the draft, and reports what they cannot express."""
    settings = criterion if isinstance(criterion.value, dict) else holding(criterion, {"threshold": criterion.value})
    least = read_threshold(get(settings, "threshold"))
    turns = draft["turns"]
    votes = len(turns)
    if name == _TRAJECTORY and turns:
        order = _order(get(settings, "match_type"))
        for turn, invocation in zip(turns, invocations, strict=True):
            calls = _calls(invocation, bool(get(settings, "ignore_args").value))
            if not _states_trajectory(invocation):
                conversion.refuse(criterion, f"criterion {name}", _NO_TRAJECTORY)
            elif calls or order == "exact":  # otherwise any calls will do
                turn["expected_tool_calls"] = calls
                turn["checks"].append({"type": "expected_tool_calls", "order": order})
    elif name in ("final_response_match_v2", _ROUGE):
        if not any(turn["expected"] for turn in turns):
            raise UnconvertibleError("Some cases have no reference answer to compare with.")
        for turn in turns:
            turn["checks"] += [AGREES] if turn["expected"] else []
        if name == _ROUGE:
            raise UnconvertibleError("No check counts shared words. A judge compares the answer with the reference.")
    elif name in _RUBRIC_BASED:
        rubrics = _rubrics(conversion, settings)
        votes = max(votes, 1) * len(rubrics)
        for owner in turns or [draft]:
            owner["checks"] += rubrics
    elif name == "hallucinations_v1":
        draft["checks"] += conversion.valid([{"type": "hallucination", "threshold": least}])
        votes = 1
    else:
        raise UnconvertibleError(NO_EQUIVALENT)
    if votes and (votes - 1) / votes >= least:
        why = f"A mean of {least:g} lets some turns or rubrics fail. The checks are written, but each must pass."
        conversion.refuse(criterion, f"threshold of {name}", why)


def _order(given: LocatedValue) -> str:
    order = dict(enumerate(_ORDERS)).get(given.value) if isinstance(given.value, int) else None
    order = order or text(given).strip().lower().replace("-", "_").replace(" ", "_") or "exact"
    if order not in _ORDERS:
        raise UnconvertibleError(f"Its `match_type` is none of {', '.join(_ORDERS)}.")
    return order


def _states_trajectory(invocation: LocatedValue) -> bool:
    """Checks for a list of calls, even an empty one. A missing list does not say that no tool may be called."""
    data = get(invocation, "intermediate_data")
    lists = (get(data, "tool_uses"), get(data, "invocation_events"), get(invocation, "expected_tool_use"))
    return any(given.value is not None for given in lists)


def _calls(invocation: LocatedValue, names_only: bool) -> list[dict[str, Any]]:
    """Returns an invocation's expected tool calls, from any of the three places where ADK keeps them."""
    data = get(invocation, "intermediate_data")
    parts = (part for event in each(get(data, "invocation_events")) for part in each(get(event, "content", "parts")))
    uses = [*each(get(data, "tool_uses")), *(call for part in parts for call in each(get(part, "function_call")))]
    pairs = [(get(use, "name"), get(use, "args")) for use in uses]
    pairs += [(get(use, "tool_name"), get(use, "tool_input")) for use in each(get(invocation, "expected_tool_use"))]
    return [
        {"name": text(name)} | ({} if names_only else {"arguments": {"$exact": mapping(arguments)}})
        for name, arguments in pairs
    ]
