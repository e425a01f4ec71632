"""Keeps a tool from running while the agent is imported, when no scenario's mocks apply yet.

A function can be patched only once it exists, and a module may call it on the very next line. So the project's source
is compiled with a check at the top of each function that may be a tool.
"""

from __future__ import annotations

import ast
import builtins
import os
from importlib.machinery import SourceFileLoader

from ..loading import is_library
from .choice import tool_name
from .source import FUNCTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator
    from typing import Any

_CHECK = "_agentci_check_tool_call"
_RUN_METHODS = ("run", "execute", "__call__")


def check_calls(paths: Collection[str], on_call: Callable[[str], None]) -> None:
    """Calls `on_call` with a tool's name when its function starts while one of the project's modules is being imported.

    `paths` are the tools' names and import paths. A path settles what its bare name means.
    """
    by_path = [path for path in paths if path != tool_name(path)]
    bare = set(paths) - {*by_path, *map(tool_name, by_path)}
    tools = {name: name for name in bare}  # by the function's name, which may not be the tool's
    compile_source, execute = SourceFileLoader.source_to_code, SourceFileLoader.exec_module
    importing: list[str] = []

    def compile_with_checks(loader: SourceFileLoader, data: Any, path: Any, *more: Any, **options: Any) -> Any:
        words = {*tools, *map(tool_name, by_path)}
        if isinstance(data, bytes) and not is_library(path) and any(word.encode() in data for word in words):
            data = ast.parse(data, path)
            tools.update(_registered(data, bare))
            for qualname, function in _functions_in(data):
                is_named = any(_means(each, path, qualname) for each in by_path)
                if name := (function.name if is_named else tools.get(qualname) or tools.get(function.name)):
                    _add_check(function, name)
        return compile_source(loader, data, path, *more, **options)  # type: ignore[call-arg,arg-type,unused-ignore]

    def execute_and_count(loader: SourceFileLoader, module: Any) -> None:
        if is_library(loader.path):
            return execute(loader, module)
        importing.append(loader.path)
        try:
            return execute(loader, module)
        finally:
            importing.pop()

    setattr(builtins, _CHECK, lambda name: on_call(name) if importing else None)
    SourceFileLoader.source_to_code = compile_with_checks  # type: ignore[assignment,method-assign]
    SourceFileLoader.exec_module = execute_and_count  # type: ignore[assignment]


def _functions_in(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for child in ast.iter_child_nodes(node):
        is_named = isinstance(child, (*FUNCTIONS, ast.ClassDef))
        qualname = f"{prefix}{child.name}" if is_named else ""  # type: ignore[attr-defined]
        if isinstance(child, FUNCTIONS):
            yield qualname, child
        yield from _functions_in(child, f"{qualname}." if is_named else prefix)


def _means(path: str, file: str, qualname: str) -> bool:
    """Tells whether an import path names this function of this file, or of a file in the package that it names."""
    dotted = path.replace(".py:", ".").replace(":", ".").replace("/", ".").replace(".<locals>", "")
    module = f".{dotted.removesuffix(qualname)}"
    return dotted.endswith(f".{qualname}") and module in file.replace(os.sep, ".")


def _registered(tree: ast.AST, names: set[str]) -> Iterator[tuple[str, str]]:
    """Yields each function that the source registers under one of these names, with that name."""
    for node in ast.walk(tree):
        pairs: list[tuple[Any, Any]] = []
        if isinstance(node, ast.Dict):
            pairs = [(getattr(value, "id", None), key) for key, value in zip(node.keys, node.values)]
        elif isinstance(node, ast.Assign):
            pairs = [(getattr(node.value, "id", None), getattr(each, "slice", None)) for each in node.targets]
        elif isinstance(node, FUNCTIONS):
            calls = [each for each in node.decorator_list if isinstance(each, ast.Call)]
            given = [each for call in calls for each in (*call.args, *(keyword.value for keyword in call.keywords))]
            pairs = [(node.name, each) for each in given]
        elif isinstance(node, ast.ClassDef):
            values = [each.value for each in node.body if isinstance(each, (ast.Assign, ast.AnnAssign))]
            pairs = [(f"{node.name}.{method}", each) for each in values for method in _RUN_METHODS]
        for function, key in pairs:
            if function and isinstance(key, ast.Constant) and key.value in names:
                yield function, str(key.value)


def _add_check(function: ast.FunctionDef | ast.AsyncFunctionDef, name: str) -> None:
    check = ast.parse(f"{_CHECK}({name!r})").body[0]
    for node in ast.walk(check):
        ast.copy_location(node, function.body[0])
    function.body.insert(0 if ast.get_docstring(function) is None else 1, check)
