"""Reads a run from its log or its JSON report.

Line by line and as bytes: a run can be larger than memory, and a kill can tear a line inside a character.
"""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain
from statistics import fmean
from typing import get_args

from pydantic import ValidationError

from agentci_core.model.base import Record, uncollected
from agentci_core.model.run import Run, RunHeader, ScenarioInfo, ScenarioResult
from agentci_core.model.trial import Side, Trial
from agentci_core.model.usage import Usage
from agentci_core.model.verdict import Status, Tally, Verdict
from agentci_core.runs.spool import TrialSpool
from agentci_core.storage.documents import Unreadable, check_version, decode, validate

UNFINISHED = "the run has no verdict: it was stopped, or is still going"
OPENING = b'{"schema_version":1,"header":'
CLOSING = b'{"end":'
TRIAL = b'{"trial":'


class Opening(RunHeader):
    scenarios: list[ScenarioInfo]


class _Closing(Record):
    end: Run


class RunReader:
    """Follows a log as it grows. Both methods may be called again and again, and raise Unreadable."""

    def __init__(self, spool: TrialSpool | None = None) -> None:
        self._lines = 0
        self._opening: bytes | Opening = b""
        """Parsed only if the run is asked for before it ends, since the closing line repeats all of it."""
        self._finished_run: Run | None = None
        self._trials = TrialSpool() if spool is None else spool

    @property
    def finished(self) -> bool:
        return self._finished_run is not None

    @uncollected()
    def feed(self, lines: Iterable[bytes]) -> None:
        """Reads the next lines, which come with their line ends. Only the log's very last may be torn."""
        for line in lines:
            self._lines += 1
            if self._lines == 1:
                self._opening = line.removeprefix(BOM_UTF8)
                if not self._opening.startswith(OPENING):
                    check_version(decode(self._opening))
                continue
            record, text = read_line(line, self._lines)
            if self._finished_run:  # nothing that is added later changes a finished run
                continue
            if isinstance(record, Trial):
                self._trials.add(record, text or record.to_json())
            elif record:
                self._finished_run, self._opening = _with_trials(record, self._trials), b""

    @uncollected()
    def run(self) -> Run:
        """Gives the run as far as it has been read. Without a closing line, its verdict is `error`."""
        if self._finished_run:
            return self._finished_run
        if isinstance(self._opening, bytes):
            self._opening = validate(Opening, decode(self._opening).get("header"), 1)
        return _with_trials(_unfinished(self._opening, self._trials), self._trials)


def parse_run(content: bytes | Iterator[bytes], spool: TrialSpool | None = None) -> Run:
    """Reads a whole log or JSON report, from bytes or from an open file. Raises Unreadable."""
    spool = TrialSpool() if spool is None else spool
    rest = BytesIO(content) if isinstance(content, bytes) else content
    first = next(rest, b"").removeprefix(BOM_UTF8)
    if not first.startswith(OPENING):
        try:
            record = decode(first)
        except Unreadable:
            return _read_report(chain([first], rest), spool)
        check_version(record)
        if "header" not in record:
            return validate(Run, record)
    reader = RunReader(spool)
    reader.feed(chain([first], rest))
    return reader.run()


def read_line(line: bytes, number: int) -> tuple[Trial | Run | None, bytes | None]:
    """Reads any of a log's lines but the first. With a trial it also gives the trial's own JSON, if that is at hand.

    The record is None for a line that is blank, torn or of an unknown kind.
    """
    with suppress(ValidationError):
        if line.startswith(TRIAL) and line.endswith(b"}\n"):
            return Trial.model_validate_json(text := line[len(TRIAL) : -2]), text
        if line.startswith(CLOSING):
            return _Closing.model_validate_json(line).end, None
    return _in_any_layout(line, number), None


def _in_any_layout(line: bytes, number: int) -> Trial | Run | None:
    """Reads a line that is not laid out as AgentCI writes it. That is slower, but says what is wrong."""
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


@uncollected()
def _read_report(lines: Iterator[bytes], spool: TrialSpool) -> Run:
    """Reads a JSON report, which may be larger than memory.

    Where it is indented as AgentCI writes it, the scenarios are parsed one at a time. The rest is parsed at the end.
    """
    results: list[ScenarioResult] = []
    rest = bytearray()
    for line in lines:
        rest += line
        if line == b'  "scenarios": [\n':
            results += _read_scenarios(lines, spool, rest)
    document = decode(bytes(rest))
    check_version(document)
    run = validate(Run, document)
    return run.model_copy(update={"scenarios": [*results, *run.scenarios]})


def _read_scenarios(lines: Iterator[bytes], spool: TrialSpool, rest: bytearray) -> Iterator[ScenarioResult]:
    """Yields scenarios until the list ends or one is faulty, and adds the lines that it did not use to `rest`."""
    held: list[bytes] = []
    for line in lines:
        held.append(line)
        if not line.startswith((b"    }", b"  ]")):
            continue
        try:
            result = ScenarioResult.model_validate_json(b"".join(held).removesuffix(b",\n"))
        except ValidationError:
            break
        for trial in (*result.trials, *result.base_trials, *result.replays):
            spool.add(trial, trial.to_json())
        yield _result_with_trials(result, spool)
        rest += b"\n" * len(held)  # so that a later error names the right line
        held.clear()
    rest += b"".join(held)


def _with_trials(run: Run, trials: TrialSpool) -> Run:
    return run.model_copy(update={"scenarios": [_result_with_trials(result, trials) for result in run.scenarios]})


def _result_with_trials(result: ScenarioResult, trials: TrialSpool) -> ScenarioResult:
    name = result.scenario_id
    return result.with_trials(*(trials.get((name, side), []) for side in get_args(Side)))


def _unfinished(opening: Opening, trials: TrialSpool) -> Run:
    """Builds the run of a log that has no closing line, with every scenario `unscored`."""
    results = []
    for info in opening.scenarios:
        head = trials.get((info.scenario_id, "head"), [])
        scores = [trial.score for trial in head if trial.score is not None]
        now = Tally(passed=sum(trial.passed is True for trial in head), trials=len(scores)) if scores else None
        score = fmean(scores) if scores else None
        results.append(ScenarioResult(**dict(info), status=Status.UNSCORED, reason=UNFINISHED, score=score, now=now))
    usage = Usage(
        agent_runs=sum(len(found) for (_, side), found in trials.items() if side != "replay"),
        base_runs=sum(len(found) for (_, side), found in trials.items() if side == "base"),
    )
    notes = ["This run's log has no closing line, so what it spent is not known."]
    fields = dict(opening) | {"scenarios": results, "models": trials.models.names}
    return Run(**fields, verdict=Verdict.ERROR, usage=usage, notes=notes)
