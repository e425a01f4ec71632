"""What reading a repository finds."""

from dataclasses import dataclass, field
from typing import Any

from agentci_core.authoring.init.frameworks import Framework


@dataclass(frozen=True, kw_only=True)
class AgentCandidate:
    """A likely way into the agent."""

    file: str
    function: str = ""
    score: float = 0
    settings: dict[str, Any]
    """The config's keys that call it."""
    context: dict[str, Any] = field(default_factory=dict)
    """Made-up values for the further arguments that it needs."""
    adapter: tuple[str, str] | None = None
    """The name and text of a file to write, if it cannot be called as it is."""

    def __str__(self) -> str:
        return f"{self.file}:{self.function}" if self.function else self.file or str(next(iter(self.settings.values())))


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    path: str | None = None
    """For the config's `tools`, if it is a plain function."""
    mockable: bool = True
    placeholder: Any = "No result."
    """What a mock gives in its place."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Of one candidate, with all that it imports from the project."""

    frameworks: set[Framework] = field(default_factory=set)
    keys: list[str] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    """Files, and `file:NAME` for those in code."""
    passage: str = ""
    """The first words of a document that it searches."""

    @property
    def shows_calls(self) -> bool:
        """Whether a tool call is sure to be observed, so that a check on calls is never unscored."""
        return any(tool.mockable for tool in self.tools)
