"""Finds the functions, methods, graphs and agents in a Python file that could be the entry point, and scores them."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from agentci_core.authoring.init.adapters import python_adapter
from agentci_core.authoring.init.candidates import AgentCandidate
from agentci_core.authoring.init.frameworks import GOOGLE_ADK, LANGCHAIN, LANGGRAPH, OPENAI_AGENTS, PYDANTIC_AI
from agentci_core.authoring.init.modules import Function, Module, Modules, assignment, last_name, names_in
from agentci_core.authoring.init.routes import fastapi_routes
from agentci_core.authoring.init.sources import path_score
from agentci_core.runtime.signature_binding import Parameter, Signature, kind_of

ENTRY_WORDS = re.compile(r"(?i)(^|_|\b)a?(run|ask|answer|chat|respond|reply|handle|invoke|agent|query|process|call__)")
_HELPER_WORDS = re.compile(r"(^|\.)_[a-z]|embed|ingest|index|load|retriev|search|format|parse|should_|route|_node|llm")
_ASKS_A_MODEL = re.compile(
    r"(completions|messages|responses)\.(create|parse|stream|tool_runner)$|\.(a?invoke|a?stream|run_sync|run_stream"
    r"|run_streamed|generate_content|send_message)$|(?i:agent|runner)\w*\.run$|(^|\.)a?completion$|ollama\.chat$"
)
_MODEL_CLIENT = re.compile(r"(Model|Client|LLM|Provider|Backend)$")
_CLIENTS_FOLDER = re.compile(r"(^|/)(models|providers|llms)/")
_GRAPH_MAKERS = re.compile(r"create_\w*(agent|chain|supervisor|swarm)|AgentExecutor")
_AGENT_CLASSES = ("Agent", "LlmAgent", "SequentialAgent", "ParallelAgent", "LoopAgent")
_ROOT_WORDS = re.compile(r"root|triage|orchestrat|supervisor|coordinator|router|manager")
_SAMPLES: dict[str, Any] = {"": "1", "str": "1", "int": 1, "float": 1, "bool": False, "list": [], "dict": {}}
_MAX_CALL_DEPTH = 5


class PythonEntries:
    """Finds the entry points of the project's modules. It caches how far each function is from a model call."""

    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._distance = cache(self._find_distance)

    def of(self, module: Module) -> Iterator[AgentCandidate]:
        for name, node in module.definitions.items():
            if isinstance(node, Function):
                if node.decorator_list and self._distance(module, name, _MAX_CALL_DEPTH) is not None:
                    yield from fastapi_routes(module, node)
                candidate = self._object(module, name, node) or self._function(module, name, node)
            else:
                candidate = self._object(module, name, node) if isinstance(node, ast.expr) else None
            if candidate:
                yield candidate

    def _function(self, module: Module, name: str, node: Function) -> AgentCandidate | None:
        """Scores a function or method, or returns None if AgentCI could not call it with a user's message."""
        owner, _, method = name.rpartition(".")
        decorators = {last_name(each) for each in node.decorator_list}
        if method == "__init__" or "property" in decorators or not (callee := _agent_function(module, owner, method)):
            return None
        if (call := _how_to_call(node, bound=bool(owner) and "staticmethod" not in decorators)) is None:
            return None
        style, context, is_plain = call
        distance = self._distance(module, name, _MAX_CALL_DEPTH)
        score = path_score(module.file) + 2 * is_plain - len(context)
        score += 3 * bool(ENTRY_WORDS.search(method)) - 4 * bool(_HELPER_WORDS.search(name))
        # The outermost function is what users reach. One that reaches no model must earn its place by its names.
        score += -5 if distance is None else 5 + min(distance, 2)
        score -= 8 * any("tool" in each or each in ("get", "post", "route", "command") for each in decorators)
        score -= 6 * bool(_MODEL_CLIENT.search(owner)) + 8 * bool(_CLIENTS_FOLDER.search(module.file))
        score += 3 * (owner.endswith("Agent") and method in ("run", "chat", "ask"))
        settings = {"agent_entry": module.file, "agent_function": callee} | ({"agent_input": style} if style else {})
        return AgentCandidate(file=module.file, function=callee, score=score, settings=settings, context=context)

    def _object(self, module: Module, name: str, node: Function | ast.expr) -> AgentCandidate | None:
        """Scores a graph, chain or agent object, or a function without arguments that builds one."""
        is_factory = isinstance(node, Function)
        if "." in name or (isinstance(node, Function) and _required(node)) or not (kind := self._kind(module, node)):
            return None
        score = path_score(module.file) + 8 - 2 * is_factory - (kind == "chain") + _rootedness(module, name, node)
        if is_factory:
            adapter = python_adapter(module.file, name)
            settings = {"agent_entry": adapter[0], "agent_function": _callable("agent", kind)}
            return AgentCandidate(file=module.file, function=name, score=score, settings=settings, adapter=adapter)
        settings = {"agent_entry": module.file, "agent_function": _callable(name, kind)}
        return AgentCandidate(file=module.file, function=settings["agent_function"], score=score, settings=settings)

    def _kind(self, module: Module, node: ast.AST, depth: int = 3) -> str | None:
        """Returns what a node builds: `graph`, `chain`, `agent` (another framework's) or None."""
        match node:
            case ast.FunctionDef() if depth:
                local = dict(filter(None, map(assignment, node.body)))
                results = (each.value for each in node.body if isinstance(each, ast.Return) and each.value)
                values = (local.get(each.id, each) if isinstance(each, ast.Name) else each for each in results)
                return next(filter(None, (self._kind(module, each, depth - 1) for each in values)), None)
            case ast.BinOp(op=ast.BitOr()) if LANGCHAIN in module.frameworks:
                return "chain" if re.search(r"(?i)llm|model|chat", " ".join(names_in(node))) else None
            case ast.Call():
                maker = last_name(node)
                compiles = maker == "compile" and LANGGRAPH in module.frameworks and "re" not in names_in(node.func)
                if compiles or (_GRAPH_MAKERS.fullmatch(maker) and "lang" in module.imports.get(maker, "")):
                    return "graph"
                if maker in _AGENT_CLASSES and module.frameworks & {PYDANTIC_AI, OPENAI_AGENTS, GOOGLE_ADK}:
                    return "agent"
                for home, name in self._definitions_of(module, maker) if depth else ():
                    return self._kind(home, home.definitions[name], depth)
        return None

    def _find_distance(self, module: Module, name: str, limit: int) -> int | None:
        """Counts the project's functions between this one and a model call. Returns None if it reaches no model."""
        calls = [each for each in ast.walk(module.definitions[name]) if isinstance(each, ast.Call)]
        distances = [0] if any(_ASKS_A_MODEL.search(_dotted(call.func)) for call in calls) else []
        for called in {last_name(call) for call in calls} if limit else ():
            for home, other in self._definitions_of(module, called, but=name):
                if (far := self._distance(home, other, limit - 1)) is not None:
                    distances.append(far + 1)
        return max(distances, default=None)

    def _definitions_of(self, module: Module, called: str, but: str = "") -> list[tuple[Module, str]]:
        """Finds the functions and methods of that name in this module, or else in those that it imports."""
        found = [each for each in _named(module, called) if each[1] != but]
        for file in () if found else dict.fromkeys(module.local_imports.values()):
            if f"def {called}(".encode() in self._modules.sources.read(file) and (home := self._modules.parse(file)):
                found += _named(home, called)
        return found


def _named(module: Module, called: str) -> list[tuple[Module, str]]:
    return [
        (module, name)
        for name, node in module.definitions.items()
        if isinstance(node, Function) and node.name == called
    ]


def _callable(name: str, kind: str) -> str:
    return name if kind == "agent" else f"{name}.ainvoke"


def _agent_function(module: Module, owner: str, method: str) -> str | None:
    """Returns the `agent_function` for a method.

    It names the class if that needs no arguments, which gives each trial a new object. Otherwise it names the module's
    own instance, if there is one.
    """
    constructor = module.definitions.get(f"{owner}.__init__")
    if not (isinstance(constructor, Function) and _required(constructor)[1:]):
        return f"{owner}.{method}".removeprefix(".")
    objects = (
        name for name, node in module.definitions.items() if isinstance(node, ast.Call) and last_name(node) == owner
    )
    return next((f"{name}.{method}" for name in objects), None)


def _required(function: Function) -> list[ast.arg]:
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    by_keyword = [each for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if default is None]
    return positional[: len(positional) - len(given.defaults)] + by_keyword


def _how_to_call(function: Function, *, bound: bool) -> tuple[str | None, dict[str, Any], bool] | None:
    """Works out how to call a function with a user's message, or returns None if that cannot be done.

    Returns its `agent_input`, made-up values for its other arguments, and whether a parameter's name shows that it
    takes the message.
    """
    given, required = function.args, _required(function)
    arguments = [*given.posonlyargs, *given.args, *given.kwonlyargs][bound:]
    parameters = [
        Parameter(each.arg, kind_of(ast.unparse(each.annotation) if each.annotation else "Any"), each in required)
        for each in arguments
    ]
    if not parameters:
        return None
    is_plain = any(each.role in ("text", "messages", "request") for each in parameters)
    roles, style, first = Signature(parameters, False, "auto").roles({}), None, arguments[0]
    if "request" in roles.values() and first.annotation and last_name(first.annotation) not in ("dict", "Dict", "Any"):
        return None  # a graph's state or a web framework's request
    if not {"text", "messages"} & set(roles.values()) and not (is_plain or first.annotation):
        if first.arg == "state":
            return None
        looks_inside = any(isinstance(e, ast.Subscript) and last_name(e) == first.arg for e in ast.walk(function))
        roles[first.arg], style = ("request", None) if looks_inside else ("text", "text")
    needed = {
        each.arg: last_name(each.annotation).lower() for each in arguments if each in required and not roles[each.arg]
    }
    if not {"text", "messages", "request"} & set(roles.values()) or not set(needed.values()) <= _SAMPLES.keys():
        return None
    if any(
        re.search("client|llm|model|db|conn|store|index|collection", name) and not kind for name, kind in needed.items()
    ):
        return None
    return style, {name: _SAMPLES[kind] for name, kind in needed.items()}, is_plain


def _rootedness(module: Module, name: str, node: ast.AST) -> float:
    """Scores how likely an object is the agent that users reach. Sub-agents often hand back, so parts are counted."""
    wirings = [each for each in module.nodes if _is_wiring(each)]
    own = [each for each in ast.walk(node) if _is_wiring(each)]
    own += [each for each in wirings if name in names_in(_extended_by(each) or ast.Pass())]
    is_part = any(name in names_in(each) for each in wirings if each not in own)
    parts = {part for each in own for part in names_in(each) if isinstance(module.definitions.get(part), ast.Call)}
    return (
        min(len(parts - {name}), 6) / 2 - 3 * is_part + 2 * bool(_ROOT_WORDS.search(name)) - 4 * ("guardrail" in name)
    )


def _extended_by(node: ast.AST) -> ast.AST | None:
    """Returns the agent that gets further handoffs in `a.handoffs = ...` or `a.handoffs.append(...)`."""
    match node:
        case ast.Assign(targets=[ast.Attribute(attr="handoffs", value=agent)]):
            return agent
        case ast.Call(func=ast.Attribute(value=ast.Attribute(attr="handoffs", value=agent))):
            return agent
    return None


def _is_wiring(node: ast.AST) -> bool:
    """Checks whether a node makes one agent or function a part of another."""
    if isinstance(node, ast.keyword):
        return node.arg in ("handoffs", "tools", "agent", "agents", "sub_agents")
    adds_a_node = isinstance(node, ast.Call) and last_name(node) in ("add_node", "create_retrieval_chain")
    return adds_a_node or bool(_extended_by(node))


def _dotted(node: ast.AST) -> str:
    return f"{_dotted(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else last_name(node)
