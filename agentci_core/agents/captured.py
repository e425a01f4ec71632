"""Completes an answer with what the worker saw. Whatever the agent reported itself stays."""

from collections.abc import Sequence
from typing import Any

from agentci_core.agents.answers import count
from agentci_core.agents.cost import cost_of_calls, record_models
from agentci_core.agents.worker.summary import summarize
from agentci_core.llm.ledger import Ledger
from agentci_core.model.trial import Answer, ToolCall
from agentci_core.redaction import excerpt


def with_captured(answer: Answer, steps: Sequence[dict[str, Any]], ledger: Ledger) -> Answer:
    summary = summarize(steps)
    for note in summary.notes:
        ledger.note(excerpt(note, 1000))
    seen: dict[str, Any] = {"retrieved": summary.retrieved}
    if summary.tool_calls is not None:
        seen["tool_calls"] = [_tool_call(call) for call in summary.tool_calls]
    if calls := summary.model_calls:
        for side in ("input", "output"):
            counts = [count(call.get(side)) for call in calls]
            seen[f"{side}_tokens"] = None if None in counts else sum(filter(None, counts))
        record_models(calls, ledger)
        if answer.cost_usd is None:
            seen["cost_usd"] = cost_of_calls(calls, ledger)
    return answer.model_copy(update={key: value for key, value in seen.items() if getattr(answer, key) is None})


def _tool_call(call: dict[str, Any]) -> ToolCall:
    name, arguments, result, status = str(call["name"]), call["arguments"], call["result"], call["status"]
    if "error" in call:
        return ToolCall(name=name, arguments=arguments, result={"error": call["error"] or "failed"})
    # A result shows that the tool returned, unless it is null or looks like an exception.
    is_plain = status == "ran" and result is not None and not (isinstance(result, dict) and "error" in result)
    return ToolCall(name=name, arguments=arguments, result=result, status=None if is_plain else status)
