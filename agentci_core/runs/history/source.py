"""Defines what the catalog needs from a place that has runs: this machine, a bucket, the App or the git store."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

from agentci_core.model.run import Run
from agentci_core.runs.history.rows import Origin, Row
from agentci_core.runs.reader import RunReader
from agentci_core.storage.documents import Unreadable, decode


class RunVersion(NamedTuple):
    stamp: str
    """Changes whenever the run's content does."""
    running: bool = False


class RunContent(NamedTuple):
    run: Run
    finished: bool


Follower = Callable[[], RunContent]
"""Returns the run as it is now, and reads only what was added since the last call. Raises Unreadable."""


class RunSource(Hashable, Protocol):
    """A source that cannot be reached raises AgentCIError. A fault of one run alone raises Unreadable."""

    origin: Origin
    poll_interval_s: float

    def scan(self) -> Mapping[str, RunVersion]:
        """Lists the ids of the runs, each with its present version."""

    def preliminary_row(self, run_id: str, version: RunVersion) -> Row:
        """Returns what is known of a scanned run without reading all of it, and without a request."""

    def follow(self, run_id: str) -> Follower:
        """Returns a function that reads the run."""


def follow_log(lines_from: Callable[[int], Iterable[bytes]]) -> Follower:
    """Makes a follower for a log. `lines_from` gives the log's lines from a byte offset on."""
    reader, offset = RunReader(), 0

    def complete_lines() -> Iterator[bytes]:
        nonlocal offset
        for line in lines_from(offset):
            if not line.endswith(b"\n") and not _is_json(line):
                return  # The rest of the line may still be written.
            offset += len(line)
            yield line

    def follower() -> RunContent:
        reader.feed(complete_lines())
        return RunContent(reader.run(), reader.finished)

    return follower


def _is_json(line: bytes) -> bool:
    with suppress(Unreadable):
        return bool(decode(line))
    return False
