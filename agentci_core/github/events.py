"""The few fields of GitHub's event payloads that AgentCI reads."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import AliasPath, BaseModel, Field, ValidationError

from agentci_core.support.errors import InputError

Sha = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


class _Payload(BaseModel):
    default_branch: str | None = Field(None, validation_alias=AliasPath("repository", "default_branch"))


class Push(_Payload):
    ref: str
    after: Sha
    deleted: bool = False

    @property
    def to_default_branch(self) -> bool:
        return self.ref == f"refs/heads/{self.default_branch}"


class PullRequest(_Payload):
    number: int = Field(validation_alias=AliasPath("pull_request", "number"))
    state: str = Field("open", validation_alias=AliasPath("pull_request", "state"))
    head_sha: Sha = Field(validation_alias=AliasPath("pull_request", "head", "sha"))
    base_branch: str = Field(validation_alias=AliasPath("pull_request", "base", "ref"))

    @property
    def closed(self) -> bool:
        return self.state == "closed"


class MergeGroup(_Payload):
    base_sha: Sha = Field(validation_alias=AliasPath("merge_group", "base_sha"))
    head_ref: str = Field("", validation_alias=AliasPath("merge_group", "head_ref"))


class IssueComment(_Payload):
    action: str
    number: int = Field(validation_alias=AliasPath("issue", "number"))
    pull_request: object = Field(None, validation_alias=AliasPath("issue", "pull_request"))
    """None on an issue."""
    comment_id: int = Field(validation_alias=AliasPath("comment", "id"))
    body: str = Field(validation_alias=AliasPath("comment", "body"))


class OnDemand(_Payload):
    """A scheduled or dispatched run: a branch, with no change under review."""

    inputs: dict[str, object] | None = None
    ref: str = ""

    @property
    def on_default_branch(self) -> bool:
        return self.ref == f"refs/heads/{self.default_branch}"


class Schedule(OnDemand):
    """GitHub runs it for the default branch's newest commit."""


@dataclass(frozen=True)
class Unsupported:
    name: str


Event = Push | PullRequest | MergeGroup | IssueComment | OnDemand | Unsupported

_KINDS: dict[str, type[Push | PullRequest | MergeGroup | IssueComment | OnDemand]] = {
    "push": Push,
    "pull_request": PullRequest,
    "merge_group": MergeGroup,
    "issue_comment": IssueComment,
    "schedule": Schedule,
    "workflow_dispatch": OnDemand,
}


def parse_event(name: str, payload: bytes) -> Event:
    if name not in _KINDS:
        return Unsupported(name)
    try:
        return _KINDS[name].model_validate_json(payload)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "payload"
        raise InputError(f"This is not the payload of a {name} event ({where}: {first['msg']}).") from error
