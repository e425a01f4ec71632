"""The runs of several sources as one list, newest first.

A run is known in three steps, each dearer than the last: a scan finds its id, a glance gives most of its row, and
reading all of it gives the rest and its figures, which the index then remembers.
"""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import inf

from pydantic import ValidationError

from agentci_core.redaction import excerpt
from agentci_core.runs.history.figures import figures_of
from agentci_core.runs.history.index import Index
from agentci_core.runs.history.local_logs import LocalLogs
from agentci_core.runs.history.opened import OpenRun, OpenRuns
from agentci_core.runs.history.rows import Filter, Row
from agentci_core.runs.history.source import Source, Version
from agentci_core.runs.log import UnknownRun
from agentci_core.storage.documents import Unreadable
from agentci_core.support.errors import AgentCIError, InputError

FETCHED_AHEAD = 1000
"""Older runs of a store are downloaded only when they are asked for."""
_FIRST_ROWS = 200
_LONG_LOG = 4_000_000  # bytes: reading more is a wait that one would notice


class UnreadableRun(InputError):
    """The run is there, but damaged or from a newer version."""


@dataclass(slots=True, eq=False)
class Entry:
    run_id: str
    source: Source
    version: Version
    row: Row | None = None
    stored: str | None = None
    """Its row as the index has it."""
    read: bool = False
    reading: Future[None] | None = None


class Catalog:
    """Safe to share between threads."""

    def __init__(self, local: LocalLogs, store: Source | None, name: str, index: Index) -> None:
        self.local, self.store, self.name, self.index = local, store, name, index
        self.entries: dict[str, Entry] = {}
        """Newest first. It is replaced, and never changed."""
        self.troubles: dict[Source, AgentCIError] = {}
        self.sources: list[Source] = [store, local] if store else [local]
        """A later one's copy of a run is preferred."""
        self._scans: dict[Source, Mapping[str, Version]] = {}
        self._stored, self._generation = index.rows(), index.generation
        self._changed: set[str] | None = None
        self._opened = OpenRuns()
        self._lock = threading.RLock()
        self._scanning = {source: threading.Lock() for source in self.sources}
        self._readers = {source: ThreadPoolExecutor(1 if source is local else 6) for source in self.sources}

    @property
    def trouble(self) -> AgentCIError | None:
        """Why some runs may be missing."""
        return next(iter(dict(self.troubles).values()), None)

    def refresh(self, *sources: Source) -> None:
        """A source that is down keeps the runs that it had."""
        for source in sources or self.sources:
            with self._scanning[source]:
                try:
                    scan = source.scan()
                except AgentCIError as error:
                    self._note(source, error)
                    continue
                self._note(source, None)
                if scan != self._scans.get(source) or self._generation != self.index.generation:
                    self._merge(source, scan)

    def take_changes(self) -> set[str] | None:
        """The runs that came, grew, ended or went since the last call. Empty if only what is known of them changed."""
        with self._lock:
            changed, self._changed = self._changed, None
        return changed

    def find(self, name: str) -> Entry:
        """`name` is an id, a unique start of one, or `last`."""
        entries = self.entries
        if name in entries:
            return entries[name]
        matches = list(entries)[:1] if name == "last" else [each for each in entries if name and each.startswith(name)]
        if len(matches) == 1:
            return entries[matches[0]]
        newest = ", ".join((matches or list(entries))[:3])
        if matches:
            raise InputError(
                f"{len(matches)} runs start with {name!r}.", fix=f"Give more of the id. The newest: {newest}"
            )
        fix = f"Use `last` or an id. The newest: {newest}" if newest else "Run `agentci eval` first."
        raise self.trouble or UnknownRun(f"There is no run {excerpt(name, 60)!r}.", fix=fix)

    def open(self, entry: Entry, *, in_passing: bool = False) -> OpenRun:
        try:
            return self._opened.get(entry.source, entry.run_id, entry.version, in_passing=in_passing)
        except Unreadable as error:
            raise UnreadableRun(f"Run {entry.run_id} cannot be read: {_why(error)}.", fix=error.fix) from None

    def open_for(self, entry: Entry, scenario_id: str) -> OpenRun:
        """It may lack the other scenarios."""
        if self._is_worth_skimming(entry) and not self._opened.holds(entry.source, entry.run_id, entry.version):
            with suppress(Unreadable):
                opened = OpenRun(*self.local.with_only(entry.run_id, scenario_id), entry.version)
                if opened.finished and scenario_id in opened.results and opened.results[scenario_id].trials:
                    return opened
        return self.open(entry)

    def view(self, entry: Entry, *, needs_trials: bool = True) -> bytes:
        if stored := self.index.view(entry.run_id, _stamp(entry.source, entry.version)):
            return stored
        if not needs_trials and self._is_worth_skimming(entry):
            with suppress(Unreadable):  # opening it says why
                return OpenRun(*self.local.without_trials(entry.run_id), entry.version, partial=True).view
        return self.open(entry).view

    def row(self, entry: Entry) -> Row:
        """As much as is known without a wait."""
        if entry.row is None and entry.stored:
            try:
                entry.row = Row.model_validate_json(entry.stored)
            except ValidationError:
                entry.read = False
        if entry.row is None:
            try:
                row = entry.source.glance(entry.run_id, entry.version)
            except Unreadable as error:
                row = Row(run_id=entry.run_id, source=entry.source.origin, state="running")
                if not entry.version.running:  # or else its header is still being written
                    row = _unreadable(row, error)
            entry.row = entry.row or row
        return self._with_workflow(entry.row)

    def matching(self, wanted: Filter, patience_s: float = inf) -> Iterator[Entry]:
        """Once patience is spent, it leaves out the runs of which nothing is known yet."""
        if wanted == Filter():
            yield from self.entries.values()
            return
        deadline = time.monotonic() + patience_s
        for entry in self.entries.values():
            in_reach = entry.row or entry.stored or time.monotonic() < deadline
            if in_reach and wanted.admits(entry.row or self.row(entry)):
                yield entry

    def read(self, entries: Iterable[Entry], patience_s: float | None = None) -> None:
        """Completes their rows and figures. What takes longer than `patience_s` goes on in the background."""
        with self._lock:
            unread = [entry for entry in entries if self._can_read(entry)]
            for entry in unread:
                if entry.reading is None or entry.reading.done():
                    entry.reading = self._readers[entry.source].submit(self._read, entry)
        wait([entry.reading for entry in unread if entry.reading], patience_s)

    def warm_up(self) -> None:
        """The first rows are slow to make, and a first page needs them."""
        with suppress(Exception):  # a request meets the same fault, and reports it
            for entry in islice(self.entries.values(), _FIRST_ROWS):
                self.row(entry)

    def backlog(self) -> list[Entry]:
        """The runs that are worth reading before anyone asks, newest first."""
        return [
            entry
            for place, entry in enumerate(self.entries.values())
            if not entry.read and (entry.source is self.local or place < FETCHED_AHEAD) and self._can_read(entry)
        ]

    def close(self) -> None:
        for readers in self._readers.values():
            readers.shutdown(wait=False, cancel_futures=True)

    def _is_worth_skimming(self, entry: Entry) -> bool:
        return entry.source is self.local and entry.version.size > _LONG_LOG and self.row(entry).is_whole

    def _can_read(self, entry: Entry) -> bool:
        return not (entry.read or entry.version.running or entry.source in self.troubles)

    def _read(self, entry: Entry) -> None:
        try:
            if entry.source not in self.troubles:
                entry.row, entry.read = self._remember(entry), True
        except AgentCIError as error:
            self._note(entry.source, error)
        except Exception as error:  # No run may break the list. It is not remembered, since an upgrade may mend it.
            fault = error if isinstance(error, Unreadable) else Unreadable(repr(error))
            entry.row, entry.read = _unreadable(self.row(entry), fault), True
        self._announce(())

    def _remember(self, entry: Entry) -> Row:
        source, run_id, stamp = entry.source, entry.run_id, _stamp(entry.source, entry.version)
        opened = self._opened.get(source, run_id, entry.version, in_passing=True)
        row = Row.of(run_id, source.origin, opened.run, finished=opened.finished)
        if opened.is_large and opened.finished:
            self.index.put_view(run_id, stamp, opened.view)
        self.index.put(run_id, stamp, row.model_dump_json(), figures_of(opened.run) if row.is_whole else ())
        return row

    def _with_workflow(self, row: Row) -> Row:
        """Only a store's list says which workflow run it came from."""
        if self.store and (version := self._scans.get(self.store, {}).get(row.run_id)) and not row.workflow:
            with suppress(Unreadable):
                if workflow := self.store.glance(row.run_id, version).workflow:
                    return row.model_copy(update={"workflow": workflow})
        return row

    def _merge(self, source: Source, scan: Mapping[str, Version]) -> None:
        with self._lock:
            self._scans[source], old = scan, self.entries
            known = old
            if self._generation != self.index.generation:
                known, self._stored, self._generation = {}, self.index.rows(), self.index.generation
            owners = {run_id: each for each in self.sources for run_id in self._scans.get(each, ())}
            self.entries = entries = {
                run_id: self._entry(known.get(run_id), run_id, owners[run_id])
                for run_id in sorted(owners, reverse=True)
            }
            gone = old.keys() - entries.keys()
            self._announce([*gone, *(run_id for run_id, entry in entries.items() if entry is not old.get(run_id))])
            if len(self._scans) == len(self.sources):
                self.index.forget([*gone, *(self._stored.keys() - entries.keys())])
                self._stored = {}

    def _entry(self, known: Entry | None, run_id: str, source: Source) -> Entry:
        version = self._scans[source][run_id]
        if known and known.source is source and known.version == version:
            return known
        stamp, stored = self._stored.get(run_id, ("", None))
        if stamp == _stamp(source, version) and not version.running:
            return Entry(run_id, source, version, stored=stored, read=True)
        return Entry(run_id, source, version)

    def _note(self, source: Source, trouble: AgentCIError | None) -> None:
        with self._lock:
            if (source in self.troubles) != bool(trouble):
                self._announce(())
            if trouble:
                self.troubles[source] = trouble
            else:
                self.troubles.pop(source, None)

    def _announce(self, run_ids: Sequence[str]) -> None:
        with self._lock:
            self._changed = self._changed or set()
            self._changed.update(run_ids)


def _stamp(source: Source, version: Version) -> str:
    return f"{source.origin}:{version.stamp}"


def _unreadable(row: Row, error: Unreadable) -> Row:
    return row.model_copy(update={"state": "unreadable", "verdict": None, "problem": _why(error)})


def _why(error: Unreadable) -> str:
    return excerpt(f"line {error.line}: {error}" if error.line else str(error), 400)
