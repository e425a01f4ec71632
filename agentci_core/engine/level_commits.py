"""Runs a recording's trials, each side-by-side pair with the commit at which its scenario's level was set."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from agentci_core.engine.loop import Attempt, RunRound
from agentci_core.engine.session import Session
from agentci_core.engine.sides import LazyBase
from agentci_core.errors import EvaluationError
from agentci_core.gate.pooling import Pooling
from agentci_core.gate.scenario import BaseUse
from agentci_core.git import Repo
from agentci_core.model.shelf import Kept


@dataclass(frozen=True)
class OlderCommits:
    """Permits a recording to run the level's commits."""

    repo: Repo
    fetch: Callable[[str], object] | None = None
    """Gets a commit that a shallow checkout lacks."""
    own_environment: bool = False


@dataclass
class LevelCommits:
    older: OlderCommits
    commits: dict[str, str]
    """The level's commit of each scenario, where that can be run."""
    session: Session
    pooling: Pooling
    run_trials: RunRound
    notes: list[str] = field(default_factory=list)
    _bases: dict[str, LazyBase] = field(default_factory=dict)

    def __post_init__(self) -> None:
        runnable = (s for s in self.pooling.subjects if s.scenario_id in self.commits and not self.pooling.is_edited(s))
        self.pooling.check.bases |= dict.fromkeys(runnable, BaseUse.ON_DOUBT)

    async def run_round(self, attempts: list[Attempt]) -> list[Kept]:
        """A session has one base at a time, so the commits take turns."""
        groups: dict[str | None, list[Attempt]] = {}
        for attempt in attempts:
            needs_base = attempt.paired or attempt.side == "base"
            groups.setdefault(self.commits[attempt.scenario_id] if needs_base else None, []).append(attempt)
        trials: list[Kept] = []
        for commit, group in groups.items():
            trials += await (self._run_beside(commit, group) if commit else self.run_trials(group))
        return trials

    async def _run_beside(self, commit: str, attempts: list[Attempt]) -> list[Kept]:
        session = self.session
        code = session.code = session.code or await session.open_code()
        assert code.base
        if commit not in self._bases:
            try:
                if self.older.fetch:
                    self.older.fetch(commit)
            except EvaluationError as error:
                self._limit(commit, None, f"could not be fetched. {error.why}")
                return []
            self._bases[commit] = code.base.at(commit)
        session.code = replace(code, base=self._bases[commit])
        trials = list(await self.run_trials(attempts))
        if session.base_unusable:
            self._limit(commit, None, f"could not be run. {session.base_unusable}")
        elif session.base_doubt:
            self._limit(commit, BaseUse.UNPROVEN, session.base_failed and f"could excuse nothing. {session.base_doubt}")
        session.code, session.base_doubt, session.base_failed = code, None, False
        return trials

    def _limit(self, commit: str, use: BaseUse | None, why: str | bool) -> None:
        bases = self.pooling.check.bases
        for subject in [subject for subject in bases if self.commits[subject.scenario_id] == commit]:
            if use:
                bases[subject] = use
            else:
                del bases[subject]
        if why:
            self.notes.append(f"The accepted level's commit {commit[:7]} {why}")
