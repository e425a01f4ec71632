"""The messages between the App and a workflow run that it dispatched."""

import re
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field

from agentci_core.github.annotations import Annotation, annotations_of
from agentci_core.github.events import Sha
from agentci_core.model.acceptance import Blocked, is_acceptable
from agentci_core.model.base import Record
from agentci_core.model.run import Run
from agentci_core.report.markdown import render_markdown
from agentci_core.report.summary import headline

CHECK_ID = r"(?:pr\d{1,10}|queue)-(?:[0-9a-f]{64}|[0-9a-f]{40})-\d{1,4}"
MAX_MARKDOWN_BYTES = 60_000
MAX_ANNOTATIONS = 100


def check_in(inputs: dict[str, object] | None) -> str | None:
    """Returns the check's id in a dispatch's inputs.

    Its form is checked, since another workflow may have an input of the same name.
    """
    found = re.fullmatch(CHECK_ID, str((inputs or {}).get("check")))
    return found[0] if found else None


class RunAssignment(Record):
    """What a run is to evaluate. It comes from the App, since anyone with write access can choose a run's inputs."""

    commit: Sha
    """GitHub's test merge of a pull request, or a merge group's commit."""
    base: Sha
    head_sha: Sha
    base_branch: str
    pull: int | None = None
    queue_ref: str = ""
    suites: list[str]
    """The paths of their config files."""
    moved_from: dict[str, str] = Field(default_factory=dict)
    """Where the base has each config that the change renames."""
    app_login: str | None = None
    finished: dict[str, str] = Field(default_factory=dict)
    """For each config, a link to an earlier run that needs more trials now that part of it was accepted."""


class SuiteReport(Record):
    """The result of one suite, rendered by the job so that the App only has to show it."""

    config: str
    suite: str | None = Field(None, max_length=4096)
    verdict: Literal["pass", "fail", "error", "skipped"]
    title: str = Field(min_length=1, max_length=1000)
    markdown: str = Field(max_length=MAX_MARKDOWN_BYTES)
    annotations: list[Annotation] = Field(default_factory=list, max_length=MAX_ANNOTATIONS)
    comment: bool = True
    run_id: str | None = Field(None, max_length=200)
    excuses_too_much: bool = False
    blocked: Blocked | None = None

    @property
    def can_be_accepted(self) -> bool:
        return is_acceptable(self.verdict, excuses_too_much=self.excuses_too_much)

    @classmethod
    def of(
        cls, run: Run, config: str, blocked: Blocked | None, first: Sequence[Annotation] = (), *, comment: bool = True
    ) -> Self:
        """Renders a run's report. The annotations in `first` come before the run's own."""
        return cls(
            config=config,
            suite=run.suite,
            verdict=run.verdict.value,
            title=headline(run),
            markdown=render_markdown(run, max_bytes=MAX_MARKDOWN_BYTES),
            annotations=[*first, *annotations_of(run, MAX_ANNOTATIONS)][:MAX_ANNOTATIONS],
            run_id=run.run_id,
            excuses_too_much=bool(run.overall.excused),
            blocked=blocked,
            comment=comment,
        )
