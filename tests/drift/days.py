"""Scheduled runs of a simulated agent, through the watch's own decisions."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random

from agentci_core.drift.findings import decide
from agentci_core.drift.planner import Watching
from agentci_core.drift.reference import Memory, accepted, aligned, watch_standard
from agentci_core.drift.update_state import conclude
from agentci_core.engine.rounds import planned_trials
from agentci_core.model.acceptance import Acceptance, Blocker, Blockers
from agentci_core.model.config import Policy
from agentci_core.model.drift import History, Moment
from benchmarks import simulation
from benchmarks.simulation import Agent

START = datetime(2026, 3, 1, tzinfo=UTC)


def broken(count, of=40):
    return Agent([0] * count + [1] * (of - count))


class Days:
    def __init__(self, agent, critical=(), **policy):
        self.random, self.day, self.policy, self.critical = Random(0), 0, Policy(**policy), critical
        self.memory = Memory(History(reference=self.now), {})
        self.push(agent)

    @property
    def now(self):
        commit = f"{self.day:02}" * 20
        return Moment(at=START + timedelta(days=self.day), commit=commit, url=f"https://github.test/runs/{self.day}")

    @property
    def alarm(self):
        return self.memory.history.alarm

    def push(self, agent):
        subjects = simulation.subjects(agent, simulation.baseline(agent, self.random))
        self.subjects = [replace(s, critical=s.scenario_id in self.critical) for s in subjects]

    def run(self, agent, times=1, edited=()):
        for _ in range(times):
            self.day += 1
            alike = self.memory.tracks.keys() & {s.scenario_id for s in self.subjects} - set(edited)
            standard = watch_standard(self.policy, len(agent))
            watching = Watching(self.subjects, aligned(self.memory, self.subjects, alike), standard, self.now)
            trials = asyncio.run(simulation.play(watching, {"head": agent}, self.random))
            self.memory, self.runs = conclude(watching), sum(map(len, trials.values())) / len(agent)
            self.decision = decide(watching, self.alarm, planned_trials(trials))
        return self.decision.verdict

    def accept(self, *names, suite=False):
        scenarios = {name: Blocker(definition="", levels={}) for name in names}
        seen = Blockers(suite="shop", scenarios=scenarios, fall={} if suite else None)
        acceptance = Acceptance(by="ada", reason="Intended.", comment_id=self.day, target=None, seen=seen)
        self.memory = accepted(self.memory, [acceptance], self.now)
