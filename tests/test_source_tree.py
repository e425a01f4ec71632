"""Rules for the source as a whole that no linter here checks."""

import ast
import re
import sys
import tomllib
from collections import defaultdict
from functools import cache
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.helpers.parts import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PROJECT = PYPROJECT["project"]
INSTALLED = [*PROJECT["dependencies"], *(each for extra in PROJECT["optional-dependencies"].values() for each in extra)]
OUR_PACKAGES = {"agentci_core", "agentci_action", "agentci_app"}
# It runs in the agent's interpreter, and imports only those frameworks that the agent has already loaded.
RUNTIME = ROOT / "agentci_core" / "runtime"


@cache
def nodes_by_file(folder):
    return {file: list(ast.walk(ast.parse(file.read_bytes()))) for file in sorted((ROOT / folder).rglob("*.py"))}


def imported_modules(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


@pytest.mark.parametrize(
    ("folder", "requirements"),
    [("agentci_core", INSTALLED), ("action", INSTALLED), ("lambda", PYPROJECT["dependency-groups"]["lambda"])],
    ids=["core", "action", "lambda"],
)
@pytest.mark.heavy
def test_every_imported_package_is_declared(folder, requirements):
    declared = {canonicalize_name(Requirement(each).name) for each in requirements}
    distributions = packages_distributions()

    undeclared = {
        f"{file.relative_to(ROOT)}: {package}"
        for file, nodes in nodes_by_file(folder).items()
        if not file.is_relative_to(RUNTIME)
        for package in {module.partition(".")[0] for module in imported_modules(nodes)}
        if package not in sys.stdlib_module_names | OUR_PACKAGES
        and not (file.parent.name == "demo_project" and file.with_name(f"{package}.py").exists())
        and declared.isdisjoint(map(canonicalize_name, distributions.get(package, [package])))
    }

    assert sorted(undeclared) == [], "Declare each in pyproject.toml, and run `python3 dev.py lock`"


def test_no_public_class_name_is_defined_twice():
    files_by_name = defaultdict(list)
    for folder in ("agentci_core", "action", "lambda"):
        for file, [module, *_] in nodes_by_file(folder).items():
            for node in module.body:
                if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                    files_by_name[node.name].append(str(file.relative_to(ROOT)))

    assert {name: files for name, files in files_by_name.items() if len(files) > 1} == {}


def test_benchmarks_use_the_tests_helpers_and_no_test_imports_a_benchmark():
    importing = [
        str(file.relative_to(ROOT))
        for file in (ROOT / "tests").rglob("*.py")
        if re.search(rb"(?m)^\s*(from|import) benchmarks\b", file.read_bytes())
    ]

    assert importing == []
