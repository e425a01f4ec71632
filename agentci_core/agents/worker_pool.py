"""Runs one function in as few worker processes as keep its calls from waiting.

A trial never goes to a worker that has run its scenario, since the agent may have cached the answer. Each worker
imports the function for itself, because a fork would share random generators, ids and connections with its parent.
"""

import asyncio
import contextlib
import os
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from agentci_core.agents.agent import Conversation, Lost
from agentci_core.agents.failures import Target
from agentci_core.agents.processes import Launcher
from agentci_core.agents.traffic_log import TrafficLog, logs_in
from agentci_core.agents.worker_connection import Job, Link, Reply, Seat
from agentci_core.support.errors import InputError

_REVIEW_S = 0.01
_SLOW_IMPORT_S = 0.3
_SLOW_CALL_S = 0.003
_STUCK_CALL_S = 0.04
_ANY_TRIAL = "*"  # with `isolate`, all trials count as repeats of this one scenario


class Pool:
    def __init__(
        self,
        target: Target,
        launcher: Launcher,
        *,
        size: int,
        timeout: float,
        isolate: bool = False,
        logs: Iterator[TrafficLog] | None = None,
    ) -> None:
        self._logs = logs or logs_in(None)
        self.target = target
        self._launcher, self._size, self._timeout, self._isolate = launcher, size, timeout, isolate
        self._loop = asyncio.get_running_loop()
        self._cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._links: list[Link] = []
        self._waiting: deque[Job | Seat] = deque()
        self._seated: dict[Conversation, Link] = {}
        self._review: asyncio.TimerHandle | None = None
        self._failure: InputError | None = None
        self._has_imported = False
        self._round: set[str] = {_ANY_TRIAL} if isolate else set()
        self._starts_due = 0
        """How many more workers the round's repeats are certain to need."""

    async def begin_round(self, scenario_ids: Sequence[str]) -> None:
        """Retires the workers that have run all of these scenarios, and counts how many new ones they will need."""
        trials = Counter(_ANY_TRIAL if self._isolate else scenario for scenario in scenario_ids)
        self._round = set(trials)
        for link in self._links:
            if link.is_idle and self._is_used_up(link):
                link.retire()
        self._starts_due = self._shortfall(trials)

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
        job = Job(
            conversation=conversation.id,
            scenario=self._scenario_of(conversation),
            arguments=arguments,
            timeout=timeout or self._timeout,
            alone=conversation.alone,
            reply=self._loop.create_future(),
            seated=bool(link),
        )
        if not (link and link.closing):
            await self._submit(job)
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
        seat = Seat(conversation.id, self._scenario_of(conversation), conversation.alone, self._loop.create_future())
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
        if self._review:
            self._review.cancel()
        links = list(self._links)
        for link in links:
            link.retire()
        for link in links:
            await link.process.ends_within(5)

    def _scenario_of(self, conversation: Conversation) -> str | None:
        return _ANY_TRIAL if self._isolate else conversation.scenario_id

    def _workers_for(self, scenario: str | None) -> list[Link]:
        """Lists the workers that may run this scenario, including those that are busy or still importing."""
        return [link for link in self._links if not link.closing and scenario not in link.served]

    def _is_used_up(self, link: Link) -> bool:
        return bool(self._round) and link.served >= self._round

    async def _submit(self, job: Job | Seat) -> None:
        if self._failure:
            raise self._failure
        if link := next((link for link in self._links if link.takes(job)), None):
            link.send(job)
        else:
            self._waiting.append(job)
        if (self._waiting or self._starts_due > 0) and not self._review:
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
        self._has_imported |= link.ready
        if link.process.exit.done():
            self._links.remove(link)
            if link.failure:
                self._cannot_start(link.failure)
            for turn in [job for job in self._waiting if job.conversation in link.seats and not job.reply.done()]:
                self._waiting.remove(turn)
                turn.reply.set_result(None)
        elif link.is_idle and self._is_used_up(link) and (self._isolate or len(self._links) > 1):
            link.retire()  # but not the only worker, since the next round may be of other scenarios
        else:
            while job := next(filter(link.takes, self._waiting), None):
                self._waiting.remove(job)
                link.send(job)

    def _cannot_start(self, failure: InputError) -> None:
        # An import that takes a lock or a port works in one process at a time, so go on with fewer workers.
        if self._links or (self._has_imported and self._size > 1):
            self._size = len(self._links) or 1
            return
        if self._has_imported:
            failure.fix = "It was imported before, and each repeat needs a new process. Let the import work twice."
        self._failure = failure
        while self._waiting:
            if not (reply := self._waiting.popleft().reply).done():
                reply.set_exception(failure)

    def _grow(self) -> None:
        """Starts the workers that are wanted now, and looks again soon while more may be."""
        waiting = [job for job in self._waiting if not job.seated]
        trials = len(waiting) + sum(len(link.jobs.keys() | link.seats.keys()) for link in self._links)
        # A trial that runs by itself may be being timed, so no spare worker imports beside it.
        spares = self._starts_due if trials > 1 and self._has_imported else 0
        self._review = self._loop.call_later(_REVIEW_S, self._grow) if self._waiting or spares > 0 else None

        starting = [link for link in self._links if not link.ready and not link.closing]
        required = self._required_for(waiting)
        # Doubling at each review is quick, yet one hiccup of an instant agent starts only one more.
        useful = min(len(waiting) - len(starting), len(self._links)) if any(map(self._is_slow, waiting)) else 0
        self._make_room(required, useful)

        wanted = min(max(required, useful, spares), self._size - len(self._links))
        if wanted <= 0:
            return
        try:
            # Imports that sleep can all overlap. More imports that compute than cores would only delay each other.
            for _ in range(min(wanted, self._cores - sum(map(_is_computing, starting)))):
                self._links.append(Link(self.target, self._launcher, next(self._logs), self._timeout, self._changed))
                self._starts_due -= 1
        except InputError as failure:
            self._cannot_start(failure)

    def _required_for(self, waiting: list[Job | Seat]) -> int:
        """Counts the new workers without which some of these jobs could never run."""
        first = 1 if waiting and not self._workers_for(None) else 0
        if not self._has_imported:  # the first import goes alone, since it may set something up for the others
            return first
        return max(first, self._shortfall(Counter(job.scenario for job in waiting if job.scenario is not None)))

    def _shortfall(self, trials: Counter[str]) -> int:
        """Counts the new workers that it takes to run each scenario this many times."""
        return max((count - len(self._workers_for(scenario)) for scenario, count in trials.items()), default=0)

    def _make_room(self, required: int, useful: int) -> None:
        """Retires idle workers, which can take none of the waiting trials, when the pool is too full for new ones.

        If a new worker would only save waiting, the old one must have been idle for as long as an import takes.
        """
        room, now = self._size - len(self._workers_for(None)), time.monotonic()
        for link in sorted(self._links, key=lambda link: len(link.served), reverse=True):
            if link.is_idle and (room < required or (room < useful and now - link.last_heard > link.import_s)):
                link.retire()
                room += 1

    def _is_slow(self, job: Job | Seat) -> bool:
        """Whether a waiting job is likely to get a new worker sooner than one of those that there are."""
        if job.alone:
            return True
        now, workers = time.monotonic(), self._workers_for(job.scenario)
        if not (ready := [link for link in workers if link.ready]):
            return any(now - link.born > _SLOW_IMPORT_S for link in workers)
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
