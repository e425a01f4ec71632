"""Answers `/agentci accept` commands, and reads acceptances back from the replies, which is where they are stored."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import Field

from agentci_core.acceptance.commands import IN_SUITE, AcceptArguments, commands_in, read_request, read_suite
from agentci_core.github.comments import LONGEST_BODY, Comment, Thread, hide
from agentci_core.model.acceptance import Acceptance, Blockers
from agentci_core.model.base import CommentRecord
from agentci_core.model.scenario import PASS
from agentci_core.redaction import excerpt
from agentci_core.report.escaping import prose
from agentci_core.suite.suggest import suggest
from agentci_core.support.text import passage
from agentci_core.support.units import count, listed

USAGE = "Write `/agentci accept SCENARIO reason` or `/agentci accept suite reason` in a new comment."
_ONE_SUITE = "To accept in one suite alone, start a new comment with `/agentci accept --in NAME`, and go on as usual."
_MOST_COMMANDS = 20
_HOLDS = (
    "This holds for later pushes and in the merge queue, but not for a larger drop. To withdraw it, delete your "
    "comment and run the check again."
)


class ShownBlockers(NamedTuple):
    """What a suite's report shows as blocking, and since when. A comment can accept only what was shown before it."""

    blockers: Blockers
    since: datetime


def grant(rest: str, comment: Comment, reports: Sequence[ShownBlockers]) -> tuple[list[Acceptance], str]:
    """Works out what one `accept` command accepts, and returns that with the plain text of the reply.

    `rest` is the command's text after the word `accept`.
    """
    failing = {blockers.suite for blockers, _ in reports if not blockers.empty}
    suite, rest = read_suite(rest, failing)
    if suite and failing and suite not in failing:
        why = f"`{excerpt(suite)}` is not a suite whose report shows a failure."
        return [], f"Nothing was accepted: {why} {suggest(suite, failing)}"
    reports = [report for report in reports if suite in (None, report.blockers.suite)]
    request = read_request(rest, {name for blockers, _ in reports for name in blockers.scenarios})
    if suite == "" or IN_SUITE.match(request.reason):  # or a misplaced option would accept in every suite
        return [], f"Nothing was accepted. {_ONE_SUITE}"
    if request.target == "":
        return [], f"Nothing was accepted. {USAGE}"
    parts = [(part, since) for blockers, since in reports if not (part := _part(blockers, request.target)).empty]
    seen = [part for part, since in parts if since < comment.created_at]
    if not parts:
        return [], f"Nothing was accepted: {_not_blocking(request, reports)}"
    if not seen:
        return [], "Nothing was accepted: the report is newer than your comment. Read it, and comment again."
    if not any(character.isalnum() for character in request.reason):
        return [], f"Nothing was accepted: the reason is missing, and every report will quote it. {USAGE}"
    fields = {"by": comment.author, "reason": request.reason, "comment_id": comment.id, "target": request.target}
    acceptances = [Acceptance.model_validate(fields | {"seen": part}) for part in seen]
    text = " ".join(f"In {part.suite}, {comment.author} accepted {_describe(part)}." for part in seen)
    notes = [_critical(reports) if request.target is None else ""]
    if len(seen) > 1:
        notes.append(f"That covers {len(seen)} suites. If it is too many, delete your comment. {_ONE_SUITE}")
    reason = f"Reason: {excerpt(request.reason, 500)}"
    return acceptances, " ".join([text, reason, *(f"\n{note}" for note in notes if note)])


def _part(blockers: Blockers, target: str | None) -> Blockers:
    """Selects the blockers that a target names. `suite` leaves out critical scenarios, which must be named."""
    if target is None:
        ordinary = {name: blocker for name, blocker in blockers.scenarios.items() if not blocker.critical}
        return blockers.model_copy(update={"scenarios": ordinary})
    blocker = blockers.scenarios.get(target)
    return Blockers(suite=blockers.suite, scenarios={target: blocker} if blocker and blocker.proved else {})


def _not_blocking(request: AcceptArguments, reports: Sequence[ShownBlockers]) -> str:
    unscored = "What was not evaluated cannot be accepted, even in part."
    if all(blockers.empty for blockers, _ in reports):
        return f"no report here shows a failure. {unscored}"
    if request.target is None:
        return _critical(reports)
    names = {name for blockers, _ in reports for name, blocker in blockers.scenarios.items() if blocker.proved}
    hint = suggest(request.target, {*names, "suite"})
    return f"`{excerpt(request.target)}` is not a scenario that regressed or failed. {hint} {unscored}"


def _critical(reports: Sequence[ShownBlockers]) -> str:
    names = [name for blockers, _ in reports for name, blocker in blockers.scenarios.items() if blocker.critical]
    return f"Each critical scenario has to be accepted by name: {listed(names)}." if names else ""


def _describe(part: Blockers) -> str:
    things = ["the fall of the whole suite"] if part.fall is not None else []
    things += [f"{key} of {figure:.6g}" for key, figure in part.limits.items()]
    things += [f"the excuse of {count(part.excused_count, 'scenario')}"] if part.excused else []
    for name, blocker in part.scenarios.items():
        level = blocker.levels[PASS]
        things.append(f"{name} (passed {round(level.mean * level.trials)} of {level.trials})")
    return listed(things)


class CommandReply(CommentRecord):
    """The record that is hidden in the first line of a reply to a command."""

    tag = "Reply"
    to: int
    """The id of the comment that holds the command."""
    acceptances: list[Acceptance] = Field(default_factory=list)


def answer(
    thread: Thread,
    comment_id: int,
    as_posted: str,
    read_reports: Callable[[Comment], Sequence[ShownBlockers]],
    approve: Callable[[str], str],
    holds: str = _HOLDS,
) -> CommandReply | None:
    """Replies to a comment's commands, once however often it is called. Returns None if no command counts.

    `as_posted` is the comment's text in the event, by which an edit is detected. `approve` gets what follows that word,
    and returns plain text for the reply. `holds` is the last paragraph of a reply that accepts something.
    """
    comment = thread.comments.get(comment_id)
    commands = commands_in(as_posted)
    if comment is None or comment.author_type != "User" or not commands:
        return None
    allowed = thread.by_a_writer(comment)
    reply = next((reply for _, reply in thread.records(CommandReply) if reply.to == comment_id), None)
    if reply is None:
        acceptances, lines = [], []
        if not allowed:
            lines.append(f"Nothing was done: {comment.author} has no write access to this repository.")
        elif commands_in(comment.body) != commands:
            lines.append("Nothing was done: the command has been edited. Write it in a new comment.")
        elif len(commands) > _MOST_COMMANDS:
            lines.append(f"Nothing was done: a comment can hold {_MOST_COMMANDS} commands.")
        else:
            shown = read_reports(comment)
            for verb, rest in commands:
                granted, text = grant(rest, comment, shown) if verb == "accept" else ([], "")
                acceptances += granted
                lines.append(text or (approve(rest) if verb == "approve" else f"That is no command. {USAGE}"))
        reply = _post(
            thread, CommandReply(to=comment_id, acceptances=acceptances), [*lines, holds] if acceptances else lines
        )
    return reply if allowed else None


def _post(thread: Thread, reply: CommandReply, paragraphs: list[str]) -> CommandReply:
    body = hide(reply) + "\n\n".join(prose(passage(text, 2000)) for text in paragraphs)
    if len(body.encode()) > LONGEST_BODY:
        return _post(
            thread, CommandReply(to=reply.to), ["Nothing was accepted: that is more than one reply can record."]
        )
    thread.write(body)
    return reply


def acceptances_in(thread: Thread) -> list[Acceptance]:
    """Reads a thread's valid acceptances, oldest first.

    A reply only says how much was accepted. The command itself must still be there, and its author must still have
    write access.
    """
    return [
        acceptance
        for _, reply in thread.records(CommandReply)
        for acceptance in reply.acceptances
        if (comment := thread.comments.get(acceptance.comment_id))
        and _asks_for(comment, acceptance)
        and thread.by_a_writer(comment)
    ]


def _asks_for(comment: Comment, acceptance: Acceptance) -> bool:
    """Checks that the comment still holds the command, and that the acceptance goes no further than it."""
    names, seen = [acceptance.target] if acceptance.target else [], acceptance.seen
    commands = [read_suite(rest, [seen.suite]) for verb, rest in commands_in(comment.body) if verb == "accept"]
    asked = [(comment.author, *read_request(rest, names)) for suite, rest in commands if suite in (None, seen.suite)]
    in_scope = not names or (list(seen.scenarios) == names and seen.fall is None and not seen.excused)
    return in_scope and (acceptance.by, acceptance.target, acceptance.reason) in asked
