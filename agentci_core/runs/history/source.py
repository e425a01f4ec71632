"""A place that has runs."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from agentci_core.model.run import Run
from agentci_core.runs.history.rows import Origin, Row
from agentci_core.runs.reader import RunReader
from agentci_core.storage.documents import Unreadable, decode


class Version(NamedTuple):
    stamp: str
    """Changes whenever the run does."""
    running: bool = False
    size: int = 0
    """In bytes, if the source knows."""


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


def follow_log(lines_from: Callable[[int], Iterable[bytes]]) -> Follower:
    reader, offset = RunReader(), 0

    def whole_lines() -> Iterator[bytes]:
        nonlocal offset
        for line in lines_from(offset):
            if not line.endswith(b"\n") and not _is_json(line):
                return  # the rest of it may yet come
            first, offset = not offset, offset + len(line)
            yield line.removeprefix(BOM_UTF8) if first else line

    def follower() -> Content:
        reader.feed(whole_lines())
        return Content(reader.run(), reader.finished)

    return follower


def _is_json(line: bytes) -> bool:
    with suppress(Unreadable):
        return bool(decode(line))
    return False
