"""Keeps a large run's trials in a file, so that memory does not grow with their number and length."""

import os
import weakref
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, overload

from pydantic import GetCoreSchemaHandler, GetPydanticSchema
from pydantic_core import CoreSchema, core_schema

from agentci_core.model.trial import Side, Trial

IN_MEMORY_BYTES = 64 * 2**20
_PART_BYTES = 1000  # about what a score, a tool call or a turn takes beside its text


@dataclass(slots=True, eq=False)
class Shelved:
    """Stands in for a trial, under the same names."""

    scenario_id: str
    side: Side
    index: int
    repeat: bool
    paired: bool
    latency_ms: float
    is_reference: bool
    file: "Spans"
    place: int


Kept = Trial | Shelved


class Spans:
    """Stretches of a file that only grows. It keeps the file open for as long as a trial is in it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = os.dup(descriptor)
        self._bounds = array("Q")
        weakref.finalize(self, os.close, self.descriptor)

    def add(self, trial: Trial, start: int, size: int) -> Shelved:
        self._bounds.extend((size, start))
        known = trial.scenario_id, trial.side, trial.index, trial.repeat, trial.paired
        return Shelved(*known, trial.latency_ms, trial.is_reference, self, len(self._bounds) - 2)

    def read(self, place: int) -> bytes:
        """From any thread."""
        return os.pread(self.descriptor, *self._bounds[place : place + 2])


class Shelf:
    """A run's first trials stay as they are, so that a run of a usual size never touches a file."""

    def __init__(self) -> None:
        self._room: float = IN_MEMORY_BYTES
        self._size = 0

    def put(self, trial: Trial, text: bytes | None = None, log: Spans | None = None, start: int = 0) -> Kept:
        """`text` is the line of JSON that the trial was read from. If that is at `start` in `log`, it stays there."""
        if self._room > 0:
            self._room -= _weight(trial)
            return trial
        if text and log:
            return log.add(trial, start, len(text))
        text = text or trial.to_json()
        with suppress(OSError):
            if os.write(self._file.descriptor, text) == len(text):
                self._size += len(text)
                return self._file.add(trial, self._size - len(text), len(text))
        self._room = float("inf")  # a full disk costs memory, and no trial
        return trial

    @cached_property
    def _file(self) -> Spans:
        from tempfile import TemporaryFile

        with TemporaryFile() as file:
            return Spans(file.fileno())


def _weight(trial: Trial) -> int:
    traced = len(trial.tool_calls or ()) + len(trial.retrieved or ()) + 2 * len(trial.transcript)
    text = len(trial.to_json()) if traced or trial.error else len(trial.output)
    return text + _PART_BYTES * (1 + len(trial.scores) + traced)


def fetch(kept: Kept) -> Trial:
    return Trial.model_validate_json(kept.file.read(kept.place)) if isinstance(kept, Shelved) else kept


def json_of(kept: Kept) -> bytes:
    return kept.file.read(kept.place) if isinstance(kept, Shelved) else kept.to_json()


class ShelvedTrials(Sequence[Trial]):
    """One scenario's trials, read back on use. Go through a run scenario by scenario, and do not collect them all."""

    __slots__ = ("kept",)

    def __init__(self, kept: Sequence[Kept]) -> None:
        self.kept = tuple(kept)

    def __len__(self) -> int:
        return len(self.kept)

    def __iter__(self) -> Iterator[Trial]:
        return iter(_fetch_all(self))

    @overload
    def __getitem__(self, at: int) -> Trial: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Trial]: ...
    def __getitem__(self, at: int | slice) -> Trial | Sequence[Trial]:
        return _fetch_all(self)[at]


@lru_cache(maxsize=4)
def _fetch_all(trials: ShelvedTrials) -> list[Trial]:
    return [fetch(kept) for kept in trials.kept]


def trials_of(kept: Sequence[Kept]) -> Sequence[Trial]:
    at_hand = [trial for trial in kept if type(trial) is Trial]
    return at_hand if len(at_hand) == len(kept) else ShelvedTrials(kept)


def kept_of(trials: Sequence[Trial]) -> Sequence[Kept]:
    return trials.kept if type(trials) is ShelvedTrials else trials


def _list_or_shelved(_: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    listed = handler.generate_schema(list[Trial])
    either = core_schema.no_info_wrap_validator_function(
        lambda trials, as_list: trials if type(trials) is ShelvedTrials else as_list(trials), listed
    )
    written = core_schema.plain_serializer_function_ser_schema(list, return_schema=listed)
    return core_schema.json_or_python_schema(listed, either, serialization=written)


TrialList = Annotated[Sequence[Trial], GetPydanticSchema(_list_or_shelved)]
"""A field that is stored as a list, and may be on a shelf."""
