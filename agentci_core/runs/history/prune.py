"""Which of this machine's run logs may go."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agentci_core.baselines.keys import parse_baseline
from agentci_core.baselines.store import open_remote
from agentci_core.runs.history.catalog import Catalog
from agentci_core.runs.history.rows import Row
from agentci_core.storage.documents import Unreadable
from agentci_core.support.errors import EvaluationError

_ASKED_AT_ONCE = 500


@dataclass(frozen=True)
class Pruning:
    doomed: list[str]
    spared: dict[str, list[str]]
    """Runs that are old enough to go, by why they stay."""


def plan_pruning(catalog: Catalog, root: Path, keep: int) -> Pruning:
    """Raises EvaluationError if it cannot tell what the baselines need."""
    catalog.refresh(catalog.local)
    if trouble := catalog.trouble:
        raise trouble
    old = list(catalog.entries.values())[keep:]
    rows = [catalog.row(entry) for entry in old]
    needed = {*_of_local_baselines(root), *_of_shared_baselines(catalog, rows)} if old else set()
    pruning = Pruning([], {})
    for entry, row in zip(old, rows, strict=True):
        if entry.version.running:
            pruning.spared.setdefault("in progress", []).append(entry.run_id)
        elif entry.run_id in needed:
            pruning.spared.setdefault("needed by a baseline", []).append(entry.run_id)
        elif row.state == "unreadable":
            pruning.spared.setdefault("damaged or from a newer AgentCI", []).append(entry.run_id)
        else:
            pruning.doomed.append(entry.run_id)
    return pruning


def _of_local_baselines(root: Path) -> Iterator[str]:
    """Those of every suite, whichever store is set now."""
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


def _of_shared_baselines(catalog: Catalog, rows: list[Row]) -> Iterator[str]:
    if catalog.store is None:
        return
    if catalog.store.origin == "baseline":
        yield from catalog.store.scan()
        return
    store = open_remote(catalog.name)[0]
    for suite in {row.suite for row in rows if row.suite}:
        if latest := store.latest(suite):
            yield latest.run_id
        # A run is filed under its own commit, so each look-up finds one more, however many runs there are.
        commits = list({row.commit for row in rows if row.suite == suite and row.commit})
        while commits:
            if baseline := store.find(suite, commits[:_ASKED_AT_ONCE]):
                yield baseline.run_id
            del commits[: commits.index(baseline.commit or "") + 1 if baseline else _ASKED_AT_ONCE]
