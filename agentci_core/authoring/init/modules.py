"""Parses the project's Python files, and resolves the imports between them."""

import ast
import posixpath
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from agentci_core.authoring.init import frameworks
from agentci_core.authoring.init.sources import ProjectFiles

Function = ast.FunctionDef | ast.AsyncFunctionDef

_PARSE_BUDGET_BYTES = 750_000


class Module:
    """One parsed Python file."""

    def __init__(self, file: str, tree: ast.Module, project: "Modules") -> None:
        self.file, self.tree, self._project = file, tree, project

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def strings(self) -> list[str]:
        return list(filter(None, map(text_of, self.nodes)))

    @cached_property
    def definitions(self) -> dict[str, Function | ast.ClassDef | ast.expr]:
        """The node that defines each top-level name. Methods are listed as `Class.method`."""
        found: dict[str, Function | ast.ClassDef | ast.expr] = {}
        for node in self.tree.body:
            if isinstance(node, Function | ast.ClassDef):
                found[node.name] = node
            if isinstance(node, ast.ClassDef):
                found |= {f"{node.name}.{each.name}": each for each in node.body if isinstance(each, Function)}
            if assigned := assignment(node):
                found[assigned[0]] = assigned[1]
        return found

    @cached_property
    def imports(self) -> dict[str, str]:
        """The full dotted name of each imported name. A relative import is resolved from the project's root."""
        found: dict[str, str] = {}
        for node in self.nodes:
            if isinstance(node, ast.Import):
                found |= {alias.asname or alias.name: alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                parts = [*(self.file.split("/")[: -node.level] if node.level else ()), *filter(None, [node.module])]
                found |= {alias.asname or alias.name: ".".join([*parts, alias.name]) for alias in node.names}
            elif isinstance(node, ast.Call) and last_name(node) == "import_module":
                found |= {name: name for each in node.args[:1] if (name := text_of(each))}
        return found

    @cached_property
    def local_imports(self) -> dict[str, str]:
        """The project's file behind each imported name that has one."""
        files = {name: self._project.file_of(dotted, self.file) for name, dotted in self.imports.items()}
        return {name: file for name, file in files.items() if file}

    @cached_property
    def frameworks(self) -> set[frameworks.Framework]:
        return frameworks.imported(dotted for name, dotted in self.imports.items() if name not in self.local_imports)


class Modules:
    """Parses files on demand, up to a budget of bytes, since all of a large repository would take a minute."""

    def __init__(self, sources: ProjectFiles) -> None:
        self.sources = sources
        self._parsed: dict[str, Module | None] = {}
        self._bytes_left = _PARSE_BUDGET_BYTES
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for file in sorted(name for name in sources.names if name.endswith(".py")):
            self._by_stem[dotted_name(file).rpartition(".")[2]].append(file)

    def parse(self, file: str) -> Module | None:
        """Returns the parsed file, or None if it is not valid Python or the budget is spent."""
        if file not in self._parsed and self._bytes_left > 0:
            self._bytes_left -= len(self.sources.read(file))
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._parsed[file] = Module(file, ast.parse(self.sources.read(file)), self)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                self._parsed[file] = None
        return self._parsed.get(file)

    def reset_budget(self) -> None:
        self._bytes_left = _PARSE_BUDGET_BYTES

    def file_of(self, dotted: str, importer: str) -> str | None:
        """Finds the project's file for an import.

        It looks in each folder above the importer, and in that folder's `src`.
        """
        for module in (dotted, dotted.rpartition(".")[0]):
            for file in self._by_stem.get(module.rpartition(".")[2], ()):
                name = f".{dotted_name(file)}"
                top = name.removesuffix(f".{module}").removesuffix(".src")
                if (
                    file != importer
                    and name.endswith(f".{module}")
                    and f".{dotted_name(importer)}.".startswith(f"{top}.")
                ):
                    return file
        return None

    def closure(self, file: str) -> list[Module]:
        """Returns a module and all the project's modules that it imports, nearest first."""
        self.reset_budget()
        files = [file]
        for each in files:
            if module := self.parse(each):
                files += [other for other in dict.fromkeys(module.local_imports.values()) if other not in files]
        return [module for each in files if (module := self.parse(each))]


def dotted_name(file: str) -> str:
    return posixpath.splitext(file)[0].removesuffix("/__init__").replace("/", ".")


def assignment(node: ast.AST) -> tuple[str, ast.expr] | None:
    """Returns the name and the value of a simple assignment, or None for any other node."""
    match node:
        case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
            return (name, value) if (name := last_name(target)) else None
    return None


def last_name(node: ast.AST | None) -> str:
    """Returns `c` for each of `c`, `a.b.c`, `a.c(...)` and `c[...](...)`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def text_of(node: ast.AST | None) -> str:
    """Returns the value of a string literal, or "" for any other node."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def names_in(node: ast.AST) -> Iterator[str]:
    return (last_name(each) for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
