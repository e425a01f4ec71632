"""A place that has runs."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from agentci_core.catalog.rows import Origin, Row
from agentci_core.model.run import Run
from agentci_core.store.run_reader import UNFINISHED, parse_run


class Version(NamedTuple):
    stamp: str
    """Changes whenever the run does."""
    running: bool = False


class Content(NamedTuple):
    run: Run
    finished: bool


Follower = Callable[[], Content]
"""Gives the run as it is now, reading only what is new. Raises Unreadable for a fault of this run alone."""


class Source(Protocol):
    """A source that cannot be reached raises AgentCIError."""

    origin: Origin
    period_s: float
    """How soon it is worth another scan."""

    def scan(self) -> Mapping[str, Version]: ...

    def glance(self, run_id: str, version: Version) -> Row:
        """What can be had at once, without the scenarios and without a request. Raises Unreadable."""

    def follow(self, run_id: str) -> Follower: ...


def follow_log(read_from: Callable[[int], bytes]) -> Follower:
    content = bytearray()

    def follower() -> Content:
        content.extend(read_from(len(content)))
        run = parse_run(bytes(content))
        return Content(run, not run.scenarios or run.scenarios[0].reason != UNFINISHED)

    return follower
