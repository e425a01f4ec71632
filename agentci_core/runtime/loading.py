"""Imports the user's function as it would be imported in the user's project."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_library(file: str) -> bool:
    """Tells whether a file is outside the user's project: in the standard library or an installed package."""
    return file.startswith((_STANDARD_LIBRARY, "<")) or "site-packages" in file or "dist-packages" in file


def load_module(entry: str) -> ModuleType:
    """Imports a file by its absolute path, or a module by its name. The working folder is the config's."""
    _distrust_bytecode()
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

    if getattr(sys.modules.get(name), "__file__", None) == entry:  # the agent has imported it
        return sys.modules[name]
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


@cache
def _distrust_bytecode() -> None:
    """Keeps the project's code from using .pyc files, which survive a same-size edit within one second."""
    cached = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        if is_library(self.path):
            return cached(self, fullname)
        return self.source_to_code(self.get_data(self.path), self.path)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment]
