"""Reports one model call's tool calls and tokens to its trial, and the tools' results that its request shows."""

from __future__ import annotations

import time
from collections import Counter
from typing import TYPE_CHECKING, Any

from ..hooks import guarded
from ..replies.gemini import function_result
from ..replies.reply import Reply, ToolUse, objects
from ..tracing import Trace
from .request import ModelRequest

if TYPE_CHECKING:
    from ..traces.messages import Call

_LAYER = "wire"
_MISREAD = (
    "Calls through the model's SDK are not captured, because a reply is not as AgentCI expects ({}). "
    "Have the agent return `tool_calls`, `retrieved` and `usage`."
)
_guarded = guarded("the model's SDK", "model", "tool")


class TracedReply(Reply):
    """With no trace, as in a command or a service, it only keeps whether the reply failed."""

    def __init__(self, trace: Trace | None, request: ModelRequest, start: int) -> None:
        super().__init__()
        self._trace, self._request, self._start = trace, request, start
        self._step: dict[str, Any] | None = None
        self.tokens: dict[str, Any] = {}
        """The model's name and token counts, once the reply has given them."""
        self._hosted_steps: dict[ToolUse, dict[str, Any]] = {}
        self._calls_by_name: Counter[str] = Counter()
        if trace:
            _report_results(trace, request.body)
        if request.is_answered_in_json:  # it counts as a call even if the agent never reads the reply
            self._report_model()

    def begin(self) -> None:
        self._report_model(offered=self._request.offers_tools)

    def say(self, text: str | None, message: Any) -> None:
        """Keeps no text, since the agent's answer is what counts."""

    def think(self, text: object) -> None:
        """Keeps no thinking either."""

    def begin_call(self, key: Any, name: str, id: str | None = None, hosted: bool = False) -> ToolUse:
        call = super().begin_call(key, name, id, hosted)
        if self._trace and not hosted:
            self._trace.tool_named(name)
        return call

    def end_call(self, key: Any) -> ToolUse | None:
        call, trace = super().end_call(key), self._trace
        if call and trace and call.hosted:
            step = trace.tool_started(call.name, call.arguments, _LAYER, id=call.id, start=self._start)
            self._hosted_steps[call] = step
            trace.tool_ended(step)
        elif call and trace:
            self._calls_by_name[call.name] += 1
            key = call.id or (call.name, self._calls_by_name[call.name])
            trace.tool_asked(call.name, call.arguments, _LAYER, call.id, start=self._start, answered_by=key)
        return call

    def answer_call(self, call: ToolUse | None, result: Any, failed: object = False) -> None:
        super().answer_call(call, result, failed)
        if self._trace and call in self._hosted_steps:
            self._trace.tool_ended(self._hosted_steps[call], call.result, call.error)

    def report_tokens(self, is_document: bool = False) -> None:
        counted = [step for step in self.model_steps() if step.pop("usage")]
        if counted and (self._step or not self._trace):
            if is_document and counted[-1]["output"] is None:  # embeddings
                counted[-1]["output"] = 0
            self.tokens = counted[-1]
            self._report_model(**counted[-1])

    def report_unknown_format(self) -> None:
        """On a route whose format is known, an unread reply may have held a tool call."""
        asks_for_text = self._request.offers_tools or "messages" in self._request.body
        if self._request.is_answered_in_json and asks_for_text and not self.error:
            self.doubt("it has none of the usual fields")

    def doubt(self, why: str) -> None:
        if self._trace:
            self._trace.doubt(_MISREAD.format(why), "model", "tool")

    def _report_model(self, **fields: Any) -> None:
        if self._trace and not self._step:
            about = {"start": self._start, "end": time.time_ns(), "requested": self._request.model or None}
            self._step = self._trace.add("model", layer=_LAYER, **about, **fields)
        elif self._trace and self._step and any(self._step.get(name, False) != fields[name] for name in fields):
            self._trace.update(self._step, **fields)


@_guarded
def _report_results(trace: Trace, body: dict[str, Any]) -> None:
    """Finds the results of the trial's earlier tool calls in a request's messages."""
    history = objects(body.get("messages") or body.get("input") or body.get("contents"))
    for item in reversed(history):  # some servers use an id again, and then the last result is the right one
        if not trace.awaits_any(_LAYER):
            return
        for sent in _results_in(item):
            trace.tool_answered(_LAYER, sent.id or sent.name, sent.result, bool(sent.error))
    # Gemini and Ollama need no ids. Their results follow the model's last message, in the order of its calls.
    asked = max((index for index, item in enumerate(history) if item.get("role") in ("model", "assistant")), default=-1)
    seen: Counter[str] = Counter()
    for item in history[asked + 1 :]:
        for sent in _results_in(item):
            seen[sent.name] += 1
            trace.tool_answered(_LAYER, (sent.name, seen[sent.name]), sent.result, bool(sent.error))


def _results_in(item: dict[str, Any]) -> list[Call]:
    from ..traces.messages import messages_in  # only an agent that calls tools needs it

    results = [sent for message in messages_in(item, "user") for sent in message.results]
    for sent in results if "parts" in item else ():
        sent.result, failed = function_result({"response": sent.result})
        sent.error = "failed" if failed else ""
    return results
