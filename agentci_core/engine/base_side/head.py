"""What lies in the head's checkout, and how it differs from the base commit."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from agentci_core.git import Repo

_NOT_THE_PROJECTS = (".git", ".agentci")
_LOCK = re.compile(r"[.-]lock(\.json|\.yaml|b)?$")


@dataclass(frozen=True)
class Head:
    """Paths in sets are relative to `root`."""

    root: Path
    folders: list[Path]
    """Absolute: every folder that may hold the head's code."""
    tracked: set[str]
    ignored: set[str]
    untracked: set[str]
    """Neither tracked nor ignored."""
    changed: set[str]
    """Edited, added or deleted since the base commit, whether committed or not."""
    borrowed: set[str]
    """Not in git and not the head's work: virtual environments, node_modules and .env files."""

    def is_borrowed(self, relative: Path) -> bool:
        return any(str(path) in self.borrowed for path in (relative, *relative.parents))


def survey(repo: Repo, commit: str) -> Head:
    def listed(*arguments: str) -> set[str]:
        return set(filter(None, repo.run(*arguments).split("\0")))

    root = repo.root.resolve()
    tracked = listed("ls-files", "-z", "--recurse-submodules")
    tracked_folders = {
        str(parent) for folder in {Path(p).parent for p in tracked} for parent in (folder, *folder.parents)
    }
    folders, others, borrowed = [], set(), set()
    for folder, subfolders, files in os.walk(root):
        folders.append(Path(folder))
        here = folders[-1].relative_to(root)
        for name in (*subfolders, *files):
            path = str(here / name)
            if path in tracked or path in tracked_folders or name in _NOT_THE_PROJECTS:
                continue
            if _is_borrowed(root / path):
                borrowed.add(path)
            elif name not in subfolders:
                others.add(path)
        subfolders[:] = [
            name for name in subfolders if name not in _NOT_THE_PROJECTS and str(here / name) not in borrowed
        ]

    new = others & listed("ls-files", "-z", "--others", "--exclude-standard")
    changed = listed("diff", "-z", "--name-only", "--no-renames", "--no-relative", commit, "--")
    # An installer leaves a lock that nobody committed. It says nothing that the manifest does not.
    changed |= {path for path in new if not _LOCK.search(path)}
    return Head(root, folders, tracked, others - new, new, changed, borrowed)


def is_python_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110 - never raises


def _is_borrowed(path: Path) -> bool:
    return path.name in ("node_modules", ".env") or path.name.startswith(".env.") or is_python_environment(path)
