"""Cuts a file into JSON values or CSV rows. JSON Lines and CSV are streamed, so their size does not matter."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import from_json

from agentci_core.authoring.traces.omissions import Omissions
from agentci_core.suite.readers.source import MAX_FILE_MIB, SourceLocation, display_path

Records = Iterator[tuple[SourceLocation, Any]]

_LONGEST = MAX_FILE_MIB * 2**20
_OPENING = r'\{\s*"|\[\s*\{'
_DOCUMENT = re.compile(rf"(?:^|(?<=[}}\]]))(?:{_OPENING})", re.MULTILINE)
_LINES_TO_TELL = 50
MAX_GZIP_GROWTH = 500
MAX_BROKEN = 1000
_SMALL = 2**20
_READ_BYTES = 4096
_LANGFUSE = ("id", "traceId", "parentObservationId", "type", "startTime", "endTime", "timestamp", "input", "output")
_COLUMNS = {name.lower(): name for name in (*_LANGFUSE, "name", "metadata", "level", "statusMessage")}
_CLICKHOUSE = ("SpanId", "ParentSpanId", "SpanName", "SpanAttributes", "Duration", "StatusCode", "LogAttributes")
_COLUMNS |= {name.lower(): name for name in _CLICKHOUSE}


def _loads(text: str) -> Any:
    try:
        return from_json(text)
    except (ValueError, TypeError):  # half an emoji, where an exporter cut a text short, is still JSON
        return json.loads(text)


class _Packed(io.BufferedIOBase):
    """Counts the compressed bytes. It gives few at a time, so that what gzip has read is close to what it has used."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.taken = file, 0

    def read(self, size: int | None = _READ_BYTES) -> bytes:
        data = self._file.read(min(size or 0, _READ_BYTES))
        self.taken += len(data)
        return data


class _Unpacked(gzip.GzipFile):
    """Decompresses a file, and refuses one that grows so much that it would keep the command busy for hours."""

    def __init__(self, file: BinaryIO, place: SourceLocation) -> None:
        self._packed, self._place, self._given = _Packed(file), place, 0
        super().__init__(fileobj=self._packed)

    def read1(self, size: int = -1) -> bytes:
        data = super().read1(min(size, _SMALL))
        self._given += len(data)
        if self._given > _SMALL and self._given > MAX_GZIP_GROWTH * self._packed.taken:
            why = f"unpacks past the limit of {MAX_GZIP_GROWTH} times its size."
            raise self._place.error(why, "If it does hold traces, unpack it first.")
        return data


def records_in(path: Path, omitted: Omissions) -> Records:
    """Yields each record of a file with its place, and counts the lines that hold none."""
    place = SourceLocation(display_path(path))
    name = path.name.lower()
    try:
        with (
            path.open("rb") as raw,
            io.TextIOWrapper(_Unpacked(raw, place) if name.endswith(".gz") else raw, "utf-8-sig") as file,
        ):
            lines = (_within_limit(line, place) for line in iter(lambda: file.readline(_LONGEST + 1), ""))
            head: list[str] = []
            for line in islice(lines, _LINES_TO_TELL):
                head.append(line)
                _within_limit(line, place, sum(map(len, head[:-1])))
                if is_lines := _is_whole(line) and head[0].strip() != "[":
                    break
            if name.removesuffix(".gz").endswith((".csv", ".tsv")):
                yield from _rows(chain(head, lines), place, omitted)
            elif head and is_lines:
                yield from _lines(chain(head, lines), place, omitted)
            else:
                yield from _documents(_whole(chain(head, iter(lambda: file.read(_SMALL), "")), place), place, omitted)
    except UnicodeDecodeError:
        fix = "Export the traces as JSON, JSON Lines or CSV, in UTF-8. If the file was cut off, delete its last line."
        raise place.error("is not UTF-8 text.", fix) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise place.error("is not a whole gzip file.", "Download it again.") from None
    except csv.Error as error:
        raise place.error(f"is not readable as CSV: {error}.", "Export it again, or as JSON Lines.") from None
    except OSError as error:
        raise place.error(f"cannot be read: {error.strerror}.", "Check the path.") from None


def _within_limit(text: str, place: SourceLocation, before: int = 0) -> str:
    if before + len(text) > _LONGEST:
        why = f"is over {MAX_FILE_MIB} MiB, which is the limit for anything but JSON Lines and CSV."
        raise place.error(why, "Export JSON Lines, or several files.")
    return text


def _whole(pieces: Iterable[str], place: SourceLocation) -> str:
    taken, size = [], 0
    for piece in pieces:
        taken.append(_within_limit(piece, place, size))
        size += len(piece)
    return "".join(taken)


def _is_whole(line: str) -> bool:
    try:
        return bool(re.match(_OPENING, line) and _loads(line))
    except (ValueError, RecursionError):
        return False


def _lines(lines: Iterable[str], place: SourceLocation, omitted: Omissions) -> Records:
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        if line.isspace():
            continue
        try:
            record = _loads(line)
        except (ValueError, RecursionError):
            # An indented span, on a console that also has JSON logs.
            block = _whole(chain([line], _indented(numbered)), place) if line.rstrip() == "{" else line
            yield from _documents(block, place, omitted, number)
        else:
            yield SourceLocation(place.file, number), record


def _indented(numbered: Iterator[tuple[int, str]]) -> Iterator[str]:
    """Yields the indented lines that follow, and the line that ends them."""
    for _, line in numbered:
        yield line
        if not line[0].isspace():
            return


def _documents(text: str, place: SourceLocation, omitted: Omissions, line: int = 1) -> Records:
    """Yields the JSON values in a text: one document, or many between the other lines of a console's log."""
    text, at = re.sub(r"\A\s+", lambda space: "\n" * space[0].count("\n"), text), 0
    last, broken = len(text.rstrip()), 0
    while True:
        found = _DOCUMENT.search(text, at)
        start = found.start() if found else len(text)
        others = [number for number, each in enumerate(text[at:start].split("\n"), line) if each.strip(" \t,[]")]
        if others:
            omitted.add("line", "that held no JSON", SourceLocation(place.file, others[0]), len(others))
        if not found:
            return
        line += text.count("\n", at, start)
        try:
            record, at = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            stop = getattr(error, "pos", len(text))
            where = SourceLocation(place.file, line + text.count("\n", start, min(stop, last)))
            if (broken := broken + 1) > MAX_BROKEN:  # the json module counts the lines above each one
                why = f"The file passes the limit of {MAX_BROKEN:,} broken records here."
                raise where.error(why, "Export it again, or as JSON Lines, where any number are skipped.") from None
            omitted.add("record", "with broken or cut-off JSON", where)
            following = text.find("\n{", max(start, stop - 1))
            at = following if following >= 0 else len(text)
        else:
            yield SourceLocation(place.file, line), record
        line += text.count("\n", start, at)


def _rows(lines: Iterator[str], place: SourceLocation, omitted: Omissions) -> Records:
    header, above = "", 0
    for header in lines:
        if re.search(r"(?i)(?:^|[,;\t])\W*(?:context\.)?(?:trace[_ ]?)?id\W*[,;\t]", header):
            break
        above += 1
    else:
        fix = "Export it with all its columns. For a sheet of questions and answers, use `agentci import`."
        raise place.error("has no header with an `id` or `trace_id` column.", fix)
    csv.field_size_limit(_LONGEST)
    reader = csv.reader(chain([header], lines), delimiter=max(",;\t", key=header.count), skipinitialspace=True)
    names = [_COLUMNS.get(re.sub("[_ ]", "", name).lower(), name.strip()) for name in next(reader)]
    for row in reader:
        where = SourceLocation(place.file, above + reader.line_num)
        if len(row) < len(names) or any(row[len(names) :]):
            if any(map(str.strip, row)):
                omitted.add("row", "that did not fit the header", where)
        elif any(row):
            yield where, dict(zip(names, row, strict=False))
