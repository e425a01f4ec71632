"""Turns whatever an agent gave into an Answer that can be stored."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from agentci_core.llm.thinking import Split, has_tag, is_thinking_block, split_thinking
from agentci_core.model.trial import Answer, ToolCall

MAX_ANSWER_BYTES = 10_000_000
TOO_LARGE = f"gave more than {MAX_ANSWER_BYTES // 1_000_000} MB, the limit for one answer"
ONLY_THINKING = "The reply ends inside the model's thinking, with no answer. The model may have run out of tokens."
_TOOL_BLOCKS = ("tool_use", "tool_call", "function_call")
_FIGURES = (
    "cost_usd", "cache_saving_usd", "input_tokens", "output_tokens", "model_calls", "replayed_calls",
    "replayed_cost_usd",
)  # fmt: skip
_OWN_KEYS = ("response", "content", "tool_calls", "retrieved", "usage")
_MAX_DEPTH = 64
_SURROGATE = re.compile("[\ud800-\udfff]")


def storable(value: Any, depth: int = 0) -> Any:
    """Replaces what strict JSON cannot hold in a decoded value: lone surrogates, NaN and very deep nesting."""
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if not isinstance(value, list | dict):
        return value
    if depth == _MAX_DEPTH:
        return "[nested too deeply]"
    if isinstance(value, list):
        return [storable(item, depth + 1) for item in value]
    return {storable(key): storable(item, depth + 1) for key, item in value.items()}


def decoded(text: str) -> Any:
    """Parses `text` as JSON, or returns it unchanged if it is not JSON."""
    try:
        return storable(json.loads(text))
    except (ValueError, RecursionError):
        return text


def as_text(value: Any) -> str:
    """Returns a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def crashed(error: str, latency_ms: float = 0, status_code: int | None = None) -> Answer:
    """Builds the answer of a trial that failed through the agent's own fault."""
    return Answer(outcome="crashed", error=storable(error), latency_ms=latency_ms, status_code=status_code)


def total_of(answers: Sequence[Answer]) -> dict[str, Any]:
    """Adds up the calls, tokens, cost and models of several answers.

    A figure that is unknown for one is unknown for all.
    """
    columns = {name: [getattr(answer, name) for answer in answers] for name in _FIGURES}
    totals = {name: None if None in figures else sum(figures) for name, figures in columns.items()}
    return totals | {"models": sorted({model for answer in answers for model in answer.models})}


def timed_out(timeout: float) -> str:
    """Words a timeout, to follow a subject such as "The agent" in a message."""
    return f"timed out after {timeout:g} s"


def answer_from_text(text: str, latency_ms: float, status_code: int | None = None) -> Answer:
    """Reads a command's output or a response's body. Texts such as `1.50` and `null` stay as written."""
    value = decoded(text)
    return answer_from(value if isinstance(value, dict | str) else text, latency_ms, status_code)


def answer_from(
    value: Any, latency_ms: float, status_code: int | None = None, model_calls: int | None = None
) -> Answer:
    """Reads a string or a dict that an agent gave. `value` must have been through `storable`."""
    if value is None:
        return crashed("The agent returned None or NaN instead of a string or a dict.", latency_ms, status_code)
    if isinstance(value, str) and not has_tag(value):  # the usual answer, which needs none of the below
        return Answer(output=value, status_code=status_code, latency_ms=latency_ms, model_calls=model_calls)
    if not isinstance(value, dict):
        value = {"response": value}
    try:
        tool_calls = _tool_calls(value.get("tool_calls"))
    except ValueError as error:
        return crashed(str(error), latency_ms, status_code)
    given = [value[key] for key in ("response", "content") if key in value]
    if given and not tool_calls and all(each is None for each in given):
        return crashed("The agent's response is null, and it called no tool.", latency_ms, status_code)
    output = _output(value)
    if output.unfinished and not (output.answer or tool_calls):
        return crashed(ONLY_THINKING, latency_ms, status_code)
    usage = value["usage"] if isinstance(value.get("usage"), dict) else {}
    retrieved = value.get("retrieved")
    return Answer(
        output=output.answer,
        thinking=output.thinking,
        extra={key: part for key, part in value.items() if key not in _OWN_KEYS},
        tool_calls=tool_calls,
        retrieved=None if retrieved is None else [as_text(passage) for passage in _listed(retrieved)],
        status_code=status_code,
        latency_ms=latency_ms,
        cost_usd=_amount(usage.get("cost_usd")),
        input_tokens=count(usage.get("input_tokens", usage.get("prompt_tokens"))),
        output_tokens=count(usage.get("output_tokens", usage.get("completion_tokens"))),
        model_calls=model_calls,
    )


def _output(reply: dict[str, Any]) -> Split:
    given = [reply[key] for key in ("response", "content") if key in reply]
    return _split(next((value for value in given if value is not None), "") if given else reply)


def _split(output: Any) -> Split:
    """Separates the answer from the thinking in a text, in a chat message's content parts, or in structured data."""
    if isinstance(output, str):
        document = decoded(output) if has_tag(output) else None
        if not isinstance(document, dict | list):
            return split_thinking(output)
        split = _split_data(document)
        return split if split.thinking else Split(output)
    if isinstance(output, list) and all(isinstance(part, dict) for part in output):
        thoughts = [as_text(part) for part in output if is_thinking_block(part)]
        parts = [part for part in output if not is_thinking_block(part)]
        texts = [as_text(part["text"]) for part in parts if "text" in part and (thoughts or part.get("type") == "text")]
        is_message = texts or (thoughts and all(part.get("type") in _TOOL_BLOCKS for part in parts))
        split = split_thinking("\n".join(texts)) if is_message else _split_data(parts)
        return split._replace(thinking="\n".join(filter(None, [*thoughts, split.thinking])))
    return _split_data(output)


def _split_data(data: Any) -> Split:
    """Writes `data` as JSON, without the tagged thinking in its texts."""
    thoughts: list[str] = []

    def without_thinking(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_thinking(part) for key, part in value.items()}
        if isinstance(value, list):
            return [without_thinking(part) for part in value]
        if isinstance(value, str) and (split := split_thinking(value)).thinking:
            thoughts.append(split.thinking)
            return split.answer
        return value

    text = as_text(data)
    return Split(as_text(without_thinking(data)), "\n".join(thoughts)) if has_tag(text) else Split(text)


def _tool_calls(calls: Any) -> list[ToolCall] | None:
    return None if calls is None else [_tool_call(call) for call in _listed(calls)]


def _tool_call(call: Any) -> ToolCall:
    if isinstance(call, str):
        return ToolCall(name=call)
    named = call.get("function") or call if isinstance(call, dict) else None
    if not isinstance(named, dict) or not isinstance(named.get("name"), str):
        raise ValueError('The agent gave a tool call with no name. Each one is {"name": ..., "arguments": {...}}.')
    given = [named[key] for key in ("arguments", "args", "input") if key in named]
    arguments = decoded(given[0]) if given and isinstance(given[0], str) else next(iter(given), None)
    if given and (arguments is None or (isinstance(arguments, str) and not arguments.strip())):
        arguments = {}  # providers write "no arguments" in all three ways; only a missing key means unknown
    result = call.get("result")
    if call.get("error") or call.get("is_error") or call.get("isError") or call.get("status") in ("error", "failed"):
        result = {"error": call.get("error") or result or "failed"}
    was_run = call.get("status") != "not_run"
    return ToolCall(name=named["name"], arguments=arguments, result=result, status=None if was_run else "not_run")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _amount(value: Any) -> float | None:
    """Reads a cost or a count. A negative cost would refill the budget, so it counts as unknown."""
    return float(value) if type(value) in (int, float) and 0 <= value < 2**53 else None


def count(value: Any) -> int | None:
    """Reads a token count, or returns None if it is missing or absurd."""
    return None if _amount(value) is None else int(value)
