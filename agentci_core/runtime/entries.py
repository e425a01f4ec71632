"""Calls the agent with a request, whether `agent_function` names a function, a method or a framework's object."""

from __future__ import annotations

from functools import cache
from types import FunctionType

from .frameworks import adapter_name, load_adapter
from .signature_binding import Uncallable, is_runnable, signature_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from .frameworks.chat import Chat
    from .signature_binding import Request

    MakeContext = Callable[[dict[str, Any]], Any]
    """The function that `agent_context` names."""

    class Entry(Protocol):
        function: Any
        """What a turn calls. If it is async, trials share the worker."""

        def call(self, request: Request, goes_on: bool) -> Any:
            """Runs one turn. `goes_on` says whether more may follow. Raises Uncallable, or what the agent raises."""


def entry_for(owner: Any, name: str, style: str, make_context: MakeContext | None) -> Entry:
    """Works out how to call `owner.name`. Raises Uncallable if there is no way."""
    agent = getattr(owner, name)
    if is_runnable(agent) or (is_runnable(owner) and name in ("invoke", "ainvoke", "stream", "astream")):
        from .frameworks.langchain import RunnableEntry

        runnable, method = (agent, None) if is_runnable(agent) else (owner, name)
        return RunnableEntry(runnable, method, style, make_context)
    if adapter := adapter_name(agent):
        return ChatEntry(agent, load_adapter(adapter), make_context)
    if not callable(agent):
        raise _needs_an_adapter(agent, name)
    if make_context:
        raise Uncallable(
            "is a function, which takes nothing from `agent_context`.",
            "Name the framework's agent object itself, or remove `agent_context`.",
        )
    return FunctionEntry(owner, name, style)


def _needs_an_adapter(agent: object, name: str) -> Uncallable:
    if hasattr(agent, "kickoff"):
        call = f'{name}.kickoff(inputs={{"question": question}}).raw'
    else:
        method = next((each for each in ("run", "chat", "query", "invoke") if hasattr(agent, each)), "run")
        call = f"str({name}.{method}(question))"
    return Uncallable(
        f"is a {type(agent).__name__}, which is neither a function nor an agent of a framework that AgentCI knows.",
        f"Add this below it, fit the call to your agent, and set `agent_function: answer`.\n"
        f"    def answer(question):\n        return {call}",
    )


class ChatEntry:
    """Keeps one adapter for each conversation."""

    def __init__(self, agent: Any, adapter: type[Chat], make_context: MakeContext | None) -> None:
        self._agent, self._adapter, self._make_context = agent, adapter, make_context
        self._chats: dict[str, Chat] = {}
        self.function: Any = self.call

    async def call(self, request: Request, goes_on: bool) -> Any:
        from .frameworks.chat import NO_CONTEXT

        *earlier, message = request["messages"]
        if message["role"] != "user":
            raise Uncallable("needs a conversation that ends with the user's message.", "Add one to the scenario.")
        if not (chat := self._chats.get(request["conversation_id"])):
            made = self._make_context(request["context"]) if self._make_context else NO_CONTEXT
            made = await made if hasattr(made, "__await__") else made
            chat = self._adapter(self._agent, made, request["context"])
            await chat.begin(earlier)
        if goes_on:
            self._chats[request["conversation_id"]] = chat
        return await chat.say(message)


class FunctionEntry:
    def __init__(self, owner: Any, name: str, style: str) -> None:
        self.function, self._owner, self._name = getattr(owner, name), owner, name
        self._instances: dict[str, Any] = {}
        self._constructs = isinstance(owner, type) and _is_instance_method(owner, name)
        if self._constructs:
            _check_constructor(owner)
        self._signature = signature_of(self.function, style, self._constructs)

    def call(self, request: Request, goes_on: bool) -> Any:
        conversation = request["conversation_id"]
        args, kwargs = self._signature.bind(request)
        given = [*args, *kwargs.values()]
        if (
            "workspace" in request
            and request not in given
            and request["workspace"] not in given
            and not _reads_variable()
        ):
            raise Uncallable(
                "is never told where its workspace is, so checks there would see none of its work.",
                "Give it a parameter called `workspace`, or have it read AGENTCI_WORKSPACE during the call.",
            )
        if not self._constructs:
            return self.function(*args, **kwargs)
        # One instance for each trial, or what it remembers would pass from one to the next.
        instance = self._instances[conversation] if conversation in self._instances else self._owner()
        if goes_on:
            self._instances[conversation] = instance
        return getattr(instance, self._name)(*args, **kwargs)


@cache
def _reads_variable() -> bool:
    """Tells whether the project's imported code names the workspace's variable."""
    from pathlib import Path

    from .mocks.finding import own_modules

    return any(b"AGENTCI_WORKSPACE" in Path(each.__file__).read_bytes() for each in own_modules() if each.__file__)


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
