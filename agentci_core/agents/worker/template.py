"""Keeps a copy of the process from after the slow part of its import, from which further workers are forked.

A copy is made between two top-level statements of the project's code, and only while the import is pure. A fork goes on
from that statement, so each worker opens its own connections, starts its own threads and seeds its own generators.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys
import time

from .loading import is_library
from .purity import Purity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .channel import Channel

_WORTH_A_COPY_S = 0.1
_IMPORT_MACHINERY = ("<frozen importlib", os.path.dirname(os.__file__) + "/importlib/", os.path.dirname(__file__))


class Template:
    def __init__(self, channel: Channel, descriptor: int, variable: str, mark: str) -> None:
        """AgentCI asks for forks on `descriptor`. It knows each process by `variable`, which is `mark` in a copy."""
        os.set_inheritable(descriptor, False)
        self._channel, self._descriptor, self._variable, self._mark = channel, descriptor, variable, mark
        # The import may keep the environment for its subprocesses. Those of a fork must not end with this worker.
        self._own_mark, os.environ[variable] = os.environ[variable], mark
        self._modules: dict[int, dict[str, Any]] = {}
        self._copy: int | None = None
        self._since = time.monotonic()
        self._purity = Purity(self.finish)

    def between_statements(self, names: dict[str, Any]) -> None:
        self._modules[id(names)] = names
        if not self._purity.watching or time.monotonic() - self._since < _WORTH_A_COPY_S or _is_inside_a_library():
            return
        self._purity.watching = False
        try:
            is_pure = self._purity.holds(self._modules.values())
            if is_pure and self._make_copy():
                self._purity.stop()
                self._purity.renew()
                return
        except OSError:
            is_pure = False
        self._purity.watching, self._since = True, time.monotonic()
        if not is_pure:
            self.finish()

    def finish(self) -> None:
        """The latest copy, if there is one, is the template."""
        if self._purity.watching:
            self._purity.stop()
            os.environ[self._variable] = self._own_mark
            os.close(self._descriptor)
            self._channel.send(type="template", made=bool(self._copy))

    def _make_copy(self) -> bool:
        """Returns True in each worker that is forked from the copy."""
        reader, writer = os.pipe()
        try:
            if not (child := os.fork()):
                self._be_the_copy(reader, writer)
                return True
        except OSError:
            os.close(reader)
            os.close(writer)
            raise
        os.close(writer)
        with open(reader, "rb") as report:
            copy = report.read()
        os.waitpid(child, 0)
        if not copy:
            raise ChildProcessError
        if self._copy:
            os.kill(self._copy, _signal.SIGKILL)
        self._copy = int(copy)
        return False

    def _be_the_copy(self, reader: int, writer: int) -> None:
        """Returns only in a worker. The copy is no child of the first worker, and so outlives it."""
        try:
            if os.fork():
                os._exit(0)
            os.close(reader)
            for descriptor in (self._channel.descriptor, 2):
                os.dup2(1, descriptor)
            self._stand_apart(self._mark, writer)
            os.close(writer)
            self._serve()
        except BaseException:
            os._exit(1)

    def _serve(self) -> None:
        import _socket

        requests = _socket.socket(fileno=self._descriptor)
        requests.setblocking(True)
        on_child = _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)  # leaves no zombies
        while True:
            mark, [(_, _, rights)], _, _ = requests.recvmsg(100, _socket.CMSG_SPACE(12))  # raises once AgentCI is gone
            channel, log, status = descriptors = memoryview(rights).cast("i")
            if not self._purity.readings.are_current():
                os._exit(0)
            if not os.fork():
                break
            for descriptor in descriptors:
                os.close(descriptor)
        requests.close()
        _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
        if worker := os.fork():  # only a parent can learn how a process ended
            os.close(channel)
            os.write(status, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
            os._exit(0)
        _signal.signal(_signal.SIGCHLD, on_child)
        os.dup2(channel, self._channel.descriptor, inheritable=False)
        os.dup2(log, 2)
        self._channel.owner = os.getpid()
        self._stand_apart(mark.decode(), status)
        for descriptor in descriptors:
            os.close(descriptor)

    def _stand_apart(self, mark: str, report: int) -> None:
        """Takes a session and a mark of its own, and then reports its id."""
        os.setsid()
        os.environ[self._variable] = mark
        # Others see the environment that the process started with, so the mark is changed there too.
        with open("/proc/self/stat", "rb") as stat, open("/proc/self/environ", "rb") as environ:
            start = int(stat.read().rpartition(b")")[2].split()[47])
            offset = environ.read().index(self._variable.encode()) + len(self._variable) + 1
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), mark.encode(), start + offset)
        os.write(report, b"%d\n" % os.getpid())


def _is_inside_a_library() -> bool:
    """It may hold a lock that a fork resets."""
    frame: Any = sys._getframe()
    while frame:
        if is_library(file := frame.f_code.co_filename) and not file.startswith(_IMPORT_MACHINERY):
            return True
        frame = frame.f_back
    return False
