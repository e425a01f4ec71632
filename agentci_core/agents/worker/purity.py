"""Watches an import for anything that two processes must not share, or that each must do for itself."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys

from .clock import holds_the_time
from .imports import when_imported
from .loading import is_library
from .readings import Readings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

_EFFECTS = {
    *("socket.__new__", "sqlite3.connect", "fcntl.flock", "fcntl.lockf", "mmap.__new__"),
    *("_thread.start_new_thread", "_thread.start_joinable_thread"),
    *("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "os.forkpty", "os.exec", "os.kill"),
    *("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "os.link", "os.symlink", "os.chmod", "os.utime"),
    "shutil.rmtree",  # even if there is nothing to remove yet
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
        self.readings = Readings()
        self._spoiled = spoiled
        self._descriptors = _descriptors()
        self._generators: dict[Callable[[], object], object] = {}
        """How to read each global random generator's state, and what that was."""
        self._replaced: list[tuple[Any, str, Any]] = []
        self._trip(os, "urandom", self._effect)
        self._trip(os, "getpid", self._pid_asked)
        self._trip(os, "stat", lambda path=None, *_: self.readings.note(path))
        when_imported("uuid", lambda uuid: self._trip(uuid, "uuid1", self._effect))
        when_imported("random", self._watch_random)
        when_imported("numpy.random", self._watch_numpy)
        sys.addaudithook(self._audit)

    def stop(self) -> None:
        self.watching = False
        for owner, name, original in self._replaced:
            if getattr(getattr(owner, name), "__wrapped__", None) is original:
                setattr(owner, name, original)

    def holds(self, modules: Collection[dict[str, Any]]) -> bool:
        """`modules` are the variables of each of the project's."""
        with open("/proc/self/maps") as file:
            maps = file.read()
        return (
            _descriptors() == self._descriptors
            and " rw-s " not in maps
            and _OPAQUE.isdisjoint(sys.modules)
            and self._generators_are_untouched()
            and not any(_signal.getitimer(timer)[0] for timer in range(3))
            and not holds_the_time(modules)
            and len(getattr(sys.modules.get("threading"), "_dangling", ())) < 2  # a fork ruins one not yet started
            and _has_one_thread("openblas" in maps)
        )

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
        elif event in ("os.listdir", "os.scandir") and "importlib" not in sys._getframe(1).f_code.co_filename:
            self.readings.note(arguments[0] or ".", listed=True)
        elif event == "open" and not isinstance(arguments[0], int):
            path, flags = os.fsdecode(arguments[0]), arguments[2]
            if path == os.devnull or flags & os.O_APPEND:  # a line in a log need not be repeated
                return
            if flags & (os.O_WRONLY | os.O_RDWR) or path.startswith(("/dev/", "/proc/sys/kernel/random")):
                self._effect()
            else:
                self.readings.note(path)

    def _effect(self, *_: object) -> None:
        if module := _importing():
            package = str(module.f_globals.get("__name__")).partition(".")[0]
            if package not in _HARMLESS or not is_library(module.f_code.co_filename):
                self._spoiled()

    def _pid_asked(self) -> None:
        """A library's own import keeps it in order to notice a fork, and `logging` asks anew for each line."""
        caller, module = sys._getframe(2), _importing()
        is_for_project = any(frame and not is_library(frame.f_code.co_filename) for frame in (caller, module))
        if is_for_project and caller.f_globals.get("__name__") != "logging":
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

    def _trip(self, module: Any, name: str, notice: Callable[..., None]) -> None:
        if self.watching:
            self._replaced.append((module, name, getattr(module, name)))
            setattr(module, name, _Tripwire(getattr(module, name), self, notice))


class _Tripwire:
    """Stands in for a function that raises no audit event. Like a built-in one, it does not become a method."""

    def __init__(self, function: Callable[..., Any], purity: Purity, notice: Callable[..., None]) -> None:
        self.__wrapped__, self._purity, self._notice = function, purity, notice

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._purity.watching:
            self._notice(*args)
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:  # shutil looks for os.stat in os.supports_dir_fd
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        return min, ([self.__wrapped__],)  # unpickles as the function itself


def _descriptors() -> set[str]:
    return set(os.listdir("/proc/self/fd"))


def _importing() -> Any:
    """The frame of the module whose top level is running. None while Python writes a .pyc file, and in a thread."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = None if frame.f_code.co_name == "_cache_bytecode" else frame.f_back
    return frame


def _has_one_thread(has_openblas: bool) -> bool:
    if has_openblas:  # NumPy's threads end at a fork, and start again when they are needed
        if not (child := os.fork()):
            os._exit(0)
        os.kill(child, _signal.SIGKILL)
        os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) == 1
