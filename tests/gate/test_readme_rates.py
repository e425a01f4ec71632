"""Checks the README's error rates on simulated agents, with no outside data.

A scenario never passes, always passes, or passes at a rate drawn from a beta distribution. The three counts and the
beta's parameters (by maximum likelihood) were fitted to the recorded trials of the README's two agents.

Each bound lies about three standard errors beyond the rate that these agents have, so that a change which only draws
other random numbers passes.
"""

from dataclasses import dataclass
from random import Random

import pytest

from tests.simulation.pull_requests import Cell, measure
from tests.simulation.simulator import Agent

pytestmark = pytest.mark.heavy


def drawn_agent(never, always, flaky, beta):
    random = Random(0)
    return Agent([0] * never + [1] * always + [random.betavariate(*beta) for _ in range(flaky)])


@dataclass
class Bounds:
    agent: Agent
    most_runs: float
    """Agent runs a scenario, on an unchanged agent."""
    least_caught: float
    """The share of pull requests that are blocked when the suite is 10 points worse."""


MOST_FALSE_ALARMS = 0.008
AGENTS = {
    "like Terminal-Bench": Bounds(drawn_agent(28, 28, 24, beta=(1.6, 1.6)), most_runs=1.38, least_caught=0.96),
    "like tau-bench": Bounds(drawn_agent(14, 10, 26, beta=(3.1, 4.1)), most_runs=1.45, least_caught=0.74),
}
each_agent = pytest.mark.parametrize("bounds", AGENTS.values(), ids=AGENTS)


@each_agent
def test_an_unchanged_agent_is_rarely_blocked_and_takes_few_runs(bounds):
    rates = measure(Cell(bounds.agent), 2000)

    assert rates.not_green <= MOST_FALSE_ALARMS
    assert rates.runs <= bounds.most_runs


@each_agent
def test_the_rule_any_scenario_got_worse_nearly_always_blocks_it(bounds):
    assert measure(Cell(bounds.agent, rule="any scenario worse"), 200).not_green >= 0.99


@each_agent
def test_a_broken_reliable_scenario_is_blocked_and_named(bounds):
    rates = measure(Cell(bounds.agent, reliable_falls_to=0), 200)

    assert min(rates.red, rates.named) >= 0.99


@each_agent
def test_a_suite_that_is_ten_points_worse_is_blocked(bounds):
    assert measure(Cell(bounds.agent, points_lower=10), 500).red >= bounds.least_caught
