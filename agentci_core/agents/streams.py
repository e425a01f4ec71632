"""Turns the stream of events that a command or a service answers with into an Answer."""

from typing import TYPE_CHECKING, Any

from agentci_core.agents.answers import answer_from, answer_from_text, crashed, storable
from agentci_core.agents.cost import cost_of_calls, with_models
from agentci_core.agents.failures import Raised
from agentci_core.llm.ledger import Ledger
from agentci_core.model.trial import Answer
from agentci_core.redaction import excerpt
from agentci_core.runtime.replies import StreamError
from agentci_core.runtime.replies.sniffing import is_stream

if TYPE_CHECKING:
    from agentci_core.runtime.replies.reply import ParsedReply, ToolUse


def read_output(text: str, latency_ms: float, ledger: Ledger) -> tuple[Answer, list[Raised]]:
    """Reads what a command printed. Returns the arguments of `Traffic.settle`, which says whose fault a failure is."""
    if not is_stream(text):
        return answer_from_text(text, latency_ms), []
    from agentci_core.runtime.replies.streams import Stream

    stream = Stream()
    stream.read_body(text.encode())
    try:
        return answer_of(stream.whole_reply(), ledger, latency_ms), []
    except StreamError as error:
        return failure_of(error, latency_ms)


def failure_of(error: StreamError, latency_ms: float) -> tuple[Answer, list[Raised]]:
    """Turns a stream's failure into the arguments of `Traffic.settle`."""
    message = storable(str(error))
    return crashed(excerpt(message, 1000), latency_ms), [Raised([type(error).__name__], message)]


def answer_of(
    reply: "ParsedReply", ledger: Ledger, latency_ms: float, status_code: int | None = None, content: object = None
) -> Answer:
    """Builds an answer from a parsed stream, and prices its model calls. `content` replaces the stream's own."""
    calls = [_tool_call(call) for call in reply.calls] if reply.calls or reply.shows_tools else None
    steps = storable(reply.model_steps())
    known = [side for side in ("input", "output") if steps and all(step[side] is not None for step in steps)]
    usage = {f"{side}_tokens": sum(step[side] for step in steps) for side in known}
    if known and all(step.get("model") for step in steps):
        usage["cost_usd"] = cost_of_calls(steps, ledger)
    value = {"response": content or reply.content, "tool_calls": calls, "usage": usage}
    return with_models(answer_from(storable(value), latency_ms, status_code), steps, ledger)


def _tool_call(call: "ToolUse") -> dict[str, Any]:
    result = call.result if call.error is None else {"error": call.error}
    known = {} if (arguments := call.arguments) is None else {"arguments": arguments}
    return {"name": call.name, "result": result, "status": "not_run" if call.needs_approval else None, **known}
