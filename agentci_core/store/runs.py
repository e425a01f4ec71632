"""The run log: a header, the trials as they finish, and a closing line. docs/storage.md has the format."""

import os
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from io import BytesIO
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Self, get_args

from pydantic import ValidationError

from agentci_core.errors import EvaluationError, InputError
from agentci_core.files import state_folder
from agentci_core.model.base import Record, uncollected
from agentci_core.model.run import Run, RunHeader, ScenarioInfo, ScenarioResult
from agentci_core.model.shelf import Kept, Shelf, fetch, trials_of
from agentci_core.model.trial import Side, Trial
from agentci_core.model.usage import Usage
from agentci_core.model.verdict import Status, Tally, Verdict
from agentci_core.store.documents import Unreadable, check_version, decode, validate

UNFINISHED = "the run has no verdict: it was stopped, or is still going"
_OPENING = b'{"schema_version":1,"header":'
_WITHOUT_TRIALS = {"scenarios": {"__all__": {"trials", "base_trials"}}}


class UnknownRun(InputError):
    """This machine has no run of that name."""


class Opening(RunHeader):
    scenarios: list[ScenarioInfo]


class _Closing(Record):
    end: Run


def new_run_id() -> str:
    """Sorts by the time of the start, to the millisecond."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{os.urandom(3).hex()}"


class RunLog:
    """Writes one run. Each line reaches the file at once, so it can be watched and survives a kill."""

    def __init__(self, root: Path, header: RunHeader, scenarios: list[ScenarioInfo]) -> None:
        self._has_trials = False
        self.path = _folder(root) / f"{header.run_id}.jsonl"
        opening = Opening(**dict(header) | {"scenarios": scenarios}).to_json()
        try:
            state_folder(root)
            self.path.parent.mkdir(exist_ok=True)
            self._file = self.path.open("xb")
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            self._write(_OPENING, opening, b"}\n")
        except EvaluationError:
            self.__exit__()
            self.path.unlink()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object = None, *_: object) -> None:
        if kind is InputError and not self._has_trials:  # An agent that cannot start made no run.
            self.path.unlink(missing_ok=True)
        with suppress(OSError):  # Only a line whose failure was already raised can be left to flush.
            self._file.close()

    def append(self, trial: Trial) -> None:
        """A later trial with the same scenario, side and index replaces the earlier."""
        self._has_trials = True
        self._write(b'{"trial":%b}\n' % trial.to_json())

    def close(self, run: Run) -> None:
        self._write(b'{"end":', run.to_json(exclude=_WITHOUT_TRIALS), b"}\n")
        self.__exit__()

    def _write(self, *pieces: bytes) -> None:
        try:
            self._file.writelines(pieces)
            self._file.flush()
        except OSError as error:
            raise self._unwritable(error) from error

    def _unwritable(self, error: OSError) -> EvaluationError:
        why = f"The run log cannot be written: {error.strerror}."
        return EvaluationError(why, file=self.path.parent, fix="Make this folder writable, or free some disk space.")


def read_run(root: Path, name: str) -> Run:
    """`name` is an id, a unique prefix, `last`, or the path of a run log or of a `--format json` file."""
    try:
        path = _locate(root, name)
        with path.open("rb", buffering=2**18) as file:
            return _read(file)
    except OSError as error:
        why = f"This run cannot be read: {error.strerror}."
        raise InputError(why, file=name, fix="Check the path and its permissions.") from error
    except Unreadable as error:
        fix = error.fix or "Name a log in .agentci/runs, or an unchanged UTF-8 file from `agentci eval --format json`."
        raise InputError(f"This is not a readable run: {error}.", file=path, line=error.line, fix=fix) from None


def whole(run: Run) -> Run:
    """For whatever would draw a conclusion from the trials, which a shard has only some of."""
    if run.shard:
        fix = "Give all the shards to `agentci merge`, and use the run that it makes."
        raise InputError(f"Run {run.run_id} is only shard {run.shard}.", fix=fix)
    return run


def _folder(root: Path) -> Path:
    return root / ".agentci" / "runs"


def _locate(root: Path, name: str) -> Path:
    logs = sorted(_folder(root).glob("*.jsonl"))
    if name == "last" and logs:
        return logs[-1]
    if Path(name).exists() and not Path(name).is_dir():
        return Path(name)
    matches = [log for log in logs if name and log.stem.startswith(name)]
    if len(matches) == 1:
        return matches[0]
    newest = ", ".join(log.stem for log in (matches or logs)[:-4:-1])
    if matches:
        raise InputError(f"{len(matches)} runs start with {name!r}.", fix=f"Give more of the id. The newest: {newest}")
    fix = f"Use `last`, a path or an id. The newest: {newest}" if logs else "Run `agentci eval` first, or give a path."
    raise UnknownRun(f"{name!r} is neither a file nor a run in {_folder(root)}.", fix=fix)


def parse_run(content: bytes) -> Run:
    """Raises Unreadable."""
    return _read(BytesIO(content))


@uncollected()
def _read(file: Iterator[bytes]) -> Run:
    """Line by line and as bytes: a run can be larger than memory, and a kill can tear a line inside a character."""
    first = next(file, b"").removeprefix(BOM_UTF8)
    if not first.startswith(_OPENING):
        try:
            record = decode(first)
        except Unreadable:
            return _read_report(chain([first], file))
        check_version(record)
        if "header" not in record:
            return validate(Run, record)

    shelf, run = Shelf(), None
    found: dict[tuple[str, Side], dict[int, Kept]] = defaultdict(dict)
    for number, line in enumerate(file, 2):
        match _record(line, number):
            case Trial() as trial if not run:  # nothing that is added later changes a finished run
                found[trial.scenario_id, trial.side][trial.index] = shelf.put(trial)
            case Run() as closing if not run:
                run = closing
    run = run or _unfinished(validate(Opening, decode(first)["header"], 1), found)
    for result in run.scenarios:
        _give(result, *(_in_order(found.pop((result.scenario_id, side), {})) for side in get_args(Side)))
    return run


def _record(line: bytes, number: int) -> Trial | Run | None:
    with suppress(ValidationError):
        if line.startswith(b'{"trial":') and line.endswith(b"}\n"):
            return Trial.model_validate_json(line[9:-2])
        if line.startswith(b'{"end":'):
            return _Closing.model_validate_json(line).end
    # The slower way, which takes any layout and says what is wrong.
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


def _read_report(lines: Iterator[bytes]) -> Run:
    """One JSON document. Where it is indented as AgentCI writes it, the scenarios are taken out one at a time."""
    shelf = Shelf()
    results: list[ScenarioResult] = []
    rest: list[bytes] = []
    for line in lines:
        rest.append(line)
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
                    rest.append(b"\n" * len(held))  # so that an error has the right line
                    held.clear()
            rest += held
    document = decode(b"".join(rest))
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
