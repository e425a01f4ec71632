"""Calls a LangChain chain or model, or a compiled graph. These take a state, and so need no `Chat`."""

from __future__ import annotations

import os
from contextlib import suppress
from importlib import import_module

from ..signature_binding import Parameter, Signature, Uncallable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..entries import MakeContext
    from ..signature_binding import Request

_JSON_KINDS = {"string": "str", "array": "list", "object": "dict"}


class RunnableEntry:
    def __init__(self, runnable: Any, method: str | None, style: str, make_context: MakeContext | None) -> None:
        self._method = method or ("ainvoke" if _has_async_nodes(runnable) else "invoke")
        self.function = getattr(runnable, self._method)
        self._runnable, self._make_context = runnable, make_context
        self._signature, self._takes_dict = _input_of(runnable, style)
        self._conversations: dict[str, tuple[Any, dict[str, Any]]] = {}
        """What to call, and its further arguments, for each conversation that has begun."""
        # LangGraph's own server gives a store to each graph that it loads.
        self._needs_store = getattr(runnable, "store", True) is None and os.path.exists("langgraph.json")
        if make_context and not hasattr(runnable, "context_schema"):
            raise Uncallable("is a chain, which takes nothing from `agent_context`.", "Remove that key.")

    def call(self, request: Request, goes_on: bool) -> Any:
        conversation = request["conversation_id"]
        if (begun := self._conversations.get(conversation)) is None:
            begun = (
                self._with_new_store() if self._needs_store else self.function,
                self._context_for(request["context"]),
            )
        elif getattr(self._runnable, "checkpointer", None):  # the graph has the earlier messages
            request = {**request, "messages": request["messages"][-1:]}
        if goes_on:
            self._conversations[conversation] = begun
        (function, extras), (args, kwargs) = begun, self._signature.bind(request)
        return function(
            kwargs if self._takes_dict else args[0], {"configurable": {"thread_id": conversation}}, **extras
        )

    def _with_new_store(self) -> Any:
        store = import_module("langgraph.store.memory").InMemoryStore()
        return getattr(self._runnable.copy({"store": store}), self._method)

    def _context_for(self, given: dict[str, Any]) -> dict[str, Any]:
        if self._make_context:
            if hasattr(made := self._make_context(given), "__await__"):
                raise Uncallable("is a graph, and its `agent_context` is async.", "Make that a plain function.")
            return {"context": made}
        if schema := getattr(self._runnable, "context_schema", None):
            with suppress(TypeError, ValueError):  # it has required fields, which its nodes may never read
                return {"context": given or schema()}
        return {}


def _has_async_nodes(runnable: Any) -> bool:
    """Tells whether a graph has a node that `invoke` cannot run."""
    nodes = getattr(getattr(runnable, "builder", None), "nodes", {})
    return any(getattr(getattr(node, "runnable", None), "func", True) is None for node in nodes.values())


def _input_of(runnable: Any, style: str) -> tuple[Signature, bool]:
    """Returns a chain's or a graph's input as a signature, and whether it takes a dict."""
    if style in ("auto", "keywords") and (keys := _keys_of(runnable)):
        parameters = [Parameter(name, kind, required=False) for name, kind in keys.items()]
        for each in parameters:
            if each.role == "context" or ("messages" in keys and each.name != "messages"):
                each.role = None  # the graph's own, to be set only by a key of the scenario's context
        signature = Signature(parameters, False, "keywords")
        if not any(signature.roles({}).values()):
            raise Uncallable(f"has no key for the input among {', '.join(keys)}.", "Call it from a function.")
        return signature, True
    if style in ("auto", "keywords"):
        style = "messages" if hasattr(runnable, "bind_tools") else "text"
    return Signature([Parameter("input", by_position=True)], False, style), False


def _keys_of(runnable: Any) -> dict[str, str]:
    try:
        schema = runnable.get_input_jsonschema()
    except Exception:  # a state may hold types that have no schema
        return dict.fromkeys(getattr(runnable, "stream_channels_list", ()), "")
    if "$ref" in schema:
        schema = schema["$defs"][schema["$ref"].rpartition("/")[2]]
    keys = {name: _JSON_KINDS.get(each.get("type"), "") for name, each in schema.get("properties", {}).items()}
    return {} if list(keys) == ["root"] else keys
