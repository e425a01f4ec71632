"""Serves the Unix socket on which an agent's processes ask before each model call. `call_routing.py` decides.

A frame is one line of JSON, followed by as many bytes as its `size` says. Each request has a connection of its own.

    shim:    {"type": "ask", "program", "method", "url", "headers", "timeout_s", "trial", "stray", "model", "whole"}
             and the request's body
    server:  {"type": "live"}, or
             {"type": "replay" or "refuse", "status", "headers", "why"} and the body that the agent is to get
    shim, after "live":
             {"type": "head", "status", "headers"}
             {"type": "body", "complete", "tokens", "last"} and more of the decompressed reply, any number of times

`program` is the path of the program's traffic log. `ProgramCalls.ask` explains `trial`, `stray`, `model` and `whole`,
and `LiveCall` explains `complete` and `tokens`. A reply ends with `last`, with its connection, or with its turn.
"""

import asyncio
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from agentci_core.agents.call_routing import LiveCall, ProgramCalls, Spending, reply_for
from agentci_core.agents.interception import ModelCall, RawReply, Refusal
from agentci_core.llm.ledger import Ledger
from agentci_core.runtime.traffic.asking import frame, take_frame

_LONGEST_PATH = 100  # of a socket, on any system
_CHUNK_BYTES = 1 << 16


class CallServer:
    """Reads its sockets without streams, so that a turn's end can take at once whatever has been sent."""

    def __init__(self, path: Path, listener: socket.socket, ledger: Ledger) -> None:
        self.path, self._listener, self._spending = path, listener, Spending(ledger)
        self.programs: dict[str, ProgramCalls] = {}
        self.connections: set[_Connection] = set()

    def add_program(self, log: Path) -> ProgramCalls:
        name = str(log)
        self.programs[name] = ProgramCalls(self._spending, forget=lambda: self.programs.pop(name, None))
        return self.programs[name]

    def accept(self) -> None:
        with suppress(BlockingIOError, ConnectionAbortedError):
            _Connection(self, self._listener.accept()[0]).read()

    def program(self, name: str) -> ProgramCalls:
        """A process that has outlived its program has no trial, and is still held to the budget."""
        return self.programs.get(name) or ProgramCalls(self._spending)


@contextmanager
def serve_calls(folder: Path, ledger: Ledger) -> Iterator[CallServer]:
    """Serves in `folder`, which only this user may enter."""
    loop = asyncio.get_running_loop()
    with ExitStack() as stack:
        if len(bytes(folder / "calls")) > _LONGEST_PATH:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agentci-", dir="/tmp")))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(folder / "calls"))
        listener.listen(socket.SOMAXCONN)
        listener.setblocking(False)
        server = CallServer(folder / "calls", listener, ledger)
        loop.add_reader(listener, server.accept)
        try:
            yield server
        finally:
            loop.remove_reader(listener)
            for connection in list(server.connections):
                connection.close()


class _Connection:
    """Follows one request, from the question to the end of its reply."""

    def __init__(self, server: CallServer, client: socket.socket) -> None:
        self._server, self._socket, self._loop = server, client, asyncio.get_running_loop()
        self._received = bytearray()
        self._answering: asyncio.Task[None] | None = None
        self._live: LiveCall | None = None
        client.setblocking(False)
        server.connections.add(self)
        self._loop.add_reader(client.fileno(), self.read)

    def read(self) -> None:
        try:
            while self in self._server.connections and (data := self._socket.recv(_CHUNK_BYTES)):
                self._received += data
                while taken := take_frame(self._received):
                    self._handle(*taken)
        except BlockingIOError:
            return
        except (OSError, ValueError, KeyError, TypeError):  # the shim then sends no request
            pass
        self.close()

    def close(self) -> None:
        if self not in self._server.connections:
            return
        self._server.connections.remove(self)
        self._loop.remove_reader(self._socket.fileno())
        if self._answering and not self._answering.done():
            self._answering.cancel()
            self._answering.add_done_callback(lambda _: self._socket.close())  # it may be waiting to write
        else:
            self._socket.close()
        if self._live:
            self._live.end()

    def _handle(self, fields: dict[str, Any], payload: bytes) -> None:
        if not self._answering:
            call = ModelCall(fields["method"], fields["url"], dict(fields["headers"]), payload, fields.get("timeout_s"))
            about: dict[str, Any] = {
                name: fields[name] for name in ("trial", "stray", "model", "whole") if name in fields
            }
            self._answering = self._loop.create_task(self._answer(self._server.program(fields["program"]), call, about))
        elif self._live and fields["type"] == "head":
            self._live.responded(int(fields["status"]), dict(fields["headers"]))
        elif self._live:
            self._live.complete, self._live.tokens = bool(fields["complete"]), dict(fields.get("tokens") or {})
            self._live.feed(payload)
            if fields.get("last"):
                self.close()

    async def _answer(self, program: ProgramCalls, call: ModelCall, about: dict[str, Any]) -> None:
        decision = await program.ask(call, **about)
        if isinstance(decision, LiveCall):
            self._live, decision.catch_up = decision, self.read
        with suppress(OSError):  # `read` sees the same
            await self._loop.sock_sendall(self._socket, _as_frame(decision))


def _as_frame(decision: LiveCall | RawReply | Refusal) -> bytes:
    if isinstance(decision, LiveCall):
        return frame({"type": "live"})
    reply = reply_for(decision)
    kind = {"type": "refuse", "why": decision.why} if isinstance(decision, Refusal) else {"type": "replay"}
    return frame({**kind, "status": reply.status, "headers": reply.headers}, reply.body)
