"""Finds what the base commit calls its tools, so that one which the head renamed or dropped does not run for real."""

import ast
from collections.abc import Iterator
from pathlib import Path

from agentci_core.agents.mocking import BaseTools
from agentci_core.engine.base_commit.head import Head
from agentci_core.model.suite import Suite
from agentci_core.suite.base_suite import find_base_suite


def base_tools(suite: Suite, head: Head, tree: Path) -> BaseTools:
    """Works out the tools that must be intercepted in the base's agent. `tree` holds the base commit's files."""
    if not (suite.has_mocks and suite.config.agent_entry):
        return BaseTools()
    flags = {} if suite.config_file else {"scenarios_path": suite.config.scenarios_path}
    base = find_base_suite(suite, head.root, tree, sorted(head.changed), overrides=flags)
    named = [*base.suite.config.tools, *base.suite.mocked_tools] if base.suite else []
    changed = sorted(path for path in head.changed if path.endswith(".py"))
    kept = {name for path in changed for name in _function_names(head.root / path)}
    removed = {name for path in changed for name in _function_names(tree / path)} - kept
    return BaseTools(list(dict.fromkeys(named)), sorted(removed), unsure=bool(base.problem))


def _function_names(file: Path) -> Iterator[str]:
    try:
        module = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):  # not in this commit, or it could not run either
        return
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.name.startswith("__"):
            yield node.name
