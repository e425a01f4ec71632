"""Simulated agents, put through the product's own planner of experiments."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from agentci_core.gate.experiment import DEFAULT_MARGIN, ExperimentPlanner, Standing
from agentci_core.model.config import Policy
from tests.simulation.simulator import Agent


class Played(NamedTuple):
    standings: list[Standing]
    """Of the variants after the first."""
    trials: list[int]
    """How many each variant got, the first included."""
    trials_to_find: int
    """All variants' trials until one was first called better or worse, or else until the end."""

    @property
    def findings(self) -> list[str]:
        return [standing.finding for standing in self.standings]

    @property
    def names_a_winner(self) -> bool:
        """Calling a variant worse makes the first a winner, so that counts too."""
        return not {"better", "worse"}.isdisjoint(self.findings)


def play(agents: Sequence[Agent], random: Random, margin: float = DEFAULT_MARGIN) -> Played:
    planned = {str(at): 1 for at in range(len(agents[0]))}
    planner = ExperimentPlanner(len(agents), planned, margin=margin, max_runs=Policy().max_runs, random=random)
    played = Played([], [0] * len(agents), 0)
    while wanted := planner.next_round():
        outcomes = {
            (variant, name): [bool(agents[variant].score(int(name), random)) for _ in range(count)]
            for variant in wanted.variants
            for name, count in wanted.trials.items()
        }
        planner.record(wanted, outcomes)
        size = sum(wanted.trials.values())
        trials = [count + size * (variant in wanted.variants) for variant, count in enumerate(played.trials)]
        standings = [planner.standing(variant) for variant in range(1, len(agents))]
        played = Played(standings, trials, played.trials_to_find if played.names_a_winner else sum(trials))
    return played


def play_many(agents: Sequence[Agent], times: int, margin: float = DEFAULT_MARGIN, seed: int = 0) -> list[Played]:
    random = Random(seed)
    return [play(agents, random, margin) for _ in range(times)]
