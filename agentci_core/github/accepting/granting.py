"""What one `accept` command gets, and the words of the reply. Pure."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from agentci_core.github.accepting.commands import Request, read_request
from agentci_core.github.thread import Comment
from agentci_core.model.acceptance import Acceptance, Blockers
from agentci_core.model.scenario import PASS
from agentci_core.redaction import excerpt
from agentci_core.report.units import count, listed
from agentci_core.suite.suggest import suggest

USAGE = "Write `/agentci accept SCENARIO reason` or `/agentci accept suite reason` in a new comment."


class Sighting(NamedTuple):
    """What a suite's report shows as blocking, and since when."""

    blockers: Blockers
    since: datetime


def grant(rest: str, comment: Comment, sightings: Sequence[Sighting]) -> tuple[list[Acceptance], str]:
    """`rest` is what follows `accept`. The text is plain."""
    names = {name for blockers, _ in sightings for name in blockers.scenarios}
    request = read_request(rest, names)
    if request.target == "":
        return [], f"Nothing was accepted. {USAGE}"
    parts = [(part, since) for blockers, since in sightings if not (part := _part(blockers, request.target)).empty]
    seen = [part for part, since in parts if since < comment.created_at]
    if not parts:
        return [], f"Nothing was accepted: {_not_blocking(request, sightings)}"
    if not seen:
        return [], "Nothing was accepted: the report is newer than your comment. Read it, and comment again."
    if not any(character.isalnum() for character in request.reason):
        return [], f"Nothing was accepted: the reason is missing, and every report will quote it. {USAGE}"
    fields = {"by": comment.author, "reason": request.reason, "comment_id": comment.id, "target": request.target}
    acceptances = [Acceptance.model_validate(fields | {"seen": part}) for part in seen]
    text = " ".join(f"In {part.suite}, {comment.author} accepted {_describe(part)}." for part in seen)
    left = _critical(sightings) if request.target is None else ""
    return acceptances, " ".join(filter(None, [text, f"Reason: {excerpt(request.reason, 500)}", left and f"\n{left}"]))


def _part(blockers: Blockers, target: str | None) -> Blockers:
    if target is None:
        ordinary = {name: blocker for name, blocker in blockers.scenarios.items() if not blocker.critical}
        return blockers.model_copy(update={"scenarios": ordinary})
    blocker = blockers.scenarios.get(target)
    return Blockers(suite=blockers.suite, scenarios={target: blocker} if blocker and blocker.proved else {})


def _not_blocking(request: Request, sightings: Sequence[Sighting]) -> str:
    unscored = "What was not evaluated cannot be accepted, even in part."
    if all(blockers.empty for blockers, _ in sightings):
        return f"no report here shows a failure. {unscored}"
    if request.target is None:
        return _critical(sightings)
    names = {name for blockers, _ in sightings for name, blocker in blockers.scenarios.items() if blocker.proved}
    hint = suggest(request.target, {*names, "suite"})
    return f"`{excerpt(request.target)}` is not a scenario that regressed or failed. {hint} {unscored}"


def _critical(sightings: Sequence[Sighting]) -> str:
    names = [name for blockers, _ in sightings for name, blocker in blockers.scenarios.items() if blocker.critical]
    return f"Each critical scenario has to be accepted by name: {listed(names)}." if names else ""


def _describe(part: Blockers) -> str:
    things = ["the fall of the whole suite"] if part.fall is not None else []
    things += [f"{key} of {figure:.6g}" for key, figure in part.limits.items()]
    things += [f"the excuse of {count(part.excused_count, 'scenario')}"] if part.excused else []
    for name, blocker in part.scenarios.items():
        level = blocker.levels[PASS]
        things.append(f"{name} (passed {round(level.mean * level.trials)} of {level.trials})")
    return listed(things)
