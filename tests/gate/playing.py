"""Plays scripted trials through the gate and the loop."""

import asyncio
from dataclasses import dataclass
from functools import cache

from agentci_core.gate.decision import decide
from agentci_core.gate.planner import Gate
from agentci_core.gate.samples import Samples, ScenarioState
from agentci_core.gate.scenario_rules import BaseUse
from agentci_core.model.config import Policy
from agentci_core.model.trial import Answer, Score
from agentci_core.scoring.scorer import make_trial
from tests.simulation.simulator import run_until_settled

CRASH, OTHER_CRASH, DOWN = "crash", "another crash", "down"


def trial(result, scenario_id="", side="head", index=0, paired=False):
    """A result is CRASH, DOWN, a Score, one check's value, or a tuple with a value for each check."""
    identity = {"scenario_id": scenario_id, "side": side, "index": index, "paired": paired}
    if result in (CRASH, OTHER_CRASH, DOWN):
        return make_trial(Answer(outcome="unavailable" if result == DOWN else "crashed", error=result), [], **identity)
    scores = [
        value if isinstance(value, Score) else Score(name=f"c{at}", value=value, passed=value >= 0.85)
        for at, value in enumerate(result if isinstance(result, tuple) else (result,))
    ]
    return make_trial(Answer(), scores, **identity)


@dataclass
class Script:
    """The last result of `head` or `base` repeats for ever. A float is a graded score, an int a pass or a failure."""

    stored: list
    head: list
    base: list | None = None
    critical: bool = False
    run_first: bool = False
    outdated: bool = False
    earlier: list | None = None
    more: dict | None = None
    """Further fields of the subject."""

    def subject(self, name):
        sample = next((each for each in (*self.stored, *self.head) if not isinstance(each, str)), 1)
        values = sample if isinstance(sample, tuple) else (sample,)
        measures = {f"c{at}": not isinstance(value, int) for at, value in enumerate(values)}
        flags = {"critical": self.critical, "run_first": self.run_first, "outdated": self.outdated}
        stored, earlier = _samples(tuple(self.stored), tuple(measures)), _samples(tuple(self.earlier or ()), ())
        flags |= {"earlier": earlier, "passes_at_level": 2 * stored.passes > stored.size}
        return ScenarioState(name, measures, stored, **flags | (self.more or {}))


@cache
def _samples(results, names):
    return Samples.of_trials(map(trial, results), names)


def steady(count):
    return [Script([1] * 5, [1], [1]) for _ in range(count)]


class Played:
    def __init__(self, *scripts, use=None, whole=True, blocked=None, **policy):
        use = use or (BaseUse.ON_DOUBT if scripts[0].base else BaseUse.NEVER)
        scenarios = [script.subject(str(at)) for at, script in enumerate(scripts)]
        gate = Gate(scenarios, Policy(**policy), use, whole=whole, blocked=blocked)
        self.rounds = 0

        async def run_round(attempts):
            self.rounds, self.last_round = self.rounds + 1, attempts
            made = []
            for attempt in attempts:
                results = getattr(scripts[int(attempt.scenario_id)], attempt.side)
                result = results[min(attempt.index, len(results) - 1)]
                made.append(trial(result, attempt.scenario_id, attempt.side, attempt.index, attempt.paired))
            return made

        self.trials = asyncio.run(run_until_settled(gate, run_round))
        decision = decide(gate)
        self.verdict, self.findings, self.overall = decision.verdict, decision.findings, decision.overall
        self.first = self.findings[0]
        self.runs = sum(map(len, self.trials.values()))

    def count(self, scenario, side="head"):
        return len(self.trials.get((str(scenario), side), ()))
