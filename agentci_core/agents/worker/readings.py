"""What an import saw of the project's files. A copy of it is good only while a new import would see the same."""

from __future__ import annotations

import os
from os import stat  # the real one, while an import's calls of it are watched
from stat import S_ISDIR

from .loading import is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Readings:
    def __init__(self) -> None:
        self._stamps: dict[tuple[str, bool], object] = {}

    def note(self, path: Any, *, listed: bool = False) -> None:
        """`path` may be missing. A folder's entries count only if it was `listed`."""
        if isinstance(path, (str, bytes, os.PathLike)):
            path = os.path.abspath(os.fsdecode(path))
            if not is_library(path) and not path.startswith(("/proc/", "/sys/")):
                self._stamps[path, listed] = _stamp(path, listed)

    def are_current(self) -> bool:
        return all(_stamp(*reading) == stamp for reading, stamp in self._stamps.items())


def _stamp(path: str, listed: bool) -> object:
    try:
        status = stat(path)
    except (OSError, ValueError):
        return None
    if S_ISDIR(status.st_mode) and not listed:
        return "a folder"
    return status.st_ino, status.st_size, status.st_mtime_ns
