"""Reads a run from its log or its JSON report.

Line by line and as bytes: a run can be larger than memory, and a kill can tear a line inside a character.
"""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import chain
from statistics import fmean

from pydantic import ValidationError
from pydantic_core import to_json

from agentci_core.model.base import Record, uncollected
from agentci_core.model.run import Run, RunHeader, ScenarioInfo, ScenarioResult
from agentci_core.model.shelf import Kept, Shelf, Spans, fetch, trials_of
from agentci_core.model.trial import Side, Trial
from agentci_core.model.usage import Usage
from agentci_core.model.verdict import Status, Tally, Verdict
from agentci_core.storage.documents import Unreadable, check_version, decode, validate

UNFINISHED = "the run has no verdict: it was stopped, or is still going"
OPENING = b'{"schema_version":1,"header":'
CLOSING = b'{"end":'
SCENARIOS = b',"scenarios":['
TRIAL = b'{"trial":'
_NEXT_SCENARIO = b',{"scenario_id":'
_BATCH_BYTES = 2**20


class Opening(RunHeader):
    scenarios: list[ScenarioInfo]


class _Closing(Record):
    end: Run


class _Batch(Record):
    scenarios: list[ScenarioResult]


class RunReader:
    """Follows a log as it grows. Both methods may be called again and again, and raise Unreadable."""

    def __init__(self, shelf: Shelf | None = None, log: Spans | None = None) -> None:
        """`log` is the file that the lines come from, if trials may be read back from it."""
        self._lines = self._bytes = 0
        self._log = log
        self._opening: bytes | Opening = b""
        """Parsed only if need be, since the closing line repeats all of it."""
        self._closing: Run | None = None
        self._shelf = shelf or Shelf()
        self._trials: dict[tuple[str, Side], dict[int, Kept]] = defaultdict(dict)

    @property
    def finished(self) -> bool:
        return self._closing is not None

    @uncollected()
    def feed(self, lines: Iterable[bytes]) -> None:
        """The next lines, with their line ends. Only the log's very last may be torn."""
        for line in lines:
            start, self._bytes = self._bytes, self._bytes + len(line)
            self._lines += 1
            if self._lines == 1:
                self._opening = line.removeprefix(BOM_UTF8)
                if not self._opening.startswith(OPENING):
                    check_version(decode(self._opening))
                continue
            match read_line(line, self._lines):
                case Trial() as trial, text if not self._closing:  # nothing that is added later changes a finished run
                    kept = self._shelf.put(trial, text, self._log, start + len(TRIAL))
                    self._trials[trial.scenario_id, trial.side][trial.index] = kept
                case Run() as run, _ if not self._closing:
                    self._closing, self._opening = self._with_trials(run), b""
                    self._trials.clear()

    @uncollected()
    def run(self) -> Run:
        if self._closing:
            return self._closing
        if isinstance(self._opening, bytes):
            self._opening = validate(Opening, decode(self._opening).get("header"), 1)
        return self._with_trials(_unfinished(self._opening, self._trials))

    def _with_trials(self, run: Run) -> Run:
        for result in run.scenarios:
            head, base = (self._trials.get((result.scenario_id, side), {}) for side in ("head", "base"))
            _give(result, _in_order(head), _in_order(base))
        return run


def parse_run(content: bytes | Iterator[bytes], shelf: Shelf | None = None, log: Spans | None = None) -> Run:
    """`content` may be an open file, which `log` reads back. Runs held together share a `shelf`. Raises Unreadable."""
    rest = BytesIO(content) if isinstance(content, bytes) else content
    first = (as_saved := next(rest, b"")).removeprefix(BOM_UTF8)
    if not first.startswith(OPENING):
        try:
            record = decode(first)
        except Unreadable:
            return _read_report(chain([first], rest), shelf or Shelf())
        check_version(record)
        if "header" not in record:
            return validate(Run, record)
    reader = RunReader(shelf, log)
    reader.feed(chain([as_saved], rest))
    return reader.run()


def read_line(line: bytes, number: int) -> tuple[Trial | Run | None, bytes | None]:
    """Any of a log's lines but the first, and a trial's own JSON if that is at hand.

    None for a line that is blank, torn or of an unknown kind.
    """
    with suppress(ValidationError):
        if line.startswith(TRIAL) and line.endswith(b"}\n"):
            return Trial.model_validate_json(text := line[len(TRIAL) : -2]), text
        if line.startswith(CLOSING):
            return _closing(line), None
    return _in_any_layout(line, number), None


def _in_any_layout(line: bytes, number: int) -> Trial | Run | None:
    """Slower, and says what is wrong."""
    try:
        record = decode(line, number)
    except Unreadable:
        if line.strip() and line.endswith(b"\n"):  # What follows the last line end may be torn.
            raise
        return None
    if not isinstance(record, dict):
        raise Unreadable("this line is not a JSON object", line=number)
    if "trial" in record:
        return validate(Trial, record["trial"], number)
    return validate(Run, record["end"], number) if "end" in record else None


def lines_about(scenario_id: str, lines: Iterable[bytes]) -> Iterator[bytes]:
    """A finished log, cut down to one scenario unparsed. Another layout gives no trials, or no valid run."""
    named = b'"scenario_id":%b,' % to_json(scenario_id)
    for line in lines:
        if line.startswith(CLOSING):
            start = line.find(SCENARIOS) + len(SCENARIOS)
            end = line.find(_NEXT_SCENARIO, at := line.find(b"{" + named, start))
            yield line[:start] + (line[at:end] + b"]}}\n" if end > 0 else line[at:])
        elif named in line or not line.startswith(TRIAL):
            yield line


def _closing(line: bytes) -> Run:
    """In batches, since parsing takes three times a line's size. A cut in the wrong place gives no valid JSON."""
    start = at = line.find(SCENARIOS) + len(SCENARIOS)
    results = []
    while (end := line.find(_NEXT_SCENARIO, at + _BATCH_BYTES)) > 0:
        results += _Batch.model_validate_json(b'{"scenarios":[%b]}' % line[at:end]).scenarios
        at = end + 1
    run = _Closing.model_validate_json(line[:start] + line[at:]).end
    run.scenarios[:0] = results
    return run


@uncollected()
def _read_report(lines: Iterator[bytes], shelf: Shelf) -> Run:
    """One JSON document. Where it is indented as AgentCI writes it, the scenarios are taken out one at a time."""
    results: list[ScenarioResult] = []
    rest = bytearray()
    for line in lines:
        rest += line
        if line == b'  "scenarios": [\n':
            held: list[bytes] = []
            for inner in lines:
                held.append(inner)
                if inner.startswith((b"    }", b"  ]")):
                    try:
                        result = ScenarioResult.model_validate_json(b"".join(held).removesuffix(b",\n"))
                    except ValidationError:
                        break  # the list's end, or a fault that is named below
                    _give(result, [*map(shelf.put, result.trials)], [*map(shelf.put, result.base_trials)])
                    results.append(result)
                    rest += b"\n" * len(held)  # so that an error has the right line
                    held.clear()
            rest += b"".join(held)
    document = decode(bytes(rest))
    check_version(document)
    if isinstance(document.get("scenarios"), list):
        document["scenarios"][:0] = results
    return validate(Run, document)


def _in_order(trials: dict[int, Kept]) -> list[Kept]:
    return [trials[index] for index in sorted(trials)]


def _give(result: ScenarioResult, head: Sequence[Kept], base: Sequence[Kept]) -> None:
    """In place, since nobody else has the result yet, and a copy would cost as much as reading it."""
    vars(result).update(trials=trials_of(head), base_trials=trials_of(base))


def _unfinished(opening: Opening, trials: dict[tuple[str, Side], dict[int, Kept]]) -> Run:
    results = []
    for info in opening.scenarios:
        head = [fetch(kept) for kept in _in_order(trials[info.scenario_id, "head"])]
        scores = [trial.score for trial in head if trial.score is not None]
        now = Tally(passed=sum(trial.passed is True for trial in head), trials=len(scores)) if scores else None
        score = fmean(scores) if scores else None
        results.append(ScenarioResult(**dict(info), status=Status.UNSCORED, reason=UNFINISHED, score=score, now=now))
    usage = Usage(
        agent_runs=sum(map(len, trials.values())),
        base_runs=sum(len(found) for (_, side), found in trials.items() if side == "base"),
    )
    notes = ["This run's log has no closing line, so what it spent is not known."]
    return Run(**dict(opening) | {"scenarios": results}, verdict=Verdict.ERROR, usage=usage, notes=notes)
