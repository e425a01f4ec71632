"""Whole runs from scripted trials, through the real gate."""

import asyncio
from datetime import UTC, datetime

from agentci_core.acceptance.apply import accept
from agentci_core.acceptance.blockers import blockers_of
from agentci_core.acceptance.replies import ShownBlockers, grant
from agentci_core.acceptance.waivers import Waivers
from agentci_core.engine.results import decided_run
from agentci_core.engine.rounds import planned_trials
from agentci_core.gate.decision import decide
from agentci_core.gate.planner import Gate
from agentci_core.github.comments import Comment
from agentci_core.model.config import Policy
from agentci_core.model.run import ScenarioInfo
from tests.gate.playing import Script, trial
from tests.simulation.simulator import run_until_settled

BROKEN = Script([1] * 5, [0])
SHOWN_AT, LATER = datetime(2027, 1, 1, tzinfo=UTC), datetime(2027, 1, 2, tzinfo=UTC)
COMMENT = Comment.model_validate({"id": 1, "user": {"login": "ada"}, "created_at": LATER, "updated_at": LATER})


def play(*scripts, under=(), latency_ms=0, fingerprint="f", **policy):
    """The scenarios are called s0, s1 and so on. `under` are acceptances that the gate knows up front."""
    policy, by_name = Policy(**policy), {f"s{at}": script for at, script in enumerate(scripts)}
    scenarios = [script.subject(name) for name, script in by_name.items()]
    place = {"file": "scenarios.yml", "line": 1, "input": "", "fingerprint": fingerprint}
    infos = [
        ScenarioInfo(scenario_id=s.scenario_id, measures=s.measures, critical=s.critical, **place) for s in scenarios
    ]

    async def run_round(attempts):
        made = []
        for attempt in attempts:
            results = by_name[attempt.scenario_id].head
            one = trial(results[min(attempt.index, len(results) - 1)], attempt.scenario_id, "head", attempt.index)
            made.append(one.model_copy(update={"latency_ms": latency_ms, "repeat": attempt.repeat}))
        return made

    gate = Gate(scenarios, policy, waivers=Waivers.of(under, infos))
    trials = asyncio.run(run_until_settled(gate, run_round))
    fields = {"run_id": "run", "suite": "shop", "started_at": SHOWN_AT, "policy": policy.model_dump(mode="json")}
    run, needs_trials = accept(decided_run(decide(gate, planned_trials(trials)), infos, trials, {}, fields), under)
    assert not needs_trials, "a gate that knows the acceptances leaves nothing open"
    return run


def ask(run, words):
    return grant(words, COMMENT, [ShownBlockers(blockers_of(run), SHOWN_AT)])


def accepting(run, *targets):
    granted = [ask(run, f"{target} as intended") for target in targets]
    assert all(acceptances for acceptances, _ in granted), granted
    return [acceptance for acceptances, _ in granted for acceptance in acceptances]


def named(run, status):
    return [result.scenario_id for result in run.scenarios if result.status == status]
