"""AgentCI's end of a template: a copy of the first worker, made after its slow imports, that forks the others."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from typing import Any

from agentci_core.agents.processes import Launcher, Process

CAN_FORK = sys.platform == "linux"  # macOS's own libraries do not survive a fork
_PATIENCE_S = 10


class Forked:
    """What `Process` needs of a `Popen`. The fork reports its id, and later its exit code, on `status`."""

    stdout = None

    def __init__(self, status: socket.socket, log: int) -> None:
        status.settimeout(_PATIENCE_S)
        self._report = status.makefile("rb")
        try:
            self.pid = int(self._report.readline())
        except (OSError, ValueError):
            self._report.close()
            raise
        status.settimeout(None)
        self.stderr = os.fdopen(os.dup(log), "rb")

    def wait(self) -> int:
        with self._report:
            return int(self._report.readline() or -signal.SIGKILL)


class Forker:
    def __init__(self, launcher: Launcher) -> None:
        self.pending = False
        """Whether the first worker has yet to say if it made a template."""
        self._launcher = launcher
        self._requests: socket.socket | None = None
        self._may_offer = CAN_FORK

    def start(self, command: Callable[[list[Any] | None], list[str]], channel: socket.socket) -> Process:
        """A worker on `channel`: a fork if there is a template, and otherwise a new process."""
        if self._requests and not self.pending:
            try:
                return self._fork(self._requests, channel)
            except (OSError, ValueError):  # the template is gone, or out of date
                self.close()
        if not self._may_offer:
            return self._launcher.start(command(None), stdout="drop", pass_fds=[channel.fileno()])
        self._may_offer = False
        self._requests, theirs = socket.socketpair()
        with theirs:
            offer = [theirs.fileno(), *self._launcher.new_mark()]
            process = self._launcher.start(command(offer), stdout="drop", pass_fds=[channel.fileno(), theirs.fileno()])
        self.pending = True
        process.exit.add_done_callback(lambda _: self.close() if self.pending else None)
        return process

    def settle(self, has_template: bool) -> None:
        self.pending = False
        if not has_template:
            self.close()

    def close(self) -> None:
        """The template ends when its socket does."""
        if self._requests:
            self._requests.close()
        self._requests, self.pending = None, False

    def _fork(self, requests: socket.socket, channel: socket.socket) -> Process:
        mark = self._launcher.new_mark()
        status, their_status = socket.socketpair()
        log, their_log = os.pipe()
        try:
            with their_status:
                socket.send_fds(requests, [mark[1].encode()], [channel.fileno(), their_log, their_status.fileno()])
            return self._launcher.adopt(Forked(status, log), mark, "drop")
        finally:
            status.close()
            os.close(log)
            os.close(their_log)
