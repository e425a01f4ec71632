"""Runs one call, from its arguments to its reply. A check is called as it is, and an agent is adapted and traced."""

from __future__ import annotations

import os
import time
from functools import cache

from .replies import StreamError
from .returns import extract_answer
from .serialization import describe
from .signature_binding import Uncallable, is_runnable
from .tracing import Trace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .channel import WorkerChannel
    from .entries import Entry
    from .mocks.toolbox import Toolbox
    from .replies.chunks import Chunks

_first_folder = cache(os.getcwd)


class PlainCall:
    """One call of a function. As a context manager, it catches any exception and sends the reply on exit."""

    def __init__(self, channel: WorkerChannel, message: dict[str, Any], function: Callable[..., Any]) -> None:
        self._channel, self._function = channel, function
        self._conversation, self._arguments = message["conversation"], message["arguments"]
        self._value: Any = None
        if message["environ"]:  # it has the process to itself
            os.environ.update(message["environ"])
            os.chdir(_first_folder())  # an earlier call may have moved into its workspace, which is gone

    def __enter__(self) -> PlainCall:
        self._started = time.perf_counter()
        return self

    def begin(self) -> bool:
        """Calls the function, and returns whether `finish` must be awaited."""
        self._value = self._function(*self._arguments)
        return hasattr(type(self._value), "__await__")

    async def finish(self) -> None:
        self._value = await self._value

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        seconds = time.perf_counter() - self._started
        self._channel.reply(self._conversation, seconds, self._outcome(error))
        return True

    def _outcome(self, error: BaseException | None) -> dict[str, Any]:
        return {"value": self._value} if error is None else {"raised": describe(error)}


class AgentCall(PlainCall):
    """One call of the agent. It also applies mocks, keeps a trace, and reads a generator to its end."""

    def __init__(self, channel: WorkerChannel, message: dict[str, Any], entry: Entry, toolbox: Toolbox | None) -> None:
        super().__init__(channel, message, entry.call)
        self._entry = entry
        self._trace = Trace(self._arguments[0], channel.step_sender(self._conversation))
        if toolbox:
            toolbox.begin(self._trace, self._trace.request.pop("tool_mocks", None))
        self._chunks: Chunks | None = None

    def __enter__(self) -> PlainCall:
        self._trace.__enter__()
        return super().__enter__()

    def begin(self) -> bool:
        if super().begin() or hasattr(type(self._value), "__anext__"):
            return True
        self._drain()
        return False

    async def finish(self) -> None:
        if hasattr(type(self._value), "__await__"):
            await super().finish()
        if hasattr(type(self._value), "__anext__"):
            chunks = self._new_chunks()
            async for chunk in self._value:
                if not chunks.add(chunk):
                    break
            return
        self._drain()

    def _drain(self) -> None:
        if hasattr(type(self._value), "__next__"):
            chunks = self._new_chunks()
            for chunk in self._value:
                if not chunks.add(chunk):
                    break

    def _new_chunks(self) -> Chunks:
        from .replies.chunks import Chunks

        self._chunks = Chunks(self._channel.max_bytes)
        return self._chunks

    def _outcome(self, error: BaseException | None) -> dict[str, Any]:
        if mocks := self._trace.extras.get("mocks"):
            error = mocks.failure or error
        try:
            if isinstance(error, Uncallable):
                return {"uncallable": error.args}
            if error is None and self._chunks:
                if self._chunks.overflowed:
                    return {"too_large": True}
                self._value = self._chunks.answer(self._trace)
            elif error is None:
                self._value = extract_answer(
                    self._value, self._trace, is_runnable(getattr(self._entry.function, "__self__", None))
                )
            return super()._outcome(error)
        except StreamError as failure:
            return super()._outcome(failure)
        except Exception as problem:
            return {"unsendable": f"{type(self._value).__name__} is not as AgentCI expects ({problem})"}
        finally:
            self._trace.__exit__()
