"""Imports the user's function as it would be imported in the user's project."""

from __future__ import annotations

import _ast
import builtins
import importlib.util
import os
import re
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PAUSE = "__agentci_pause__"


def is_library(file: str) -> bool:
    return file.startswith((_STANDARD_LIBRARY, "<")) or "site-packages" in file or "dist-packages" in file


def load_module(entry: str, pause: Callable[[dict[str, Any]], None] | None = None) -> ModuleType:
    """`entry` is a file's absolute path or a module's name. The working folder is the config's.

    `pause` gets a module's names after each top-level statement of the project's code, and at the end.
    """
    if not pause:
        _distrust_bytecode(lambda: False)
        return _import(entry)
    module = None
    setattr(builtins, _PAUSE, lambda: pause(sys._getframe(1).f_globals))
    _distrust_bytecode(lambda: module is None)
    module = _import(entry)
    pause(getattr(module, "__dict__", {}))
    return module


def _import(entry: str) -> ModuleType:
    root = os.getcwd()
    sys.path.insert(0, root)
    sys.path.append(os.path.join(root, "src"))
    if not os.path.isabs(entry):
        return importlib.import_module(entry)

    folder = os.path.dirname(entry)
    top = _folder_above_package(entry, root)
    name = os.path.splitext(os.path.relpath(entry, top))[0].replace(os.sep, ".").removesuffix(".__init__")
    sys.path.insert(0, top)
    if top != folder:
        sys.path.append(folder)  # last, or a package's own types.py would hide the standard one
        return importlib.import_module(name)

    name = f"_agentci_{name}" if name in sys.modules else name
    loader = SourceFileLoader(name, entry)
    spec = importlib.util.spec_from_file_location(name, entry, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _folder_above_package(file: str, root: str) -> str:
    top = folder = os.path.dirname(file)
    while os.path.exists(os.path.join(top, "__init__.py")) and os.path.basename(top).isidentifier():
        top = os.path.dirname(top)
    if top == folder and folder.startswith(root + os.sep):
        with open(file, "rb") as source:
            if re.search(rb"(?m)^\s*from \.", source.read()):  # a package with no __init__.py
                return root
    return top


def _distrust_bytecode(pausing: Callable[[], bool]) -> None:
    """A .pyc file survives an edit of the same size in the same second, so the project's own code never uses one."""
    cached = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        if is_library(self.path):
            return cached(self, fullname)
        source = self.get_data(self.path)
        # A subclass, such as a type checker's, rewrites the source in its own way.
        plain = not pausing() or type(self) is not SourceFileLoader
        return self.source_to_code(source, self.path) if plain else _with_pauses(source, self.path)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment]


def _with_pauses(source: bytes, path: str) -> CodeType:
    try:
        tree: Any = compile(source, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        statements, tree.body = tree.body, []
        for statement in statements:
            tree.body.append(statement)
            is_docstring = isinstance(getattr(statement, "value", None), _ast.Constant)
            if not is_docstring and getattr(statement, "module", None) != "__future__":
                at: Any = {"lineno": statement.lineno, "col_offset": 0}
                tree.body.append(_ast.Expr(_ast.Call(_ast.Name(_PAUSE, _ast.Load(), **at), [], [], **at), **at))
        return compile(tree, path, "exec", dont_inherit=True)
    except RecursionError:  # a tree may nest less deeply than a source
        return compile(source, path, "exec", dont_inherit=True)
