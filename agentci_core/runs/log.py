"""Writes and finds run logs. A log has a header, the trials as they finish, and a closing line."""

import fcntl
import os
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from io import BufferedReader
from pathlib import Path
from typing import Self

from agentci_core.model.run import Run, RunHeader, ScenarioInfo
from agentci_core.model.trial import Trial
from agentci_core.runs.reader import CLOSING, OPENING, TRIAL, Opening, parse_run
from agentci_core.runs.spool import TrialSpool
from agentci_core.storage.documents import Unreadable
from agentci_core.support.errors import EvaluationError, InputError
from agentci_core.support.files import state_folder

_WITHOUT_TRIALS = {"scenarios": {"__all__": {"trials", "base_trials", "replays"}}}


class UnknownRun(InputError):
    """This machine has no run of that name."""


def new_run_id() -> str:
    """Makes an id that sorts by the time of the start, to the millisecond."""
    now = datetime.now(UTC)
    return f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{os.urandom(3).hex()}"


class RunLog:
    """Writes one run. Each line reaches the file at once, so it can be watched and survives a kill."""

    def __init__(
        self, root: Path, header: RunHeader, scenarios: list[ScenarioInfo], folder: Path | None = None
    ) -> None:
        self.trials = TrialSpool()
        """All that have been appended."""
        self.path = (folder or _folder(root)) / f"{header.run_id}.jsonl"
        opening = Opening(**dict(header) | {"scenarios": scenarios})
        try:
            state_folder(root)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("xb")
        except OSError as error:
            raise self._unwritable(error) from error
        with suppress(OSError):  # The lock tells readers that the run is going. Not every file system has them.
            fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            self._write(OPENING, opening.to_json())
        except EvaluationError:
            self.__exit__()
            self.path.unlink()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object = None, *_: object) -> None:
        if kind is InputError and not self.trials:  # An agent that cannot start made no run.
            self.path.unlink(missing_ok=True)
        with suppress(OSError):  # Only a line whose failure was already raised can be left to flush.
            self._file.close()

    def append(self, trial: Trial) -> None:
        """Writes a trial. It replaces any earlier one with the same scenario, side and index."""
        text = trial.to_json()
        self.trials.add(trial, text)
        self._write(TRIAL, text)

    def close(self, run: Run) -> None:
        self._write(CLOSING, run.to_json(exclude=_WITHOUT_TRIALS))
        self.__exit__()

    def _write(self, start: bytes, record: bytes) -> None:
        """Writes one line: an object that `start` opens, with `record` as the value of its last key."""
        try:
            self._file.writelines((start, record, b"}\n"))
            self._file.flush()
        except OSError as error:
            raise self._unwritable(error) from error

    def _unwritable(self, error: OSError) -> EvaluationError:
        why = f"The run log cannot be written: {error.strerror}."
        return EvaluationError(why, file=self.path.parent, fix="Make this folder writable, or free some disk space.")


def read_run(root: Path, name: str, spool: TrialSpool | None = None) -> Run:
    """Reads a run on this machine.

    `name` is an id, a unique prefix, `last`, or the path of a run log or of a `--format json` file.
    """
    try:
        path = _locate(root, name)
        with BufferedReader(path.open("rb", buffering=0), 2**18) as file:
            # A run has no limit on its size, so any other large file must be told from one by its start.
            if file.peek().removeprefix(BOM_UTF8).lstrip()[:1] not in b"{":
                raise Unreadable("it is not valid JSON that starts with `{`")
            return parse_run(file, spool)
    except OSError as error:
        why = f"This run cannot be read: {error.strerror}."
        raise InputError(why, file=name, fix="Check the path and its permissions.") from error
    except Unreadable as error:
        fix = error.fix or "Name a log in .agentci/runs, or an unchanged UTF-8 file from `agentci eval --format json`."
        raise InputError(f"This is not a readable run: {error}.", file=path, line=error.line, fix=fix) from None


def whole(run: Run) -> Run:
    """Refuses a shard, for a caller that would draw a conclusion from all of a run's trials."""
    if run.shard:
        fix = "Give all the shards to `agentci merge`, and use the run that it makes."
        raise InputError(f"Run {run.run_id} is only shard {run.shard}.", fix=fix)
    return run


def _folder(root: Path) -> Path:
    return root / ".agentci" / "runs"


def match_run_id(name: str, run_ids: Sequence[str], where: str = "") -> str | None:
    """Finds the run that `name` means: an id, a unique prefix of one, or `last`. `run_ids` are newest first.

    `where` names a shared store, of which `run_ids` may be only the first few that match.
    """
    if name in run_ids:
        return name
    matches = run_ids[:1] if name == "last" else [each for each in run_ids if name and each.startswith(name)]
    if len(matches) > 1:
        fix = f"Give more of the id. The newest: {', '.join(matches[:3])}"
        runs = f"Several runs in {where}" if where else f"{len(matches)} runs"
        raise InputError(f"{runs} start with {name!r}.", fix=fix)
    return matches[0] if matches else None


def _locate(root: Path, name: str) -> Path:
    run_ids = sorted((log.stem for log in _folder(root).glob("*.jsonl")), reverse=True)
    if Path(name).exists() and not Path(name).is_dir() and not (name == "last" and run_ids):
        return Path(name)
    if run_id := match_run_id(name, run_ids):
        return _folder(root) / f"{run_id}.jsonl"
    newest = ", ".join(run_ids[:3])
    fix = (
        f"Use `last`, a path or an id. The newest: {newest}" if newest else "Run `agentci eval` first, or give a path."
    )
    raise UnknownRun(f"{name!r} is neither a file nor a run in {_folder(root)}.", fix=fix)
