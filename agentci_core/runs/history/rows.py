"""What a list shows of a run, and how a list is narrowed."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import AwareDatetime, Field

from agentci_core.model.base import Record
from agentci_core.model.run import Run, RunHeader
from agentci_core.model.verdict import Status, Verdict
from agentci_core.runs.remote import Workflow

Origin = Literal["local", "store", "baseline"]
Outcome = Literal["pass", "fail", "error", "running", "stopped", "unreadable"]
Kind = Literal["eval", "baseline"]
_SEARCHED_FAILURES, _SHOWN_FAILURES = 500, 3


class Row(Record):
    """What is not known, or not yet, is None."""

    run_id: str
    source: Origin
    state: Literal["running", "finished", "stopped", "unreadable"]
    problem: str | None = None
    """Why it is unreadable."""
    kind: str | None = None
    suite: str | None = None
    started_at: AwareDatetime | None = None
    commit: str | None = None
    dirty: bool | None = None
    pull_request: int | None = None
    workflow: Workflow | None = None
    shard: str | None = None
    filtered: bool = False
    verdict: Verdict | None = None
    score: float | None = None
    pass_rate: float | None = None
    cost_usd: float | None = None
    duration_s: float | None = None
    scenarios: int | None = None
    statuses: dict[Status, int] | None = None
    failing: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, run_id: str, source: Origin, run: RunHeader, *, finished: bool, running: bool = False) -> Self:
        """A `Run` may come without its scenarios."""
        facts = {
            name: getattr(run, name) for name in ("kind", "suite", "started_at", "commit", "dirty", "pull_request")
        }
        results = run.scenarios if isinstance(run, Run) else []
        if finished and isinstance(run, Run):
            facts |= {
                "verdict": run.verdict,
                "score": run.score,
                "pass_rate": run.overall.pass_rate,
                "cost_usd": run.usage.cost_usd,
                "duration_s": run.duration_s or None,
                "statuses": Counter(result.status for result in results) or None,
                "failing": [result.scenario_id for result in results if result.status.fails][:_SEARCHED_FAILURES],
            }
        return cls(
            run_id=run_id,
            source=source,
            state="finished" if finished else "running" if running else "stopped",
            shard=run.shard and str(run.shard),
            filtered=run.filtered,
            scenarios=len(results) or None,
            **facts,
        )

    @property
    def outcome(self) -> str:
        return self.verdict or self.state

    @property
    def is_whole(self) -> bool:
        return self.state == "finished" and not self.shard

    def shown(self) -> dict[str, Any]:
        return self.model_dump(mode="json") | {"failing": self.failing[:_SHOWN_FAILURES]}


@dataclass(frozen=True, kw_only=True)
class Filter:
    """An empty field lets everything through."""

    words: str = ""
    suite: str = ""
    outcome: str = ""
    kind: str = ""

    def admits(self, row: Row) -> bool:
        exact = ((self.suite, row.suite), (self.outcome, row.outcome), (self.kind, row.kind))
        if any(wanted and wanted != value for wanted, value in exact):
            return False
        if not (words := self.words.casefold().split()):
            return True
        text = " ".join([row.run_id, row.suite or "", row.commit or "", *row.failing]).casefold()
        return all(word in text or word == f"#{row.pull_request}" for word in words)
