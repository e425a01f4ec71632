"""Records one top-level call of the agent, and sends it down a pipe, so that no raw capture touches the disk."""

from __future__ import annotations

import fcntl
import os
import time
from contextlib import contextmanager, suppress

from ..mocks import outputs
from ..replies.chunks import read_chunks
from ..returns import extract_answer
from ..serialization import encode, text_of
from ..signature_binding import Uncallable, is_runnable
from ..summary import summarize
from ..tracing import ACTIVE, Trace
from .conversations import memory_of
from .requests import request_of
from .tool_results import ToolResults

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FunctionType
    from typing import Any

    from ..mocks.toolbox import Toolbox


class CallRecorder:
    """Records one call. Nothing that goes wrong here reaches the user's program."""

    def __init__(
        self, function: FunctionType, settings: dict[str, Any], toolbox: Toolbox, args: Any, kwargs: dict[str, Any]
    ) -> None:
        self._settings, self._tool_results = settings, ToolResults(settings["root"])
        self._from_graph = bool(args) and is_runnable(args[0])
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
        self._about: dict[str, Any] = {"started": time.time_ns(), "test": test}
        try:
            self._about["missing"] = toolbox.declare(settings["tools"])
            self._about["request"] = request_of(function, args, kwargs, settings["agent_input"])
            self._about["memory"] = memory_of(function, args, kwargs, settings["constructs"])
        except Uncallable as why:
            self._about["skipped"] = why.args[0]
        except Exception as error:
            self._about["skipped"] = f"could not be read ({type(error).__name__}: {error})"
        self._trace = Trace(self._about.get("request", {}))
        self._trace.open()
        self._trace.extras["recording"] = self._tool_results
        toolbox.begin(self._trace, None)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Makes this call's trace the active one."""
        with self.paused():
            token = ACTIVE.set(self._trace)
            try:
                yield
            finally:
                ACTIVE.reset(token)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Reports the call as skipped if the block raises. The trace is not active meanwhile."""
        try:
            yield
        except BaseException as error:
            self._trace.close()
            self._send(skipped=f"ended in {type(error).__name__}")
            raise

    def finish(self, value: Any, streamed: bool = False) -> None:
        try:
            try:
                if streamed:
                    value = _final(value, self._trace) if self._from_graph else read_chunks(value, self._trace)
                value = extract_answer(value, self._trace, self._from_graph)
            finally:
                self._trace.close()
            summary = summarize(self._trace.steps)
            seen = {
                "calls": summary.tool_calls,
                "retrieved": summary.retrieved,
                "exchanges": self._tool_results.exchanges,
            }
            self._send(value=value, without_code=sorted(outputs.NAMES), **seen)
        except Exception as error:
            self._send(skipped=f"gave what cannot be read ({type(error).__name__}: {error})")

    def _send(self, **outcome: Any) -> None:
        # The program may have loaded secrets of its own, from a .env file.
        environ = dict(os.environ.items() - self._settings["environ"].items())
        # The first line break ends whatever a killed process left half written.
        line = f"\n{encode({**self._about, **outcome, 'environ': environ})}\n".encode()
        with suppress(OSError), open(os.open(self._settings["pipe"], os.O_WRONLY | os.O_NONBLOCK), "wb") as pipe:
            os.set_blocking(pipe.fileno(), True)
            with open(self._settings["lock"], "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                pipe.write(line)
                pipe.flush()


def _final(chunks: list[Any], trace: Trace) -> Any:
    """Rebuilds what a streamed graph or chain would have returned from `invoke`, as far as the answer goes."""
    last = chunks[-1] if chunks else None
    if isinstance(last, tuple) and hasattr(last[0], "content"):  # stream_mode="messages"
        return "".join(text_of(message.content) for message, _ in chunks if message.id == last[0].id)
    if not isinstance(last, dict):
        return read_chunks(chunks, trace)
    # An update holds one node's part of the state under its name, and a node may change nothing.
    parts = [part for chunk in chunks for part in chunk.values()]
    if all(part is None or isinstance(part, dict) for part in parts):
        return {key: value for part in parts for key, value in (part or {}).items()}
    if type(last).__name__ == "AddableDict":  # a chain's, each with a little more
        return sum(chunks[1:], chunks[0])
    return last
