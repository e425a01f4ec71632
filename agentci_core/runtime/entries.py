"""Calls the agent with a request, whether `agent_function` names a function, a method or a graph."""

from __future__ import annotations

from types import FunctionType

from .signature_binding import Parameter, Signature, Uncallable, is_runnable, signature_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .signature_binding import Request

_JSON_KINDS = {"string": "str", "array": "list", "object": "dict"}


class AgentEntry:
    def __init__(self, owner: Any, name: str, style: str) -> None:
        """Works out how to call `owner.name`. Raises Uncallable if there is no way."""
        function = getattr(owner, name)
        if is_runnable(function):
            owner, name, function = function, "invoke", function.invoke
        self.function, self._owner, self._name = function, owner, name
        self._instances: dict[str, Any] = {}
        self._checkpointed: set[str] = set()
        self._constructs = isinstance(owner, type) and _is_instance_method(owner, name)
        self.is_runnable = is_runnable(owner) and name in ("invoke", "ainvoke", "stream", "astream")
        if self._constructs:
            _check_constructor(owner)
        if self.is_runnable:
            self._signature, self._takes_dict = _input_of(owner, style)
        else:
            self._signature = signature_of(function, style, self._constructs)

    def call(self, request: Request, goes_on: bool) -> Any:
        """Runs one turn. `goes_on` says whether more may follow. Raises Uncallable, or whatever the agent raises."""
        conversation = request["conversation_id"]
        if self.is_runnable:
            return self._invoke(request, conversation)
        args, kwargs = self._signature.bind(request)
        if not self._constructs:
            return self.function(*args, **kwargs)
        # One instance for each trial, or what it remembers would pass from one to the next.
        instance = self._instances[conversation] if conversation in self._instances else self._owner()
        if goes_on:
            self._instances[conversation] = instance
        return getattr(instance, self._name)(*args, **kwargs)

    def _invoke(self, request: Request, conversation: str) -> Any:
        if getattr(self._owner, "checkpointer", None):
            if conversation in self._checkpointed:  # the graph has the earlier messages
                request = {**request, "messages": request["messages"][-1:]}
            self._checkpointed.add(conversation)
        args, kwargs = self._signature.bind(request)
        config = {"configurable": {"thread_id": conversation}}
        has_context = getattr(self._owner, "context_schema", None) and request["context"]
        extras = {"context": request["context"]} if has_context else {}
        return self.function(kwargs if self._takes_dict else args[0], config, **extras)


def _is_instance_method(owner: type, name: str) -> bool:
    return isinstance(next((vars(kind)[name] for kind in owner.__mro__ if name in vars(kind)), None), FunctionType)


def _check_constructor(owner: type) -> None:
    import inspect

    try:
        inspect.signature(owner).bind()
    except TypeError as error:
        raise Uncallable(
            f"is a method of a class that cannot be made without arguments ({error}).",
            f"Make one in the module, such as `agent = {owner.__name__}(...)`, and name its method.",
        ) from None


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
