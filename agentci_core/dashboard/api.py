"""Defines the parameters of each REST route, and computes its answer."""

import asyncio
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, StrictBool, StrictInt
from starlette.responses import Response

from agentci_core.dashboard.labels import Marks
from agentci_core.engine.compare import compare
from agentci_core.model.run import Run, ScenarioResult
from agentci_core.model.trial import Side
from agentci_core.model.verdict import Status
from agentci_core.redaction import excerpt
from agentci_core.report import summary
from agentci_core.report.formats import render
from agentci_core.report.html.views import run_view, scenario_view
from agentci_core.runs.history import insights
from agentci_core.runs.history.catalog import INDEX_BATCH, Catalog
from agentci_core.runs.history.figures import Scope
from agentci_core.runs.history.rows import Kind, Outcome, Row, RunFilter
from agentci_core.runs.log import whole
from agentci_core.support.errors import InputError

_INDEXING_TIMEOUT_S = 0.3
_SHOWN_FAILURES = 3
_SUFFIXES = {"html": "html", "json": "json", "markdown": "md", "junit": "xml"}


class NotInRun(InputError):
    """The run has no such scenario or trial."""


class SuiteQuery(BaseModel):
    suite: str = ""


class RunsQuery(SuiteQuery):
    limit: int = Field(50, ge=1, le=1000)
    before: str = ""
    q: str = Field("", max_length=500)
    verdict: Outcome | None = None
    kind: Kind | None = None


class RunQuery(BaseModel):
    run: str


class ScenarioQuery(RunQuery):
    id: str


class ReportQuery(RunQuery):
    format: Literal["html", "json", "markdown", "junit"] = "html"


class MarkRequest(RunQuery):
    scenario_id: str
    side: Side = "head"
    index: StrictInt
    right: StrictBool | None


class CompareQuery(BaseModel):
    before: str
    after: str


class TrendsQuery(SuiteQuery):
    category: str = ""
    scenario: str = ""
    limit: int = Field(200, ge=1, le=1000)
    pull_requests: bool = False


@dataclass(frozen=True)
class DashboardApi:
    """Has a method for each route. They block, so the app calls them in a thread."""

    catalog: Catalog
    suite: str
    marks: Marks

    def runs(self, query: RunsQuery) -> dict[str, Any]:
        catalog = self.catalog
        wanted = RunFilter(words=query.q, suite=query.suite, outcome=query.verdict or "", kind=query.kind or "")
        shown = [row.run_id for row in catalog.rows(wanted, query.limit, query.before)]
        catalog.index_runs([*shown, *catalog.backlog()[:INDEX_BATCH]], _INDEXING_TIMEOUT_S)
        rows = catalog.rows(wanted, query.limit + 1, query.before)  # One more shows whether there is a next page.
        page = rows[: query.limit]
        return {
            "runs": [_row_view(row) for row in page],
            "next": page[-1].run_id if len(rows) > len(page) else None,
            "total": sum(catalog.query(lambda index: index.count_outcomes(wanted)).values()),
        }

    def run(self, query: RunQuery) -> dict[str, Any]:
        run_id, source, _ = self.catalog.find(query.run)
        loaded = self.catalog.load(run_id)
        row = self.catalog.query(lambda index: index.row(run_id))
        return {"workflow": row and row.workflow, "source": source.origin, "state": loaded.state} | run_view(loaded.run)

    def scenario(self, query: ScenarioQuery) -> dict[str, Any]:
        run_id, source, _ = self.catalog.find(query.run)
        loaded = self.catalog.load(run_id)
        view = scenario_view(loaded.run, _result(loaded.run, query.id))
        return view | {
            "state": loaded.state,
            "source": source.origin,
            "marks": self.marks.of(loaded.run.run_id, query.id),
        }

    def report(self, query: ReportQuery) -> Response:
        run_id = self.catalog.find(query.run).run_id
        text = render(self.catalog.load(run_id).run, query.format)
        return _download(text.encode(), f"agentci-{run_id}.{_SUFFIXES[query.format]}")

    def mark(self, request: MarkRequest) -> dict[str, Any]:
        run_id, source, _ = self.catalog.find(request.run)
        run = self.catalog.load(run_id).run
        result = _result(run, request.scenario_id)
        trials = result.trials if request.side == "head" else result.base_trials
        if (trial := next((each for each in trials if each.index == request.index), None)) is None:
            raise NotInRun(f"This scenario has no {request.side} trial {request.index}.")
        if trial.outcome != "answered" or source.origin == "baseline":
            raise InputError("This trial has no answer for a judge to read, so a mark would measure nothing.")
        count = self.marks.set(run, result, trial, request.right)
        return {"file": str(self.marks.path), "marks": count}

    def all_marks(self, _: SuiteQuery) -> Response:
        return _download(self.marks.content(), self.marks.path.name.lstrip("."))

    def compare(self, query: CompareQuery) -> dict[str, Any]:
        before, after = self.catalog.load(query.before).run, self.catalog.load(query.after).run
        run = asyncio.run(compare(whole(before), whole(after)))
        changed = (result for result in run.scenarios if result.status is not Status.PASSED)
        return {
            "verdict": run.verdict,
            "headline": summary.headline(run),
            "overall": run.overall,
            "runs": run.runs,
            "notes": run.notes,
            "scenarios": {each.scenario_id: {"status": each.status, "reason": each.reason} for each in changed},
        }

    def stats(self, query: SuiteQuery) -> dict[str, Any]:
        suite = query.suite or insights.default_suite(self.catalog, self.suite)
        return {"store": self.catalog.store_name, "suite": suite} | insights.stats(self.catalog, suite)

    def trends(self, query: TrendsQuery) -> dict[str, Any]:
        suite = query.suite or insights.default_suite(self.catalog, self.suite)
        scope: Scope = "scenario" if query.scenario else "category" if query.category else "suite"
        name = query.scenario or query.category
        points = insights.trends(self.catalog, suite, scope, name, limit=query.limit, pull_requests=query.pull_requests)
        return {"suite": suite, "points": points}


def _row_view(row: Row) -> dict[str, Any]:
    return row.model_dump(mode="json") | {"failing": row.failing[:_SHOWN_FAILURES]}


def _result(run: Run, scenario_id: str) -> ScenarioResult:
    for result in run.scenarios:
        if result.scenario_id == scenario_id:
            return result
    raise NotInRun(f"Run {run.run_id} has no scenario {excerpt(scenario_id)!r}.")


def _download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")
