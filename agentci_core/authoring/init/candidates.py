"""Defines what a survey of a repository finds: possible agents, their tools and their traits."""

import shlex
from dataclasses import dataclass, field
from typing import Any

from agentci_core.authoring.init.frameworks import Framework


@dataclass(frozen=True, kw_only=True)
class AgentCandidate:
    """A function, object or command that may be the agent's entry point. A higher `score` is likelier."""

    file: str
    function: str = ""
    score: float = 0
    settings: dict[str, Any]
    """The config's keys that call it."""
    context: dict[str, Any] = field(default_factory=dict)
    """Made-up values for the further arguments that it needs."""
    adapter: tuple[str, str] | None = None
    """The name and text of a file to write, if it cannot be called directly."""
    tests: list[str] = field(default_factory=list)
    """The files that its `test_command` runs, as far as they are known."""
    paths: list[str] = field(default_factory=list)
    """The folders and files that choose those tests, as values of `--tests`."""

    @property
    def is_tests(self) -> bool:
        """Whether it is the project's own tests, which stand in for both an agent and scenarios."""
        return "test_command" in self.settings

    def __str__(self) -> str:
        if self.is_tests:
            return shlex.join(self.settings["test_command"])
        return f"{self.file}:{self.function}" if self.function else self.file or str(next(iter(self.settings.values())))


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A tool that the agent offers its model."""

    name: str
    path: str | None = None
    """Its entry for the config's `tools`, if it is a plain function."""
    mockable: bool = True
    placeholder: Any = "No result."
    """The result that its mock gives."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What one candidate uses, including in the project's files that it imports."""

    frameworks: set[Framework] = field(default_factory=set)
    keys: list[str] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    searches: list[str] = field(default_factory=list)
    """The web searches that its provider runs. No mock reaches them, and they change nothing."""
    prompts: list[str] = field(default_factory=list)
    """The prompts' files, and `file:NAME` for a prompt in code."""
    passage: str = ""
    """The first words of a document that it searches."""

    @property
    def shows_calls(self) -> bool:
        """Whether a tool call is sure to be observed, so that a check on calls is never unscored."""
        return any(tool.mockable for tool in self.tools)
