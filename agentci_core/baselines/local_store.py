"""Keeps baselines as files under `.agentci/baselines`, and finds a branch's own after an amend or a rebase."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from agentci_core.baselines import replay_file
from agentci_core.baselines.keys import entry_name, parse_baseline, read_entry
from agentci_core.model.baseline import STAYS_LOCAL, Baseline
from agentci_core.storage.documents import Unreadable, suite_key
from agentci_core.support.errors import EvaluationError
from agentci_core.support.files import state_folder, write_atomically
from agentci_core.support.git import GitError, Repo

# Names the entry saved last. File times would not survive a copy of the folder.
_LATEST = "latest"
_UNCOMMITTED = "uncommitted-"
_RECORDINGS = "recordings"
# Beside a baseline, a file with this suffix names its recordings, so that a save need not read the other baselines.
_USES = ".uses"


class LocalStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def save(self, baseline: Baseline, recordings: bytes | None = None) -> list[str]:
        folder = self.folder(baseline.suite)
        name = (_UNCOMMITTED if baseline.changed_files else "") + entry_name(baseline.commit)
        try:
            state_folder(self._root)
            baseline, notes = replay_file.write(baseline, recordings, self._put_recordings)
            write_atomically(folder / name, baseline.to_json(context=STAYS_LOCAL))
            write_atomically(folder / _LATEST, name)
            return notes + _update_uses(folder / name, replay_file.digest_of(baseline))
        except OSError as error:
            why = f"The baseline cannot be written: {error.strerror}."
            fix = "Make this folder writable, or free some disk space."
            raise EvaluationError(why, file=folder, fix=fix) from error

    def recordings(self, suite: str, digest: str) -> bytes | None:
        path = self.folder(suite) / _RECORDINGS / digest
        return path.read_bytes() if path.is_file() and path.stat().st_size <= replay_file.MAX_BYTES else None

    def find(self, suite: str, commits: Sequence[str], *, uncommitted: bool = False) -> Baseline | None:
        """Gives the baseline of the first of `commits` that has one.

        With `uncommitted`, it looks among those that were recorded with uncommitted changes instead.
        """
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
        """Yields the suites that have a baseline here. A damaged one is left out, since its own look-up reports it."""
        for pointer in sorted(self._root.glob(f".agentci/baselines/*/{_LATEST}")):
            with suppress(OSError, ValueError, Unreadable):
                yield parse_baseline(pointer.with_name(pointer.read_text(encoding="utf-8").strip()).read_bytes()).suite

    def folder(self, suite: str) -> Path:
        return self._root / ".agentci" / "baselines" / suite_key(suite)

    def _put_recordings(self, suite: str, digest: str, content: bytes) -> None:
        if self.recordings(suite, digest) != content:
            write_atomically(self.folder(suite) / _RECORDINGS / digest, content)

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


def _update_uses(entry: Path, digest: str | None) -> list[str]:
    """Notes which recordings the baseline in `entry` uses, and removes those that are no longer kept."""
    folder, uses = entry.parent, entry.with_suffix(_USES)

    def kept() -> list[str]:
        newest_first = sorted(_written_at(folder, f"*{_USES}").items(), key=lambda item: -item[1])
        return replay_file.kept((folder / name).read_text("ascii", "replace") for name, _ in newest_first)

    if not (folder / _RECORDINGS).is_dir():
        return []
    before = kept()
    write_atomically(uses, digest or "")
    return replay_file.remove_unused(
        lambda: _written_at(folder / _RECORDINGS, "[0-9a-f]*"),
        lambda unused: (folder / _RECORDINGS / unused).unlink(missing_ok=True),
        before=before,
        after=replay_file.kept([digest, *kept()]),
    )


def _written_at(folder: Path, pattern: str) -> dict[str, float]:
    times = {}
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):  # another command removed it
            times[path.name] = path.stat().st_mtime
    return times


def find_on_branch(store: LocalStore, name: str, ancestry: Sequence[str], repo: Repo | None) -> Baseline | None:
    """Finds the newest baseline that belongs to the current branch, even if its commit was since rewritten.

    Without `repo` there are no branches: the folder is outside git, or the store was committed with the code.
    """
    nearest = store.find(name, ancestry)
    is_heads = bool(nearest and nearest.commit == ancestry[0])
    commits, found = ancestry[:1] if is_heads else ancestry, [nearest]
    if repo and not is_heads and store.folder(name).exists():
        ancestors = set(ancestry)
        rewritten = [commit for commit in _earlier_tips(repo) if commit not in ancestors]
        commits = [*ancestry[:1], *rewritten, *ancestry[1:]]
        found.append(store.find(name, rewritten))
    uncommitted = store.find(name, commits, uncommitted=True)
    if uncommitted and not (repo and _was_discarded(uncommitted, repo)):
        found.append(uncommitted)
    if newest := max(filter(None, found), key=_saved_at, default=None):
        return newest
    latest = store.latest(name)
    # One without a commit was recorded before the first, and one that git tracks came with this branch's files.
    is_own = latest and (not repo or latest.commit is None or repo.run("ls-files", "--", str(store.folder(name))))
    return latest if is_own else None


def files_changed_since(repo: Repo, commit: str) -> list[str]:
    """Lists the tracked files that differ between `commit` and the working tree."""
    names = repo.run("--no-optional-locks", "diff", "--name-only", "--no-renames", "--no-relative", "-z", commit, "--")
    # A name that is not UTF-8 could not be stored.
    return [name.encode(errors="replace").decode() for name in names.split("\0") if name]


def _earlier_tips(repo: Repo) -> list[str]:
    """Lists the commits that the current branch has pointed to, newest first. A detached HEAD has none."""
    branch = repo.run("branch", "--show-current")
    try:
        return repo.run("rev-list", "--walk-reflogs", f"refs/heads/{branch}", "--").split() if branch else []
    except GitError:  # the branch has no commit yet
        return []


def _was_discarded(baseline: Baseline, repo: Repo) -> bool:
    """Whether every file that was changed for this recording is back as its commit has it."""
    if not (baseline.commit and repo.commit(baseline.commit)):
        return True
    return set(baseline.changed_files).isdisjoint(files_changed_since(repo, baseline.commit))


def _saved_at(baseline: Baseline) -> datetime:
    return baseline.saved_at or baseline.recorded_at
