"""Calls the user's other functions, such as checks, in the agent's interpreter."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import cast

from pydantic import JsonValue

from agentci_core.agents.failures import Raised, Target
from agentci_core.agents.interpreter import activated, find_python
from agentci_core.agents.processes import Launcher
from agentci_core.agents.worker_pool import WorkerPool
from agentci_core.model.suite import Suite


class FunctionError(Exception):
    """The function raised, exited, timed out or returned something that is not JSON."""

    def __init__(self, why: str, raised: Raised | None = None) -> None:
        super().__init__(why)
        self.message = raised.message if raised else ""
        classes = raised.classes if raised else [""]
        self.kind = "AssertionError" if "AssertionError" in classes else classes[0]
        """The exception's class, any failed assertion counting as one kind. Empty if nothing was raised."""


class Functions:
    """Keeps one worker pool for each function, opened on its first call."""

    def __init__(
        self, suite: Suite, cleanup: AsyncExitStack, environ: Mapping[str, str] = os.environ, *, as_hooks: bool = False
    ) -> None:
        """A hook may leave out its parameter, and its result is dropped."""
        self._suite, self._environ, self._as_hooks = suite, environ, as_hooks
        self._cleanup = cleanup
        self._pools: dict[tuple[Path, str], WorkerPool] = {}

    async def call(
        self, file: Path, function: str, *arguments: JsonValue, environ: Mapping[str, str] | None = None
    ) -> JsonValue:
        """Calls a function with `environ` set. Raises FunctionError, or InputError if it cannot be imported."""
        if (file, function) not in self._pools:
            self._pools[file, function] = self._open_pool(file, function)
        pool = self._pools[file, function]
        reply = await pool.call(arguments, environ=environ)
        if reply.raised:
            raise FunctionError(pool.target.explain(reply.raised), reply.raised[0])
        if reply.problem:
            raise FunctionError(f"{function} {reply.problem}")
        return cast(JsonValue, reply.value)

    def _open_pool(self, file: Path, function: str) -> WorkerPool:
        root, config = self._suite.root.resolve(), self._suite.config
        python = find_python(self._suite)
        launcher = Launcher(root, activated(python, self._environ))
        self._cleanup.push_async_callback(launcher.close)
        target = Target(str((root / file).resolve()), function, python, root, {"is_hook": self._as_hooks})
        pool = WorkerPool(target, launcher, size=config.concurrency, timeout=config.timeout)
        self._cleanup.push_async_callback(pool.close)
        return pool


@asynccontextmanager
async def open_functions(suite: Suite) -> AsyncIterator[Functions]:
    """Gives a `Functions`, and stops its workers on exit."""
    async with AsyncExitStack() as cleanup:
        yield Functions(suite, cleanup)
