"""Computes a suite's trends, and ranks its flakiest and costliest scenarios, from the figures in the index."""

import json
from collections.abc import Sequence
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from agentci_core.runs.history.catalog import INDEX_BATCH, Catalog
from agentci_core.runs.history.figures import Scope
from agentci_core.runs.history.index import RunIndex
from agentci_core.runs.history.rows import Row, RunFilter

_WINDOW_RUNS, _WINDOW_SCENARIOS = 50, 50_000
_RANKED, _MAX_NAMES = 10, 1000
_RECENT_RUNS = 200
_INDEXING_TIMEOUT_S = 0.15
_OF_RUNS = "FROM figures WHERE run_id IN (SELECT value FROM json_each(?)) AND scope = ?"
_POINT_FIGURES = ("run_id", "score", "low", "high", "cost_usd", "latency_ms", "scenarios", "trials")
_POINT_ROW_FIELDS = {"started_at", "commit", "pull_request", "kind", "verdict"}


def default_suite(catalog: Catalog, configured: str) -> str:
    """Returns the configured suite if it has a recent run, else the newest run's. A hosted dashboard has no config."""
    recent = [row.suite for row in catalog.rows(RunFilter(), _RECENT_RUNS)]
    return configured if configured in recent else next(filter(None, recent), configured)


def trends(
    catalog: Catalog, suite: str, scope: Scope, name: str, *, limit: int, pull_requests: bool
) -> list[dict[str, Any]]:
    """Returns a point for each of the newest indexed runs, oldest first."""
    wanted = RunFilter(suite=suite, with_verdict=True, pull_requests=pull_requests)
    _index_briefly(catalog, wanted, limit)

    def points(index: RunIndex) -> list[dict[str, Any]]:
        rows = {row.run_id: row for row in index.rows(wanted, limit)}
        query = f"SELECT {', '.join(_POINT_FIGURES)} {_OF_RUNS} AND name = ? ORDER BY run_id"
        return [
            dict(zip(_POINT_FIGURES, point, strict=True))
            | rows[point[0]].model_dump(mode="json", include=_POINT_ROW_FIELDS)
            for point in index.select(query, json.dumps(list(rows)), scope, name)
        ]

    return catalog.query(points)


def stats(catalog: Catalog, suite: str) -> dict[str, Any]:
    """Returns a suite's totals, and the rankings over its newest indexed runs."""
    _index_briefly(catalog, RunFilter(suite=suite, with_verdict=True), _WINDOW_RUNS)
    return catalog.query(lambda index: _stats(index, suite))


def _index_briefly(catalog: Catalog, wanted: RunFilter, limit: int) -> None:
    """Gives the indexer a moment for the runs that an answer needs. A new local run's suite is not known before."""
    matching = [row.run_id for row in catalog.rows(wanted, limit)]
    catalog.index_runs([*catalog.backlog()[:INDEX_BATCH], *matching], _INDEXING_TIMEOUT_S)


def _stats(index: RunIndex, suite: str) -> dict[str, Any]:
    window = _ranking_window(index, suite)
    outcomes = index.count_outcomes(RunFilter(suite=suite))
    newest_full_run = [run_id for run_id, row in window.items() if not row.filtered][:1]
    return {
        "suites": index.suites(),
        "runs": sum(outcomes.values()),
        "verdicts": outcomes,
        "cost_usd": index.total_cost(RunFilter(suite=suite)),
        "categories": _names(index, list(window), "category"),
        "scenarios": _names(index, newest_full_run, "scenario"),
        "window": len(window),
        "flakiest": _flakiest(index, window),
        "costliest": _costliest(index, list(window)),
    }


def _ranking_window(index: RunIndex, suite: str) -> dict[str, Row]:
    """Returns the newest indexed runs, up to a number of runs and a total of scenarios."""
    window, scenarios = {}, 0
    unindexed = index.unindexed()
    for row in index.rows(RunFilter(suite=suite, with_verdict=True), _WINDOW_RUNS):
        if scenarios < _WINDOW_SCENARIOS and row.run_id not in unindexed:
            window[row.run_id] = row
            scenarios += row.scenarios or 0
    return window


def _names(index: RunIndex, run_ids: list[str], scope: Scope) -> list[str]:
    query = f"SELECT DISTINCT name {_OF_RUNS} ORDER BY name LIMIT {_MAX_NAMES}"
    return [name for (name,) in index.select(query, json.dumps(run_ids), scope)]


def _flakiest(index: RunIndex, window: dict[str, Row]) -> list[dict[str, Any]]:
    """Ranks scenarios by their flips, and then by how close their pass rate is to one half."""
    ids = json.dumps(list(window))
    mixed = f"SELECT name {_OF_RUNS} GROUP BY name HAVING sum(passed) BETWEEN 1 AND sum(trials) - 1"
    query = f"SELECT name, run_id, passed, trials {_OF_RUNS} AND name IN ({mixed}) ORDER BY name, run_id"
    found = []
    for name, group in groupby(index.select(query, ids, "scenario", ids, "scenario"), itemgetter(0)):
        runs = [(window[run_id], passed, trials) for _, run_id, passed, trials in group]
        if flips := _flips(runs):
            passed, trials = (sum(map(itemgetter(column), runs)) for column in (1, 2))
            # The best example is the newest run with mixed trials, or else the newest with a failure.
            example = max(runs, key=lambda run: (0 < run[1] < run[2], run[1] < run[2], run[0].run_id))[0]
            found.append(
                {"scenario_id": name, "flips": flips, "passed": passed, "trials": trials, "run_id": example.run_id}
            )
    return sorted(found, key=lambda each: (-each["flips"], abs(each["passed"] / each["trials"] - 0.5)))[:_RANKED]


def _flips(runs: Sequence[tuple[Row, int, int]]) -> int:
    """Counts how often a scenario both passed and failed on the same code. A break and its fix do not count."""
    within = sum(0 < passed < trials for _, passed, trials in runs)
    steady = [(row, passed > 0) for row, passed, trials in runs if passed in (0, trials) and not row.dirty]
    landed = [(row.commit, passed) for row, passed in steady if row.commit and not row.is_unmerged]
    changes = [before == after for (before, was), (after, now) in pairwise(landed) if was != now]
    # Across commits, the first two changes may be a break and its fix.
    return within + sum(changes) + max(0, changes.count(False) - 2)


def _costliest(index: RunIndex, run_ids: list[str]) -> list[dict[str, Any]]:
    """Ranks scenarios by the cost of a trial, and then by latency, which decides where no cost is known."""
    columns = "name, avg(cost_usd), avg(latency_ms), sum(trials), max(run_id)"
    query = f"SELECT {columns} {_OF_RUNS} GROUP BY name ORDER BY 2 DESC, 3 DESC LIMIT {_RANKED}"
    keys = ("scenario_id", "cost_usd", "latency_ms", "trials", "run_id")
    return [dict(zip(keys, each, strict=True)) for each in index.select(query, json.dumps(run_ids), "scenario")]
