"""What a mode gives `run_job`: how to open the session, which trials to run, and what to save.

The modes are `Evaluate`, `RecordBaseline`, `WatchDrift` and `RunShard`. Each holds what its shell knows, and starts
one `Steps` object, which holds the state of one run.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from agentci_core.baselines.lookup import Lookup
from agentci_core.engine.rounds import Attempt, Planner, RunRound, Trials
from agentci_core.engine.session import Session, SessionSetup
from agentci_core.gate.decision import Decision
from agentci_core.model.baseline import Baseline, Pool
from agentci_core.model.run import Run
from agentci_core.support.errors import EvaluationError

if TYPE_CHECKING:
    from agentci_core.engine.shards.merge import FinishedShard


@dataclass(frozen=True)
class JobResult:
    """What `run_job` gives back."""

    run: Run
    error: EvaluationError | None = None
    """Set if the job fell short although it has a run: a save failed, or a shard should be run again."""
    saved: Baseline | None = None
    """The baseline or drift reference that the job stored."""
    complete: bool = True
    """False if the drift watch could not evaluate enough of the suite to learn from this run."""


class Steps(ABC):
    """One run of a mode. `run_job` calls the methods in the order in which they stand here."""

    planner: Planner
    """Says which trials to run next."""
    pools: dict[str, Pool]
    """The stored trials that the report shows as "before", by scenario."""
    planned: Mapping[str, int]
    """How many trials of each scenario will be run in any case, for the estimate of the cost."""
    first_index: Mapping[str, int] | None = None
    """The index of each scenario's first new trial, if it is not 0."""

    def __init__(self, session: Session, run_trials: RunRound) -> None:
        self.session, self.run_trials = session, run_trials

    async def before_rounds(self, shards: "Sequence[FinishedShard]") -> None:
        """Replays what the mode can replay. `planner` and `planned` depend on that, and must be set afterwards."""
        return

    async def run_round(self, attempts: list[Attempt]) -> None:
        """Runs the trials that the planner has asked for."""
        await self.run_trials(attempts)

    async def after_rounds(self, shards: "Sequence[FinishedShard]") -> None:
        """Does what replay still needs the agent for: checks new recordings, or explains a difference."""
        return

    @abstractmethod
    def decide(self, trials: Trials) -> Decision:
        """Asks the gate for its decision, once the planner wants no more trials."""

    def notes(self) -> list[str]:
        """Lists what the report should say besides the findings."""
        return []

    @abstractmethod
    def finish(self, run: Run) -> JobResult:
        """Saves whatever the mode keeps. It comes before the end of the log, which must tell of a failed save."""


class Mode(Protocol):
    """What a job is for."""

    def setup(self, lookup: Lookup) -> SessionSetup:
        """Says what kind of run this is, and which older commit it may run."""

    def start(self, session: Session, lookup: Lookup, run_trials: RunRound) -> Steps: ...
