"""Keeps the runs that were opened last in memory, and follows those that grow."""

import threading
from dataclasses import dataclass, field
from functools import cached_property

from agentci_core.model.run import Run, ScenarioResult
from agentci_core.report.html.views import encode, run_view
from agentci_core.runs.history.source import Follower, Source, Version

_ROOM = 60_000  # scenarios and trials, at about 4 kB each
_MOST_RUNS = 16
_LARGE = 2000


@dataclass(frozen=True)
class OpenRun:
    run: Run
    finished: bool
    version: Version
    partial: bool = False
    """Whether it was read without its trials."""
    memo: dict[object, bytes] = field(default_factory=dict)
    """For whatever a caller makes of exactly this run."""

    @property
    def state(self) -> str:
        return "finished" if self.finished else "running" if self.version.running else "stopped"

    @property
    def is_large(self) -> bool:
        return self.size >= _LARGE

    @cached_property
    def view(self) -> bytes:
        """What the page shows of it, as a JSON object."""
        return encode(run_view(self.run) | {"state": self.state} | ({"partial": True} if self.partial else {}))

    @cached_property
    def results(self) -> dict[str, ScenarioResult]:
        return {result.scenario_id: result for result in self.run.scenarios}

    @cached_property
    def size(self) -> int:
        return sum([1 + len(result.trials) + len(result.base_trials) for result in self.run.scenarios])


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    follower: Follower | None = None
    opened: OpenRun | None = None
    asked_for: bool = False


class OpenRuns:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._slots: dict[tuple[str, str], _Slot] = {}
        """The one that was asked for longest ago comes first."""

    def get(self, source: Source, run_id: str, version: Version, *, in_passing: bool = False) -> OpenRun:
        """A run read `in_passing` is kept only if it is slow to read, and there is room."""
        key = source.origin, run_id
        with self._lock:
            slot = self._slots.get(key) if in_passing else self._slots.pop(key, None)
            slot = self._slots[key] = slot or _Slot()
            slot.asked_for |= not in_passing
        with slot.lock:
            if (opened := slot.opened) is None or opened.version != version:
                grew = opened and opened.version.running
                follower = slot.follower if grew and slot.follower else source.follow(run_id)
                slot.follower = None  # one that fails must not be fed again
                opened = slot.opened = OpenRun(*follower(), version)
                slot.follower = follower if version.running else None
        self._make_room(key, slot, opened.size)
        return opened

    def holds(self, source: Source, run_id: str, version: Version) -> bool:
        slot = self._slots.get((source.origin, run_id))
        return bool(slot and slot.opened and slot.opened.version == version)

    def _make_room(self, key: tuple[str, str], slot: _Slot, size: int) -> None:
        with self._lock:
            sizes = {name: each.opened.size for name, each in self._slots.items() if each.opened}
            used = sum(sizes.values())
            if not slot.asked_for:
                if size < _LARGE or used > _ROOM:
                    self._slots.pop(key, None)
                return
            for name in list(sizes)[:-2]:  # a comparison needs two
                if used > _ROOM or len(self._slots) > _MOST_RUNS:
                    used -= sizes[name]
                    del self._slots[name]
