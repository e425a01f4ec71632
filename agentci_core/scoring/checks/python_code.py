"""Reads a Python check's code without running it, to validate it and to include it in the fingerprint."""

import ast
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agentci_core.support.errors import InvalidValueError

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LAYOUT = {"ctx", "kind", "type_comment"}


def outline(path: Path, function: str, *, alone: bool) -> list[Any]:
    """Returns the syntax of the function and, unless `alone`, of all that it uses in its file.

    Comments and layout are left out, so that they do not change the fingerprint. Raises ValueError.
    """
    statements = list(_top_level(_parse(path)))
    binders = [(set(_bound_names(statement)), statement) for statement in statements]
    own = [statement for names, statement in binders if function in names]
    if not own and not any("*" in names for names, _ in binders):
        known = ", ".join(statement.name for statement in statements if isinstance(statement, _FUNCTIONS)) or "none"
        raise InvalidValueError(
            f"check finds no `{function}` in {path.name}.", fix=f"Set `function` to one it has: {known}."
        )
    if own and isinstance(last := own[-1], _FUNCTIONS) and not (last.decorator_list or _takes_one_argument(last.args)):
        raise InvalidValueError("check's function must take one argument.", fix=f"Write `def {function}(trial):`.")
    needed = {function, "*"}
    while True:
        used = own if alone else [statement for names, statement in binders if names & needed]
        mentioned = {node.id for statement in used for node in ast.walk(statement) if isinstance(node, ast.Name)}
        if mentioned <= needed:
            return [_plain(statement) for statement in used]
        needed |= mentioned


def _parse(path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(path.read_bytes())
    except SyntaxError as error:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        why = f"check's file is not valid Python {version}: {error.msg} ({path.name}, line {error.lineno})."
        raise InvalidValueError(why, fix="Correct it, or run AgentCI on the Python that it is written for.") from None
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        raise InvalidValueError(
            f"check's file cannot be read: {error}.", fix="Make it a readable Python file."
        ) from None


def _top_level(module: ast.Module) -> Iterator[ast.stmt]:
    """Yields a module's statements. Imports come one name at a time, since one line may serve several functions."""
    for statement in module.body:
        if isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield from (ast.ImportFrom(statement.module, [alias], statement.level) for alias in statement.names)
        else:
            yield statement


def _bound_names(node: ast.AST) -> Iterator[str]:
    """Yields the names that a statement defines or changes."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.alias(name=name, asname=alias):
            yield alias or name.partition(".")[0]
        case (
            ast.Name(id=name, ctx=ast.Store())
            | ast.Subscript(value=ast.Name(id=name), ctx=ast.Store())
            | ast.Attribute(value=ast.Name(id=name), ctx=ast.Store())
            | ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name))))
        ):
            yield name
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _bound_names(child)


def _takes_one_argument(arguments: ast.arguments) -> bool:
    positional = len(arguments.posonlyargs) + len(arguments.args)
    needs_more = positional - len(arguments.defaults) > 1 or None in arguments.kw_defaults
    return bool(positional or arguments.vararg) and not needs_more


def _plain(node: Any) -> Any:
    """Converts a syntax tree to data that is the same on every Python.

    `ast.dump` is not: newer versions add empty fields, and empty parts to f-strings.
    """
    match node:
        case ast.Constant(value=value):
            return ascii(value)
        case ast.JoinedStr(values=parts):
            return ["f", *(part for part in map(_plain, parts) if part != "''")]
        case ast.AST():
            fields = {name: _plain(value) for name, value in ast.iter_fields(node) if name not in _LAYOUT}
            return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]
        case list():
            return [_plain(item) for item in node if not _is_docstring(item)]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
