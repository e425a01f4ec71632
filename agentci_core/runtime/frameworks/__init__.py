"""Calls a framework's own agent object. Each framework has one adapter here.

To add one, subclass `Chat` from `chat.py`, and list it in `_ADAPTERS` under its agent's class. It is imported only for
an agent of its kind, so it may import its framework.
"""

from __future__ import annotations

from importlib import import_module

from ..serialization import kinds_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .chat import Chat

_ADAPTERS = {
    "pydantic_ai.AbstractAgent": "pydantic_ai.PydanticChat",
    "agents.Agent": "openai_agents.OpenAIAgentsChat",
    "google.BaseAgent": "google_adk.AdkChat",
    "google.App": "google_adk.AdkChat",
}


def adapter_name(agent: object) -> str | None:
    """Names the module and class that can call this object, if there are any."""
    return next((_ADAPTERS[kind] for kind in kinds_of(agent) if kind in _ADAPTERS), None)


def load_adapter(name: str) -> type[Chat]:
    module, _, kind = name.partition(".")
    adapter: type[Chat] = getattr(import_module(f"{__name__}.{module}"), kind)
    return adapter
