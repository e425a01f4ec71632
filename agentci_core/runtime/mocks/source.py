"""Reads the source of the project's loaded modules, and finds what a name in it means without running any of it."""

from __future__ import annotations

import ast
import builtins
import inspect
import os
import sys
from enum import Enum, EnumMeta
from functools import cache, lru_cache
from types import FunctionType

from .finding import INTERCEPTED, own_modules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType
    from typing import Any

UNKNOWN = object()
"""The value of an expression that depends on a local variable."""
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COLLECTIONS = (tuple, list, set, frozenset)


class Scope:
    """A function's or a module's own code, without the functions that are defined in it."""

    def __init__(self, module: ModuleType, node: ast.AST, outer: Scope | None) -> None:
        self.module, self.node, self.outer = module, node, outer
        self.file = os.path.realpath(vars(module)["__file__"])
        self.place = (self.file, _first_line(node), node.name) if isinstance(node, FUNCTIONS) else None
        self.nodes = list(_own_nodes(node))
        self.inner = [Scope(module, each, self) for each in self.nodes if isinstance(each, FUNCTIONS)]

    def is_intercepted(self) -> bool:
        return self.place in INTERCEPTED or bool(self.outer and self.outer.is_intercepted())

    def bindings(self, name: str) -> list[Any]:
        """Returns what gives a local name its values: expressions, functions' scopes, imported objects or UNKNOWN."""
        if not self.outer:
            return []
        assigned = {id(to): each.value for each in self.nodes if isinstance(each, ast.Assign) for to in each.targets}
        found: list[Any] = [each for each in self.inner if each.place and each.place[2] == name]
        for node in self.nodes:
            is_stored = isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
            if is_stored or (isinstance(node, ast.arg) and node.arg == name):
                found.append(assigned.get(id(node), UNKNOWN))
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                found += [_imported(node, each.name) for each in node.names if (each.asname or each.name) == name]
        return found or self.outer.bindings(name)

    def value(self, node: ast.AST) -> Any:
        """Returns the object that a constant, a global name or a chain of attributes means, or UNKNOWN."""
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            if local := self.bindings(node.id):
                return UNKNOWN if len(local) > 1 or isinstance(local[0], (ast.AST, Scope)) else local[0]
            return _settled(vars(self.module).get(node.id, vars(builtins).get(node.id)))
        if isinstance(node, ast.Attribute) and (owner := self.value(node.value)) is not UNKNOWN:
            return _attribute(owner, node.attr)
        return UNKNOWN

    def names_in(self, node: ast.AST) -> set[str]:
        """Returns the texts that an operand or a `case` pattern stands for."""
        if not isinstance(node, (ast.Constant, ast.Name, ast.Attribute)):
            is_literal = isinstance(node, (ast.Tuple, ast.List, ast.Set)) or type(node).__name__.startswith("Match")
            return set().union(*map(self.names_in, ast.iter_child_nodes(node))) if is_literal else set()
        value = self.value(node)
        values = value if type(value) in _COLLECTIONS else [value]
        texts = (each.value if issubclass(type(each), Enum) else each for each in values)
        return {each for each in texts if type(each) is str}

    def comparisons(self, test: ast.AST, is_negated: bool = False) -> Iterator[tuple[ast.expr, set[str], bool]]:
        """Yields each subject that a test compares with texts, with those texts and whether it must be none of them."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            yield from self.comparisons(test.operand, not is_negated)
        elif isinstance(test, ast.BoolOp):
            for part in test.values:
                yield from self.comparisons(part, is_negated)
        elif isinstance(test, ast.Compare):
            is_negated ^= isinstance(test.ops[0], (ast.NotEq, ast.NotIn, ast.IsNot))
            for subject, other in ((test.left, test.comparators[0]), (test.comparators[0], test.left)):
                if names := self.names_in(other):
                    yield subject, names, is_negated
        elif isinstance(test, ast.Call) and getattr(test.func, "attr", "") in ("startswith", "endswith") and test.args:
            yield test.func.value, self.names_in(test.args[0]), is_negated  # type: ignore[attr-defined]

    def after(self, statement: ast.AST) -> list[ast.AST]:
        """Returns the statements that follow this one in its block."""
        blocks = (getattr(node, key, None) for node in (self.node, *self.nodes) for key in ("body", "orelse"))
        block = next((each for each in blocks if isinstance(each, list) and statement in each), None)
        return block[block.index(statement) + 1 :] if block else []


def all_scopes() -> tuple[Scope, ...]:
    """Returns the scopes of the project's loaded modules, and of all their functions."""
    return _scopes_now(len(sys.modules))


@lru_cache(maxsize=1)
def _scopes_now(modules_loaded: int) -> tuple[Scope, ...]:
    return tuple(scope for module in own_modules() for scope in _scopes_in(module))


@cache
def _scopes_in(module: ModuleType) -> list[Scope]:
    try:
        with open(vars(module)["__file__"], "rb") as file:
            scopes = [Scope(module, ast.parse(file.read()), None)]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    for scope in scopes:
        scopes.extend(scope.inner)  # the loop reaches these too
    return scopes


def word_of(node: ast.AST) -> str:
    """Returns the last word of a name such as `shop.refund`, or nothing for any other node."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _first_line(function: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    """Returns the line that the function's code object starts at, which is its first decorator's."""
    return min(each.lineno for each in (function, *function.decorator_list))


def _attribute(owner: Any, name: str) -> Any:
    is_plain = issubclass(type(owner), Enum) or issubclass(type(owner), EnumMeta) or type(owner) is FunctionType
    return _settled(getattr(owner, name, None) if is_plain else inspect.getattr_static(owner, name, None))


def _settled(value: Any) -> Any:
    """Treats a property as unknown, and None too, since it may be a client that is made on first use."""
    return UNKNOWN if value is None or inspect.isdatadescriptor(value) else value


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, FUNCTIONS):
            yield from _own_nodes(child)


def _imported(node: ast.Import | ast.ImportFrom, name: str) -> Any:
    if isinstance(node, ast.Import):
        return sys.modules.get(name, UNKNOWN)
    keys = [key for key in list(sys.modules) if key == node.module or (node.level and key.endswith(f".{node.module}"))]
    return _attribute(sys.modules[keys[0]], name) if len(keys) == 1 else UNKNOWN
