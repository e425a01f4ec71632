"""The interface for writing a check. This is AgentCI's only public module.

A check is a pydantic model of its settings, with one method:

    class MaxWords(LocalCheck):
        limit: int

        async def observe(self, evidence: Evidence) -> Observation:
            words = len(evidence.answer.output.split())
            return Observation(words <= self.limit, f"The answer has {words} words")

A package offers it under the entry point group `agentci.checks`. The entry point's name is the check's `type`.
"""

import json
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from pydantic import PrivateAttr

from agentci_core.model.scenario import Check, Scenario
from agentci_core.model.trial import Answer, Misstep
from agentci_core.redaction import excerpt, redact_data
from agentci_core.support.errors import InvalidValueError
from agentci_core.support.patterns import PatternTimer

if TYPE_CHECKING:
    from agentci_core.agents.functions import Functions
    from agentci_core.agents.state.trial_state import TrialState

__all__ = [
    "Evidence",
    "Files",
    "LocalCheck",
    "MatchingCheck",
    "Observation",
    "Scope",
    "UnscoredError",
    "never_fails",
    "quote",
]

Scope = Literal["any", "every", "last"]
"""In which turns of a conversation a check must pass: at least one, all of them, or the last."""


@dataclass(slots=True)
class Evidence:
    """What a check may look at. Treat it as read-only, since the trial's other checks share it."""

    scenario: Scenario
    """The scenario, with its `prompt`, `context` and `expected`. In a conversation, it ends at the checked turn."""
    answer: Answer
    """What the agent gave, unmasked: `output`, `tool_calls`, `retrieved`, `latency_ms`, `cost_usd` and more."""
    functions: "Functions"
    """Calls a Python function in the agent's interpreter."""
    state: "TrialState | None" = None
    """Set if the suite has a workspace or a set-up. It has the trial's `id` and its working `folder`."""


class Observation(NamedTuple):
    """What a check saw. AgentCI applies `negate`, `threshold` and `weight` to make a score of it."""

    value: float
    """True or False, or a number from 0 to 1 if the check sets `graded = True`. Leave `negate` out of it."""
    fact: str
    """What was seen, with no judgement and no full stop, so that it reads right in a negated check too."""
    negatable: bool = True
    """False for a failure that negation must not turn into a pass."""
    misstep: Misstep | None = None
    """The tool call that had a wrong argument, for reports to point at."""
    passed: bool | None = None
    """Set by a graded check whose result is not decided by a threshold. `negate` then does not apply."""


class UnscoredError(Exception):
    """Raise this when the check cannot tell, with a message that says what is missing. The run is then not green."""


class LocalCheck(Check):
    """The base class of checks that need no model. Declare the settings as fields, and implement `observe`.

    For scores between 0 and 1, set `graded = True`. Such a check passes at its `threshold` field if it has one, and
    else at `baselines.min_score`. The settings enter the scenario's fingerprint, but the code does not.
    """

    turn: Scope | None = None
    """In which turns of a conversation the check must pass. The default depends on its type."""

    def scope(self) -> Scope | None:
        """Returns the default for `turn`.

        None checks a conversation as one answer: the last reply, with all tool calls and the whole cost.
        """
        return None

    def leaked(self, answer: Answer) -> list[str]:
        """Lists the texts in the answer that must be masked in this trial's log and reports."""
        return []

    @abstractmethod
    async def observe(self, evidence: Evidence) -> Observation:
        """Looks at one answer. An exception leaves the check unscored.

        It runs on AgentCI's event loop, so it must not block for long.
        """


class MatchingCheck(LocalCheck):
    """The base class of checks that match users' patterns. Implement `match`, which runs under their time limit."""

    _timer: PatternTimer = PrivateAttr(default_factory=PatternTimer)  # its copies in other scenarios share this

    async def observe(self, evidence: Evidence) -> Observation:
        return await self._timer.run(lambda: self.match(evidence))

    @abstractmethod
    def match(self, evidence: Evidence) -> Observation:
        """Looks at one answer. It must have no side effects, because a slow call is started again in a thread."""


class Files(Protocol):
    """The suite's files. A check's pydantic validators get this as `info.context` while the suite loads."""

    root: Path
    """The config's folder."""

    def find(self, name: str) -> Path:
        """Returns a file's absolute path, and counts the file as part of the suite. Raises ValueError."""

    def read_data(self, path: Path) -> Any:
        """Returns the content of a JSON or YAML file."""

    def is_agent(self, path: Path) -> bool:
        """Tells whether this is the agent's own entry file."""


def quote(value: Any, limit: int = 80) -> str:
    """Formats a value as one short line for a fact or a name, with secrets masked."""
    if isinstance(value, str):
        return json.dumps(excerpt(value, limit), ensure_ascii=False)
    return excerpt(json.dumps(redact_data(value), ensure_ascii=False, sort_keys=True), limit)


def never_fails(why: str, fix: str) -> ValueError:
    """Builds the error that a validator raises for settings under which every answer would score the same."""
    return InvalidValueError(f"{why}, so the check would give every answer the same result.", fix=fix)
