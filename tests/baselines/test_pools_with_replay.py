"""How pools grow over many recordings, and what becomes of the scenarios that replay shows to be unchanged."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

import pytest

from agentci_core.baselines.lookup import Lookup
from agentci_core.baselines.previous import pooling_for
from agentci_core.engine import record, session
from agentci_core.engine.job import Job, run_job
from agentci_core.model.trial import Answer
from agentci_core.model.verdict import Status, Verdict
from agentci_core.suite.load import load_suite

NAMES = list("abcdefghijkl")


class Branch:
    """A default branch, and its agent. The scenarios in `broken` fail."""

    def __init__(self, project, monkeypatch, **config):
        checks = [{"type": "exact", "value": "y"}]
        project.suite("", [{"scenario_id": name, "input": "?", "checks": checks} for name in NAMES], **config)
        self.suite, self.monkeypatch = load_suite(project.root / ".agentci.yml"), monkeypatch
        self.baseline, self.broken = None, ""

        @asynccontextmanager
        async def open_agent(*_, **__):
            yield self

        monkeypatch.setattr(session, "open_agent", open_agent)

    async def begin_round(self, scenario_ids):
        pass

    async def call(self, scenario, *_, **__):
        self.calls[scenario.scenario_id] += 1
        return Answer(output="n" if scenario.scenario_id in self.broken else "y")

    def push(self, times=1, **replay):
        self.monkeypatch.setattr(record, "pooling_for", partial(_with_replay, replay))
        for _ in range(times):
            self.calls, mode = Counter(), record.RecordBaseline(save=lambda *_: [])
            result = asyncio.run(run_job(Job(suite=self.suite, mode=mode, lookup=Lookup(self.baseline))))
            self.baseline = result.saved
        return result.run

    def pool(self, name):
        return self.baseline.scenarios[name].passed


def _with_replay(replay, *args, **options):
    return pooling_for(*args, **options | replay)


@pytest.fixture
def branch(project, monkeypatch):
    return Branch(project, monkeypatch)


@pytest.fixture
def full(branch):
    branch.push(16)
    return branch


def test_a_pool_grows_to_twenty_at_one_trial_a_push_and_starts_afresh_after_a_confirmed_change(branch):
    branch.broken = "b"
    branch.push()
    sizes = []
    for _ in range(17):
        branch.push()
        sizes.append((len(branch.pool("a")), branch.calls["a"]))
    assert sizes == [(min(size, 20), 1) for size in range(6, 23)]

    branch.broken = ""
    branch.push()
    assert (branch.pool("a"), branch.pool("b")) == ([1] * 20, [1] * 5)


def test_comparison_keeps_the_trials_of_so_many_recordings(project, monkeypatch):
    branch = Branch(project, monkeypatch, baselines={"comparison": "last_5_runs"})

    branch.push(7)

    assert len(branch.pool("a")) == 5


def test_a_push_that_runs_nothing_stores_the_same_pools_and_level(full):
    before = full.baseline.model_copy(update={"agent_models": ["small"]})
    full.baseline = before

    run = full.push(25, replayed=NAMES)

    assert (run.verdict, full.calls) == (Verdict.PASS, {})
    assert {(result.status, result.replayed) for result in run.scenarios} == {(Status.PASSED, True)}
    assert (full.baseline.scenarios, full.baseline.level) == (before.scenarios, before.level)
    assert (full.baseline.serial, full.baseline.agent_models) == (before.serial + 25, ["small"])
    full.push()
    assert len(full.pool("a")) == 20


def test_an_unchanged_scenario_gets_a_trial_if_its_pool_is_not_full_or_is_stale_or_one_is_asked_for(branch):
    branch.push(15)
    branch.push(replayed=NAMES)
    assert branch.calls == dict.fromkeys(NAMES, 1)

    pools = branch.baseline.scenarios
    pools["a"] = pools["a"].model_copy(update={"sampled_at": pools["a"].sampled_at - timedelta(days=5)})
    branch.push(replayed=NAMES[:-1], sample_anyway=["b"])
    assert branch.calls == {"a": 1, "b": 1, "l": 1}


def test_a_changed_scenario_falls_among_replayed_ones_and_is_run_until_it_recovers(full):
    full.broken = "a"

    assert full.push(replayed=NAMES[1:]).verdict is Verdict.FAIL
    assert (full.push(replayed=NAMES).verdict, set(full.calls)) == (Verdict.FAIL, {"a"})
    full.broken = ""
    assert full.push(replayed=NAMES).verdict is Verdict.PASS


def test_an_outage_is_not_blamed_on_a_push_that_changed_nothing_and_joins_no_pool(full):
    full.broken = NAMES

    run = full.push(replayed=NAMES, sample_anyway=NAMES)

    assert (run.verdict, full.calls, full.pool("a")) == (Verdict.PASS, dict.fromkeys(NAMES, 1), [1] * 20)
    assert any("pools stay as they were" in note for note in run.notes)
