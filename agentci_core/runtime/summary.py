"""Folds a trace's steps into what the agent did. One call may have been seen by several layers, and counts once."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from .tracing import Step

_LAYERS = ("function", "wire", "langchain", "span", "returned")
"""The layers that can see a call, from the most exact to the least."""
_FOREVER = float("inf")


class Summary:
    """What the agent did in one call. A field is None if it could not be observed."""

    def __init__(self) -> None:
        self.tool_calls: list[dict[str, Any]] | None = None
        self.retrieved: list[str] | None = None
        self.model_calls: list[Step] | None = None
        self.notes: list[str] = []


def summarize(steps: Iterable[Step]) -> Summary:
    """Merges the layers' views of each call, and leaves unknown whatever a `doubt` step covers."""
    kinds: dict[str, list[Step]] = {kind: [] for kind in ("model", "tool", "retrieval", "hooked", "doubt", "uncalled")}
    for step in {step["n"]: step for step in steps if step["kind"] in kinds}.values():
        kinds[step["kind"]].append(step)
    doubted = {kind for step in kinds["doubt"] for kind in step["kinds"]}
    hooked = {name for step in kinds["hooked"] for name in step["names"]}
    uncalled = {name for step in kinds["uncalled"] for name in step["names"]}

    summary = Summary()
    summary.notes = list(dict.fromkeys(step["note"] for step in kinds["doubt"]))
    if kinds["model"] and "model" not in doubted:
        summary.model_calls = [_best(views) for views in _group(kinds["model"], _same_model_call, _same_prompt)]
    if kinds["retrieval"] and "retrieval" not in doubted:
        found = [step["passages"] for step in kinds["retrieval"] if step["passages"] is not None]
        summary.retrieved = list(dict.fromkeys(text for passages in found for text in passages)) if found else None
    could_see_tools = kinds["tool"] or hooked or any(step.get("offered") for step in kinds["model"])
    if could_see_tools and "tool" not in doubted:
        summary.tool_calls = _tool_calls(kinds["tool"], hooked, uncalled)
    return summary


def _group(steps: list[Step], *tests: Callable[[Step, Step], bool]) -> list[list[Step]]:
    """Groups the views of each call, with at most one from each layer. The first test that finds a partner decides."""
    layers: dict[tuple[bool, int], list[Step]] = {}
    for step in steps:
        layers.setdefault((not step.get("ran"), _LAYERS.index(step["layer"])), []).append(step)
    calls: list[list[Step]] = []
    for layer in sorted(layers):
        free, left = calls[:], layers[layer]
        for same in tests:
            unmatched = []
            for step in left:
                index = next((i for i, views in enumerate(free) if any(same(view, step) for view in views)), None)
                if index is None:
                    unmatched.append(step)
                else:
                    free.pop(index).append(step)
            left = unmatched
        calls += [[step] for step in left]
    return calls


def _best(views: list[Step]) -> Step:
    best = next((view for view in views if view.get("output") is not None), views[0])
    return {**best, "replayed": True} if any(view.get("replayed") for view in views) else best


def _overlap(one: Step, other: Step) -> bool:
    return bool(one["start"] <= other.get("end", _FOREVER) and other["start"] <= one.get("end", _FOREVER))


def _same_model_call(one: Step, other: Step) -> bool:
    counts = {one.get("output"), other.get("output")} - {None}
    return len(counts) < 2 and _overlap(one, other)


def _same_prompt(one: Step, other: Step) -> bool:
    """Matches a layer that leaves reasoning out of its count with one that has it."""
    return bool(one.get("input")) and one["input"] == other.get("input") and _overlap(one, other)


def _same_tool(one: Step, other: Step) -> bool:
    if one["name"] != other["name"] or (one.get("id") and other.get("id") and one["id"] != other["id"]):
        return False
    if one.get("ran") and other.get("ran"):
        return _overlap(one, other)
    ran, asked = (one, other) if one.get("ran") else (other, one)
    # A tool that had finished before the model was even called is not the one that the model asks for.
    return not ran.get("ran") or asked["layer"] == "returned" or asked["start"] <= ran.get("end", _FOREVER)


def _same_tool_and_arguments(one: Step, other: Step) -> bool:
    return one["arguments"] == other["arguments"] and _same_tool(one, other)


def _tool_calls(steps: list[Step], hooked: set[str], uncalled: set[str]) -> list[dict[str, Any]]:
    by_name: dict[str, list[Step]] = {}
    for step in steps:
        by_name.setdefault(step["name"], []).append(step)
    calls = [views for named in by_name.values() for views in _group(named, _same_tool_and_arguments, _same_tool)]
    happened = [views for views in calls if _happened(views, hooked)]
    return [{**_tool_call(views), "status": _status(views, uncalled)} for views in sorted(happened, key=_order)]


def _happened(views: list[Step], hooked: set[str]) -> bool:
    """Tells whether a call counts as made. A structured output or a declined request does not."""
    if any(view.get("ran") or view.get("is_answer") for view in views):
        return True
    # Structured output is often sent as a tool call; Pydantic AI's is named final_result.
    if any(view.get("is_output") for view in views) or views[0]["name"].startswith("final_result"):
        return False
    if views[0]["name"] not in hooked:
        return True
    # It was not seen running: refused by a person, say. Only a result shows that it ran unseen.
    return any("result" in view for view in views) and not any("error" in view for view in views)


def _status(views: list[Step], uncalled: set[str]) -> str:
    """Says whether the tool `ran`, is known to be `not_run`, or is only known to have been `requested`."""
    if any(view.get("ran") for view in views):
        return "requested" if any(view.get("paused") for view in views) else "ran"
    is_left_to_the_caller = any(view.get("is_answer") for view in views)
    return "not_run" if views[0]["name"] in uncalled and not is_left_to_the_caller else "requested"


def _order(views: list[Step]) -> tuple[int, int]:
    """Sorts calls as the model asked for them, since tools that run side by side start in any order."""
    first = next((view for view in views if not view.get("ran") and view["layer"] != "returned"), views[0])
    return first["start"], first["n"]


def _tool_call(views: list[Step]) -> dict[str, Any]:
    arguments = next((view["arguments"] for view in views if view["arguments"] is not None), None)
    ended = next((view for view in views if "error" in view or view.get("result") is not None), {})
    call = {"name": views[0]["name"], "arguments": arguments, "result": ended.get("result")}
    return {**call, "error": ended["error"]} if "error" in ended else call
