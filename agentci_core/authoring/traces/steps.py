"""A span as one step of an agent. Its messages are read when asked for, since most only repeat the history."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from agentci_core.authoring.traces import conventions as names
from agentci_core.authoring.traces.messages import Call, Message, literal, messages_in, result_in, unpacked
from agentci_core.authoring.traces.spans import Span, first

_MESSAGE_EVENT = re.compile(r"gen_ai\.(?:(user|assistant|system|tool)\.message|choice)")
_CONTENT = frozenset((*names.INPUTS, *names.OUTPUTS))
_BOOKKEEPING = {"kwargs", "tags", "metadata"}
_NOT_CONTEXT = re.compile(
    r"system|instruction|prompt|model|temperature|tokens|stream|^(?:type|lc)$"
    r"|(?:thread|session|conversation|run|trace|invocation)_?id$",
    re.IGNORECASE,
)
"""The agent brings its own settings, and trials that shared a session would remember each other."""
_LONGEST_SETTING = 80


class Step:
    def __init__(self, span: Span) -> None:
        self.span = span
        self.children: list[Step] = []
        attributes = names.dotted(span.attributes)
        # Pydantic AI once kept its events in an attribute.
        inline = unpacked(first(attributes, "all_messages_events", "events"))
        events = [(name, fields) for _, name, fields in span.events]
        events += [(str(each.get("event.name")), each) for each in inline] if isinstance(inline, list) else ()
        for _, fields in events:
            attributes = {key: part for key, part in fields.items() if key.startswith("gen_ai.")} | attributes
        self._attributes = attributes
        self._events = [(found[1], fields) for name, fields in events if (found := _MESSAGE_EVENT.fullmatch(name))]
        self.has_content = bool(self._events) or any(attributes[name] for name in _CONTENT.intersection(attributes))
        self.kind = names.kind_of(attributes) or ("model" if self._events else "chain" if self.has_content else None)

    @property
    def agent_names(self) -> list[str]:
        """Returns the names of the agent or graph node that starts, or is handed the run, in this step."""
        if self.kind not in ("agent", "chain") and not self.span.name.startswith(names.HANDOFF_SPAN):
            return []
        return [self.span.name, str(first(self._attributes, *names.AGENT_NAMES) or "")]

    def below(self) -> Iterator["Step"]:
        for child in self.children:
            yield child
            yield from child.below()

    @cached_property
    def inputs(self) -> list[Message]:
        if said := [self._from_event(role, fields) for role, fields in self._events if role]:
            return messages_in(said, "user")
        if tasks := unpacked(self._attributes.get("crew_tasks")):  # CrewAI is given tasks, and no message
            return messages_in(tasks[0].get("description"), "user")
        return next(filter(None, (messages_in(value, "user") for value in self._values(names.INPUTS))), [])

    @cached_property
    def outputs(self) -> list[Message]:
        for role, fields in self._events:
            if not role:
                return messages_in(self._from_event("assistant", fields), "assistant")
        for value in self._values(names.OUTPUTS):
            if found := messages_in(value, "assistant"):
                if self.kind == "model" and isinstance(value, str) and _is_data(unpacked(value)):
                    break
                return found
        data = self.output_data if self.kind == "model" else None
        return [Message("assistant", data)] if data else []

    @property
    def input_data(self) -> str:
        """An input that is no message, such as a form. One text in it is the request."""
        value = _payload(next(self._values(names.INPUTS), None), "inputs")
        if isinstance(value, dict):
            value = value["kwargs"] if value.keys() == {"args", "kwargs"} else value
            texts = [
                part
                for key, part in value.items()
                if part and not re.search("(?:^|_)id$|Id$|system|instruction|model", key)
            ]
            return texts[0] if len(texts) == 1 and isinstance(texts[0], str) else ""
        return ""

    @property
    def context(self) -> dict[str, Any]:
        """What the agent was given beside the request: its `context`, and short values such as a user's id."""
        value = _payload(next(self._values(names.INPUTS), None), "inputs")
        if not isinstance(value, dict) or "role" in value:
            return {}
        arguments, keywords = value.get("args"), value.get("kwargs")
        parts = [value, *(arguments[:1] if isinstance(arguments, list) else ()), keywords]
        given = {key: part for each in parts if isinstance(each, dict) for key, part in each.items()}
        own = context if isinstance(context := given.get("context"), dict) else {}
        said = [message.text for message in self.inputs]
        short = {
            key: part
            for key, part in given.items()
            if isinstance(part, str | int | float) and len(str(part)) <= _LONGEST_SETTING and part not in ("", *said)
        }
        return {key: part for key, part in (short | own).items() if not _NOT_CONTEXT.search(key)}

    @property
    def output_data(self) -> str:
        """An output that is no message, as JSON."""
        raw = next(self._values(names.OUTPUTS), None)
        value = _payload(raw, "outputs")
        if not _is_data(value):
            return ""
        return raw if isinstance(raw, str) and value == unpacked(raw) else json.dumps(value, ensure_ascii=False)

    @cached_property
    def call(self) -> Call:
        """Of a tool's span. Strands puts the arguments and the result into events."""
        events = {role: first(fields, "content", "message") for role, fields in self._events}
        name = first(self._attributes, *names.TOOL_NAMES) or re.sub(r"^execute_tool |\.tool$", "", self.span.name)
        call = Call(str(name), str(first(self._attributes, *names.TOOL_IDS) or ""))
        call.arguments = _arguments(next(self._values(names.ARGUMENTS), events.get("tool")))
        call.result = result_in(_payload(next(self._values(names.RESULTS), events.get(None)), "output"))
        if _is_tool_message(call.result):
            for sent in (each for message in messages_in(call.result, "assistant") for each in message.results):
                call.id, call.result, call.error = call.id or sent.id, sent.result, sent.error
        call.error = call.error or self.span.error.partition("Traceback (most")[0].strip()
        return call

    @property
    def query(self) -> str:
        return "".join(each.text for each in messages_in(next(self._values(names.QUERIES), None), "user"))

    @property
    def documents(self) -> str:
        """What a retrieval found, as one text."""
        found = unpacked(next(self._values(names.DOCUMENTS), ""))
        return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)

    def _values(self, candidates: tuple[str, ...]) -> Iterator[Any]:
        for name in candidates:
            value = self._attributes.get(name)
            if value is None and name in names.NUMBERED:
                value = names.gathered(self._attributes, name)
            if value is not None and value != "":
                yield value

    def _from_event(self, role: str, fields: dict[str, Any]) -> dict[str, Any]:
        fields = unpacked(fields.get("gen_ai.event.content")) or fields
        content = first(fields, "content", "message", "message.content")
        inner = unpacked(content)
        if isinstance(inner, dict) and "message" in fields and inner.keys() & {"role", "content", "tool_calls"}:
            return inner | {"role": role}
        is_wrapped = self.kind != "model" and isinstance(inner, dict) and inner.keys() & {"message", "answer"}
        return fields | {"role": role, "content": inner if is_wrapped else content}


def _is_tool_message(value: Any) -> bool:
    """LangChain's tools return one, and each exporter writes it in another way."""
    fields = first(value, "data", "kwargs") or value if isinstance(value, dict) else None
    return isinstance(fields, dict) and "tool_call_id" in fields


def _is_data(value: Any) -> bool:
    """Whether it is an answer in JSON, and not a provider's or a framework's envelope."""
    first_item = value[0] if isinstance(value, list) and value else value
    envelope = {"role", "choices", "generations", "candidates", "messages", "parts", "content", "object", "tool_calls"}
    envelope |= {"toolName", "tool.name", "call_id", "function", "usage", "message", "lc", "kwargs"}
    if isinstance(first_item, dict):
        return bool(first_item) and not first_item.keys() & envelope
    return isinstance(first_item, int | float) or (isinstance(value, list) and isinstance(first_item, str))


def _payload(value: Any, key: str) -> Any:
    """Without the object that LangSmith and OpenLLMetry put around it."""
    value = unpacked(value)
    return unpacked(value[key]) if isinstance(value, dict) and value.keys() - _BOOKKEEPING == {key} else value


def _arguments(value: Any) -> Any:
    value = literal(value)
    if not isinstance(value, dict):
        return value
    if "input_str" in value:
        return value.get("inputs") or literal(value["input_str"])
    if "calling" in value and "tool_string" in value:  # CrewAI
        return literal(str(value["calling"]).partition("arguments=")[2]) or None
    if "kwargs" in value and value.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return value["kwargs"]
    inner = literal(value["input"]) if value.keys() == {"input"} else None
    return inner if isinstance(inner, dict) else value
