"""Refuses to send mocks to a command or service that would ignore them, and so run its real tools."""

import mmap
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from agentci_core.agents.mocking import Follower
from agentci_core.errors import InputError
from agentci_core.model.suite import Suite

_SPELLINGS = ("tool_mocks", "toolMocks", "ToolMocks")
_SOURCE = re.compile(r"\.([cm]?[jt]sx?|py|go|rs|rb|php|java|kt|scala|[cf]s|swift|dart|exs?|clj|lua|pl|r|jl|cc?|cpp|sh)")
_DATA = frozenset({".yml", ".yaml", ".json", ".jsonl", ".csv", ".tsv", ".md", ".txt"})
_NOT_THE_AGENT = frozenset({"node_modules", "site-packages", "__pycache__", "test", "tests", "agentci-reports"})


def require_mock_support(suite: Suite, command: Sequence[str] | None) -> Follower:
    """Looks for the word `tool_mocks` in the agent's code, unless the config vouches for it. Raises InputError.

    `command` starts the agent. It is None for a service that runs elsewhere, whose code cannot be read.
    """
    if suite.config.follows_mocks or not suite.has_mocks:
        return "agent"
    if command:
        named = [path for word in command if os.path.isfile(path := suite.root / word)]  # noqa: PTH113 - never raises
        if any(spelling in word for word in command for spelling in _SPELLINGS):
            return "agent"
        if any(_mentions_mocks(path) for path in named if path.suffix not in _DATA):
            return "agent"
        if any(_mentions_mocks(path) for path in _source_files(suite.root) if path not in suite.files):
            return "project"
    why = "no code of the agent reads them" if command else "AgentCI cannot see whether the service reads them"
    raise InputError(
        f"Scenarios have `tool_mocks`, but {why}. Its real tools could run, so it was not called.",
        fix="Have the agent answer its tool calls from the request's `tool_mocks`, and set `follows_mocks: true`.",
        file=suite.config_file,
    )


def _source_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in _NOT_THE_AGENT and not name.startswith(".")]
        yield from (path for name in files if _SOURCE.fullmatch((path := Path(folder, name)).suffix.lower()))


def _mentions_mocks(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(spelling.encode()) >= 0 for spelling in _SPELLINGS)
    except (OSError, ValueError):  # unreadable, or empty
        return False
