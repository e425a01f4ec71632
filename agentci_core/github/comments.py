"""Reads and writes a pull request's comments, and the records that AgentCI hides in its own."""

import base64
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from agentci_core.github.repository import can_write
from agentci_core.github.rest import GitHubError, Rest
from agentci_core.model.base import CommentRecord

R = TypeVar("R", bound=CommentRecord)
ACTIONS_BOT = "github-actions[bot]"
LONGEST_BODY = 65_536
SUITE_MARKER = r"<!-- agentci ([0-9a-f ]+) -->"
_LARGEST_RECORD = 20_000_000


class Comment(BaseModel):
    id: int
    body: str = ""
    html_url: str = ""
    author: str = Field("", validation_alias=AliasPath("user", "login"))
    """Empty for a deleted account."""
    author_type: str = Field("", validation_alias=AliasPath("user", "type"))
    created_at: AwareDatetime
    updated_at: AwareDatetime


def _comment(answer: dict[str, object]) -> Comment:
    try:
        return Comment.model_validate({name: value for name, value in answer.items() if value is not None})
    except ValidationError:
        raise GitHubError("GitHub's answer cannot be read as a comment.") from None


def hide(record: CommentRecord) -> str:
    """Encodes a record as a line that GitHub does not show.

    It counts only as a comment's first line, or just below a suite's marker.
    """
    packed = base64.b64encode(zlib.compress(record.model_dump_json(exclude_defaults=True).encode(), 9)).decode()
    return f"<!-- agentci:{record.tag} {packed} -->\n"


@dataclass
class Thread:
    """The comments of one pull request or issue. They are fetched once and then cached."""

    rest: Rest
    number: int
    app_login: str | None = None
    """The App's login, if it is the App that comments."""
    _writers: dict[str, bool] = field(default_factory=dict)

    @cached_property
    def comments(self) -> dict[int, Comment]:
        comments = map(_comment, self.rest.each(f"/issues/{self.number}/comments", None))
        return {comment.id: comment for comment in comments}

    def forget(self) -> None:
        """Drops the cached comments, so that the next use fetches them again."""
        vars(self).pop("comments", None)

    def is_own(self, comment: Comment) -> bool:
        """Checks whether AgentCI wrote the comment. A marker or a record in anyone else's comment is only text."""
        if self.app_login:
            return comment.author == self.app_login
        return comment.author == ACTIONS_BOT or comment.author == self.viewer

    def records(self, kind: type[R], *, in_reports: bool = False) -> Iterator[tuple[Comment, R]]:
        """Yields AgentCI's comments that hold a record of this kind, each with its record.

        It looks either in reports or in other comments, never in both. A report's text comes from the job that ran the
        evaluated code, so it must never pass for a reply.
        """
        for comment in self.comments.values():
            if record := self.record_in(comment, kind, in_reports=in_reports):
                yield comment, record

    def record_in(self, comment: Comment, kind: type[R], *, in_reports: bool = False) -> R | None:
        """Decodes the record of this kind in one comment, if there is one and AgentCI wrote it."""
        marker = rf"{SUITE_MARKER}\r?\n(?:<!-- agentci:\w+ \S+ -->\r?\n)??" if in_reports else ""
        found = re.match(rf"{marker}<!-- agentci:{kind.tag} (?P<packed>\S+) -->", comment.body)
        if not (found and self.is_own(comment)):
            return None
        try:
            packed = zlib.decompressobj().decompress(base64.b64decode(found["packed"]), _LARGEST_RECORD)
            return kind.model_validate_json(packed)
        except (ValueError, zlib.error):
            return None  # damaged by an edit, so it vouches for nothing

    def by_a_writer(self, comment: Comment) -> bool:
        """Checks whether a person with write access wrote the comment.

        A bot never counts, since it may be repeating what an agent or an outsider wrote.
        """
        if comment.author_type != "User":
            return False
        if comment.author not in self._writers:
            self._writers[comment.author] = can_write(self.rest, comment.author)
        return self._writers[comment.author]

    def write(self, body: str, over: Comment | None = None) -> Comment:
        """Adds a comment, or replaces the text of the comment `over`."""
        if over:
            written = self.rest.patch(f"/issues/comments/{over.id}", {"body": body})
        else:
            written = self.rest.post(f"/issues/{self.number}/comments", {"body": body})
        comment = self.comments[written["id"]] = _comment(written)
        return comment

    @cached_property
    def viewer(self) -> str:
        """The login that the token acts as."""
        try:
            return self.rest.viewer()
        except GitHubError as error:
            if not error.refused:
                raise
            return ACTIONS_BOT  # or a stranger's marker could silence the comment
