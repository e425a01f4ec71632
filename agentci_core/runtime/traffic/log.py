"""Appends to the traffic log: a file that AgentCI reads, for requests that no socket carries to it."""

from __future__ import annotations

import os

from .. import CALLS_VARIABLE, TRAFFIC_VARIABLE

PATH = os.environ.get(TRAFFIC_VARIABLE)
CALL_SERVER = os.environ.get(CALLS_VARIABLE, "")
"""The socket on which to ask before each model call. Empty if nothing is to be asked."""


def append(step: dict[str, object]) -> None:
    import json  # only now: most processes write nothing but a mark

    _write(json.dumps(step))


def mark(kind: str) -> None:
    """Logs that this process is `hooked`, or that it is `blind` because one of its libraries could not be hooked."""
    _write(f'{{"kind": "{kind}"}}')


def _write(line: str) -> None:
    """Writes it in one piece, so that processes do not mix lines. No descriptor is kept, since daemons close all."""
    if not PATH:
        return
    try:
        with open(os.open(PATH, os.O_WRONLY | os.O_APPEND), "wb", buffering=0) as file:
            file.write(line.encode() + b"\n")
    except OSError:  # the run is over
        return
