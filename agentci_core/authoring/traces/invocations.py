"""Links the spans of one trace, and folds them into the agent's top-level invocations."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from agentci_core.authoring.traces.calls import calls_in, calls_of, is_final, resumed_calls, this_turn
from agentci_core.authoring.traces.spans import INNER, TRANSCRIPT, WHOLE_TRACE, Span
from agentci_core.authoring.traces.steps import AgentStep
from agentci_core.runtime.traces.messages import SeenCall, TraceMessage, messages_in

_SHORTEST_QUOTE = 12
"""A shorter text may stand inside another by chance."""


class UnknownParentsError(ValueError):
    """The export lacks the spans' nesting, so a router's output could pass for the agent's answer."""


def top_steps(spans: list[Span]) -> list[AgentStep]:
    """Returns the steps that have no parent in the export, each with its children. `spans` are oldest first."""
    steps = {span.id: AgentStep(span) for span in spans}
    roots: list[AgentStep] = []
    for step in steps.values():
        parent = steps.get(step.span.parent or WHOLE_TRACE)
        (parent.children if parent and parent is not step else roots).append(step)
    tops = steps[WHOLE_TRACE].children if WHOLE_TRACE in steps else roots
    if any(INNER in step.span.attributes for step in roots) or _lost_their_parents(tops):
        raise UnknownParentsError
    return roots


def _lost_their_parents(tops: list[AgentStep]) -> bool:
    """Checks whether steps stand side by side only because the field that links them was missing or not read."""
    if len(tops) < 2:
        return False
    tops = [top for top in tops if any(step.kind not in (None, "aside") for step in (top, *top.below()))]
    parents = {top.span.parent for top in tops}
    if len(tops) < 2 or (len(parents) == 1 and "" not in parents):
        return False
    if not all(top.span.start and (top.span.end or top.kind not in ("agent", "chain")) for top in tops):
        return True
    # Log records have no name and never name a parent. For spans, one that runs within another shows a lost link.
    enclosing_until = 0
    for top in (top for top in tops if top.span.name and not top.span.parent):
        if max(top.span.start + 1, top.span.end) <= enclosing_until:
            return True
        if top.kind in ("agent", "chain", "tool"):
            enclosing_until = max(enclosing_until, top.span.end)
    return False


@dataclass(kw_only=True)
class Invocation:
    """One top-level call of the agent: its request, its tool calls and its answer."""

    key: str
    """Identifies the invocation, and is the same in every export of its trace."""
    start: int
    conversation: list[TraceMessage]
    """The messages up to the request. The list is empty if that was not recorded."""
    later_turns: list[TraceMessage] = field(default_factory=list)
    context: dict[str, Any] = field(default_factory=dict)
    answer: str
    calls: list[SeenCall]
    resumed: int = 0
    """How many of the calls were made before its trace began."""
    has_content: bool = True
    shows_calls: bool = True
    """Whether anything below the agent was traced."""
    inner_calls: int = 0
    """How many calls were made inside a tool. They no longer happen once that tool is mocked."""
    retrieved: list[str] = field(default_factory=list)

    def stage(self, calls: int) -> int:
        """Hashes the run as it stood after so many calls. The hash is the same in each of the run's traces."""
        return hash((self.conversation[-1].text, *((call.id, call.name) for call in self.calls[:calls])))


def invocations_in(spans: list[Span]) -> list[Invocation]:
    """Returns the invocations of one trace. `spans` are oldest first."""
    trace = spans[0].trace
    if transcript := spans[0].attributes.get(TRANSCRIPT):
        return [_chat(trace, messages_in(transcript, "user"))]
    roots = top_steps(spans)
    cut_off = {root for root in roots if root.span.parent not in ("", WHOLE_TRACE)}
    groups: list[_StepGroup] = []
    for head in sorted(_heads(roots), key=lambda step: step.span.start):
        group = _StepGroup([head], cut_off)
        if groups and not groups[-1].ends_before(group):
            groups[-1] = _StepGroup([*groups[-1].heads, head], cut_off)
        else:
            groups.append(group)
    return [
        group.fold(f"{trace}/{group.heads[0].span.id}" if index else trace)
        for index, group in enumerate(groups)
        if any(step.kind not in ("tool", "retrieval") for step in group.steps)
    ]


def _heads(steps: list[AgentStep]) -> Iterator[AgentStep]:
    """Yields the highest steps that have content. A request's or a session's span may hold several invocations."""
    for step in steps:
        if step.kind is None or (step.kind == "chain" and not step.has_content):
            yield from _heads(step.children)
        elif step.kind != "aside":
            yield step


class _StepGroup:
    """Steps that belong to one invocation."""

    def __init__(self, heads: list[AgentStep], cut_off: set[AgentStep]) -> None:
        """`cut_off` holds the steps whose parent is not in the export."""
        self.heads = heads
        self._cut_off = cut_off

    @cached_property
    def steps(self) -> list[AgentStep]:
        """The agent's own steps, oldest first."""
        steps = [step for head in self.heads for step in _own(head)]
        # Some exporters put an agent that a tool ran beside its caller. Only the clock shows where it belongs.
        tools = [step for step in steps if step.kind == "tool"]
        inner = {
            step
            for agent in steps
            if agent.kind == "agent" and any(_ran_inside(agent, tool) for tool in tools)
            for step in (agent, *agent.below())
        }
        return sorted((step for step in steps if step not in inner), key=lambda step: step.span.start)

    @cached_property
    def models(self) -> list[AgentStep]:
        """The model calls. Where two instrumentations saw one call, only the inner span is kept."""
        models = [step for step in self.steps if step.kind == "model"]
        return [
            step
            for step in models
            if not any(inner.kind == "model" and inner.outputs for child in step.children for inner in _own(child))
        ]

    @cached_property
    def conversation(self) -> list[TraceMessage]:
        query = ""
        for step in self.steps:
            if step.kind == "retrieval":
                query = query or step.query
            elif step.kind != "tool" and (said := _up_to_request(step.inputs)):
                if step.kind != "model":
                    return self._with_memory(said)
                # A prompt that was filled in is not what the user said. A search or a later agent may show that.
                agents = (each.inputs for each in self.heads if each.kind in ("agent", "chain"))
                bare = [query, *(each.text for given in agents for each in _up_to_request(given)[-1:])]
                text = next((text for text in bare if _quotes(said[-1].text, text)), None)
                return [*said[:-1], replace(said[-1], text=text)] if text else said
            elif step is self.heads[0] and step.kind != "tool" and (text := step.input_data):
                return [TraceMessage("user", text)]
        return []

    def _with_memory(self, said: list[TraceMessage]) -> list[TraceMessage]:
        """Adds earlier messages from the model's prompt, since an agent with memory is given only the last."""
        sent = _up_to_request(self.models[0].inputs) if self.models and not said[1:] else []
        remembers = any(message.role == "assistant" for message in sent) and said[0].text in sent[-1].text
        return [*sent[:-1], *said] if remembers else said

    @cached_property
    def answer(self) -> str:
        last = max(reversed(self.heads), key=lambda step: step.span.end)
        reply = _reply_of(self.models[-1]) if self.models else ""
        if last.kind not in ("agent", "chain"):
            return reply
        output = _reply_of(last) or reply or last.output_data
        # A bare step at the end may be a router, whose output is no answer, or a formatter, whose output is.
        if self._may_be_inner(last) and not (reply and reply.strip() in output):
            return ""
        return output

    def _may_be_inner(self, step: AgentStep) -> bool:
        """Checks for a chain that calls no model, and that stands beside other steps or has lost its parent."""
        if step.kind != "chain" or any(inner.kind in ("model", "agent") for inner in step.below()):
            return False
        return len(self.heads) > 1 or step in self._cut_off

    def ends_before(self, later: "_StepGroup") -> bool:
        """Tells whether `later` answers a new request. If it does not, it continues this one."""
        if later.heads[0].span.start < max(head.span.end for head in self.heads):
            return False
        if not (later.conversation and self.conversation):
            return False
        asked, asked_later = self.conversation[-1].text, later.conversation[-1].text
        if self.answer and any(each.text == self.answer for each in later.conversation[-2:-1]):
            return True
        if self._identity is None or self._identity != later._identity:
            return False
        goes_on = asked == asked_later or _quotes(asked_later, asked) or _quotes(asked, asked_later)
        return not (goes_on or _quotes(asked_later, self.answer))

    @property
    def _identity(self) -> object:
        """What tells one agent from another stage of its pipeline: its name and its instructions."""
        if any(step.kind == "agent" for step in self.steps):
            return "agent"
        if not self.models:
            return None
        return self.heads[0].span.name, [each.text for each in self.models[0].inputs if each.role == "system"]

    def fold(self, key: str) -> Invocation:
        """Builds the invocation from these steps."""
        tools = [step for step in self.steps if step.kind == "tool"]
        own = {step.call.name for step in tools}
        below = (step for head in self.heads for step in head.below() if step.kind == "tool")
        return Invocation(
            key=key,
            start=self.heads[0].span.start,
            conversation=self.conversation,
            context=self.heads[0].context if self.heads[0].kind in ("agent", "chain") else {},
            resumed=len(resumed_calls(self.models)),
            has_content=any(step.has_content for step in self.steps),
            shows_calls=bool(self.models or tools),
            answer=self.answer,
            calls=calls_of(self.models, tools, self.heads, self.steps),
            inner_calls=sum(step.call.name not in own for step in below),
            retrieved=[step.retrieved_text for step in self.steps if step.kind == "retrieval"],
        )


def _own(step: AgentStep) -> Iterator[AgentStep]:
    """Yields a step and those below it, without what happens inside a tool or a retrieval."""
    if step.kind not in (None, "aside"):
        yield step
    if step.kind not in ("tool", "retrieval", "aside"):
        for child in step.children:
            yield from _own(child)


def _ran_inside(agent: AgentStep, tool: AgentStep) -> bool:
    is_during = 0 < tool.span.start <= agent.span.start < agent.span.end <= tool.span.end
    return is_during and tool not in agent.below()


def _quotes(text: str, part: str) -> bool:
    return len(part := part.strip()) >= _SHORTEST_QUOTE and part in text


def _up_to_request(messages: list[TraceMessage]) -> list[TraceMessage]:
    """Returns the conversation up to the request. It omits old tool calls, whose form differs by provider."""
    before = messages[: len(messages) - len(this_turn(messages))]
    return [each for each in before if each.is_request or (each.role == "assistant" and each.text.strip())]


def _reply_of(step: AgentStep) -> str:
    # Some exporters list the reply with the messages that the agent was given.
    return _answer_in(this_turn(step.outputs or (step.inputs if step.kind == "agent" else [])))


def _answer_in(messages: list[TraceMessage]) -> str:
    """Returns the last answer, or nothing if the messages end on a tool call, whose text is no answer."""
    for message in reversed(messages):
        if final := next(filter(is_final, message.calls), None):
            texts = messages_in(final.arguments, "assistant") if final.name == "final_answer" else []
            return texts[0].text if texts else json.dumps(final.arguments, ensure_ascii=False)
        if message.calls or (message.role == "assistant" and message.text.strip()):
            return "" if message.calls else message.text
    return ""


def _chat(key: str, messages: list[TraceMessage]) -> Invocation:
    """Reads a whole transcript. The agent is to make every call, so history ends before the first turn with one."""
    first_call = next((at for at, message in enumerate(messages) if message.calls), len(messages))
    start = max((at + 1 for at, message in enumerate(messages[:first_call]) if message.is_request), default=0)
    start = start or next((at + 1 for at, message in enumerate(messages) if message.is_request), 0)
    return Invocation(
        key=key,
        start=0,
        conversation=_up_to_request(messages[:start]),
        later_turns=[message for message in messages[start:] if message.is_request],
        answer=_answer_in(this_turn(messages)),
        calls=calls_in(messages[start:]),
    )
