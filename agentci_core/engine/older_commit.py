"""Describes the older commit that a run may compare with, and opens its agent only if the gate asks for it."""

import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from agentci_core.agents.interception import Interceptor
from agentci_core.llm.models import Models
from agentci_core.model.suite import Suite
from agentci_core.support.git import Repo

if TYPE_CHECKING:
    from agentci_core.engine.base_commit import BaseAgent


@dataclass(frozen=True)
class Base:
    """The older commit that may be run beside the head."""

    repo: Repo
    commit: str
    always: bool = False
    """Run it on every scenario that has no baseline, not only where the head looks bad."""
    own_environment: bool = False


@dataclass(frozen=True)
class RunStart:
    """Records what was there before the head's agent ran, to tell that agent's files from those of earlier steps."""

    time_ns: int
    untracked: frozenset[str]
    """A folder that holds no tracked file is one entry, which ends in a slash."""

    @classmethod
    def now(cls, repo: Repo) -> "RunStart":
        listed = repo.run("ls-files", "-z", "--others", "--directory", "--no-empty-directory")
        return cls(time.time_ns(), frozenset(listed.split("\0")))


class Replaying(Protocol):
    """Says how agents are to be opened for replay. `Session` explains the fields."""

    interceptor: Interceptor | None
    placeholders: Mapping[str, str]


class LazyBase:
    """Holds the base commit's agent, which is checked out and started at its first use."""

    def __init__(
        self, base: Base, suite: Suite, models: Models, stack: AsyncExitStack, replay: Replaying | None = None
    ) -> None:
        self._replay = replay
        self._base, self._suite, self._models, self._stack = base, suite, models, stack
        self._start = RunStart.now(base.repo)
        self._agent: BaseAgent | None = None
        self.commit = base.commit
        self.unusable: str | None = None

    def at(self, commit: str) -> "LazyBase":
        """Gives another commit's agent, which is opened in the same way."""
        other = LazyBase(replace(self._base, commit=commit), self._suite, self._models, self._stack, self._replay)
        other._start = self._start
        return other

    async def agent(self) -> "BaseAgent | None":
        """Gives the agent, or None if it cannot be run. `unusable` then says why."""
        from agentci_core.engine.base_commit import BaseUnusable, open_base

        if self._agent is None and self.unusable is None:
            opening = open_base(self._suite, self._base, self._models, self._start, self._replay)
            try:
                self._agent = await self._stack.enter_async_context(opening)
            except BaseUnusable as error:
                self.unusable = str(error)
        return self._agent
