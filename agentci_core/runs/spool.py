"""Holds a run's trials by scenario, and moves those of a large run to a temporary file.

Other code sees only a `Sequence[Trial]` for each scenario. It should go through a run one scenario at a time, and
never collect all of its trials.
"""

import os
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple, cast, overload

from agentci_core.model.called_models import CalledModels
from agentci_core.model.trial import Side, Trial

IN_MEMORY_BYTES = 16 * 2**20
"""How much of a run's JSON stays in memory, where it takes about four times as much as objects."""


class _Place(NamedTuple):
    size: int
    start: int


class TrialSpool(Mapping[tuple[str, Side], Sequence[Trial]]):
    """Maps a scenario's id and a side to its trials, in the order of their indexes."""

    def __init__(self, share: float = 1) -> None:
        """`share` is this run's part of the room in memory, where several runs are held together."""
        self._room = IN_MEMORY_BYTES * share
        self._file_size = 0
        self._entries: dict[tuple[str, Side], dict[int, Trial | _Place]] = {}
        self.models = CalledModels()
        """Collected as the trials come, so that none has to be read back for it."""

    def add(self, trial: Trial, text: bytes) -> None:
        """Adds a trial, in place of any with the same scenario, side and index. `text` is its JSON."""
        self.models.add(trial)
        self._room -= len(text)
        entry = trial if self._room >= 0 else self._write(text) or trial
        self._entries.setdefault((trial.scenario_id, trial.side), {})[trial.index] = entry

    def find(self, scenario_id: str, side: Side, index: int) -> Trial | None:
        entry = self._entries.get((scenario_id, side), {}).get(index)
        return None if entry is None else self.load(entry)

    def load(self, entry: Trial | _Place) -> Trial:
        """Reads a trial back if it is in the file. Any thread may call this."""
        return Trial.model_validate_json(os.pread(self._file, *entry)) if isinstance(entry, _Place) else entry

    def __getitem__(self, key: tuple[str, Side]) -> Sequence[Trial]:
        by_index = self._entries[key]
        entries = [by_index[index] for index in sorted(by_index)]
        if not self._file_size:
            return cast("list[Trial]", entries)
        in_memory = [entry for entry in entries if not isinstance(entry, _Place)]
        return in_memory if len(in_memory) == len(entries) else _SpooledTrials(self, entries)

    def __iter__(self) -> Iterator[tuple[str, Side]]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def _write(self, text: bytes) -> _Place | None:
        """Appends to the file. Gives None if the disk is full, which then costs memory and loses no trial."""
        with suppress(OSError):
            if os.pwrite(self._file, text, self._file_size) == len(text):
                self._file_size += len(text)
                return _Place(len(text), self._file_size - len(text))
        return None

    @cached_property
    def _file(self) -> int:
        from tempfile import TemporaryFile  # a run of a usual size does not pay for the import

        with TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, descriptor)
        return descriptor


class _SpooledTrials(Sequence[Trial]):
    """One scenario's trials, which are read back when they are used."""

    __slots__ = ("entries", "spool")

    def __init__(self, spool: TrialSpool, entries: list[Trial | _Place]) -> None:
        self.spool, self.entries = spool, entries

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Trial]:
        return iter(_load_all(self))

    @overload
    def __getitem__(self, at: int) -> Trial: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Trial]: ...
    def __getitem__(self, at: int | slice) -> Trial | Sequence[Trial]:
        return _load_all(self)[at]


@lru_cache(maxsize=4)  # a report goes over one scenario's trials several times before it moves on
def _load_all(trials: _SpooledTrials) -> list[Trial]:
    return [trials.spool.load(entry) for entry in trials.entries]
