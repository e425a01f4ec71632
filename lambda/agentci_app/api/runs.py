"""Stores a repository's runs in parts, and reads them back."""

from pydantic import Field, NonNegativeInt

from agentci_app.api.access import Caller
from agentci_app.api.refusal import RequestRefused
from agentci_core.model.base import Record
from agentci_core.runs.app_runs import Parts, Summaries
from agentci_core.runs.remote import RUN_ID, RunSummary, Workflow, check_part
from agentci_core.runs.s3_runs import Rewritten, S3Runs
from agentci_core.storage.documents import Unreadable

_WRITER = "writer"
_LONGEST_LOG = 2_000_000_000
_LONGEST_SUMMARY = 4000
_MOST_LINKS = 2000  # each is about 2 kB with its session token, and Lambda sends 6 MB at most


class PartAddress(Record):
    """The path parameters that name one part of a run's log."""

    run_id: str = Field(pattern=f"^{RUN_ID.pattern}$")
    offset: NonNegativeInt = Field(le=_LONGEST_LOG)


class PageQuery(Record):
    limit: int = Field(100, ge=1, le=1000)
    before: str | None = None


def append(caller: Caller, place: PartAddress, content: bytes) -> None:
    """Stores the next part of a run's log. Only the workflow run that began a log may add to it."""
    claims = caller.claims
    workflow = Workflow(
        repository=claims.repository, event_name=claims.event_name, ref=claims.ref, run_id=str(claims.run_id)
    )
    runs = S3Runs(caller.bucket, workflow)
    if news := check_part(place.run_id, place.offset, content):
        if len(RunSummary.of(news, workflow).model_dump_json()) > _LONGEST_SUMMARY:  # every run shares the index
            raise Unreadable("its suite's name or its commit is too long")
        if news.kind == "baseline":
            caller.must_be_trusted("keep a baseline's run")
    if place.offset == 0 and not runs.parts(place.run_id):
        runs.folder(place.run_id).create(_WRITER, _writer(caller))
    if not _owns(caller, place.run_id):
        raise RequestRefused(403, f"Run {place.run_id} was not started by this workflow run.")
    try:
        runs.append_checked(place.run_id, place.offset, content, news)
    except Rewritten as error:
        raise RequestRefused(409, error.why) from None


def summaries(caller: Caller, page: PageQuery) -> Summaries:
    caller.must_be_trusted("list runs")
    return Summaries(runs=S3Runs(caller.bucket).summaries(page.limit, page.before))


def parts(caller: Caller, place: PartAddress) -> Parts:
    """Returns links to the parts of a run's log, from an offset on."""
    if not _owns(caller, place.run_id):
        caller.must_be_trusted("read another workflow run's trials")
    runs = S3Runs(caller.bucket)
    folder, keys = runs.folder(place.run_id), runs.parts(place.run_id)
    starts = sorted(start for start in keys if start >= place.offset)
    links = {start: folder.download_link(keys[start]) for start in starts[:_MOST_LINKS]}
    return Parts(links=links, more=len(starts) > _MOST_LINKS)


def _owns(caller: Caller, run_id: str) -> bool:
    stored = S3Runs(caller.bucket).folder(run_id).get(_WRITER)
    return stored is not None and stored.content == _writer(caller)


def _writer(caller: Caller) -> bytes:
    return str(caller.claims.run_id).encode()
