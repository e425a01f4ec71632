"""Simulated months of scheduled runs, through the product's own watch and loop."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Literal

from agentci_core.drift.planner import DriftPlanner
from agentci_core.drift.reference import WatchState, align_with_suite, watch_thresholds
from agentci_core.drift.update_state import next_state
from agentci_core.model.config import Policy
from agentci_core.model.drift import Moment, WatchHistory
from tests.simulation import simulator
from tests.simulation.simulator import Agent

_START = datetime(2026, 1, 1, tzinfo=UTC)
Story = Literal["unchanged", "sudden", "creep", "one broken", "recovers", "half recovers"]


@dataclass(frozen=True)
class Month:
    """An agent's story. Each day has a commit, named by its number; the baseline is that of day 0."""

    agent: Agent
    story: Story = "unchanged"
    points: float = 10
    begins: int = 8
    """The first day that is worse. A creep loses one point a day from then on."""
    days: int = 30
    """How many days are watched, from the first that is worse."""
    size: int | None = None
    """Each month draws a suite of this many of the agent's scenarios."""
    runs_a_day: int = 1
    policy: Policy = field(default_factory=Policy)


@dataclass
class Outcome:
    found: float | None = None
    """On which day of the story the issue opened. 1 is the first day that is worse."""
    closed: float | None = None
    """How many days after that it closed."""
    spare: int = -1
    """How many of the reported commits came before the first that was worse. Negative if they leave that one out."""
    guessed: bool = False
    """Whether the likely commits begin with that one."""
    runs: float = 0
    """Agent runs a scenario in each scheduled run, until the issue opened."""
    later_runs: float = 0
    """The same, after it opened or, if it never did, from the second week on."""


def _story(month: Month, agent: Agent, random: Random) -> Callable[[float, bool], Agent]:
    """The agent on a day, given whether the issue has opened."""
    fallen = agent.lower_by(month.points)
    if month.story == "one broken":
        fallen = agent.with_rate(agent.a_reliable_scenario(random), 0)
    mended = {"recovers": agent, "half recovers": agent.lower_by(month.points / 2)}.get(month.story, fallen)

    def on(day: float, opened: bool) -> Agent:
        if month.story == "unchanged" or day < month.begins:
            return agent
        if month.story == "creep":
            return agent.lower_by(min(month.points, int(day - month.begins) + 1))
        return mended if opened else fallen

    return on


async def _play(month: Month, random: Random, follow: bool) -> Outcome:
    agent = month.agent.drawn(month.size, random) if month.size else month.agent
    on, scenarios = _story(month, agent, random), simulator.subjects(agent, simulator.baseline(agent, random))
    thresholds = watch_thresholds(month.policy, len(agent), 1 / month.runs_a_day)
    state = WatchState(WatchHistory(reference=Moment(at=_START, commit="0")), {})
    begins = 1 if month.story == "unchanged" else month.begins
    outcome = Outcome()
    before: list[float] = []
    after: list[float] = []
    for run in range(month.runs_a_day, (begins + 2 * month.days) * month.runs_a_day):
        day = run / month.runs_a_day
        age = day - begins + 1
        if age >= (outcome.found or 0) + month.days + 1:
            break
        now = Moment(at=_START + timedelta(days=day), commit=str(int(day)))
        planner = DriftPlanner(scenarios, align_with_suite(state, scenarios, state.tracks), thresholds, now)
        trials = await simulator.play(planner, {"head": on(day, outcome.found is not None).today(random)}, random)
        state = next_state(planner)
        (before if outcome.found is None else after).append(sum(map(len, trials.values())) / len(agent))
        if (alarm := state.history.alarm) and outcome.found is None:
            if age < 1:
                return await _play(month, random, follow)  # a false alarm, which other rows count
            drifts = [alarm.suite] if alarm.suite else alarm.scenarios.values()
            outcome.found, outcome.spare = age, begins - 1 - min(int(d.after.commit or 0) for d in drifts)
            outcome.guessed = min(int((d.likely_after or d.after).commit or 0) for d in drifts) == begins - 1
            if not follow:
                break
        elif not alarm and outcome.found is not None:
            outcome.closed = age - outcome.found
            break
    later = after or before[7 * month.runs_a_day :] or before
    return replace(outcome, runs=sum(before) / len(before), later_runs=sum(later) / len(later))


def simulate(month: Month, times: int, seed: int = 0, *, follow: bool = False) -> list[Outcome]:
    """With `follow`, an issue is watched for `days` more, or until it closes."""

    async def play_all() -> list[Outcome]:
        random = Random(seed)
        return [await _play(month, random, follow) for _ in range(times)]

    return asyncio.run(play_all())
