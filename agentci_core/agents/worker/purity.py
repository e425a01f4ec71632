"""Watches an import for anything that two processes must not share, or that each must do for itself."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import re
import sys
import time

from .imports import when_imported
from .loading import is_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_EFFECTS = {
    *("socket.__new__", "sqlite3.connect", "fcntl.flock", "fcntl.lockf", "mmap.__new__"),
    *("_thread.start_new_thread", "_thread.start_joinable_thread"),
    *("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty", "os.exec", "os.kill"),
    *("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "os.link", "os.symlink", "os.chmod", "os.utime"),
}
# Native code that seeds generators, or reaches devices and databases, where Python cannot see it.
_OPAQUE = {
    *("torch", "tensorflow", "jax", "mlx", "paddle", "llama_cpp"),
    *("psycopg", "psycopg2", "MySQLdb", "pyodbc", "oracledb", "duckdb", "apsw"),
}
# What these do while they are imported leaves nothing that matters, or is done again by `renew`.
_HARMLESS = {
    *("random", "numpy"),  # seed their global generators
    "urllib3",  # tries whether there is IPv6
    # These draw keys and markers that mean something only inside the process.
    *("multiprocessing", "aiohttp", "openai", "opentelemetry", "langchain", "langsmith", "litellm", "scipy"),
}


class Purity:
    """Calls `spoiled` as soon as the import does such a thing. `holds` looks for what native code did unseen."""

    def __init__(self, spoiled: Callable[[], None]) -> None:
        self.watching = True
        self._spoiled = spoiled
        self._descriptors = _descriptors()
        self._read: dict[str, object] = {}
        self._generators: dict[Callable[[], object], object] = {}
        """How to read each global random generator's state, and what that was."""
        self._replaced: list[tuple[Any, str, Any]] = []
        self._trip(os, "urandom", self._effect)
        self._trip(os, "getpid", self._own_code_asks)
        when_imported("random", self._watch_random)
        when_imported("numpy.random", self._watch_numpy)
        sys.addaudithook(self._audit)

    def stop(self) -> None:
        self.watching = False
        for owner, name, original in self._replaced:
            if getattr(getattr(owner, name), "__wrapped__", None) is original:
                setattr(owner, name, original)

    def holds(self, names: dict[str, Any]) -> bool:
        """`names` are those of the module that is being imported."""
        with open("/proc/self/maps") as file:
            maps = file.read()
        return (
            _descriptors() == self._descriptors
            and " rw-s " not in maps
            and _OPAQUE.isdisjoint(sys.modules)
            and self._generators_are_untouched()
            and not any(_signal.getitimer(timer)[0] for timer in range(3))
            and not any(map(_tells_the_time, names.values()))
            and len(getattr(sys.modules.get("threading"), "_dangling", ())) < 2  # a fork ruins one not yet started
            and _has_one_thread("openblas" in maps)
        )

    def is_current(self) -> bool:
        """Whether the files that the import read are as they were."""
        return all(_stamp(path) == stamp for path, stamp in self._read.items())

    def renew(self) -> None:
        """In a fork: gives it what a new process would have had of its own."""
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()

    def _generators_are_untouched(self) -> bool:
        return all(read() == state for read, state in self._generators.items())

    def _forgive_draws(self, _: object) -> None:
        self._generators = {read: read() for read in self._generators}

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self.watching:
            return
        if event in _EFFECTS:
            self._effect()
        elif event == "import" and arguments[0] == "rich.style" and self._generators_are_untouched():
            when_imported("rich.style", self._forgive_draws)  # it numbers links, and most frameworks import it
        elif event == "open" and not isinstance(arguments[0], int):
            path, flags = os.fsdecode(arguments[0]), arguments[2]
            if path == os.devnull or flags & os.O_APPEND:  # a line in a log need not be repeated
                return
            if flags & (os.O_WRONLY | os.O_RDWR) or path.startswith(("/dev/", "/proc/sys/kernel/random")):
                self._effect()
            elif not is_library(path) and not path.startswith(("/proc/", "/sys/")):
                self._read[os.path.abspath(path)] = _stamp(path)

    def _effect(self) -> None:
        frame: Any = sys._getframe(1)
        while frame and frame.f_code.co_name != "<module>":
            if frame.f_code.co_name == "_cache_bytecode":
                return
            frame = frame.f_back
        if not frame:  # a thread, which only a harmless library can have started
            return
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in _HARMLESS or not is_library(frame.f_code.co_filename):
            self._spoiled()

    def _own_code_asks(self) -> None:
        """A library keeps the process's id in order to notice a fork."""
        if not is_library(sys._getframe(2).f_code.co_filename):
            self._spoiled()

    def _watch_random(self, random: Any) -> None:
        if self.watching:
            self._generators[random.getstate], seed = random.getstate(), random.Random.seed
            self._trip(random, "_urandom", self._effect)  # it may have been imported before this watch began

            def seeding(generator: Any, *args: Any, **kwargs: Any) -> Any:
                if self.watching:
                    self._effect()
                return seed(generator, *args, **kwargs)

            seeding.__wrapped__ = seed  # type: ignore[attr-defined]
            self._replaced.append((random.Random, "seed", seed))
            random.Random.seed = seeding

    def _watch_numpy(self, random: Any) -> None:
        if self.watching:
            self._generators[lambda: repr(random.get_state())] = repr(random.get_state())
            self._trip(random, "default_rng", self._effect)

    def _trip(self, module: Any, name: str, notice: Callable[[], None]) -> None:
        self._replaced.append((module, name, getattr(module, name)))
        setattr(module, name, _Tripwire(getattr(module, name), self, notice))


class _Tripwire:
    """Stands in for a function that raises no audit event. Like a built-in one, it does not become a method."""

    def __init__(self, function: Callable[..., Any], purity: Purity, notice: Callable[[], None]) -> None:
        self.__wrapped__, self._purity, self._notice = function, purity, notice

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._purity.watching:
            self._notice()
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return min, ([self.__wrapped__],)  # unpickles as the function itself


def _descriptors() -> set[str]:
    return set(os.listdir("/proc/self/fd"))


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _tells_the_time(value: object) -> bool:
    """Whether it may be an id that was made from the clock."""
    if type(value) is not str or len(value) > 200:
        return False
    return bool(re.search(rf"{int(time.time()) // 10_000}\d{{4}}|{time.strftime('%Y')}\D?\d\d\D?\d\d\D?\d\d", value))


def _has_one_thread(has_openblas: bool) -> bool:
    if has_openblas:  # NumPy's threads end at a fork, and start again when they are needed
        if not (child := os.fork()):
            os._exit(0)
        os.kill(child, _signal.SIGKILL)
        os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) == 1
