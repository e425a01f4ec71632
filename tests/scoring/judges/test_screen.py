import asyncio
import json

import pytest

from agentci_core.scoring.judges.checks import EmbeddingSimilarity, LlmJudge
from agentci_core.scoring.judges.screen import audit_size
from tests.helpers.parts import outside_data
from tests.scoring.judges.helpers import DOWN, ECHO, asked, check, grade, judging, rubric, scenario, score, votes


async def run_suite(judges, answers):
    """The rubric's score for each answer, after the audit."""
    cases = [scenario(f"s{number}") for number in range(len(answers))]
    first = await asyncio.gather(*(score(judges, case, text) for case, text in zip(cases, answers, strict=True)))
    final = {case.scenario_id: scores for case, scores in zip(cases, first, strict=True)} | await judges.audit()
    return [scores[-1] for scores in final.values()]


@pytest.mark.parametrize(
    ("given", "settings", "settled"),
    [
        ([1, 0.95], {}, True),
        ([1, 0.94], {}, False),
        ([0, 1], {}, False),
        (DOWN, {}, False),
        ([0.9, 0.9], {"min_effect": 0.2}, True),
        ([1, 0.97], {"min_score": 0.99}, False),
    ],
)
async def test_the_screen_settles_clear_passes_and_fails_nothing(fake_model, given, settings, settled):
    fake_model.script = votes(s=given, a=1)
    async with judging(screen_model="s", baselines=settings) as judges:
        scores = await score(judges, scenario(checks=[check(LlmJudge, prompt="Polite")], rubric=rubric()))

    assert [(s.passed, s.stand_in) for s in scores] == [(True, "screen" if settled else None)] * 2
    assert asked(fake_model) == (["s"] if settled else ["a", "s"])


async def test_the_screen_is_not_asked_where_it_is_not_allowed(fake_model):
    async with judging(screen_model="s") as judges:
        await score(judges, allow_screen=False)
        assert await judges.audit() == {}
    assert asked(fake_model) == ["a"]


async def test_a_sound_screen_is_audited_once_on_a_sample_that_a_rerun_repeats(fake_model, tmp_path):
    for _ in range(2):
        async with judging(screen_model="s", cache=tmp_path) as judges:
            scores = await run_suite(judges, ["Good."] * 60)
            assert await judges.audit() == {}
        assert [s.stand_in for s in scores].count(None) == 10
        assert asked(fake_model) == ["a"] * 10 + ["s"] * 60
        assert judges.notes == []


@pytest.mark.parametrize(("panel", "value"), [(0.2, 0.2), (0.86, 0.86), (DOWN, None)])
async def test_a_screen_that_its_audit_does_not_bear_out_is_dropped(fake_model, panel, value):
    fake_model.script = votes(s=1, a=panel)
    async with judging(screen_model="s") as judges:
        scores = await run_suite(judges, ["Bad."] * 20)
        await score(judges, scenario("later"))

    assert {(s.value, s.stand_in) for s in scores} == {(value, None)}
    assert asked(fake_model).count("s") == 20
    assert "The screen openai/s was dropped" in judges.notes[-1]


async def test_a_fallback_cannot_vouch_for_the_screen(fake_model):
    fake_model.script = votes(s=1, a=DOWN, f=1)
    async with judging(screen_model="s", fallbacks=["f"]) as judges:
        scores = await run_suite(judges, ["Good."] * 12)
    assert {s.stand_in for s in scores} == {"fallback"}


async def test_a_screen_that_audits_itself_is_asked_afresh(fake_model, tmp_path):
    fake_model.replies({"quality": {"score": 1}}, {"quality": {"score": 0}})
    async with judging(screen_model="a", cache=tmp_path) as judges:
        [result] = await run_suite(judges, ["Bad."])
    assert result.value == 0


async def test_an_audit_hands_back_all_of_a_trials_judged_scores(fake_model):
    case = scenario(checks=[check(EmbeddingSimilarity, value="Refund started.")], rubric=rubric())
    async with judging(screen_model="s") as judges:
        await score(judges, case)
        replaced = await judges.audit()
    assert [(s.name, s.stand_in) for s in replaced["refund"]] == [("embedding_similarity", None), ("rubric", None)]


@pytest.mark.parametrize(
    ("given", "count", "audited"),
    [({"s": 0.9, "a": 0.1}, 1, 18), ({"s": 0.1, "a": 0.9}, 2, 8), ({"s": 0.1, "a": 0.9}, 3, 18)],
)
async def test_errors_in_what_the_screen_left_to_the_panel_widen_the_audit(fake_model, given, count, audited):
    fake_model.script = lambda request: grade(request, given[request.model] if "Odd." in request.text else 1)
    async with judging(screen_model="s") as judges:
        scores = await run_suite(judges, ["Odd."] * count + ["Good."] * 18)
    assert [s.stand_in for s in scores[count:]].count(None) == audited
    assert judges.notes == []


def test_small_suites_are_audited_in_full_and_large_ones_up_to_a_limit():
    assert [audit_size(n, suspected=False) for n in (3, 8, 40, 90, 360, 9000)] == [3, 8, 8, 15, 60, 60]


async def test_llmbars_weak_screen_passes_no_worse_answer_in_the_end(fake_model):
    rows = [json.loads(line) for line in outside_data("judged/llmbar.jsonl").read_text().splitlines()][:100]
    sides = [(row["human_label"] - 1) ^ (number % 10 == 0) for number, row in enumerate(rows)]

    def script(request):
        number = int(request.text.split("#")[1])
        rating = min(1, rows[number]["judge_ratings"]["ChatGPT"][sides[number]] / 9)
        return grade(request, rating if request.model == "s" else float(number % 10 != 0))

    fake_model.script = script
    async with judging(screen_model="s") as judges:
        scores = await run_suite(judges, [f"#{number}#" for number in range(100)])

    assert [s.passed for s in scores] == [number % 10 != 0 for number in range(100)]
    assert "dropped" in judges.notes[0]


def test_scenarios_that_run_first_go_to_the_panel_since_a_later_audit_could_not_take_their_scores_back(
    project, fake_model
):
    names = [("first", at) for at in range(30)] + [("later", at) for at in range(30)]
    scenarios = [{"input": f"{tag} {at}", "tags": [tag], "rubric": rubric()} for tag, at in names]
    judges = {"models": ["openai/panel"], "screen_model": "openai/screen"}
    project.suite(ECHO, scenarios, judges=judges, run_first=["first"])
    fake_model.script = lambda request: grade(
        request, 0.87 if request.model == "panel" and "later " in request.text else 1
    )

    code, run = project.eval()

    assert code == 0 and any("was dropped" in note for note in run["notes"])
    assert not any(result["trials"][0]["scores"][0]["stand_in"] for result in run["scenarios"])
