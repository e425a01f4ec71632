"""Runs one function in as few worker processes as keep its calls from waiting."""

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import Any

from agentci_core.agents.agent import Conversation, Lost
from agentci_core.agents.failures import Target
from agentci_core.agents.forking import Forker
from agentci_core.agents.link import Job, Link, Reply, Seat
from agentci_core.agents.processes import Launcher
from agentci_core.errors import InputError

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_REVIEW_S = 0.01
_SLOW_IMPORT_S = 0.3
_SLOW_CALL_S = 0.003
_STUCK_CALL_S = 0.04

_importing: set[Link] = set()


async def imports_finished() -> None:
    """Waits for the spare workers of every pool, which may still be reading files when no call is in flight."""
    while _importing:
        await asyncio.sleep(_REVIEW_S)


class Pool:
    def __init__(self, target: Target, launcher: Launcher, *, size: int, timeout: float, isolate: bool = False) -> None:
        self.target = target
        self._forker, self._size, self._timeout, self._isolate = Forker(launcher), size, timeout, isolate
        self._loop = asyncio.get_running_loop()
        self._links: list[Link] = []
        self._waiting: deque[Job | Seat] = deque()
        self._seated: dict[Conversation, Link] = {}
        self._review: asyncio.TimerHandle | None = None
        self._failure: InputError | None = None

    async def begin_round(self, scenario_ids: Sequence[str]) -> None:
        """Retires the workers that have already run every one of these scenarios."""
        for link in list(self._links):
            if link.served.issuperset(scenario_ids):
                link.retire()

    async def call(
        self, arguments: Sequence[Any], conversation: Conversation | None = None, *, timeout: float | None = None
    ) -> Reply:
        """Raises InputError if the function cannot be imported. A conversation can be Lost; other calls run again."""
        if conversation is None:
            try:
                return await self.call(arguments, Conversation(one_turn=True, alone=False))
            except Lost:
                return await self.call(arguments, Conversation(one_turn=True, alone=True))
        link = self._seated.get(conversation)
        alone, reply_future = conversation.alone or self._isolate, self._loop.create_future()
        job = Job(conversation.id, arguments, timeout or self._timeout, alone, reply_future, bool(link))
        if not (link and link.closing):
            await self._submit(job)
            assert job.link or link
            (job.link or link).served.add(conversation.scenario_id)  # type: ignore[union-attr]
            if reply := job.reply.result():
                return reply
        lost = link or job.link
        raise Lost(f"The agent {lost.process.ending() if lost and lost.process.exit.done() else 'was stopped.'}")

    @contextlib.asynccontextmanager
    async def hold(self, conversation: Conversation) -> AsyncIterator[None]:
        """Sends all its turns to one worker."""
        if conversation.one_turn:
            yield
            return
        seat = Seat(conversation.id, conversation.alone or self._isolate, self._loop.create_future())
        try:
            await self._submit(seat)
            assert seat.link
            self._seated[conversation] = seat.link
            yield
        finally:
            self._seated.pop(conversation, None)
            if link := seat.link:
                del link.seats[seat.conversation]
                if not link.process.exit.done():
                    self._changed(link)

    async def close(self) -> None:
        self._forker.close()
        links = list(self._links)
        _importing.difference_update(links)
        for link in links:
            link.retire()
        for link in links:
            await link.process.ends_within(5)

    async def _submit(self, job: Job | Seat) -> None:
        if self._failure:
            raise self._failure
        if link := next((link for link in self._links if link.takes(job)), None):
            link.send(job)
        else:
            self._waiting.append(job)
            if not self._review:
                self._grow()
        try:
            await job.reply
        except asyncio.CancelledError:
            if job in self._waiting:
                self._waiting.remove(job)
            elif job.link and job.conversation in job.link.jobs:
                job.link.kill()
            raise

    def _changed(self, link: Link) -> None:
        if link.ready or link.closing:
            _importing.discard(link)
        if link.process.exit.done():
            self._links.remove(link)
            if link.failure:
                self._cannot_start(link.failure)
            for turn in [job for job in self._waiting if job.conversation in link.seats and not job.reply.done()]:
                self._waiting.remove(turn)
                turn.reply.set_result(None)
        elif self._isolate and link.used and not (link.jobs or link.seats):
            link.retire()
        else:
            while job := next(filter(link.takes, self._waiting), None):
                self._waiting.remove(job)
                link.send(job)

    def _cannot_start(self, failure: InputError) -> None:
        if self._links:  # An import that takes a lock or a port works only once. Make do with the others.
            self._size = len(self._links)
            return
        self._failure = failure
        while self._waiting:
            if not (reply := self._waiting.popleft().reply).done():
                reply.set_exception(failure)

    def _grow(self) -> None:
        self._review = self._loop.call_later(_REVIEW_S, self._grow) if self._waiting else None
        starting = [link for link in self._links if not link.ready]
        wanted = min(sum(not job.seated for job in self._waiting) - len(starting), self._size - len(self._links))
        if wanted <= 0 or self._forker.pending:
            return
        if self._is_slow():
            # Imports that sleep can all overlap. More imports that compute than cores would only delay each other.
            # Doubling at each review is quick, yet one hiccup of an instant agent starts only one more.
            wanted = min(wanted, len(self._links) or 1, _CORES - sum(map(_is_computing, starting)))
        else:
            wanted = 0 if self._links else 1
        try:
            for _ in range(wanted):
                self._links.append(Link(self.target, self._forker, self._timeout, self._changed))
                _importing.add(self._links[-1])
        except InputError as failure:
            self._cannot_start(failure)

    def _is_slow(self) -> bool:
        """Whether a waiting job is likely to get a new worker sooner than one of those that there are."""
        now = time.monotonic()
        ready = [link for link in self._links if link.ready and not link.closing]
        if any(job.alone for job in self._waiting):
            return True
        if not ready:
            return any(now - link.born > _SLOW_IMPORT_S for link in self._links if not link.closing)
        return all(
            link.held_s > _SLOW_CALL_S
            or ((holder := link.reserved_for or link.held_by) and now - holder.started > _STUCK_CALL_S)
            for link in ready
        )


def _is_computing(link: Link) -> bool:
    import psutil

    with contextlib.suppress(psutil.Error):
        return psutil.Process(link.process.pid).status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return False
