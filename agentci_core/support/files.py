"""Writes files so that no reader ever sees half of one, and locates AgentCI's own folders."""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_DRAFT = ".agentci.tmp"
_ABANDONED_S = 3600
_BUFFER_BYTES = 2**16


def write_atomically(path: Path, text: str | bytes | Iterable[str]) -> None:
    """Replaces `path` in one step, keeping its mode and creating its folder. Raises OSError."""
    pieces = [text] if isinstance(text, bytes) else map(str.encode, [text] if isinstance(text, str) else text)
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe, which must not be replaced
        path.write_bytes(b"".join(pieces))
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep_drafts(path.parent)
    draft = path.with_name(f".{os.urandom(8).hex()}{_DRAFT}")
    try:
        with draft.open("wb", buffering=_BUFFER_BYTES) as file:
            with suppress(FileNotFoundError, PermissionError):  # a new file, or a file system that has no modes
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            file.writelines(pieces)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _sweep_drafts(folder: Path) -> None:
    """Removes the temporary files of commands that were killed while writing."""
    for draft in folder.glob(f".*{_DRAFT}"):
        with suppress(OSError):
            if draft.lstat().st_mtime < time.time() - _ABANDONED_S:
                draft.unlink()


def state_folder(root: Path) -> Path:
    """Creates and returns the `.agentci` folder beside a suite's config. It ignores itself, so git never sees it."""
    folder = root / ".agentci"
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", "*\n")
    return folder


def cache_folder(root: Path) -> Path:
    """Returns the folder for judges' replies. It raises nothing, since the cache reports that it cannot write."""
    with suppress(OSError):
        state_folder(root)
    return root / ".agentci" / "cache"
