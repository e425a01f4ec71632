"""Reads a span as one step in the tree of an agent's run."""

import json
import re
from collections.abc import Iterator
from typing import Any

from agentci_core.authoring.traces.spans import Span
from agentci_core.runtime.traces import attributes as names
from agentci_core.runtime.traces.messages import first
from agentci_core.runtime.traces.spans import SpanContent, unwrap_payload

_NOT_CONTEXT = re.compile(
    r"system|instruction|prompt|model|temperature|tokens|stream|^(?:type|lc)$"
    r"|(?:thread|session|conversation|run|trace|invocation)_?id$",
    re.IGNORECASE,
)
"""The agent brings its own settings, and trials that shared a session would remember each other."""
_LONGEST_SETTING = 80


class AgentStep(SpanContent):
    """A span with its children, and with what ingest needs to know about an agent's input."""

    def __init__(self, span: Span) -> None:
        super().__init__(span.attributes, span.name, [(name, fields) for _, name, fields in span.events], span.error)
        self.span = span
        self.children: list[AgentStep] = []

    @property
    def agent_names(self) -> list[str]:
        """Returns the names of the agent or graph node that starts, or is handed the run, in this step."""
        if self.kind not in ("agent", "chain") and not self.span.name.startswith(names.HANDOFF_SPAN):
            return []
        return [self.span.name, str(first(self._attributes, *names.AGENT_NAMES) or "")]

    def below(self) -> Iterator["AgentStep"]:
        """Yields all the steps below this one."""
        for child in self.children:
            yield child
            yield from child.below()

    @property
    def input_data(self) -> str:
        """An input that is no message, such as a form. One text in it is the request."""
        value = unwrap_payload(next(self._values(names.INPUTS), None), "inputs")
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
        value = unwrap_payload(next(self._values(names.INPUTS), None), "inputs")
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
    def retrieved_text(self) -> str:
        """What a retrieval found, as one text."""
        found = self.documents
        return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)
