"""Finds the web routes that take a user's message, in Next.js, Express and FastAPI."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any

from agentci_core.authoring.init.candidates import AgentCandidate
from agentci_core.authoring.init.modules import Function, Module, dotted_name, last_name
from agentci_core.authoring.init.sources import path_score
from agentci_core.runtime.returns import ANSWER_KEYS
from agentci_core.runtime.signature_binding import Parameter

_NEXT_ROUTE = re.compile(r"(?P<folder>.*?)/?(?:src/)?\bapp(?P<path>(?:/[^/\[]+)*)/route\.[jt]s")
_EXPORTS_POST = re.compile(r"export (?:async function|function|const) POST\b")
_EXPRESS_ROUTE = re.compile(r"""\bapp\.post\(\s*["'`](/[\w/-]*)["'`]""")
_DESTRUCTURED = re.compile(
    r"\{([\w\s,:=\[\]\"']{1,300})\}\s*(?::[^=]{1,300})?=\s*(?:await \w+\.json\(\)|req(?:uest)?\.body)"
)
_READ_FIELD = re.compile(r"\bbody\??\.(\w+)")
_SENT_FIELDS = re.compile(r"\.json\(\s*\{([^}]{1,300})")
_TAKES_UI_MESSAGES = re.compile(r"convertToModelMessages|UIMessage|uiMessages")
_REPLY_KEYS = (*ANSWER_KEYS, "reply", "text", "message")
_SLOTS = {"text": "{{input}}", "messages": "{{messages}}", "conversation_id": "{{conversation_id}}"}


def node_routes(file: str, text: str, node: list[str], score: float) -> Iterator[AgentCandidate]:
    """Yields a file's POST routes. `node` is the command that runs it."""
    if (place := _NEXT_ROUTE.fullmatch(file)) and _EXPORTS_POST.search(text):
        start = ["npx", "--no", "--", "next", "dev", *filter(None, [place["folder"]]), "--port", "{{port}}"]
        handlers = [(re.sub(r"/\([^/]*\)", "", place["path"]), text)]
    elif "process.env.PORT" in text:  # otherwise it cannot be given a port
        start, parts = [*node, file], _EXPRESS_ROUTE.split(text)
        handlers = list(zip(parts[1::2], parts[2::2], strict=True))
    else:
        return
    for path, code in handlers:
        fields = [*re.findall(r"\w+", " ".join(_DESTRUCTURED.findall(code))), *_READ_FIELD.findall(code)]
        sent = re.findall(r"(?:^|,)\s*(\w+)", ",".join(_SENT_FIELDS.findall(code)))
        if body := _body(fields, ui_messages=bool(_TAKES_UI_MESSAGES.search(text))):
            yield _candidate(file, start, path, body, sent, score + 3 + ("chat" in path))


def fastapi_routes(module: Module, node: Function) -> Iterator[AgentCandidate]:
    """Yields the route of a function, if its module makes the app and its body is a model with a field for the text."""
    for decorator in node.decorator_list:
        match decorator:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=app), attr="post"), args=[ast.Constant(str(path)), *_]):
                if "{" in path or last_name(module.definitions.get(app, ast.Pass())) != "FastAPI":
                    continue
                kinds = {last_name(each.annotation) for each in node.args.args if each.annotation}
                if body := _body(_fields_of(module, kinds)):
                    is_in_package = any(isinstance(each, ast.ImportFrom) and each.level for each in module.nodes)
                    folder = posixpath.dirname(posixpath.dirname(module.file) if is_in_package else module.file)
                    file = posixpath.relpath(module.file, folder or ".")
                    target = [f"{dotted_name(file)}:{app}", *(["--app-dir", folder] if folder else [])]
                    start = ["uvicorn", *target, "--port", "{{port}}"]
                    # A function that can be called directly is better, since its tools can be mocked.
                    yield _candidate(module.file, start, path, body, _returned_keys(node), path_score(module.file) + 6)


def _fields_of(module: Module, classes: set[str]) -> Iterator[str]:
    for each in module.nodes:
        if isinstance(each, ast.ClassDef) and each.name in classes:
            yield from (last_name(line.target) for line in each.body if isinstance(line, ast.AnnAssign))


def _returned_keys(function: Function) -> Iterator[str]:
    for result in (each.value for each in ast.walk(function) if isinstance(each, ast.Return) and each.value):
        for each in ast.walk(result):
            if isinstance(each, ast.Dict):
                yield from (str(key.value) for key in each.keys if isinstance(key, ast.Constant))
            elif isinstance(each, ast.keyword):
                yield each.arg or ""


def _body(fields: Iterable[str], *, ui_messages: bool = False) -> dict[str, str]:
    """Fills the fields whose names say what they take. The body is empty if none takes the user's message."""
    slots = _SLOTS | ({"messages": "{{ui_messages}}"} if ui_messages else {})
    roles = {name: Parameter(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).role for name in fields}
    roles |= {name: "text" for name in roles if name == "input"}
    body = {name: slots[role] for name, role in roles.items() if role in slots}
    return body if {"text", "messages"} & set(roles.values()) else {}


def _candidate(
    file: str, start: list[str], path: str, body: dict[str, str], sent: Iterable[str], score: float
) -> AgentCandidate:
    service: dict[str, Any] = {"start": start, "url": f"http://127.0.0.1:{{{{port}}}}{path}", "body": body}
    keys = set(sent)
    if (key := next((key for key in _REPLY_KEYS if key in keys), None)) not in (None, "response", "content"):
        service["response_path"] = f"$.{key}"
    return AgentCandidate(file=file, function=path, score=score, settings={"agent_http": service})
