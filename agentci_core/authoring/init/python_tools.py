"""Finds the tools that a Python agent offers its model."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from agentci_core.authoring.init.candidates import Tool
from agentci_core.authoring.init.frameworks import LANGCHAIN
from agentci_core.authoring.init.modules import Function, Module, assignment, last_name, names_in, text_of

_DECORATORS = {"tool", "tool_plain", "function_tool", "beta_tool", "beta_async_tool"}
_TAKERS = {"bind_tools", "ToolNode", "Tool", "from_function", "function_tool", "create_react_agent", "create_agent"}
_REGISTRY = re.compile(r"(?i)tool|function")
_SCHEMA_KEYS = {"parameters", "input_schema", "arguments"}
_PLACEHOLDERS: dict[str, Any] = {"list": [], "dict": {"status": "no result"}, "int": 0, "float": 0, "bool": False}


def find_tools(modules: list[Module]) -> list[Tool]:
    """Lists the tools that the modules decorate, register or describe in JSON, and whether each can be mocked."""
    described = {name for module in modules for name in _described(module)}
    offered = described | {name for module in modules for name in _listed(module)}
    tools: dict[str, Tool] = {}
    for module in modules:
        paths = {id(node): f"{module.file}:{name}" for name, node in module.definitions.items()}
        for function in (node for node in module.nodes if isinstance(node, Function)):
            decorator = next((each for each in function.decorator_list if last_name(each) in _DECORATORS), None)
            name, path = function.name, paths.get(id(function))
            dispatched = _dispatched(function, described) if path else set()
            described -= dispatched  # a mock of this function stands in for them all
            if decorator and LANGCHAIN in module.frameworks:  # these are found wherever they are defined
                name = _given_name(decorator) or name
                tools[name] = Tool(name=name, placeholder=_placeholder(function))
            elif decorator or dispatched or (path and name in offered):
                tools.setdefault(
                    name, Tool(name=name, path=path, mockable=bool(path), placeholder=_placeholder(function))
                )
    return [*tools.values(), *(Tool(name=name, mockable=False) for name in sorted(described - tools.keys()))]


def _described(module: Module) -> Iterator[str]:
    """Yields the names in JSON descriptions of tools, and in the calls that the agent reports."""
    for node in module.nodes:
        if isinstance(node, ast.Dict):
            keys = {text_of(key): text_of(part) for key, part in zip(node.keys, node.values, strict=True)}
            if keys.keys() & _SCHEMA_KEYS and (name := keys.get("name")):
                yield name


def _listed(module: Module) -> Iterator[str]:
    """Yields the names in `tools=[...]`, `TOOLS = ...` and the like. The caller keeps only those of functions."""
    for node in module.nodes:
        holders: list[ast.expr] = []
        if isinstance(node, ast.Call):
            holders += [each.value for each in node.keywords if each.arg in ("tools", "func", "coroutine")]
            holders += node.args if last_name(node) in _TAKERS else ()
        elif (assigned := assignment(node)) and _REGISTRY.search(assigned[0]):
            holders.append(assigned[1])
        for holder in holders:
            called = {last_name(each) for each in ast.walk(holder) if isinstance(each, ast.Call)}
            yield from set(names_in(holder)) - called


def _dispatched(function: Function, tools: set[str]) -> set[str]:
    """Returns the tools that are only branches on the function's argument, and so cannot be mocked one by one."""
    found: set[str] = set()
    parameters = {each.arg for each in function.args.args}
    for node in ast.walk(function) if tools else ():
        match node:
            case ast.Compare(left=ast.Name(id=name)) | ast.Match(subject=ast.Name(id=name)) if name in parameters:
                found |= tools.intersection(map(text_of, ast.walk(node)))
    return found and found - set(names_in(function))


def _given_name(decorator: ast.expr) -> str:
    return text_of(decorator.args[0]) if isinstance(decorator, ast.Call) and decorator.args else ""


def _placeholder(function: Function) -> Any:
    """Returns an empty result of the function's return type."""
    return _PLACEHOLDERS.get(last_name(function.returns).lower(), Tool.placeholder)
