"""Puts each tool call together from the model's request, the tool's span and the result that the model was sent."""

import re
from collections.abc import Iterable
from dataclasses import replace

from agentci_core.authoring.handoffs import is_handoff
from agentci_core.authoring.traces.steps import AgentStep
from agentci_core.runtime.traces.attributes import HANDOFF_SPAN
from agentci_core.runtime.traces.messages import SeenCall, TraceMessage

_FINAL = re.compile(r"final_answer|final_result(_.+)?")
_NO_TOOLS = ("(merged", HANDOFF_SPAN)


def is_final(call: SeenCall) -> bool:
    """Checks for the pseudo-tool through which Pydantic AI or smolagents has the model hand in its answer."""
    return bool(_FINAL.fullmatch(call.name))


def calls_of(
    models: list[AgentStep], tools: list[AgentStep], heads: list[AgentStep], steps: list[AgentStep]
) -> list[SeenCall]:
    """Returns the tool calls in the order in which they were asked for. `steps` are all of the agent's own."""
    timed = [(step.span.start, replace(call)) for step in models for each in step.outputs for call in each.calls]
    timed = [(-1, call) for call in resumed_calls(models)] + timed
    waiting = [call for _, call in timed]
    for step in tools:
        ran = step.call
        if (asked := _pop_match(waiting, ran)) is None:
            timed.append((step.span.start, ran))
        else:
            asked.error = ran.error
            asked.result = asked.result if ran.result is None else ran.result
            asked.arguments = ran.arguments if asked.arguments is None else asked.arguments
    calls = _real(call for _, call in sorted(timed, key=lambda pair: pair[0]))
    if not (calls or models):  # only the agent was traced
        return calls_in(this_turn(heads[0].outputs))
    for step in (*reversed(models), *heads):
        if all(map(_is_answered, calls)):
            break
        _answer(calls, this_turn(step.inputs if step.kind == "model" else step.outputs))
    started = {name: step.span.start for step in steps for name in step.agent_names}
    for asked_at, call in timed:
        _mark_handoff(call, started, asked_at)
    return calls


def resumed_calls(models: list[AgentStep]) -> list[SeenCall]:
    """Returns the calls made before the trace began, as when each model call has a trace of its own."""
    sent = models[0].inputs if models else []
    return calls_in(this_turn(sent)) if any(message.is_request for message in sent) else []


def calls_in(messages: list[TraceMessage]) -> list[SeenCall]:
    """Returns the tool calls in a list of messages, each with its result."""
    calls = _real(call for message in messages for call in message.calls)
    _answer(calls, messages)
    for call in calls:
        _mark_handoff(call, {}, 0)
    return calls


def _mark_handoff(call: SeenCall, started: dict[str, int], asked_at: int) -> None:
    """Marks a call that hands the run to another agent. `started` gives when each agent last started."""
    later = (name for name, start in started.items() if start > asked_at)
    call.is_handoff = not call.error and is_handoff(call.name, call.arguments, call.result, later)


def this_turn(messages: list[TraceMessage]) -> list[TraceMessage]:
    """Returns the messages that follow the user's last one."""
    return messages[max((at + 1 for at, message in enumerate(messages) if message.is_request), default=0) :]


def _real(calls: Iterable[SeenCall]) -> list[SeenCall]:
    return [call for call in calls if call.name and not (is_final(call) or call.name.startswith(_NO_TOOLS))]


def _is_answered(call: SeenCall) -> bool:
    return call.result is not None or bool(call.error)


def _answer(calls: list[SeenCall], messages: list[TraceMessage]) -> None:
    waiting = list(calls)
    for sent in (result for message in messages for result in message.results):
        if (call := _pop_match(waiting, sent)) and not _is_answered(call):
            call.result, call.error = sent.result, sent.error


def _pop_match(waiting: list[SeenCall], other: SeenCall) -> SeenCall | None:
    """Removes and returns the call that `other` belongs to. Many exporters leave the id out, or give another."""
    named = [call for call in waiting if call.name == other.name]
    fitting = (
        [call for call in waiting if call.id and call.id == other.id]
        or [call for call in named if call.arguments == other.arguments]
        or named
    )
    if not fitting:
        return None
    waiting[:] = [call for call in waiting if call is not fitting[0]]
    return fitting[0]
