"""Reads trace exports of any size, in which a trace may be spread over the lines and the files."""

import hashlib
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from agentci_core.authoring.traces.containers import FORMATS, spans_in
from agentci_core.authoring.traces.invocations import Invocation, UnknownParentsError, invocations_in
from agentci_core.authoring.traces.omissions import MALFORMED, Omissions
from agentci_core.authoring.traces.records import records_in
from agentci_core.authoring.traces.sample import most_varied, traits_of
from agentci_core.authoring.traces.spans import TRANSCRIPT, Span, UnknownTimeError, merged
from agentci_core.authoring.traces.spool import Spool
from agentci_core.suite.readers.columns import REFERENCE_NAMES
from agentci_core.suite.readers.source import display_path
from agentci_core.support.errors import InputError

_BAD_FIELD = "with a field that is not as its format says"
_DATASET_KEYS = frozenset((*REFERENCE_NAMES, "expectedOutput", "reference"))
_TRACE_KEYS = frozenset(("traceId", "trace_id", "context", "observations", "run_type"))
_LATEST = 2**63 - 1
_BAD_TIME = "with a time that is neither ISO 8601 nor a number"


@dataclass(frozen=True)
class Selection:
    """The invocations that were chosen, with how many were usable and how many will be written."""

    usable: int
    count: int
    invocations: Iterator[Invocation]
    """The invocations to write as scenarios, oldest first."""


def id_suffix(key: str) -> str:
    """Returns the end of a scenario's id. It names the invocation, so one request in two traces makes two scenarios."""
    return hashlib.sha256(key.encode()).hexdigest()[:12]


@contextmanager
def read_exports(
    files: Sequence[Path],
    omitted: Omissions,
    *,
    format: str | None = None,
    most: int | None = None,
    known: Collection[str] = (),
) -> Iterator[Selection]:
    """Reads the files, and chooses the invocations to write.

    `known` are the ids of scenarios that exist. They stay in the sample, so that a second run picks the same ones.
    """
    try:
        with closing(Spool()) as spool:
            with closing(Spool()) as traces:
                for file in files:
                    _spool_spans(file, format, traces, omitted)
                found = _choose(_usable(traces, omitted), spool, omitted, most, known)
            yield found
    except sqlite3.OperationalError as error:
        why = f"The traces cannot be sorted in the temporary folder: {error}."
        raise InputError(why, fix="Set TMPDIR to a folder with room for the export.") from None


def _choose(
    invocations: Iterator[Invocation], spool: Spool, omitted: Omissions, most: int | None, known: Collection[str]
) -> Selection:
    """Spools the invocations and picks those to write. It keeps only numbers in memory, and none for most."""
    marks = {id.rpartition("-")[2] for id in known}
    traits: list[bytes] = []
    unfinished: dict[int, int] = {}
    resumed: set[int] = set()
    old: set[int] = set()
    number = 0
    for invocation in invocations:
        number = spool.add(max(0, min(invocation.start, _LATEST)), invocation)
        resumed.update(invocation.stage(calls + 1) for calls in range(invocation.resumed))
        if invocation.calls[invocation.resumed :] and not invocation.answer:
            unfinished[number] = invocation.stage(len(invocation.calls))
        if marks and id_suffix(invocation.key) in marks:
            old.add(number)
        if most:
            traits.append(traits_of(invocation, number))
    superseded = {each for each, stage in unfinished.items() if stage in resumed}
    if superseded:
        why = "that a later trace goes on from, whose scenario has its tool calls"
        omitted.add("model call", why, next(spool.by_key(superseded.__contains__)).key, len(superseded))
    sample = most_varied(traits, most, superseded) if most else None

    def is_chosen(each: int) -> bool:
        return each not in superseded if sample is None else each in sample

    usable, written_before = number - len(superseded), sum(map(is_chosen, old))
    chosen = usable if sample is None else len(sample)
    omitted.add("invocation", "that --max left out", number=usable - chosen)
    omitted.add("invocation", "that had a scenario already", number=written_before)
    return Selection(usable, chosen - written_before, spool.by_key(lambda each: is_chosen(each) and each not in old))


def _spool_spans(file: Path, format: str | None, traces: Spool, omitted: Omissions) -> None:
    readers = [FORMATS[format]] if format else list(dict.fromkeys(FORMATS.values()))
    has_spans = False
    for place, record in records_in(file, omitted):
        if _is_dataset(record):
            omitted.add("record", "with a reference answer, as in a dataset, which `agentci import` reads", place)
            continue
        try:
            spans = list(spans_in(record, readers))
            for trace, together in groupby(spans, lambda span: span.trace):
                traces.add(trace, [tuple(span) for span in together])
        except MALFORMED as error:
            omitted.add("record", _BAD_TIME if isinstance(error, UnknownTimeError) else _BAD_FIELD, place)
            continue
        has_spans |= bool(spans)
        if not spans:
            omitted.add("record", f"not in the format {format}" if format else "in no known format", place)
    if not has_spans:
        omitted.add("file", "with no trace", display_path(file))


def _is_dataset(record: object) -> bool:
    """Checks for a row with a reference answer. Read as a logged chat, it would lose that answer."""
    row = record[0] if isinstance(record, list) and record else record
    return isinstance(row, dict) and not _DATASET_KEYS.isdisjoint(row) and _TRACE_KEYS.isdisjoint(row)


def _usable(traces: Spool, omitted: Omissions) -> Iterator[Invocation]:
    """Yields the invocations that can become scenarios, and counts the others by reason."""
    for trace, parts in traces.groups():
        try:
            spans = merged(Span._make(span) for part in parts for span in part)
            invocations = invocations_in(spans)
        except UnknownParentsError:
            omitted.add("trace", "in which the parents of the spans are missing or not understood", trace)
            continue
        except MALFORMED:
            omitted.add("trace", _BAD_FIELD, trace)
            continue
        if TRANSCRIPT in spans[0].attributes:  # a chat has no id but its content
            omitted.add("record", "that repeated another", number=len(parts) - 1)
        if not invocations:
            omitted.add("trace", "with no call of an agent or a model", trace)
        for invocation in invocations:
            if not invocation.conversation and invocation.has_content:
                omitted.add("invocation", "whose request is cut short, hidden, or not one message text", trace)
            elif not invocation.conversation:
                omitted.add("invocation", "with no message text, as when content capture is off", trace)
            elif any(message.has_media for message in (invocation.conversation[-1], *invocation.later_turns)):
                omitted.add("invocation", "with an image, a sound or a file in the request", trace)
            else:
                yield invocation
