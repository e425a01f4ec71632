"""Links the spans of a trace to their parents, and refuses a trace whose nesting cannot be told."""

from agentci_core.authoring.traces.spans import INNER, WHOLE_TRACE, Span
from agentci_core.authoring.traces.steps import Step


class UnknownParentsError(ValueError):
    """Without the nesting, a router's output could pass for the answer, and a tool's own calls for the agent's."""


def top_steps(spans: list[Span]) -> list[Step]:
    """Returns the steps that have no parent in the export, each with its children. `spans` are oldest first."""
    steps = {span.id: Step(span) for span in spans}
    roots: list[Step] = []
    for step in steps.values():
        parent = steps.get(step.span.parent or WHOLE_TRACE)
        (parent.children if parent and parent is not step else roots).append(step)
    tops = steps[WHOLE_TRACE].children if WHOLE_TRACE in steps else roots
    if any(INNER in step.span.attributes for step in roots) or _lost_their_parents(tops):
        raise UnknownParentsError
    return roots


def _lost_their_parents(tops: list[Step]) -> bool:
    """Checks whether steps stand side by side only because the field that links them was missing or not read."""
    if len(tops) < 2:
        return False
    tops = [top for top in tops if any(step.kind not in (None, "aside") for step in (top, *top.below()))]
    parents = {top.span.parent for top in tops}
    if len(tops) < 2 or (len(parents) == 1 and "" not in parents):
        return False
    if not all(top.span.start and (top.span.end or top.kind not in ("agent", "chain")) for top in tops):
        return True
    # Log records have no name and never name a parent. For spans, one that runs within another shows a lost link.
    enclosing_until = 0
    for top in (top for top in tops if top.span.name and not top.span.parent):
        if max(top.span.start + 1, top.span.end) <= enclosing_until:
            return True
        if top.kind in ("agent", "chain", "tool"):
            enclosing_until = max(enclosing_until, top.span.end)
    return False
