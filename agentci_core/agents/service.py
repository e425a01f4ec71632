"""Starts an HTTP agent's service, waits until it listens, and stops it."""

import asyncio
import socket
import time
from collections.abc import Mapping, Sequence

from agentci_core.agents.answers import timed_out
from agentci_core.agents.processes import Launcher, Process
from agentci_core.agents.templates import fill_text
from agentci_core.support.errors import InputError

_POLL_S = 0.02
_STOP_GRACE_S = 5
_HURRIED_GRACE_S = 1  # a cancelled job has ten seconds for everything

FixedPorts = dict[int, "Service"]
"""The service that holds each fixed port. The head's and the base's take turns, and are never called at once."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Service:
    """The process that `agent_http.start` runs. It is started again after a crash or a stop."""

    def __init__(
        self,
        command: Sequence[str],
        host: str,
        fixed_port: int | None,
        launcher: Launcher,
        limit_s: float,
        environ: Mapping[str, str],
        fixed_ports: FixedPorts,
    ) -> None:
        """Without a fixed port, each start gets a free one: the last may be unusable for a minute after a stop."""
        self.port = fixed_port or 0
        self.served: set[str | None] = set()
        """The scenarios that the latest process has been given."""
        self._command, self._host, self._launcher, self._limit_s = command, host, launcher, limit_s
        self._environ, self._fixed_ports = environ, fixed_ports
        self._has_fixed_port = fixed_port is not None
        self._process: Process | None = None
        self._failure: InputError | None = None
        self._lock = asyncio.Lock()

    async def running(self, scenario_id: str | None) -> Process:
        """Returns the process that will serve this scenario. Starts one at first, and after a crash or a stop."""
        async with self._lock:
            if self._failure:
                raise self._failure
            if self._process is None or self._process.exit.done():
                self.served.clear()
                try:
                    self._process = await self._start()
                except InputError as failure:
                    self._failure = failure
                    raise
            self.served.add(scenario_id)
            return self._process

    async def stop(self) -> None:
        if self._fixed_ports.get(self.port) is self:
            del self._fixed_ports[self.port]
        if self._process:
            task = asyncio.current_task()
            await self._process.stop(_HURRIED_GRACE_S if task and task.cancelling() else _STOP_GRACE_S)

    async def _start(self) -> Process:
        if self._has_fixed_port:
            await self._take_fixed_port()
        else:
            self.port = free_port()
        command = [fill_text(word, {"port": self.port}, self._launcher.environ) for word in self._command]
        process = self._launcher.start(command, stdout="log", environ={**self._environ, "PORT": str(self.port)})
        deadline = time.monotonic() + self._limit_s
        fix = f"Make the command serve {self._host}:{self.port} and stay in the foreground."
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

    async def _take_fixed_port(self) -> None:
        """Stops AgentCI's other service on this port, and waits until the port is free."""
        if holder := self._fixed_ports.get(self.port):
            await holder.stop()
        was_ours = bool(holder or self._process)
        deadline = time.monotonic() + _STOP_GRACE_S  # a container may close its port after its command has ended
        while await self._is_listening():
            if not was_ours:
                raise InputError(
                    f"agent_http.start: something else is already listening on port {self.port}.",
                    fix="Stop it, or write {{port}} in `url` and `start` to get a free port.",
                )
            if time.monotonic() > deadline:
                raise InputError(
                    f"agent_http.start: the service cannot be started again, since port {self.port} is still served "
                    "after its command was stopped.",
                    fix="Make the server end when the command gets SIGTERM. With `docker run`, add `--init`.",
                )
            await asyncio.sleep(_POLL_S)
        self._fixed_ports[self.port] = self

    async def _is_listening(self) -> bool:
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection(self._host, self.port), 2)
        except OSError:
            return False
        writer.close()
        return True
