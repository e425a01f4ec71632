"""Answers a comment's commands, and reads acceptances back from the answers, which is where they are kept."""

from collections.abc import Callable, Sequence

from pydantic import Field

from agentci_core.github.accepting.commands import commands_in, read_request
from agentci_core.github.accepting.granting import USAGE, Sighting, grant
from agentci_core.github.thread import LONGEST_BODY, Comment, Thread, hide
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.base import CommentRecord
from agentci_core.report.markup import prose
from agentci_core.report.text import passage

_MOST_COMMANDS = 20
_HOLDS = (
    "This holds for later pushes and in the merge queue, but not for a larger drop. To withdraw it, delete your "
    "comment and run the check again."
)


class Reply(CommentRecord):
    """The hidden first line of a reply to a command."""

    tag = "Reply"
    to: int
    acceptances: list[Acceptance] = Field(default_factory=list)


def answer(
    thread: Thread,
    comment_id: int,
    as_posted: str,
    sightings: Callable[[Comment], Sequence[Sighting]],
    approve: Callable[[str], str],
    holds: str = _HOLDS,
) -> Reply | None:
    """Replies once, however often it is called. None if the comment has no command that counts.

    `approve` gets what follows that word, and returns plain text for the reply. `holds` ends one that accepts.
    """
    comment = thread.comments.get(comment_id)
    commands = commands_in(as_posted)
    if comment is None or comment.author_type != "User" or not commands:
        return None
    allowed = thread.by_a_writer(comment)
    reply = next((reply for _, reply in thread.records(Reply) if reply.to == comment_id), None)
    if reply is None:
        acceptances, lines = [], []
        if not allowed:
            lines.append(f"Nothing was done: {comment.author} has no write access to this repository.")
        elif commands_in(comment.body) != commands:
            lines.append("Nothing was done: the command has been edited. Write it in a new comment.")
        elif len(commands) > _MOST_COMMANDS:
            lines.append(f"Nothing was done: a comment can hold {_MOST_COMMANDS} commands.")
        else:
            shown = sightings(comment)
            for verb, rest in commands:
                granted, text = grant(rest, comment, shown) if verb == "accept" else ([], "")
                acceptances += granted
                lines.append(text or (approve(rest) if verb == "approve" else f"That is no command. {USAGE}"))
        reply = _post(thread, Reply(to=comment_id, acceptances=acceptances), [*lines, holds] if acceptances else lines)
    return reply if allowed else None


def _post(thread: Thread, reply: Reply, paragraphs: list[str]) -> Reply:
    body = hide(reply) + "\n\n".join(prose(passage(text, 2000)) for text in paragraphs)
    if len(body.encode()) > LONGEST_BODY:
        return _post(thread, Reply(to=reply.to), ["Nothing was accepted: that is more than one reply can record."])
    thread.write(body)
    return reply


def acceptances_in(thread: Thread) -> list[Acceptance]:
    """Oldest first. A reply only says how much was accepted: the command must still stand, and be a writer's."""
    return [
        acceptance
        for _, reply in thread.records(Reply)
        for acceptance in reply.acceptances
        if (comment := thread.comments.get(acceptance.comment_id))
        and _asks_for(comment, acceptance)
        and thread.by_a_writer(comment)
    ]


def _asks_for(comment: Comment, acceptance: Acceptance) -> bool:
    names = [acceptance.target] if acceptance.target else []
    requests = [read_request(rest, names) for verb, rest in commands_in(comment.body) if verb == "accept"]
    asked = [(comment.author, *request) for request in requests]
    seen = acceptance.seen
    in_scope = not names or (list(seen.scenarios) == names and seen.fall is None and not seen.excused)
    return in_scope and (acceptance.by, acceptance.target, acceptance.reason) in asked
