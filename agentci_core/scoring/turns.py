"""Presents each turn of a conversation as a scenario of its own, which agents, checks and judges can handle."""

from collections.abc import Sequence

from agentci_core.model.scenario import Message, Scenario, turn_measure
from agentci_core.model.trial import Exchange, Score


def so_far(scenario: Scenario, earlier: Sequence[Exchange], said: str) -> Scenario:
    """Returns the scenario at the point where the user has just `said` that."""
    messages = list(scenario.history)
    for exchange in earlier:
        messages += [
            Message(role="user", content=exchange.input),
            Message(role="assistant", content=exchange.answer.output),
        ]
    return scenario.model_copy(update={"conversation": [*messages, Message(role="user", content=said)]})


def at_turn(scenario: Scenario, transcript: Sequence[Exchange], number: int) -> Scenario:
    """Returns the scenario as the agent saw it in that turn, counted from 1."""
    return so_far(scenario, transcript[: number - 1], transcript[number - 1].input)


def of_turn(score: Score, number: int) -> Score:
    """Renames the score of a turn's own check or rubric, so that the gate can tell the turns apart."""
    return score.model_copy(update={"name": turn_measure(number, score.name), "turn": number})
