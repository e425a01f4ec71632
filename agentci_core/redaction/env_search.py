"""Finds the `.env` files below a folder, since an agent may load one from anywhere in its project."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_TEMPLATES = {"example", "sample", "template", "tpl", "dist", "schema"}
_NOT_THE_PROJECTS = {".git", ".agentci", ".cache", ".next", ".tox", "__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_MOST_ENTRIES, _MOST_IN_A_FOLDER = 100_000, 10_000


def is_env_file(name: str) -> bool:
    """Tells whether a file's name is that of a `.env` file, and not of a template for one."""
    is_named_so = name.startswith((".env.", ".env-")) or name.endswith(".env") or name in (".envrc", ".dev.vars")
    return is_named_so and _TEMPLATES.isdisjoint(re.split(r"[._-]", name.lower()))


def env_files_below(*folders: Path) -> Iterator[Path]:
    """Yields the `.env` files in these folders and below them, but not those of installed packages."""
    return project_files(*folders, named=is_env_file)


def project_files(*folders: Path, named: Callable[[str], bool]) -> Iterator[Path]:
    """Yields the project's own files in these folders and below them, if `named` accepts their names.

    It goes by level and reads a bounded number of entries, so that a folder of data cannot delay every command.
    """
    waiting, seen, entries_left = deque(map(str, folders)), set(), _MOST_ENTRIES
    while waiting and entries_left > 0:
        if (folder := waiting.popleft()) in seen:
            continue
        seen.add(folder)
        with suppress(OSError), os.scandir(folder) as listing:
            entries = list(islice(listing, _MOST_IN_A_FOLDER))
            entries_left -= len(entries)
            if _ENVIRONMENT_MARKS.isdisjoint(entry.name for entry in entries):
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        if entry.name not in _NOT_THE_PROJECTS:
                            waiting.append(entry.path)
                    elif named(entry.name):
                        yield Path(entry.path)
