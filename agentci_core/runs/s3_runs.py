"""Keeps runs in a bucket. A part of a log is named by where it starts, and never changes. Each month has an index."""

import re

from agentci_core.model.run import RunHeader
from agentci_core.runs.remote import RunSummary, Workflow, check_part, join_parts
from agentci_core.storage.bucket import Bucket
from agentci_core.storage.bucket_index import Index
from agentci_core.support.errors import EvaluationError


class Rewritten(EvaluationError):
    """A writer tried to change what is kept."""


class _Month(Index):
    runs: dict[str, RunSummary]


class S3Runs:
    def __init__(self, bucket: Bucket, workflow: Workflow | None = None) -> None:
        self._runs = bucket.under("runs")
        self._index = self._runs.under("index")
        self._workflow = workflow

    def append(self, run_id: str, offset: int, content: bytes) -> None:
        self.append_checked(run_id, offset, content, check_part(run_id, offset, content))

    def append_checked(self, run_id: str, offset: int, content: bytes, news: RunHeader | None) -> None:
        """Stores a part that has been validated. `news` is what `check_part` returned."""
        folder, key = self.folder(run_id), f"{offset:012}.jsonl"
        if not folder.create(key, content) and ((stored := folder.get(key)) is None or stored.content != content):
            raise Rewritten("This part of the run is already kept, with other content.", file=folder.url(key))
        if news:
            self._enter(RunSummary.of(news, self._workflow))

    def summaries(self, limit: int, before: str | None = None) -> list[RunSummary]:
        found: list[RunSummary] = []
        for key in reversed(self._index.keys()):
            if len(found) >= limit:
                break
            if re.fullmatch(r"\d{6}\.json", key) and (before is None or key[:6] <= before):
                runs = _Month.read(_content(self._index, key), self._index.url(key)).runs
                found += [runs[run_id] for run_id in sorted(runs, reverse=True) if before is None or run_id < before]
        return found[:limit]

    def log(self, run_id: str, offset: int = 0) -> bytes:
        folder = self.folder(run_id)
        return join_parts(self.parts(run_id), offset, lambda key: _content(folder, key), folder.url())

    def parts(self, run_id: str) -> dict[int, str]:
        """Gives the key in the run's folder for each offset."""
        return {int(key[:12]): key for key in self.folder(run_id).keys() if re.fullmatch(r"\d{12}\.jsonl", key)}  # noqa: SIM118

    def folder(self, run_id: str) -> Bucket:
        return self._runs.under(f"logs/{run_id}")

    def _enter(self, summary: RunSummary) -> None:
        key = f"{summary.run_id[:6]}.json"

        def enter(old: bytes | None) -> bytes | None:
            month = _Month(runs={}) if old is None else _Month.read(old, self._index.url(key))
            if (known := month.runs.get(summary.run_id)) and known.verdict:
                return None
            return month.model_copy(update={"runs": month.runs | {summary.run_id: summary}}).encode()

        self._index.update(key, enter)


def _content(folder: Bucket, key: str) -> bytes:
    if (stored := folder.get(key)) is None:
        raise EvaluationError("This was deleted while it was being read.", file=folder.url(key))
    return stored.content
