"""Builds the annotations that point at a failing scenario's line, for a job's log and for a check run."""

from typing import Literal

from pydantic import Field, PositiveInt

from agentci_core.model.base import Record
from agentci_core.model.run import Run
from agentci_core.model.scenario import BUILTIN
from agentci_core.model.verdict import Status, Verdict
from agentci_core.redaction import excerpt, redact_for_sharing
from agentci_core.report.failure import describe
from agentci_core.support.text import inert

Level = Literal["error", "warning", "notice"]
_LABELS = {
    Status.REGRESSED: "regressed",
    Status.FAILED: "failed",
    Status.UNSCORED: "was not evaluated",
    Status.SUSPECT: "is suspect",
    Status.DRIFTED: "drifted",
}


class Annotation(Record):
    level: Level
    title: str = Field(max_length=255)
    message: str = Field(max_length=4000)
    file: str | None = Field(None, max_length=4096)
    line: PositiveInt | None = None


def annotation(level: Level, title: str, message: str, file: str | None = None, line: int | None = None) -> Annotation:
    """Builds an annotation with secrets masked and text cut to GitHub's limits. A built-in scenario gets no file."""
    title, message = (
        excerpt(redact_for_sharing(inert(text)), limit) for text, limit in ((title, 250), (message, 4000))
    )
    if file and BUILTIN in file:
        file = line = None
    return Annotation(level=level, title=title, message=message, file=file, line=line or None)


def annotations_of(run: Run, most: int) -> list[Annotation]:
    """Returns a run's annotations, the most serious first, and up to `most` for each status."""
    found = []
    blocking: Level = "warning" if run.verdict is Verdict.PASS else "error"
    if run.overall.status.fails:
        found.append(annotation(blocking, f"The suite {run.suite} {_LABELS[run.overall.status]}", run.overall.reason))
    for status, label in _LABELS.items():
        level: Level = blocking if status.fails or status is Status.UNSCORED else "warning"
        for result in [result for result in run.scenarios if result.status is status][:most]:
            title = f"{result.scenario_id} {label}"
            found.append(annotation(level, title, describe(run, result), result.file, result.line))
    return found
