"""What each REST route answers. docs/dashboard-api.md has the shapes."""

import asyncio
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field, StrictBool, StrictInt
from starlette.responses import Response

from agentci_core.dashboard.labels import Marks
from agentci_core.engine.compare import compare
from agentci_core.model.run import ScenarioResult
from agentci_core.model.trial import Side
from agentci_core.model.verdict import Status
from agentci_core.redaction import excerpt
from agentci_core.report import summary
from agentci_core.report.formats import render
from agentci_core.report.html.views import encode, scenario_view
from agentci_core.runs.history import insights
from agentci_core.runs.history.catalog import Catalog
from agentci_core.runs.history.figures import Scope
from agentci_core.runs.history.opened import OpenRun
from agentci_core.runs.history.rows import Filter, Kind, Outcome
from agentci_core.runs.log import whole
from agentci_core.support.errors import InputError

_GLANCE_PATIENCE_S, _READ_PATIENCE_S = 0.4, 0.15
_SUFFIXES = {"html": "html", "json": "json", "markdown": "md", "junit": "xml"}


class NotFound(InputError):
    """The run has no such scenario or trial."""


class OfSuite(BaseModel):
    suite: str = ""


class RunsQuery(OfSuite):
    limit: int = Field(50, ge=1, le=1000)
    before: str = ""
    q: str = Field("", max_length=500)
    verdict: Outcome | None = None
    kind: Kind | None = None


class OfRun(BaseModel):
    run: str


class RunQuery(OfRun):
    trials: bool = True


class ScenarioQuery(OfRun):
    id: str


class ReportQuery(OfRun):
    format: Literal["html", "json", "markdown", "junit"] = "html"


class MarkRequest(OfRun):
    scenario_id: str
    side: Side = "head"
    index: StrictInt
    right: StrictBool | None


class CompareQuery(BaseModel):
    before: str
    after: str


class TrendsQuery(OfSuite):
    category: str = ""
    scenario: str = ""
    limit: int = Field(200, ge=1, le=1000)
    pull_requests: bool = False


@dataclass(frozen=True)
class Api:
    """Each method runs in a thread."""

    catalog: Catalog
    suite: str
    marks: Marks

    def runs(self, query: RunsQuery) -> dict[str, Any]:
        catalog = self.catalog
        wanted = Filter(words=query.q, suite=query.suite, outcome=query.verdict or "", kind=query.kind or "")
        matches = list(catalog.matching(wanted, _GLANCE_PATIENCE_S))
        earlier = (entry for entry in matches if not query.before or entry.run_id < query.before)
        page, more = list(islice(earlier, query.limit)), next(earlier, None)
        for entry in page:  # first, since every file takes long to open beside a busy thread
            catalog.row(entry)
        catalog.read(page, _READ_PATIENCE_S)
        rows = [catalog.row(entry).shown() for entry in page]
        return {"runs": rows, "next": page[-1].run_id if more else None, "total": len(matches)}

    def run(self, query: RunQuery) -> bytes:
        row = self.catalog.row(entry := self.catalog.find(query.run))
        view = self.catalog.view(entry, needs_trials=query.trials)
        return encode({"workflow": row.workflow, "source": row.source})[:-1] + b"," + view[1:]

    def scenario(self, query: ScenarioQuery) -> dict[str, Any]:
        opened = self.catalog.open_for(entry := self.catalog.find(query.run), query.id)
        view = scenario_view(opened.run, _result(opened, query.id))
        return view | {
            "state": opened.state,
            "source": entry.source.origin,
            "marks": self.marks.of(opened.run.run_id, query.id),
        }

    def report(self, query: ReportQuery) -> Response:
        entry = self.catalog.find(query.run)
        text = render(self.catalog.open(entry).run, query.format)
        return _download(text.encode(), f"agentci-{entry.run_id}.{_SUFFIXES[query.format]}")

    def mark(self, request: MarkRequest) -> dict[str, Any]:
        entry = self.catalog.find(request.run)
        opened = self.catalog.open_for(entry, request.scenario_id)
        result = _result(opened, request.scenario_id)
        trials = result.trials if request.side == "head" else result.base_trials
        if (trial := next((each for each in trials if each.index == request.index), None)) is None:
            raise NotFound(f"This scenario has no {request.side} trial {request.index}.")
        if trial.outcome != "answered" or entry.source.origin == "baseline":
            raise InputError("This trial has no answer for a judge to read, so a mark would measure nothing.")
        count = self.marks.set(opened.run, result, trial, request.right)
        return {"file": str(self.marks.path), "marks": count}

    def all_marks(self, _: OfSuite) -> Response:
        return _download(self.marks.content(), self.marks.path.name.lstrip("."))

    def compare(self, query: CompareQuery) -> bytes:
        before, after = self._open(query.before), self._open(query.after)
        if (key := (before.run.run_id, before.version)) not in after.memo:
            run = asyncio.run(compare(whole(before.run), whole(after.run)))
            changed = (result for result in run.scenarios if result.status is not Status.PASSED)
            conclusion = {
                "verdict": run.verdict,
                "headline": summary.headline(run),
                "overall": run.overall,
                "notes": run.notes,
                "scenarios": {each.scenario_id: {"status": each.status, "reason": each.reason} for each in changed},
            }
            after.memo[key] = encode(conclusion)
        return after.memo[key]

    def stats(self, query: OfSuite) -> dict[str, Any]:
        suite = query.suite or insights.default_suite(self.catalog, self.suite)
        return {"store": self.catalog.name, "suite": suite} | insights.stats(self.catalog, suite)

    def trends(self, query: TrendsQuery) -> dict[str, Any]:
        suite = query.suite or insights.default_suite(self.catalog, self.suite)
        scope: Scope = "scenario" if query.scenario else "category" if query.category else "suite"
        name = query.scenario or query.category
        points = insights.trends(self.catalog, suite, scope, name, limit=query.limit, pull_requests=query.pull_requests)
        return {"suite": suite, "points": points}

    def _open(self, name: str) -> OpenRun:
        return self.catalog.open(self.catalog.find(name))


def _result(opened: OpenRun, scenario_id: str) -> ScenarioResult:
    if scenario_id not in opened.results:
        raise NotFound(f"Run {opened.run.run_id} has no scenario {excerpt(scenario_id)!r}.")
    return opened.results[scenario_id]


def _download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")
