"""Logs the files that the base commit's agent opens, on systems whose kernel cannot."""

from __future__ import annotations

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
_logs: set[str] = set()


def log_opens(log: str) -> None:
    if log in _logs:  # the shim came first
        return
    _logs.add(log)
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _STARTS_A_PROGRAM:
            os.write(descriptor, b"[null, false]\n")
        elif event in ("open", "sqlite3.connect") and isinstance(arguments[0], (str, bytes, os.PathLike)):
            written = event == "open" and bool(arguments[2] & os.O_WRONLY)
            os.write(descriptor, json.dumps([os.path.realpath(os.fsdecode(arguments[0])), written]).encode() + b"\n")

    sys.addaudithook(hook)
