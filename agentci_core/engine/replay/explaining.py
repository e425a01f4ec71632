"""Finds the lines that the model saw differently. The store has no prompts, so the base commit is replayed for them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from agentci_core.agents.agent import Agent
from agentci_core.agents.interception import ModelCall
from agentci_core.engine.replay.replayer import Replayer, Subject
from agentci_core.model.replay import DifferenceKind
from agentci_core.model.trial import Trial
from agentci_core.redaction import excerpt
from agentci_core.replay.changes import TOOL_RESULT, changed_lines
from agentci_core.replay.player import TrialPlayer
from agentci_core.replay.quoting import TrackedText
from agentci_core.replay.request import embeds
from agentci_core.support.errors import AgentCIError
from agentci_core.support.git import Repo

_MOST_EXPLAINED = 5
_MOST_LINES = 8
_LONGEST_LINE = 400


async def explain_differences(replayer: Replayer, subjects: Sequence[Subject], repo: Repo) -> None:
    """Adds the changed lines to one logged replay for each part of a request that differs. It calls no model.

    Call it after the last round, so that nothing which the base leaves behind can reach a trial.
    """
    session = replayer.session
    if not (examples := _examples(replayer, subjects)):
        return
    code = await session.opened_code()
    if not (code.base and (base := await code.base.agent())):
        return
    since = code.base.commit
    tracked = cache(lambda: TrackedText(repo, since))
    for subject, replay in examples:
        assert replay.difference
        with suppress(AgentCIError):  # the verdict stands without the lines
            old, new = [await _play(replayer, agent, subject, replay) for agent in (base, code.agent)]
            if not (pair := _differing_requests(old, new)):
                continue
            field, *sides = changed_lines(*pair, replayer.context.masks)
            lines = [[excerpt(line, _LONGEST_LINE) for line in side[:_MOST_LINES]] for side in sides]
            quotable = [[tracked().quotable(line) for line in side] for side in lines]
            # A run holds its tools' results anyway. Any other text that is not tracked stays out of it.
            removed, added = lines if field.startswith(TOOL_RESULT) else quotable
            update = {"removed": removed, "added": added, "tracked": [removed, added] == quotable}
            if field == replay.difference.field or replay.difference.field.startswith("the list of"):
                difference = replay.difference.model_copy(update=update)
                session.log.append(replay.model_copy(update={"difference": difference}))


def _examples(replayer: Replayer, subjects: Sequence[Subject]) -> list[tuple[Subject, Trial]]:
    """Picks one replay for each field that differs, and prefers the scenarios that then failed most."""
    trials, by_field = replayer.session.log.trials, dict[str, tuple[Subject, Trial]]()

    def failures(subject: Subject) -> int:
        return sum(trial.passed is False for trial in trials.get((subject.name, "head"), ()))

    for subject in sorted((s for s in subjects if not replayer.unchanged(s.name)), key=failures, reverse=True):
        for replay in trials.get((subject.name, "replay"), ())[: len(subject.recordings)]:
            if replay.difference and replay.difference.kind is DifferenceKind.REQUEST:
                by_field.setdefault(replay.difference.field, (subject, replay))
    return list(by_field.values())[:_MOST_EXPLAINED]


async def _play(replayer: Replayer, agent: Agent, subject: Subject, replay: Trial) -> TrialPlayer:
    runner = replayer.session.runner
    scenario = runner.scenarios[subject.name]
    player = TrialPlayer(replayer.context, scenario, subject.recordings[replay.index], may_go_live=False)
    await agent.begin_round([subject.name])
    await runner.meter.replay_uncounted(agent, scenario, player)
    return player


def _differing_requests(base: TrialPlayer, head: TrialPlayer) -> tuple[ModelCall, ModelCall] | None:
    """Gives the base's request that stands where the head's first differed, and the head's.

    Embedding calls are counted apart from the others, since a process may have some of them cached.
    """
    if not (head.difference and head.difference.call and head.difference.call <= len(head.requests)):
        return None
    *earlier, new = head.requests[: head.difference.call]
    at = sum(embeds(call) == embeds(new) for call in earlier)
    alike = [call for call in base.requests if embeds(call) == embeds(new)]
    return (alike[at], new) if at < len(alike) else None
