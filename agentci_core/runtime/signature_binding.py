"""Calls the user's function in the way that its signature asks for."""

from __future__ import annotations

from types import FunctionType

from .attachments import attachments_in
from .serialization import text_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Request = dict[str, Any]

_TEXT = ("question", "query", "prompt", "text", "message", "msg", "utterance")
_ROLES = {
    **dict.fromkeys((*_TEXT, *(f"user_{name}" for name in (*_TEXT, "input")), "input_text", "q"), "text"),
    **dict.fromkeys(("history", "chat_history"), "history"),
    **dict.fromkeys(("conversation_id", "thread_id", "session_id"), "conversation_id"),
    "messages": "messages",
    "context": "context",
    "request": "request",
}
WHOLE_INPUT = {"request", "text", "messages"}
_PLACES = ("workspace", "files")
_HOW = "Name it in the scenario's `context`, give it a default, or set `agent_input`."


class Uncallable(Exception):
    """The request does not fit the function. The exception's arguments are what is wrong, and the fix."""


class Parameter:
    def __init__(self, name: str, kind: str = "", required: bool = True, by_position: bool = False) -> None:
        self.name, self.kind, self.required, self.by_position = name, kind, required, by_position
        self.role = _ROLES.get(name)
        """Which part of the request it gets. With none, it gets the context's key of its name."""
        if self.role in WHOLE_INPUT and kind:  # an annotation says more than a name
            self.role = {"str": "text", "list": "messages"}.get(kind, "request")


class Signature:
    """A function's parameters, and the part of a request that each one gets."""

    def __init__(self, parameters: list[Parameter], open_ended: bool, style: str) -> None:
        self.parameters, self.open_ended = parameters, open_ended
        self._style = style
        if style in WHOLE_INPUT:
            if not parameters:
                raise Uncallable(f"takes no argument for the {style}.", "Add one, or change `agent_input`.")
            parameters[0].role = style
        elif not parameters and not open_ended:
            raise Uncallable("takes no argument.", "Give it a parameter, such as `request` or `question`.")

    def roles(self, context: dict[str, Any]) -> dict[str, str | None]:
        """Maps each parameter to the part of the request that it gets, or to None."""
        roles = {each.name: each.role for each in self.parameters}
        if not WHOLE_INPUT.intersection(roles.values()):
            free = [each for each in self.parameters if each.role is None and each.name not in (*context, *_PLACES)]
            alone = not any(each.required and not each.role for each in self.parameters[1:])
            first = self.parameters[0] if self.parameters else None
            if first and self._style == "auto" and alone and first.kind in ("", "dict") and self._is_request(first):
                roles[first.name] = "request"
            elif receiver := next((e for e in free if e.kind in ("str", "list") or e.name == "input"), None):
                roles[receiver.name] = "messages" if receiver.kind == "list" else "text"
        return roles

    def _is_request(self, first: Parameter) -> bool:
        return first.role is None or not any(each.required for each in self.parameters[1:])

    def bind(self, request: Request) -> tuple[list[Any], dict[str, Any]]:
        """Returns the positional and keyword arguments for a request. Raises Uncallable."""
        context, messages = request["context"], request["messages"]
        roles = self.roles(context)
        if (
            "files" in request
            and "files" not in roles
            and "text" in roles.values()
            and not {"request", "messages"} & set(roles.values())
            and attachments_in(messages[-1]["content"])
        ):
            raise Uncallable(
                "takes only text, so it would never get the scenario's `files`.",
                "Give it a parameter called `files` or `messages`.",
            )
        args, kwargs = [], {}
        for each in self.parameters:
            role = roles[each.name]
            if role not in WHOLE_INPUT and each.name in context:
                value = context[each.name]
            elif role is None and each.name in _PLACES and each.name in request:
                value = request[each.name]
            elif role is None and each.name == "files" and each.required:
                value = []
            elif role:
                value = _part(role, request)
            elif each.required:
                raise Uncallable(f"needs an argument {each.name!r}, which the scenario does not give.", _HOW)
            else:
                continue
            if each.by_position:
                args.append(value)
            else:
                kwargs[each.name] = value
        if self.open_ended and "request" not in roles.values():
            rest = {} if WHOLE_INPUT.intersection(roles.values()) else {"messages": messages}
            kwargs = {**{key: value for key, value in {**context, **rest}.items() if key not in roles}, **kwargs}
        return args, kwargs


def _part(role: str, request: Request) -> Any:
    if role == "request":
        return request
    if role in request:
        return request[role]
    messages = request["messages"]
    last = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=-1)
    return messages[:last] if role == "history" else text_of(messages[last].get("content"))


def signature_of(function: Any, style: str = "auto", skip_self: bool = False) -> Signature:
    """Reads a function's signature. The common `def run(request)` needs no import of `inspect`."""
    if type(function) is FunctionType and not vars(function) and not skip_self:
        code, hint = function.__code__, function.__annotations__.get("request", dict)
        if code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] == ("request",) and hint in (dict, "dict"):
            return Signature([Parameter("request", by_position=bool(code.co_argcount))], False, style)
    import inspect  # only now, since it takes as long as the rest of the worker's start

    try:
        found = list(inspect.signature(function).parameters.values())[skip_self:]
    except ValueError:  # written in C
        return Signature([Parameter("request", by_position=True)], False, style)
    parameters = [
        Parameter(each.name, kind_of(each.annotation), each.default is each.empty, each.kind is each.POSITIONAL_ONLY)
        for each in found
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]
    if found and found[0].kind is found[0].VAR_POSITIONAL:  # a decorator that hides the signature
        return Signature([Parameter("request", by_position=True)], False, style)
    if parameters and parameters[0].required and found[0].kind is found[0].POSITIONAL_OR_KEYWORD:
        parameters[0].by_position = True  # a decorator may rely on that
    return Signature(parameters, len(parameters) < len(found) and found[-1].kind is found[-1].VAR_KEYWORD, style)


def kind_of(annotation: Any) -> str:
    """Classifies an annotation as `str`, `list`, `dict` (any class that may be the request), `other`, or empty."""
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    for wrapper in ("typing.", "collections.abc.", "Optional[", "Union[", "Annotated[", "'"):
        text = text.replace(wrapper, "")
    head = text.replace("[", " ").replace(",", " ").replace("]", " ").replace("|", " ").split()[0].lower()
    if head in ("int", "float", "bool"):
        return "other"
    return {"_empty": "", "any": "", "object": "", "str": "str", "list": "list", "sequence": "list"}.get(head, "dict")


def is_runnable(owner: Any) -> bool:
    """Tells whether an object is a LangChain chain or model, or a compiled graph."""
    return hasattr(type(owner), "get_input_jsonschema")
