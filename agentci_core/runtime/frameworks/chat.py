"""Defines what an adapter does: it holds one trial's conversation with a framework's agent."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from ..attachments import Attachment, attachments_in
from ..signature_binding import Uncallable

NO_CONTEXT: Any = object()
"""Stands for the result of `agent_context` where the config has none."""


class Chat(ABC):
    def __init__(self, agent: Any, made: Any, given: dict[str, Any]) -> None:
        """`made` is what `agent_context` returned, and `given` is the scenario's `context`."""
        self.agent = agent
        self.context = self.default_context(given) if made is NO_CONTEXT else made

    @abstractmethod
    def default_context(self, given: dict[str, Any]) -> Any:
        """Builds the deps, run context or state from the scenario's context alone. Raises Uncallable."""

    @abstractmethod
    async def begin(self, earlier: list[dict[str, Any]]) -> None:
        """Starts the conversation with the messages that the scenario has before its first turn."""

    @abstractmethod
    async def say(self, message: dict[str, Any]) -> Any:
        """Runs one turn, and returns anything that `returns.py` reads. It remembers the turn for the next."""


def instance_of(kind: Any, given: dict[str, Any]) -> Any:
    """Builds the agent's own context type from a scenario's context."""
    from pydantic import TypeAdapter

    if kind in (None, type(None), object, Any):
        return given or None
    try:
        return TypeAdapter(kind).validate_python(given)
    except Exception as error:
        name = getattr(kind, "__name__", kind)
        lacking = ", ".join(".".join(map(str, each["loc"])) for each in getattr(error, "errors", list)()[:5])
        raise Uncallable(
            f"needs its {name}, which the scenario's `context` does not give{lacking and f' ({lacking})'}.",
            "Write a function that takes that context and returns one, and name it in the config, as in "
            "`agent_context: deps.py:make`. Plain data can stand in `context` itself.",
        ) from None


def parts_of(message: dict[str, Any]) -> tuple[str, list[Attachment]]:
    """Gives a message's text and attachments. Raises Uncallable if it has more, which an adapter would drop."""
    content = message.get("content")
    blocks, attachments = content if isinstance(content, list) else [{"text": content or ""}], attachments_in(content)
    texts = [block["text"] for block in blocks if "text" in block]
    is_plain = message["role"] in ("user", "assistant") and not message.get("tool_calls")
    if not is_plain or len(texts) + len(attachments) < len(blocks):
        raise Uncallable(
            "can be given only the user's and the assistant's texts, and the scenario's `files`.",
            "For other messages, name a function that takes `messages` and calls the agent.",
        )
    return "\n".join(texts), attachments
