"""Collects the requests of an agent's processes, and ties each to a trial.

A worker sends its own over its socket. Commands, services and child processes append theirs to a log: one file for
each program that AgentCI starts. A request that names no trial belongs to those that the program was serving.
"""

import itertools
import json
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentci_core.agents.agent import Conversation
from agentci_core.agents.answers import storable
from agentci_core.agents.traffic import ObservedRequest, Traffic
from agentci_core.runtime import CALLS_VARIABLE, TRAFFIC_VARIABLE

if TYPE_CHECKING:
    from agentci_core.agents.call_server import CallServer
    from agentci_core.agents.carried.programs import CarriedTurn, Carrier

Step = dict[str, Any]
_FIELDS = [each.name for each in fields(ObservedRequest)]


class TrafficLog:
    """Reads one program's traffic log as it grows, and hands each request to the trials that it may belong to."""

    def __init__(
        self, path: Path | None = None, server: "CallServer | None" = None, carrier: "Carrier | None" = None
    ) -> None:
        """Without a path, nothing is captured. Without a server, the program asks about no call."""
        self.environ = {TRAFFIC_VARIABLE: str(path)} if path else {}
        self.calls = server.add_program(path) if path and server else None
        """Decides on the program's requests before they are sent."""
        if server:
            self.environ[CALLS_VARIABLE] = str(server.path)
        self._carried = carrier.add_program(str(path), self) if carrier else None
        if self._carried:
            self.environ |= self._carried.environ
        self._path, self._offset = path, 0
        self._hooked = self._misses_calls = False
        self._collectors: dict[str, RequestCollector] = {}
        if path:
            with suppress(OSError):  # on a full disk, no process can say that it is hooked
                path.touch()

    def start_collecting(self, conversation: Conversation) -> "RequestCollector":
        """Starts to collect the requests of one turn of a trial."""
        self._read()
        if self.calls:
            self.calls.begin_turn(conversation)
        if self._carried:
            self._carried.begin_turn(conversation)
        self._collectors[conversation.id] = RequestCollector(conversation.id)
        return self._collectors[conversation.id]

    def add(self, step: Step) -> None:
        """Takes a step from AgentCI's own process, as if the program had logged it."""
        self._route(storable(step))

    def collect(self, collector: "RequestCollector", steps: Iterable[Step] = ()) -> Traffic:
        """Stops collecting, and returns the turn's traffic. `steps` are those that came over a worker's socket."""
        carried = self._carried.end_turn(collector.trial) if self._carried else None
        self._read()
        self._collectors.pop(collector.trial, None)
        for step in steps:
            collector.add_own(step)
        may_have_others = bool(self.calls and self.calls.end_turn(collector.trial))
        return collector.traffic(
            is_complete=self._hooked and not (self._misses_calls or may_have_others), carried=carried
        )

    def peek(self, collector: "RequestCollector") -> Traffic:
        """Returns the turn's requests so far, and goes on collecting."""
        self._read()
        return collector.traffic(is_complete=False)

    def delete(self) -> None:
        if self.calls:
            self.calls.forget()
        if self._carried:
            self._carried.forget()
        if self._path:
            self._path.unlink(missing_ok=True)

    def _read(self) -> None:
        for line in self._new_lines():
            with suppress(ValueError, KeyError, TypeError):  # a process was killed while writing it
                self.add(json.loads(line))

    def _new_lines(self) -> list[bytes]:
        try:
            if not self._path or os.path.getsize(self._path) <= self._offset:  # noqa: PTH202 - twice as fast
                return []
            with self._path.open("rb") as file:
                file.seek(self._offset)
                whole, end, _ = file.read().rpartition(b"\n")
        except OSError:
            return []
        self._offset += len(whole + end)
        return whole.split(b"\n")

    def _route(self, step: Step) -> None:
        if step["kind"] == "hooked":
            self._hooked = True
        elif step["kind"] == "blind":
            self._misses_calls = True
        elif "trial" not in step:
            for collector in self._collectors.values():
                collector.add_untied(step, is_alone=len(self._collectors) == 1)
        elif named := self._collectors.get(step["trial"]):
            named.add_own(step)


class RequestCollector:
    """Collects the requests of one turn of one trial."""

    def __init__(self, trial: str) -> None:
        self.trial, self._start = trial, time.time()
        self._own: dict[str, Step] = {}
        self._shared: dict[str, Step] = {}
        self._by_helpers: dict[str, Step] = {}
        """Failures in the threads and tasks of trials that overlap. One may be a queue's consumer that serves all."""
        self._can_count = True

    def add_own(self, step: Step) -> None:
        if step["kind"] == "request":
            self._own[step["id"]] = step
        elif step["kind"] == "doubt" and "model" in step["kinds"]:
            self._can_count = False

    def add_untied(self, step: Step, is_alone: bool) -> None:
        """Adds a request that names no trial. It is this trial's own only if no other was running."""
        if step.get("by_helper"):
            self._by_helpers[step["id"]] = step
            return
        if not (step["is_new"] or step["id"] in self._own or step["id"] in self._shared):
            return  # it began before this turn did
        is_ours = step["id"] in self._own or (is_alone and step["id"] not in self._shared)
        (self._own if is_ours else self._shared)[step["id"]] = step
        if "prompt" in step and (step.get("stray") or not is_ours):
            self._can_count = False

    def traffic(self, is_complete: bool, carried: "CarriedTurn | None" = None) -> Traffic:
        if not self._can_count:  # one of our own threads or tasks may have worked for another trial
            self._shared |= {id: self._own.pop(id) for id in self._by_helpers if id in self._own}
        own = _requests(self._own.values())
        calls = sum(request.is_call for request in own)
        shared = _requests([*self._shared.values(), *(() if calls else self._by_helpers.values())])
        return Traffic(
            own, shared, calls if is_complete and self._can_count else None, self._start, time.time(), carried
        )


def _requests(steps: Collection[Step]) -> list[ObservedRequest]:
    if not steps:
        return []
    requests = (ObservedRequest(**{name: step[name] for name in _FIELDS if name in step}) for step in steps)
    return sorted(requests, key=lambda request: request.start)


def logs_in(
    folder: Path | None, server: "CallServer | None" = None, carrier: "Carrier | None" = None
) -> Iterator[TrafficLog]:
    """Yields a new log for each program. Without a folder, they capture nothing."""
    return (TrafficLog(folder and folder / f"{number}.jsonl", server, carrier) for number in itertools.count())
