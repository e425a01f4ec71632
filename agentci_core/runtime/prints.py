"""Passes on what the agent prints or logs to the trial that it belongs to, since async trials share their streams."""

from __future__ import annotations

import io
import os
import sys

from . import tracing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST_WRITE = 65_536


class _Copying(io.FileIO):
    """Writes to a descriptor as usual, and sends a copy to the running trial at once, so that a kill loses none."""

    def write(self, data: Any) -> int:
        written = super().write(data)
        if written and (trace := tracing.current()) and trace.pid == os.getpid():
            trace.send({"kind": "print", "text": bytes(data[:written][-_LONGEST_WRITE:]).decode(errors="replace")})
        return written


def follow_prints() -> None:
    """Replaces the standard streams. Call it before the import, where logging takes hold of them."""
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        raw = _Copying(descriptor, "w", closefd=False)
        raw.name = f"<{name}>"
        setattr(sys, name, io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True))
