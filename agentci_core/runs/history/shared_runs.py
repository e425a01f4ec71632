"""Lists and reads the runs in an S3 bucket, or behind the App."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from io import BytesIO

from agentci_core.runs.history.rows import Origin, Row
from agentci_core.runs.history.source import Follower, RunVersion, follow_log
from agentci_core.runs.remote import RUN_ID, RunSummary, open_remote_runs
from agentci_core.runs.s3_runs import S3Runs
from agentci_core.storage.app_client import AppError
from agentci_core.storage.bucket import Bucket, BucketError
from agentci_core.storage.documents import Unreadable
from agentci_core.support.errors import EvaluationError

_MAX_RUNS = 50_000
# No lock reaches across machines, so a run without a verdict counts as running while its log grows.
_LONGEST_SILENCE = timedelta(minutes=10)
_LONGEST_JOB = timedelta(hours=6)
_STOPPED_RECHECK_S = 60
_APP_PAGE = 1000


class SharedRuns:
    origin: Origin = "store"

    def __init__(self, address: str) -> None:
        self._bucket = Bucket.at(address) if address.startswith("s3://") else None
        self._runs = S3Runs(self._bucket) if self._bucket else open_remote_runs(address)
        self.poll_interval_s = 1.5 if self._bucket else 10.0
        self._summaries: dict[str, RunSummary] = {}
        self._revision: object = None
        self._stopped: dict[str, tuple[RunVersion, float]] = {}

    def scan(self) -> dict[str, RunVersion]:
        """Lists the runs. A bucket's summaries are downloaded again only if its index has changed."""
        revision = self._bucket.listing("runs/index/") if self._bucket else time.monotonic()
        if revision != self._revision:
            self._summaries = {each.run_id: each for each in self._all_summaries() if RUN_ID.fullmatch(each.run_id)}
            self._revision = revision
        ended = RunVersion("ended")
        return {
            run_id: ended if each.verdict else self._unfinished_version(each)
            for run_id, each in self._summaries.items()
        }

    def preliminary_row(self, run_id: str, version: RunVersion) -> Row:
        if (summary := self._summaries.get(run_id)) is None:
            raise Unreadable("it is no longer in the store")
        facts = {name: getattr(summary, name) for name in RunSummary.model_fields}
        state = "finished" if summary.verdict else "running" if version.running else "stopped"
        return Row.model_validate(facts | {"source": self.origin, "state": state})

    def follow(self, run_id: str) -> Follower:
        def lines_from(offset: int) -> BytesIO:
            try:
                content = self._runs.log(run_id, offset)
            except (BucketError, AppError):
                raise
            except EvaluationError as error:
                raise Unreadable(f"a part of it is missing ({error.why.rstrip('.')})") from error
            if not (content or offset):
                raise Unreadable("its log is no longer in the store")
            return BytesIO(content)

        return follow_log(lines_from)

    def _all_summaries(self) -> Iterator[RunSummary]:
        size, before = _MAX_RUNS if self._bucket else _APP_PAGE, None
        for _ in range(_MAX_RUNS // size):
            yield from (page := self._runs.summaries(size, before))
            if len(page) < size:
                return
            before = page[-1].run_id

    def _unfinished_version(self, summary: RunSummary) -> RunVersion:
        """Decides whether a run without a verdict is still running. One that has stopped is checked less often."""
        now, run_id = datetime.now(UTC), summary.run_id
        if now - summary.started_at > 4 * _LONGEST_JOB:
            return RunVersion("abandoned")
        if not isinstance(self._runs, S3Runs):  # The App does not say when a log last grew.
            running = now - summary.started_at < _LONGEST_JOB
            return RunVersion(now.isoformat() if running else "abandoned", running)
        version, until = self._stopped.get(run_id, (None, 0))
        if version is None or time.monotonic() > until:
            parts = self._runs.folder(run_id).listing()
            written = max((modified for _, modified in parts.values()), default=summary.started_at)
            version = RunVersion(str(len(parts)), now - written < _LONGEST_SILENCE)
            if not version.running:
                self._stopped[run_id] = version, time.monotonic() + _STOPPED_RECHECK_S
        return version
