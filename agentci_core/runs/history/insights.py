"""Trends over a suite's runs, and its flakiest and costliest scenarios."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, islice, pairwise
from operator import itemgetter
from typing import Any

from agentci_core.runs.history.catalog import Catalog, Entry
from agentci_core.runs.history.figures import Scope
from agentci_core.runs.history.rows import Filter, Row

_WINDOW_RUNS, _WINDOW_SCENARIOS = 50, 50_000
_RANKED, _MOST_NAMES = 10, 1000
_PATIENCE_S = 0.25
_OF_RUNS = "FROM figures WHERE run_id IN (SELECT value FROM json_each(?)) AND scope = ?"
_POINT = ("run_id", "score", "low", "high", "cost_usd", "latency_ms", "scenarios", "trials")
_ABOUT_A_POINT = {"started_at", "commit", "pull_request", "kind", "verdict"}


def default_suite(catalog: Catalog, configured: str) -> str:
    """The configured suite if it has a recent run, or else the newest run's. A hosted dashboard has no config."""
    recent = [catalog.row(entry).suite for entry in islice(catalog.entries.values(), 200)]
    return configured if configured in recent else next(filter(None, recent), configured)


def trends(
    catalog: Catalog, suite: str, scope: Scope, name: str, *, limit: int, pull_requests: bool
) -> list[dict[str, Any]]:
    """Oldest first."""
    whole = (entry for entry in catalog.matching(Filter(suite=suite), _PATIENCE_S) if _is_whole(catalog, entry))
    entries = list(islice((e for e in whole if pull_requests or not _is_proposed(catalog.row(e))), limit))
    catalog.read(entries, _PATIENCE_S)
    rows = {entry.run_id: catalog.row(entry) for entry in entries if entry.read and _is_whole(catalog, entry)}
    query = f"SELECT {', '.join(_POINT)} {_OF_RUNS} AND name = ? ORDER BY run_id"
    return [
        dict(zip(_POINT, point, strict=True)) | rows[point[0]].model_dump(mode="json", include=_ABOUT_A_POINT)
        for point in catalog.index.select(query, json.dumps(list(rows)), scope, name)
    ]


def stats(catalog: Catalog, suite: str) -> dict[str, Any]:
    started = time.monotonic()
    entries = list(catalog.matching(Filter(suite=suite), _PATIENCE_S))
    recent = list(islice((entry for entry in entries if _is_whole(catalog, entry)), _WINDOW_RUNS))
    catalog.read(recent, max(0.1, _PATIENCE_S - (time.monotonic() - started)))
    window, size = {}, 0
    for entry in recent:
        if size < _WINDOW_SCENARIOS and entry.read and _is_whole(catalog, entry):
            window[entry.run_id] = row = catalog.row(entry)
            size += row.scenarios or 0
    rows = [entry.row for entry in entries if entry.row]
    ids = json.dumps(list(window))
    return {
        "suites": sorted({entry.row.suite for entry in catalog.entries.values() if entry.row and entry.row.suite}),
        "runs": len(rows),
        "verdicts": Counter(row.outcome for row in rows),
        "cost_usd": sum(row.cost_usd or 0 for row in rows if not row.shard),  # a merge has its shards' cost
        "categories": _names(catalog, list(window), "category"),
        "scenarios": _names(catalog, [name for name, row in window.items() if not row.filtered][:1], "scenario"),
        "window": len(window),
        "flakiest": _flakiest(catalog, window),
        "costliest": _costliest(catalog, ids),
    }


def _names(catalog: Catalog, run_ids: list[str], scope: Scope) -> list[str]:
    query = f"SELECT DISTINCT name {_OF_RUNS} ORDER BY name LIMIT {_MOST_NAMES}"
    return [name for (name,) in catalog.index.select(query, json.dumps(run_ids), scope)]


def _is_whole(catalog: Catalog, entry: Entry) -> bool:
    return (entry.row or catalog.row(entry)).is_whole


def _is_proposed(row: Row) -> bool:
    return row.pull_request is not None or bool(row.workflow and row.workflow.event_name == "merge_group")


def _flakiest(catalog: Catalog, window: dict[str, Row]) -> list[dict[str, Any]]:
    ids = json.dumps(list(window))
    mixed = f"SELECT name {_OF_RUNS} GROUP BY name HAVING sum(passed) BETWEEN 1 AND sum(trials) - 1"
    query = f"SELECT name, run_id, passed, trials {_OF_RUNS} AND name IN ({mixed}) ORDER BY name, run_id"
    found = []
    for name, group in groupby(catalog.index.select(query, ids, "scenario", ids, "scenario"), itemgetter(0)):
        runs = [(window[run_id], passed, trials) for _, run_id, passed, trials in group]
        if flips := _flips(runs):
            passed, trials = (sum(map(itemgetter(column), runs)) for column in (1, 2))
            telling = max(runs, key=lambda run: (0 < run[1] < run[2], run[1] < run[2], run[0].run_id))[0]
            found.append(
                {"scenario_id": name, "flips": flips, "passed": passed, "trials": trials, "run_id": telling.run_id}
            )
    return sorted(found, key=lambda each: (-each["flips"], abs(each["passed"] / each["trials"] - 0.5)))[:_RANKED]


def _flips(runs: Sequence[tuple[Row, int, int]]) -> int:
    """How often it both passed and failed on the same code. To be broken and then mended is not to be flaky."""
    within = sum(0 < passed < trials for _, passed, trials in runs)
    steady = [(row, passed > 0) for row, passed, trials in runs if passed in (0, trials) and not row.dirty]
    landed = [(row.commit, passed) for row, passed in steady if row.commit and not _is_proposed(row)]
    changes = [before == after for (before, was), (after, now) in pairwise(landed) if was != now]
    # Across commits, the first two changes may be a break and its fix.
    return within + sum(changes) + max(0, changes.count(False) - 2)


def _costliest(catalog: Catalog, ids: str) -> list[dict[str, Any]]:
    """Where no cost is known, the slowest."""
    columns = "name, avg(cost_usd), avg(latency_ms), sum(trials), max(run_id)"
    query = f"SELECT {columns} {_OF_RUNS} GROUP BY name ORDER BY 2 DESC, 3 DESC LIMIT {_RANKED}"
    keys = ("scenario_id", "cost_usd", "latency_ms", "trials", "run_id")
    return [dict(zip(keys, each, strict=True)) for each in catalog.index.select(query, ids, "scenario")]
