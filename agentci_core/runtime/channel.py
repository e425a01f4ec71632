"""Sends and receives the messages on a worker's socket."""

from __future__ import annotations

import gc
import json
import os
import sys
from _thread import RLock

from .serialization import encode, plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .tracing import Step


class WorkerChannel:
    def __init__(self, descriptor: int, max_bytes: int) -> None:
        os.set_inheritable(descriptor, False)
        self.descriptor, self.max_bytes = descriptor, max_bytes
        self.owner = os.getpid()
        self._partial = b""
        self._writing = RLock()  # the agent's threads send steps

    def receive(self) -> list[dict[str, Any]]:
        """Waits for data, and returns the whole messages in it. Exits when AgentCI closes the socket."""
        chunk = os.read(self.descriptor, 1 << 16)
        if not chunk:
            gc.freeze()  # or taking a large SDK apart would hold up the end of the run
            sys.exit()
        *lines, self._partial = (self._partial + chunk).split(b"\n")
        return [json.loads(line) for line in lines]

    def send(self, **message: Any) -> None:
        self._write(encode(message))

    def reply(self, conversation: str, seconds: float, outcome: dict[str, Any]) -> None:
        """Sends a call's outcome, or else why its value cannot be sent."""
        reply = {"type": "reply", "conversation": conversation, "seconds": seconds}
        if "value" not in outcome:
            return self.send(**reply, **outcome)
        try:
            value = plain(outcome["value"])
            for key in ("response", "content") if isinstance(value, dict) else ():
                plain(value.get(key))  # or an object's address would be graded as the answer
            line = encode({**reply, "value": value})
        except Exception as problem:
            return self.send(**reply, unsendable=str(problem))
        # An escape makes a character up to three times as long as in UTF-8.
        if len(line) > self.max_bytes and len(line) - 3 * line.count("\\u") > self.max_bytes:
            return self.send(**reply, too_large=True)
        return self._write(line)

    def step_sender(self, conversation: str) -> Callable[[Step], None]:
        """Returns a function that sends a trial's steps, up to the size limit."""
        left = self.max_bytes

        def send(step: Step) -> None:
            nonlocal left
            is_limited = step["kind"] not in ("request", "print")  # a failure must be seen, and prints are cut anyway
            if (is_limited and left < 0) or os.getpid() != self.owner:
                return
            line = encode({"type": "step", "conversation": conversation, "step": step})
            left -= is_limited * len(line)
            if is_limited and left < 0:
                note = f"A trial's calls took over {self.max_bytes // 1_000_000} MB, so none of them is kept."
                doubt = {"n": -1, "kind": "doubt", "note": note, "kinds": ["model", "tool", "retrieval"]}
                line = encode({"type": "step", "conversation": conversation, "step": doubt})
            self._write(line)

        return send

    def _write(self, line: str) -> None:
        if os.getpid() != self.owner:  # the function forked, and the child has returned from it too
            os._exit(0)
        data = memoryview(line.encode() + b"\n")
        with self._writing:
            while data:
                data = data[os.write(self.descriptor, data) :]
