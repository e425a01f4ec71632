"""Lists what lies in the head's checkout, and how it differs from the base commit."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentci_core.engine.base_commit.ordinary_files import credential_files, looks_like_credentials
from agentci_core.support.git import Repo

_NOT_THE_PROJECTS = (".git", ".agentci")
_LOCK = re.compile(r"[.-]lock(\.json|\.yaml|b)?$")


@dataclass(frozen=True)
class Head:
    """The head's checkout. Paths in sets are relative to `root`."""

    root: Path
    tracked: set[str]
    untracked: set[str]
    """Whether ignored or not, but without the borrowed ones."""
    ignored: set[str]
    changed: set[str]
    """Edited, added or deleted since the base commit, whether committed or not."""
    borrowed: set[str]
    """Not in git and not the head's work: virtual environments, node_modules, .env files and credentials."""
    first_changed_ns: int
    """When the earliest of the changes was made. Nothing older can have been made from them."""

    def is_borrowed(self, relative: Path) -> bool:
        return any(str(path) in self.borrowed for path in (relative, *relative.parents))


def scan_checkout(repo: Repo, commit: str, run_started_ns: int) -> Head:
    """Walks the head's checkout, and sorts its files."""

    def listed(*arguments: str) -> set[str]:
        return set(filter(None, repo.run(*arguments).split("\0")))

    root = repo.root.resolve()
    tracked = listed("ls-files", "-z", "--recurse-submodules")
    tracked_folders = {
        str(parent) for folder in {Path(p).parent for p in tracked} for parent in (folder, *folder.parents)
    }
    others, borrowed, credentials = set(), set(), credential_files()
    for folder, subfolders, files in os.walk(root):
        here = Path(folder).relative_to(root)
        for name in (*subfolders, *files):
            path = str(here / name)
            if path in tracked or path in tracked_folders or name in _NOT_THE_PROJECTS:
                continue
            if root / path in credentials or _is_borrowed(root, path):
                borrowed.add(path)
            elif name not in subfolders:
                others.add(path)
        subfolders[:] = [
            name for name in subfolders if name not in _NOT_THE_PROJECTS and str(here / name) not in borrowed
        ]

    new = others & listed("ls-files", "-z", "--others", "--exclude-standard")
    changed = listed("diff", "-z", "--name-only", "--no-renames", "--no-relative", commit, "--")
    first_changed_ns = min([run_started_ns, *_change_times(repo, commit, changed)])
    # An installer leaves a lock that nobody committed. It says nothing that the manifest does not.
    changed |= {path for path in new if not _LOCK.search(path)}
    return Head(root, tracked, others, others - new, changed, borrowed, first_changed_ns)


def _change_times(repo: Repo, commit: str, changed: set[str]) -> Iterator[int]:
    """Yields the times of the head's changes.

    A file shows only its last edit or checkout, so the dates of the head's own commits count too.
    """
    for seconds in repo.run("log", "--format=%at", f"{commit}..HEAD", "--").split():
        yield (int(seconds) + 1) * 10**9  # git rounds down
    for path in changed:
        with suppress(OSError):  # deleted
            yield (repo.root / path).lstat().st_mtime_ns


def is_python_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110 - never raises


def _is_borrowed(root: Path, path: str) -> bool:
    if Path(path).name in ("node_modules", ".env") or is_python_environment(root / path):
        return True
    return looks_like_credentials(f"/{path}") and not (root / path).is_dir()
