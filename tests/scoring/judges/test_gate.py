"""Judged scenarios through `agentci eval`."""

import pytest

from tests.helpers.project import statuses
from tests.scoring.judges.helpers import DOWN, ECHO, asked, grade, rubric, votes

PANEL = {"models": ["openai/a", "openai/b", "openai/c"]}


def judged(*inputs):
    return [{"scenario_id": text, "input": text, "rubric": rubric()} for text in inputs]


def record_then_reword(project):
    assert project.run("baseline", "record").returncode == 0
    project.write("agent.py", ECHO.rstrip() + " + '!'")


@pytest.mark.parametrize("reply", ["I cannot grade this.", '{"quality": {"score": NaN}}'], ids=["prose", "NaN"])
def test_one_bad_judge_reply_is_unscored_and_stays_out_of_the_other_cases_and_the_mean(project, fake_model, reply):
    project.suite(ECHO, judged("first", "cursed", "last"), judges={"models": ["openai/a"]})
    fake_model.script = lambda request: reply if "cursed" in request.text else grade(request, 0.9)

    code, run = project.eval()

    assert (code, run["score"]) == (3, pytest.approx(0.9))
    assert statuses(run) == {"first": "passed", "cursed": "unscored", "last": "passed"}


@pytest.mark.parametrize("judges", [PANEL | {"screen_model": "openai/s", "fallbacks": ["openai/f"]}, {}])
def test_a_fork_without_keys_is_unscored_without_a_request(project, fake_model, judges):
    project.suite(ECHO, judged("refund"), judges=judges)
    code, run = project.eval(env={"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""})
    assert (code, statuses(run), asked(fake_model)) == (3, {"refund": "unscored"}, [])
    assert "OPENAI_API_KEY" in run["scenarios"][0]["reason"]
    assert run["usage"]["agent_runs"] == 0


def test_a_rerun_with_unchanged_answers_makes_no_call(project, fake_model):
    scenarios = judged(*(f"s{number}" for number in range(12)))
    checks = [{"type": "task_completion"}, {"type": "embedding_similarity", "value": "x", "negate": True}]
    project.suite(ECHO, scenarios, checks=checks, judges=PANEL | {"screen_model": "openai/s"})
    assert project.eval()[0] == 0
    fake_model.requests.clear()

    code, run = project.eval()

    assert (code, run["usage"]["judge_calls"], fake_model.requests) == (0, 0, [])


def test_one_unlucky_judgement_is_revoted_and_only_the_suspect_costs_more(project, fake_model):
    project.suite(ECHO, judged("unlucky", *(f"steady{n}" for n in range(9))), judges={"models": ["openai/a"]})
    flukes = [0]
    fake_model.script = lambda request: grade(request, flukes.pop() if flukes and "unlucky" in request.text else 1)

    code, run = project.eval()

    repeated = {s["scenario_id"]: len(s["trials"]) - 1 for s in run["scenarios"] if len(s["trials"]) > 1}
    assert (code, list(repeated)) == (0, ["unlucky"])
    assert len(fake_model.requests) == 10 + repeated["unlucky"]


@pytest.mark.heavy
def test_a_weak_screen_cannot_turn_a_regression_green(project, fake_model):
    project.suite(ECHO, judged("fine", "broken"), judges=PANEL | {"screen_model": "openai/s"})
    record_then_reword(project)
    assert "s" not in asked(fake_model)
    fake_model.script = lambda request: grade(request, float(request.model == "s" or "broken" not in request.text))

    code, run = project.eval()

    assert (code, statuses(run)) == (1, {"fine": "passed", "broken": "regressed"})
    assert any("openai/s was dropped" in note for note in run["notes"])


def test_a_harsh_fallback_neither_proves_a_regression_nor_rules_one_out(project, fake_model):
    project.suite(ECHO, judged("refund"), judges={"models": ["openai/a"], "fallbacks": ["openai/f"]})
    record_then_reword(project)
    fake_model.script = votes(a=DOWN, f=0.86)
    code, run = project.eval()
    assert (code, run["scenarios"][0]["trials"][0]["scores"][0]["stand_in"]) == (3, "fallback")


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"type": "context_recall"}, "Give the scenario `expected`"),
        ({"type": "embedding_similarity"}, "no text to compare"),
        ({"type": "llm_judge", "prompt": " "}, "`prompt` is empty"),
        ({"type": "faithfulness", "threshold": 0}, "more than 0"),
    ],
)
def test_a_check_that_could_not_work_is_a_load_error(project, check, message):
    project.suite(ECHO, [{"input": "Hi", "checks": [check]}])
    result = project.run("eval")
    assert result.returncode == 2
    assert message in result.stderr
