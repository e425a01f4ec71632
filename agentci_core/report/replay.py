"""Words what replay showed: how much was spared, and what the model saw differently. All of it is inert text."""

from collections import defaultdict
from typing import NamedTuple

from agentci_core.model.replay import Difference, DifferenceKind
from agentci_core.model.run import Run, ScenarioResult
from agentci_core.support.text import one_line, short_id
from agentci_core.support.units import count, listed

TITLE = "What changed for the model"
_MOST_GROUPS = 5
_WHY = {
    DifferenceKind.REQUEST: "A request differs in {}",
    DifferenceKind.EXTRA_CALL: "The agent makes an extra model call",
    DifferenceKind.MISSING_CALL: "The agent makes fewer model calls",
    DifferenceKind.UNSEEN: "The agent's model calls were not all seen",
    DifferenceKind.ANSWER: "The requests are the same, but not {}",
    DifferenceKind.SCORE: "The answer is the same, but not {}",
    DifferenceKind.LATENCY: "The answer is the same, but not {}",
    DifferenceKind.DAMAGED: "The recording is damaged",
}


class SharedDifference(NamedTuple):
    """One reason why scenarios ran live."""

    title: str
    lines: list[str]
    """One scenario's changed lines, each after a minus or a plus sign."""


def replay_summary(run: Run) -> str | None:
    """Says how many scenarios needed no live trial, or returns None if nothing was replayed."""
    if run.kind != "eval" or run.shard or not any(result.replays for result in run.scenarios):
        return None
    spared, total = sum(result.replayed for result in run.scenarios), len(run.scenarios)
    if spared < total:
        return f"Replay: {spared:,} of {count(total, 'scenario')} unchanged, and {total - spared:,} left to run live."
    free = not (run.usage.model_calls or run.usage.judge_calls)
    return f"Replay: no request and no answer changed{', so no model was called' if free else ''}."


def first_difference(result: ScenarioResult) -> Difference | None:
    """Gives the reason why a scenario's replay did not settle it."""
    return next((replay.difference for replay in result.replays if replay.difference and not replay.repeat), None)


def describe_difference(difference: Difference) -> str:
    return one_line(_WHY[difference.kind].format(difference.field or "one of its fields"))


def signed_lines(difference: Difference) -> list[str]:
    sides = (("-", difference.removed), ("+", difference.added))
    return [f"{sign} {one_line(line, 500)}" for sign, lines in sides for line in lines if line.strip()]


def shared_differences(run: Run) -> list[SharedDifference]:
    """Groups the scenarios by their first difference, with the groups of failing scenarios first."""
    groups: dict[str, list[tuple[ScenarioResult, Difference]]] = defaultdict(list)
    for result in run.scenarios if run.kind == "eval" else ():
        if not result.replayed and (difference := first_difference(result)):
            groups[describe_difference(difference)].append((result, difference))
    ranked = sorted(groups.items(), key=lambda item: (not any(r.status.fails for r, _ in item[1]), -len(item[1])))
    found: list[SharedDifference] = []
    for why, members in ranked[:_MOST_GROUPS]:
        members.sort(key=lambda member: not member[1].tracked)
        names, example = [short_id(result.scenario_id, 60) for result, _ in members], members[0][1]
        hint = (
            " Add `--against REF` to see the lines."
            if example.kind is DifferenceKind.REQUEST and not run.against
            else ""
        )
        title = f"{why}: {listed(names, 3)}.{hint if not found else ''}"
        found.append(SharedDifference(title, signed_lines(example) if example.tracked else []))
    return found
