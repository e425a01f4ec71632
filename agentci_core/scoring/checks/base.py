"""What a check is made of. Plugins build on these names."""

import json
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from agentci_core.model.scenario import Check, Scenario
from agentci_core.model.trial import Answer, Misstep
from agentci_core.redaction import excerpt, redact_data
from agentci_core.support.errors import InvalidValueError
from agentci_core.support.patterns import in_time

if TYPE_CHECKING:
    from agentci_core.agents.functions import Functions

Scope = Literal["any", "every", "last"]


@dataclass(slots=True)
class Evidence:
    scenario: Scenario
    answer: Answer
    functions: "Functions"


class Observation(NamedTuple):
    value: float
    """True or False, or from 0 to 1 in a graded check. Negation comes later."""
    fact: str
    """What was seen, with no judgement and no full stop, so that it reads right in a negated check too."""
    negatable: bool = True
    """False for a failure that negation must not turn into a pass."""
    misstep: Misstep | None = None


class UnscoredError(Exception):
    """The check cannot tell. The message says what is missing."""


class LocalCheck(Check):
    """Settings, and one method. A graded one may have a `threshold`, which by default is `baselines.min_score`."""

    turn: Scope | None = None
    """In which turns of a conversation it must pass. By default its `scope`."""

    def scope(self) -> Scope | None:
        """None to see a conversation as one answer: the last reply, with all tool calls and the whole cost."""
        return None

    def leaked(self, answer: Answer) -> list[str]:
        """Texts in the answer that must be masked in this trial's log and reports."""
        return []

    @abstractmethod
    async def observe(self, evidence: Evidence) -> Observation: ...


class MatchingCheck(LocalCheck):
    """One that may match users' patterns, and so runs under their time limit."""

    async def observe(self, evidence: Evidence) -> Observation:
        return await in_time(lambda: self.match(evidence), self)

    @abstractmethod
    def match(self, evidence: Evidence) -> Observation: ...


class Files(Protocol):
    """The suite's files. Validators find this in their context."""

    root: Path

    def find(self, name: str) -> Path:
        """The absolute path of a file, which now counts as one of the suite's own. Raises ValueError."""

    def read_data(self, path: Path) -> Any:
        """The content of a JSON or YAML file."""

    def is_agent(self, path: Path) -> bool: ...


def quote(value: Any, limit: int = 80) -> str:
    """A value as one short line of a reason or a name."""
    if isinstance(value, str):
        return json.dumps(excerpt(value, limit), ensure_ascii=False)
    return excerpt(json.dumps(redact_data(value), ensure_ascii=False, sort_keys=True), limit)


def never_fails(why: str, fix: str) -> ValueError:
    return InvalidValueError(f"{why}, so the check would give every answer the same result.", fix=fix)
