"""Baselines as files under `.agentci/baselines`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agentci_core.errors import EvaluationError
from agentci_core.files import state_folder, write_atomically
from agentci_core.model.baseline import STAYS_LOCAL, Baseline
from agentci_core.store.entries import entry_name, read_entry, suite_key

# Names the entry saved last. File times would not survive a copy of the folder.
_LATEST = "latest"


class LocalStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def save(self, baseline: Baseline) -> None:
        folder, name = self._folder(baseline.suite), entry_name(baseline.commit)
        try:
            state_folder(self._root)
            write_atomically(folder / name, baseline.to_json(context=STAYS_LOCAL))
            write_atomically(folder / _LATEST, name)
        except OSError as error:
            why = f"The baseline cannot be written: {error.strerror}."
            fix = "Make this folder writable, or free some disk space."
            raise EvaluationError(why, file=folder, fix=fix) from error

    def find(self, suite: str, commits: Sequence[str]) -> Baseline | None:
        with self._listing(suite) as names:
            name = next((name for name in map(entry_name, commits) if name in names), None)
            return self._read(suite, name) if name else None

    def latest(self, suite: str) -> Baseline | None:
        with self._listing(suite) as names:
            if _LATEST not in names:
                return None
            name = (self._folder(suite) / _LATEST).read_text(encoding="utf-8", errors="replace").strip()
            if name not in names:
                why = "The latest baseline is missing from this folder."
                fix = "Delete the folder, then run `agentci baseline record`."
                raise EvaluationError(why, file=self._folder(suite), fix=fix)
            return self._read(suite, name)

    def _folder(self, suite: str) -> Path:
        return self._root / ".agentci" / "baselines" / suite_key(suite)

    @contextmanager
    def _listing(self, suite: str) -> Iterator[set[str]]:
        folder = self._folder(suite)
        try:
            yield {path.name for path in folder.iterdir()} if folder.exists() else set()
        except OSError as error:
            why = f"The baselines cannot be read: {error.strerror}."
            raise EvaluationError(why, file=error.filename or folder, fix="Check its permissions.") from error

    def _read(self, suite: str, name: str) -> Baseline:
        path = self._folder(suite) / name
        fix = "Delete the folder that holds it, then run `agentci baseline record`."
        return read_entry(path.read_bytes(), suite, name, where=path, fix=fix)
