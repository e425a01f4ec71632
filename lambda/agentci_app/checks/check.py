"""The stored record of one attempt at checking one commit, which is one check run on GitHub."""

from pydantic import Field

from agentci_core.github.checks import Conclusion
from agentci_core.github.dispatch import RunAssignment, SuiteReport
from agentci_core.model.base import Record


class Repository(Record):
    installation_id: int
    id: int
    name: str
    default_branch: str


class CheckTarget(Record):
    """What is checked: a commit of a pull request, or of a merge group."""

    repository: Repository
    head_sha: str
    base_branch: str
    pull: int | None = None
    queue_ref: str = ""
    queue_base: str = ""

    @property
    def stem(self) -> str:
        """The start of the id of every attempt at this commit."""
        return f"{f'pr{self.pull}' if self.pull else 'queue'}-{self.head_sha}-"


class CheckEnding(Record):
    """How a check ends, as GitHub is to show it."""

    conclusion: Conclusion
    title: str
    why: str = ""
    """Markdown, shown above the reports."""
    superseded: bool = False
    """Whether the commit no longer needs a verdict, so that nothing is commented."""


class Lease(Record):
    """The right of one invocation to advance a check, until a time."""

    holder: str
    until: float


class CheckAttempt(Record):
    """One attempt. Each field from `check_run_id` to `settled` is set only once, so an ending cannot be undone."""

    subject: CheckTarget
    attempt: int
    cause: str
    """The delivery that asked for it."""
    created_at: float
    approved_by: str | None = None
    resumes: dict[str, str] = Field(default_factory=dict)
    """For each config file, the id of the stored run that its job resumes."""

    check_run_id: int | None = None
    suites: list[str] = Field(default_factory=list)
    """All of the repository's config files, including those that the change does not trigger."""
    assignment: RunAssignment | None = None
    dispatched_at: float | None = None
    run_id: int | None = None
    run_url: str | None = None
    ending: CheckEnding | None = None
    completed_at: float | None = None
    """Since when GitHub shows the ending."""
    settled: bool = False
    """Nothing is left to do."""

    reports: dict[str, SuiteReport] = Field(default_factory=dict)
    """By config file."""
    lease: Lease | None = None
    """Only its holder writes to GitHub."""

    @property
    def id(self) -> str:
        """The check run's `external_id`, the workflow's input, and the end of the run's title."""
        return f"{self.subject.stem}{self.attempt}"

    @property
    def key(self) -> str:
        return key_of(self.subject.repository.id, self.id)

    @property
    def awaited(self) -> list[str]:
        """The suites whose jobs have yet to report."""
        return [config for config in self.assignment.suites if config not in self.reports] if self.assignment else []

    @property
    def passed(self) -> bool:
        return self.ending is not None and self.ending.conclusion in ("success", "skipped")

    @property
    def was_cancelled(self) -> bool:
        return self.ending is not None and self.ending.conclusion == "cancelled"

    @property
    def needs_approval(self) -> bool:
        return self.ending is not None and self.ending.conclusion == "action_required"

    def filled(self, **values: object) -> "CheckAttempt":
        """Returns a copy with those of `values` that are not set yet."""
        return self.model_copy(update={name: value for name, value in values.items() if not getattr(self, name)})


def key_of(repository_id: int, check_id: str) -> str:
    return f"{repository_id}/{check_id}"
