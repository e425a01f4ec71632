"""Judges whether a tool's branch only calls intercepted functions and handles their data.

It follows calls into the project's own functions. Any call that it does not know to be harmless counts as real work.
"""

from __future__ import annotations

import ast
import gc
import inspect
import os
import re
import sys
from types import FunctionType, MethodType, ModuleType

from .finding import INTERCEPTED, location_of
from .source import UNKNOWN, Scope, all_scopes, word_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable
    from typing import Any

_PURE_MODULES = {
    *("builtins", "json", "orjson", "math", "decimal", "re", "string", "textwrap", "pprint", "copy", "dataclasses"),
    *("typing", "collections", "itertools", "operator", "datetime", "time", "uuid", "random", "base64", "hashlib"),
    *("logging", "loguru", "structlog", "warnings", "traceback", "rich", "termcolor", "pydantic", "inspect"),
    "opentelemetry",
}
_NOT_PURE = {"open", "exec", "eval", "__import__", "setattr", "delattr", "pop", "remove", "clear", "update"}
"""What those modules have that may run any code, or change a module's data."""
_DATA_METHODS = {
    *(name for name in dir(str) if not name.startswith("_")),
    *("decode", "append", "extend", "items", "keys", "values", "setdefault", "isoformat", "strftime", "group"),
    *("model_dump", "model_dump_json", "model_validate", "model_validate_json", "_asdict", "to_dict", "dict", "json"),
    *("debug", "info", "warning", "error", "exception", "result", "from_function_response", "from_text"),
    "set_attribute",
} - {"replace", "index", "translate"}  # these three are also what a file, a search engine or a service may do
_TOOL, _MODELS = "BaseTool", ("BaseChatModel", "RunnableBinding")
"""LangChain's classes whose calls are mocked or screened by themselves."""
_DATA_CLASS_MARKS = ("model_validate", "__dataclass_fields__", "_fields", "__members__", "__total__")
_RUNS_ARGUMENT = {"to_thread": 0, "submit": 0, "partial": 0, "map": 0, "run_in_executor": 1}
"""The calls that run a function which they are given, with its position."""
_AWAITING = {"run", "gather", "wait_for", "create_task", "ensure_future", "sleep", "get_event_loop", "get_running_loop"}


class BranchReader:
    """Reads the code that runs when `subject` is the name of the tool."""

    def __init__(self, tool: str, subject: ast.expr, tools: Collection[str]) -> None:
        self._tool, self._subject, self._tools = tool, ast.unparse(subject), {tool, *tools}
        self._entered: set[object] = set()

    def first_work(self, code: Iterable[ast.AST], scope: Scope) -> str | None:
        """Returns the place and text of the first thing in this code that may have a real effect, or None."""
        self._entered.add(scope)
        for node in code:
            if not self._is_harmless(node, scope):
                what = ast.unparse(node.func) + "()" if isinstance(node, ast.Call) else ast.unparse(node)
                return f"`{what[:80]}` at {os.path.relpath(scope.file)}:{getattr(node, 'lineno', 0)}"
            if work := self.first_work(self._reachable(node, scope), scope):
                return work
        return None

    def _reachable(self, node: ast.AST, scope: Scope) -> list[ast.AST]:
        """Returns a node's parts, without a branch that is only for other tools."""
        if isinstance(node, ast.If) and isinstance(node.test, ast.Compare):
            for subject, names, is_negated in scope.comparisons(node.test):
                if ast.unparse(subject) == self._subject or (looks_like_a_tool_name(subject) and names & self._tools):
                    return [*(node.body if (self._tool in names) != is_negated else node.orelse)]
        client = getattr(node, "func", None) if _is_model_call(node) else None
        return [each for each in ast.iter_child_nodes(node) if each is not client]

    def _is_harmless(self, node: ast.AST, scope: Scope) -> bool:
        if isinstance(node, (ast.Subscript, ast.Attribute)) and not isinstance(node.ctx, ast.Load):
            return scope.value(_root(node)) is UNKNOWN  # a module's object outlives the trial
        if not isinstance(node, ast.Call) or _is_model_call(node):
            return True
        word = word_of(node.func)
        if (position := _RUNS_ARGUMENT.get(word)) is not None and len(node.args) > position:
            return self._may_call(node.args[position], scope)
        if word == "get" and scope.value(node.func) is UNKNOWN:  # a dict's, unless it looks like a request
            key = scope.value(node.args[0]) if node.args and not node.keywords else None
            return (type(key) is str and "/" not in key) or self._is_lookup(node, scope)
        if word == "replace" and len(node.args) == 2 and all(isinstance(each, ast.Constant) for each in node.args):
            return scope.value(node.func) is UNKNOWN
        return self._may_call(node.func, scope)

    def _may_call(self, callee: ast.AST, scope: Scope) -> bool:
        if isinstance(callee, ast.Lambda) or self._is_lookup(callee, scope):
            return True  # a lambda's body is read as a part of the branch
        if isinstance(callee, ast.Attribute):
            owner = scope.value(callee.value)
            if _is_from_langchain(owner, _TOOL, *_MODELS) or self._is_lookup(callee.value, scope):
                return True
            if owner is UNKNOWN:
                return self._may_call_method(callee)
            if owner is sys.modules.get("asyncio"):
                return callee.attr in _AWAITING
            if _package(owner) in _PURE_MODULES or (_is_data_class(owner) and callee.attr in _DATA_METHODS):
                return callee.attr not in _NOT_PURE
        if (value := scope.value(callee)) is not UNKNOWN:
            return self._may_call_object(value)
        local = scope.bindings(callee.id) if isinstance(callee, ast.Name) else []
        return bool(local) and all(isinstance(each, Scope) and self._may_enter(each) for each in local)

    def _may_call_method(self, callee: ast.Attribute) -> bool:
        """Judges a method of an object that is unknown here, by the project's methods of that name."""
        own = [each for each in all_scopes() if each.place and each.place[2] == callee.attr and _is_method(each)]
        if own and (ast.unparse(callee.value) in ("self", "cls") or any(each.is_intercepted() for each in own)):
            return all(map(self._may_enter, own))
        is_tool = callee.attr in ("invoke", "ainvoke") and self._tool in ast.unparse(callee.value)
        return is_tool or (callee.attr in _DATA_METHODS and all(map(self._may_enter, own)))

    def _may_call_object(self, value: Any) -> bool:
        is_pause = _package(value) == "langgraph" and getattr(value, "__name__", "") == "interrupt"
        if is_pause or _is_from_langchain(value, _TOOL) or _is_data_class(value):
            return True
        if issubclass(type(value), type) and _package(value) not in _PURE_MODULES:
            value = inspect.getattr_static(value, "__init__")
            if value is object.__init__:
                return True
        value = inspect.unwrap(value.__func__ if type(value) in (staticmethod, classmethod, MethodType) else value)
        if type(value) is FunctionType:
            held = [value, *gc.get_referents(*(value.__closure__ or ()))]  # a decorator may not say what it wraps
            if any(type(each) is FunctionType and location_of(each.__code__) in INTERCEPTED for each in held):
                return True
            if own := [each for each in all_scopes() if each.place == location_of(value.__code__)]:
                return self._may_enter(own[0])
        return _package(value) in _PURE_MODULES and getattr(value, "__name__", "") not in _NOT_PURE

    def _may_enter(self, function: Scope) -> bool:
        if function.is_intercepted() or function in self._entered:
            return True
        return not self.first_work(function.node.body, function)  # type: ignore[attr-defined]

    def _is_lookup(self, node: ast.AST, scope: Scope) -> bool:
        """Checks for the tool's entry in a registry: `TOOLS[name]`, `TOOLS.get(name)` or `getattr(self, name)`."""
        if isinstance(node, ast.Name):
            given = scope.bindings(node.id)
            return bool(given) and all(
                isinstance(it, (ast.Subscript, ast.Call)) and self._is_lookup(it, scope) for it in given
            )
        keys: list[ast.expr] = []
        if isinstance(node, ast.Subscript):
            keys = [node.slice]
        elif isinstance(node, ast.Call):
            word = word_of(node.func)
            keys = node.args[:1] if word == "get" else node.args[1:2] if word == "getattr" else []
        variables = [key for key in keys if not isinstance(key, ast.Constant)]
        is_by_name = any(ast.unparse(key) == self._subject or looks_like_a_tool_name(key) for key in variables)
        return is_by_name or any(self._tool in scope.names_in(key) for key in keys)


def looks_like_a_tool_name(subject: ast.AST) -> bool:
    return bool(re.search(r"(?i)name|tool|func|fn", ast.unparse(subject)))


def _is_model_call(node: ast.AST) -> bool:
    """Checks for the next call of the model, which is screened by itself."""
    keywords = {each.arg for each in node.keywords} if isinstance(node, ast.Call) else set()
    return bool(keywords & {"model", "modelId"} and keywords & {"messages", "input", "contents"})


def _is_method(function: Scope) -> bool:
    around = function.outer.nodes if function.outer else []
    return any(isinstance(each, ast.ClassDef) and function.node in each.body for each in around)


def _root(node: ast.AST) -> ast.AST:
    return _root(node.value) if isinstance(node, (ast.Subscript, ast.Attribute)) else node


def _package(value: Any) -> str:
    """Returns the top package of a module, of a class or function, or of any other object's class."""
    if issubclass(type(value), ModuleType):
        module = vars(value).get("__name__")
    else:
        is_definition = issubclass(type(value), type) or inspect.isroutine(value)
        module = getattr(value if is_definition else type(value), "__module__", None)
    return str(module).partition(".")[0].lstrip("_")


def _is_data_class(value: Any) -> bool:
    if not issubclass(type(value), type):
        return False
    return issubclass(value, BaseException) or any(hasattr(value, mark) for mark in _DATA_CLASS_MARKS)


def _is_from_langchain(value: Any, *classes: str) -> bool:
    return any(kind.__name__ in classes and _package(kind) == "langchain_core" for kind in type(value).__mro__)
