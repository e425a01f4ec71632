"""Reads how the base commit's config starts its agent, and what that commit calls its tools."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentci_core.agents.mocking import BaseTools
from agentci_core.engine.base_commit.head import Head
from agentci_core.model.config import AGENT_KINDS, Config
from agentci_core.model.suite import Suite
from agentci_core.suite.base_suite import find_base_suite
from agentci_core.suite.config import CONFIG_NAMES
from agentci_core.suite.load import load_config

_KEYS = {*AGENT_KINDS, "test_report", "agent_function", "agent_context", "isolate", "follows_mocks", "model_endpoints"}
_MERGE_THE_MOVE = "Merge the move by itself first."


@dataclass(frozen=True)
class BaseKeys:
    """The config keys with which the base's agent is started."""

    agent: dict[str, Any]
    python_changed: bool = False
    adds_suite: bool = False
    """Whether the head has a config file and the base has none."""
    doubt: str | None = None
    """Why these may not be the base's own keys."""


def base_keys(suite: Suite, head: Head, tree: Path) -> BaseKeys:
    """Gives the base's own agent keys, with whatever flags changed in the head's.

    If the base has none, it gives the head's.
    """
    effective = _agent_keys(suite.config)
    file = _base_file(suite, head, tree)
    if file is None:
        effective["follows_mocks"] = False  # the head's config cannot vouch for the base's code
        if moved := _moved_config(suite, head):
            return BaseKeys(effective, doubt=f"{moved} was moved, so the base's agent is unknown. {_MERGE_THE_MOVE}")
        return BaseKeys(effective, adds_suite=_relative_file(suite, head) in head.changed)
    base, written = load_config(file).config, load_config(suite.config_file).config
    python_changed = base.agent_python != written.agent_python
    if (base.setup, base.teardown) != (written.setup, written.teardown):
        doubt = "The change edits `setup` or `teardown`, which the base is run with too. Merge that by itself first."
        return BaseKeys(_agent_keys(base) if _kind(base) else effective, python_changed, doubt=doubt)
    if _kind(base) is None or _kind(written) != _kind(suite.config):
        return BaseKeys(effective, python_changed)
    if _agent_keys(written) != effective and _kind(base) != _kind(written):
        doubt = "The base has another kind of agent, to which the flags do not apply. Leave them out."
        return BaseKeys(effective, python_changed, doubt=doubt)
    return BaseKeys(_with_flags(_agent_keys(base), _agent_keys(written), effective), python_changed)


def _relative_file(suite: Suite, head: Head) -> str | None:
    """Gives the config's path from the repository's folder, or None if it has none."""
    if suite.config_file is None:
        return None
    file = suite.config_file.parent.resolve() / suite.config_file.name
    return str(file.relative_to(head.root)) if file.is_relative_to(head.root) else None


def _base_file(suite: Suite, head: Head, tree: Path) -> Path | None:
    if (path := _relative_file(suite, head)) is None:
        return None
    same = tree / path
    candidates = (same, *(map(same.with_name, CONFIG_NAMES) if same.name in CONFIG_NAMES else ()))
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _moved_config(suite: Suite, head: Head) -> str | None:
    if (own := _relative_file(suite, head)) is None:
        return None
    namesakes = (path for path in sorted(head.changed) if Path(path).name in (*CONFIG_NAMES, Path(own).name))
    return next((path for path in namesakes if not (head.root / path).exists()), None)


def _agent_keys(config: Config) -> dict[str, Any]:
    return config.model_dump(include=_KEYS)


def _kind(config: Config) -> str | None:
    return next((kind for kind in AGENT_KINDS if getattr(config, kind)), None)


def _with_flags(base: Any, written: Any, effective: Any) -> Any:
    """Applies to the base's value what the command line's flags changed in the head's."""
    if written == effective:
        return base
    if not all(isinstance(each, dict) for each in (base, written, effective)):
        return effective
    return {key: _with_flags(base.get(key), written.get(key), effective.get(key)) for key in base | effective}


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
