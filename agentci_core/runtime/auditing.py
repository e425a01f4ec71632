"""Logs what a Python process of the base commit's agent opens, runs and connects to.

Every process appends lines of JSON to one file. `engine/base_commit/access_log.py` reads them, and lists their kinds.
`shim/auditing.cjs` writes the same lines for Node.js.
"""

from __future__ import annotations

import importlib.util
import json
import os
import stat
import sys
import weakref

from . import AUDIT_VARIABLE, CALLS_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from socket import socket
    from typing import Any

_SHIM_VARIABLES = (AUDIT_VARIABLE, "PYTHONPATH", "NODE_OPTIONS")
_logs: set[str] = set()


def log_opens(log: str) -> None:
    """Installs the audit hook that writes to `log`, once."""
    if log not in _logs:  # in a worker, the shim may have come first
        _logs.add(log)
        sys.addaudithook(_Auditor(log).hook())


class _Auditor:
    def __init__(self, log: str) -> None:
        self._log = log
        self._shim_environ = {name: os.environ[name] for name in _SHIM_VARIABLES if name in os.environ}
        self._seen: set[tuple[object, ...]] = set()
        self._bound: weakref.WeakSet[socket] = weakref.WeakSet()
        self._pid = 0
        self._call_server = os.environ.get(CALLS_VARIABLE)

    def hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "sqlite3.connect": self._open_database,
            "os.rename": lambda source, target, *_: self._move(source, target),
            "os.link": lambda source, target, *_: self._move(source, target),
            "tempfile.mkdtemp": lambda path: self._write("temporary", _real(path)),
            "tempfile.mkstemp": lambda path: self._write("temporary", _real(path)),
            "subprocess.Popen": lambda _, words, folder, environ: self._run(words, folder, environ),
            "os.exec": lambda _, words, environ: self._run(words, None, environ),
            "os.posix_spawn": lambda _, words, environ: self._run(words, None, environ),
            "os.system": lambda command: self._run(["sh", "-c", command], None, None),
            "socket.bind": self._bind,
            "socket.connect": self._connect,
            "agentci.model_request": lambda port: self._write("model", port),
        }

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                try:  # noqa: SIM105
                    handlers[event](*arguments)
                except (OSError, TypeError, ValueError):
                    pass  # The call's own arguments are bad. Let it raise its usual error.

        return audit

    def _write(self, *record: object) -> None:
        records = [record]
        if self._pid != os.getpid():  # a fork is a new process too
            self._pid = os.getpid()
            records.insert(0, ("process", self._pid, sys.prefix, sys.base_prefix))
        # Opened for each write, since a daemon may close every descriptor and reuse the number.
        descriptor = os.open(self._log, os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, "".join(json.dumps(each) + "\n" for each in records).encode())
        finally:
            os.close(descriptor)

    def _open(self, path: Any, mode: str | None, flags: int) -> None:
        if isinstance(path, int) or path == self._log:
            return
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._file("write", path)
        elif flags & os.O_WRONLY:
            self._file("append", path)
        else:
            self._file("update" if flags & os.O_CREAT else "read", _source_of(os.fsdecode(path)))

    def _open_database(self, name: Any) -> None:
        path = os.fsdecode(name)
        if path.startswith("file:"):
            from urllib.parse import unquote, urlsplit

            path = "" if "mode=memory" in path else unquote(urlsplit(path).path)
        if path not in ("", ":memory:"):
            self._file("update", path)

    def _move(self, source: Any, target: Any) -> None:
        self._file("read", source)
        self._file("write", target)

    def _file(self, kind: str, path: Any) -> None:
        """Logs when the file last changed before this use, or None if it is not there."""
        try:
            status = os.stat(path)
        except OSError:
            changed = None
        else:
            if not stat.S_ISREG(status.st_mode):
                return
            changed = status.st_ctime_ns
        use = (kind, os.path.abspath(path), changed, os.getpid())
        if use not in self._seen:
            self._seen.add(use)
            self._write(kind, _real(path), changed, os.getpid())

    def _run(self, words: Any, folder: Any, environ: Any) -> None:
        if type(environ) is dict and AUDIT_VARIABLE not in environ:
            # MCP clients, among others, give a child a short list of variables. It must still load the shim.
            for name, value in self._shim_environ.items():
                environ.setdefault(name, value)
        environ = os.environ if environ is None else environ
        words = [words] if isinstance(words, (str, bytes, os.PathLike)) else words
        variables = {name: environ.get(name, "") for name in (*_SHIM_VARIABLES, "PATH")}
        self._write("run", [os.fsdecode(word) for word in words], _real(folder or "."), variables)

    def _bind(self, server: socket, address: Any) -> None:
        self._bound.add(server)
        self._write("listen", _endpoint(address)[1])

    def _connect(self, client: socket, address: Any) -> None:
        from socket import SOCK_STREAM

        if client.type != SOCK_STREAM or address == self._call_server:  # DNS, syslog, metrics and AgentCI itself
            return
        for server in list(self._bound):  # the system chose the port of one that was bound to port 0
            if server.fileno() >= 0:
                self._write("listen", _endpoint(server.getsockname())[1])
        self._write("connect", *_endpoint(address))


def _real(path: Any) -> str:
    return os.path.realpath(os.fsdecode(path))


def _source_of(path: str) -> str:
    """Maps a .pyc path to its source, since Python opens only the bytecode of a module that it has compiled before."""
    try:
        return importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    except ValueError:  # bytecode that was shipped without its source
        return path


def _endpoint(address: Any) -> tuple[str | None, int | str]:
    """Returns a host and a port, or None and the path of a Unix socket."""
    return (str(address[0]), address[1]) if isinstance(address, tuple) else (None, os.fsdecode(address))
