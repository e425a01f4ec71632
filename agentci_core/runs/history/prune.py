"""Decides which of this machine's run logs `agentci history prune` deletes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agentci_core.baselines.keys import parse_baseline
from agentci_core.baselines.store import open_remote_store
from agentci_core.runs.history.catalog import Catalog
from agentci_core.runs.history.rows import Row, RunFilter
from agentci_core.storage.documents import Unreadable
from agentci_core.support.errors import EvaluationError

_COMMITS_PER_LOOKUP = 500


@dataclass(frozen=True)
class Pruning:
    to_delete: list[str]
    kept: dict[str, list[str]]
    """The runs that are old enough to delete but are kept, by the reason."""


def plan_pruning(catalog: Catalog, root: Path, keep: int) -> Pruning:
    """Chooses the logs to delete. Raises EvaluationError if it cannot tell which runs the baselines need."""
    catalog.refresh(catalog.local)
    if error := catalog.source_error:
        raise error
    old = catalog.complete_rows(RunFilter())[keep:]
    needed = {*_runs_of_local_baselines(root), *_runs_of_shared_baselines(catalog, old)} if old else set()
    pruning = Pruning([], {})
    for row in old:
        if catalog.find(row.run_id).version.running:
            pruning.kept.setdefault("in progress", []).append(row.run_id)
        elif row.run_id in needed:
            pruning.kept.setdefault("needed by a baseline", []).append(row.run_id)
        elif row.state == "unreadable":
            pruning.kept.setdefault("damaged or from a newer AgentCI", []).append(row.run_id)
        else:
            pruning.to_delete.append(row.run_id)
    return pruning


def _runs_of_local_baselines(root: Path) -> Iterator[str]:
    """Yields the run of each local baseline, of every suite and whichever store is configured now."""
    folder = root / ".agentci" / "baselines"
    try:
        for suite in folder.iterdir() if folder.exists() else ():
            for file in suite.iterdir() if suite.is_dir() else ():
                if file.suffix == ".json":
                    yield parse_baseline(file.read_bytes()).run_id
    except OSError as error:
        raise EvaluationError(f"The baselines cannot be read: {error.strerror}.", file=error.filename) from error
    except Unreadable as error:
        why = f"This baseline cannot be read, so the run that it needs is not known: {error}."
        raise EvaluationError(why, file=file, fix=error.fix or "Delete it.") from None


def _runs_of_shared_baselines(catalog: Catalog, rows: list[Row]) -> Iterator[str]:
    if catalog.store is None:
        return
    if catalog.store.origin == "baseline":
        yield from catalog.store.scan()
        return
    store = open_remote_store(catalog.store_name)
    for suite in {row.suite for row in rows if row.suite}:
        if latest := store.latest(suite):
            yield latest.run_id
        # A baseline is stored under its run's commit. Each look-up returns the first of the commits that has one,
        # so the number of requests grows with the baselines found and not with the runs.
        commits = list({row.commit for row in rows if row.suite == suite and row.commit})
        while commits:
            if baseline := store.find(suite, commits[:_COMMITS_PER_LOOKUP]):
                yield baseline.run_id
            del commits[: commits.index(baseline.commit or "") + 1 if baseline else _COMMITS_PER_LOOKUP]
