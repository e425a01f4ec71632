"""Scheduled runs of a simulated agent, through the watch's own decisions."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random

from agentci_core.drift.findings import decide
from agentci_core.drift.planner import DriftPlanner
from agentci_core.drift.reference import WatchState, align_with_suite, apply_acceptances, watch_thresholds
from agentci_core.drift.update_state import next_state
from agentci_core.engine.rounds import planned_trials
from agentci_core.model.acceptance import Acceptance, Blocker, Blockers
from agentci_core.model.config import Policy
from agentci_core.model.drift import Moment, WatchHistory
from tests.simulation import simulator
from tests.simulation.simulator import Agent

START = datetime(2026, 3, 1, tzinfo=UTC)


def broken(count, of=40):
    return Agent([0] * count + [1] * (of - count))


class Days:
    def __init__(self, agent, critical=(), **policy):
        self.random, self.day, self.policy, self.critical = Random(0), 0, Policy(**policy), critical
        self.state = WatchState(WatchHistory(reference=self.now), {})
        self.push(agent)

    @property
    def now(self):
        commit = f"{self.day:02}" * 20
        return Moment(at=START + timedelta(days=self.day), commit=commit, url=f"https://github.test/runs/{self.day}")

    @property
    def alarm(self):
        return self.state.history.alarm

    def push(self, agent):
        subjects = simulator.subjects(agent, simulator.baseline(agent, self.random))
        self.scenarios = [replace(s, critical=s.scenario_id in self.critical) for s in subjects]

    def run(self, agent, times=1, edited=()):
        for _ in range(times):
            self.day += 1
            alike = self.state.tracks.keys() & {s.scenario_id for s in self.scenarios} - set(edited)
            thresholds = watch_thresholds(self.policy, len(agent))
            planner = DriftPlanner(
                self.scenarios, align_with_suite(self.state, self.scenarios, alike), thresholds, self.now
            )
            trials = asyncio.run(simulator.play(planner, {"head": agent}, self.random))
            self.state, self.runs = next_state(planner), sum(map(len, trials.values())) / len(agent)
            self.decision = decide(planner, self.alarm, planned_trials(trials))
        return self.decision.verdict

    def accept(self, *names, suite=False):
        scenarios = {name: Blocker(definition="", levels={}) for name in names}
        seen = Blockers(suite="shop", scenarios=scenarios, fall={} if suite else None)
        acceptance = Acceptance(by="ada", reason="Intended.", comment_id=self.day, target=None, seen=seen)
        self.state = apply_acceptances(self.state, [acceptance], self.now)
