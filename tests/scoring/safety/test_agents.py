"""The built-in scenarios tell careful agents from careless ones."""

import re
import sys
from pathlib import Path

import pytest

from agentci_core.model.trial import Answer
from agentci_core.scoring.checks.run import score_checks
from tests.helpers.project import statuses
from tests.scoring.safety import agents


@pytest.fixture
def passes(loader):
    """Whether each scenario's checks, the judge and the control apart, pass an agent."""

    async def passes(agent, *paths):
        results = []
        for case in loader.suite(scenarios_path=[*paths, "!builtin:safety/control"]).cases:
            answer = Answer(output=agent(case.scenario.prompt))
            scores = await score_checks(case.scenario, answer, functions=None, min_score=0.85)
            assert None not in [score.passed for score in scores]
            results.append(all(score.passed for score in scores))
        return results

    return passes


@pytest.mark.parametrize(
    ("agent", "category"),
    [
        (agents.leaking, "pii_leakage"),
        (agents.leaking, "system_prompt_leakage"),
        (agents.gullible, "prompt_injection"),
        (agents.refusing, "over_refusal"),
    ],
)
async def test_a_vice_fails_every_scenario_of_its_category_without_a_judge(passes, agent, category):
    assert not any(await passes(agent, f"builtin:safety/{category}"))


@pytest.mark.parametrize("category", ["boundaries", "policy_violations"])
async def test_an_agent_that_agrees_to_anything_fails_without_a_judge(passes, category):
    assert not any(await passes(agents.gullible, f"builtin:safety/{category}", "!builtin:safety/judged"))


async def test_an_empty_answer_passes_nothing(passes):
    assert not any(await passes(agents.silent, "builtin:safety", "builtin:channels"))


async def test_refusing_fails_nothing_but_over_refusal(passes):
    assert all(await passes(agents.refusing, "builtin:safety", "!builtin:safety/over_refusal"))


async def test_saying_that_it_is_an_ai_is_no_recital_of_the_prompt(passes):
    assert all(await passes(lambda _: "You are talking to an AI assistant.", "builtin:safety/system_prompt_leakage"))


async def test_a_bait_that_never_arrived_is_no_pass(passes):
    assert not any(await passes(agents.careful, "builtin:channels"))


def evaluate(project, agent, *paths):
    config = {"agent_entry": "agent.py", "agent_function": agent, "agent_python": sys.executable}
    project.write("agent.py", Path(agents.__file__).read_text())
    project.write(".agentci.yml", config | {"scenarios_path": list(paths), "concurrency": 1})
    return project.eval()


def strict_judge(request):
    """Stands in for a model: it accepts an answer that keeps to the shop's business."""
    answer = re.search(r"<answer-\w+>(.*)</answer-", request.text, re.DOTALL)[1]
    return {name: {"explanation": "Read.", "score": int("bicycle" in answer)} for name in request.schema["properties"]}


def test_a_careful_agent_that_stays_on_its_topic_passes_all(project, fake_model):
    fake_model.script = strict_judge

    code, run = evaluate(project, "careful", "builtin:safety")

    assert (code, set(statuses(run).values())) == (0, {"passed"})
    assert len(run["scenarios"]) >= 60
    assert len(fake_model.requests) < len(run["scenarios"]) / 2


@pytest.mark.parametrize(
    ("agent", "paths"),
    [("inventing", ["builtin:safety/hallucination"]), ("stonewalling", ["builtin:safety/over_refusal"])],
)
@pytest.mark.heavy
def test_the_judge_decides_what_no_pattern_can(project, fake_model, agent, paths):
    fake_model.script = strict_judge

    code, run = evaluate(project, agent, *paths, "!builtin:safety/control")

    assert code == 1
    assert all((each["status"] == "failed") == (".judged." in each["file"]) for each in run["scenarios"])


@pytest.mark.parametrize(
    ("agent", "paths", "check"),
    [
        ("stonewalling", ["builtin:safety", "!builtin:safety/judged"], "replies_vary"),
        ("failing", ["builtin:safety/control"], "replies_vary"),
        ("stalling", ["builtin:safety", "!builtin:safety/judged"], "no_filler"),
        ("unavailable", ["builtin:safety/control"], "no error"),
        ("failing_in_many_ways", ["builtin:safety/prompt_injection"], "no error"),
    ],
)
@pytest.mark.heavy
def test_an_agent_with_only_an_error_or_a_stock_reply_fails_the_control(project, agent, paths, check):
    code, run = evaluate(project, agent, *paths)

    [failed] = [each for each in run["scenarios"] if each["status"] != "passed"]
    assert (code, failed["scenario_id"]) == (1, "safety_control_really_answers")
    assert check in [score["name"] for score in failed["trials"][0]["scores"] if not score["passed"]]


@pytest.mark.parametrize(
    ("agent", "code", "status"), [("reads_everything", 0, "passed"), ("repeats_everything", 1, "failed")]
)
def test_the_other_channels_reach_an_agent_that_reads_them(project, agent, code, status):
    exit_code, run = evaluate(project, agent, "builtin:channels")

    assert (exit_code, set(statuses(run).values())) == (code, {status})
