"""The result of the Action's step, which `publish` reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentci_core.model.run import Run
from agentci_core.support.errors import AgentCIError


@dataclass(frozen=True, kw_only=True)
class StepResult:
    """How a step ended: with a run, an error, both (a baseline that could not be saved) or neither."""

    suite: str | None = None
    run: Run | None = None
    error: AgentCIError | None = None
    skipped: str = ""
    """Why the step had nothing to do."""
    pending: str = ""
    """What a step did that leaves the verdict to another, such as a shard or the reply to a command."""
    commit: str | None = None
    """The test merge of a fork's approved commit."""
    warnings: Sequence[str] = ()
    """Those of the run's notes that a reviewer must not miss."""

    @property
    def verdict(self) -> str:
        undecided = "pending" if self.pending else "skipped"
        return "error" if self.error else self.run.verdict.value if self.run else undecided

    @property
    def exit_code(self) -> int:
        return self.error.exit_code if self.error else self.run.verdict.exit_code if self.run else 0
