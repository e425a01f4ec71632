"""An HTTP agent's service that AgentCI starts, awaits and stops."""

import asyncio
import socket
import time
from collections.abc import Sequence

from agentci_core.agents.answers import timed_out
from agentci_core.agents.processes import Launcher, Process
from agentci_core.errors import InputError

_POLL_S = 0.02
_STOP_GRACE_S = 5
_HURRIED_GRACE_S = 1  # a cancelled job has ten seconds for everything

# With a fixed port, the head's service and the base's take turns. They are never called at the same time.
_holders: dict[int, "Service"] = {}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Service:
    def __init__(self, command: Sequence[str], host: str, port: int, launcher: Launcher, limit_s: float) -> None:
        self._command, self._host, self._port, self._launcher, self._limit_s = command, host, port, launcher, limit_s
        self._process: Process | None = None
        self._failure: InputError | None = None
        self._lock = asyncio.Lock()

    async def running(self) -> Process:
        """Starts it, or starts it again after a crash."""
        async with self._lock:
            if self._failure:
                raise self._failure
            if self._process is None or self._process.exit.done():
                try:
                    self._process = await self._start()
                except InputError as failure:
                    self._failure = failure
                    raise
            return self._process

    async def stop(self) -> None:
        if _holders.get(self._port) is self:
            del _holders[self._port]
        if self._process:
            task = asyncio.current_task()
            await self._process.stop(_HURRIED_GRACE_S if task and task.cancelling() else _STOP_GRACE_S)

    async def _start(self) -> Process:
        if holder := _holders.get(self._port):
            await holder.stop()
        if await self._is_listening():
            raise InputError(
                f"agent_http.start: something else is already listening on port {self._port}.",
                fix="Stop it, or write {{port}} in `url` and `start` to get a free port.",
            )
        process = self._launcher.start(self._command, stdout="log", environ={"PORT": str(self._port)})
        _holders[self._port] = self
        deadline = time.monotonic() + self._limit_s
        fix = f"Make the command serve {self._host}:{self._port} and stay in the foreground."
        try:
            while not await process.ends_within(_POLL_S):
                if await self._is_listening():
                    return process
                if time.monotonic() > deadline:
                    why = f"agent_http.start: waiting for its port {timed_out(self._limit_s)}.\n{process.last_words()}"
                    raise InputError(why.strip(), fix=fix)
            raise InputError(f"agent_http.start: before it listened, the command {process.ending()}", fix=fix)
        except BaseException:
            process.kill()
            raise

    async def _is_listening(self) -> bool:
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection(self._host, self._port), 2)
        except OSError:
            return False
        writer.close()
        return True
