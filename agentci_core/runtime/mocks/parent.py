"""Lets a child process ask the worker, which holds the trial's mocks. `children.py` is the other end.

Each question has a loopback connection of its own, with one line of JSON each way.
"""

from __future__ import annotations

import json
import os
import socket
from contextlib import contextmanager

from .. import tracing
from ..serialization import encode, snapshot
from .responses import UnmockedCall

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    Ask = Callable[[dict[str, Any]], dict[str, Any]]

WORKER: dict[str, Any] = {}
"""The worker's `pid` and `port`, and the `token` that it asks for."""


def is_child_process() -> bool:
    """Tells whether this is a child process of the worker."""
    return bool(WORKER) and WORKER["pid"] != os.getpid()


def ask(**question: Any) -> dict[str, Any]:
    with _connection() as send:
        return send(question)


@contextmanager
def tool_call(call: dict[str, Any], result: Callable[[], Any]) -> Iterator[dict[str, Any] | None]:
    """Yields the mock's response, or None if the tool may run. Then reports how the call ended."""
    with _connection() as send:
        answer = send({"call": call})
        try:
            if "refused" in answer:
                raise UnmockedCall(answer["refused"])
            yield answer["response"]
        except BaseException as error:
            send({"error": f"{type(error).__name__}: {error}"})
            raise
        send({"result": snapshot(result())})


@contextmanager
def _connection() -> Iterator[Ask]:
    inherited = tracing.origin()  # a forked child has a copy of the trace that forked it
    sender = {"token": WORKER["token"], "trace": id(inherited) if inherited else None}
    with socket.socket() as connection, connection.makefile("rb") as answers:

        def send(question: dict[str, Any]) -> dict[str, Any]:
            try:
                connection.sendall(encode({**sender, **question}).encode() + b"\n")
                return json.loads(answers.readline())  # type: ignore[no-any-return]
            except (OSError, ValueError):
                os._exit(1)  # The worker has ended or stopped the agent. An exception could be caught.

        connection.connect_ex(("127.0.0.1", WORKER["port"]))
        yield send
