"""Baselines as files under `.agentci/baselines`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agentci_core.errors import EvaluationError
from agentci_core.files import state_folder, write_atomically
from agentci_core.model.baseline import STAYS_LOCAL, Baseline
from agentci_core.store.documents import Unreadable
from agentci_core.store.entries import entry_name, parse_baseline, read_entry, suite_key

# Names the entry saved last. File times would not survive a copy of the folder.
_LATEST = "latest"
_UNCOMMITTED = "uncommitted-"


class LocalStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def save(self, baseline: Baseline) -> None:
        folder = self.folder(baseline.suite)
        name = (_UNCOMMITTED if baseline.changed_files else "") + entry_name(baseline.commit)
        try:
            state_folder(self._root)
            write_atomically(folder / name, baseline.to_json(context=STAYS_LOCAL))
            write_atomically(folder / _LATEST, name)
        except OSError as error:
            why = f"The baseline cannot be written: {error.strerror}."
            fix = "Make this folder writable, or free some disk space."
            raise EvaluationError(why, file=folder, fix=fix) from error

    def find(self, suite: str, commits: Sequence[str], *, uncommitted: bool = False) -> Baseline | None:
        """With `uncommitted`, looks among the baselines that were recorded with uncommitted changes instead."""
        wanted = ((_UNCOMMITTED if uncommitted else "") + entry_name(commit) for commit in commits)
        with self._listing(suite) as names:
            name = next((name for name in wanted if name in names), None)
            return self._read(suite, name) if name else None

    def latest(self, suite: str) -> Baseline | None:
        with self._listing(suite) as names:
            if _LATEST not in names:
                return None
            name = (self.folder(suite) / _LATEST).read_text(encoding="utf-8", errors="replace").strip()
            if name not in names:
                why = "The latest baseline is missing from this folder."
                fix = "Delete the folder, then run `agentci baseline record`."
                raise EvaluationError(why, file=self.folder(suite), fix=fix)
            return self._read(suite, name)

    def suites(self) -> Iterator[str]:
        """The names of the suites that have a baseline here. A damaged one is left out: its own look-up reports it."""
        for pointer in sorted(self._root.glob(f".agentci/baselines/*/{_LATEST}")):
            with suppress(OSError, ValueError, Unreadable):
                yield parse_baseline(pointer.with_name(pointer.read_text(encoding="utf-8").strip()).read_bytes()).suite

    def folder(self, suite: str) -> Path:
        return self._root / ".agentci" / "baselines" / suite_key(suite)

    @contextmanager
    def _listing(self, suite: str) -> Iterator[set[str]]:
        folder = self.folder(suite)
        try:
            yield {path.name for path in folder.iterdir()} if folder.exists() else set()
        except OSError as error:
            why = f"The baselines cannot be read: {error.strerror}."
            raise EvaluationError(why, file=error.filename or folder, fix="Check its permissions.") from error

    def _read(self, suite: str, name: str) -> Baseline:
        path = self.folder(suite) / name
        fix = "Delete the folder that holds it, then run `agentci baseline record`."
        return read_entry(path.read_bytes(), suite, name.removeprefix(_UNCOMMITTED), where=path, fix=fix)
