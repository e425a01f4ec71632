from itertools import permutations

import pytest

from agentci_core.llm.choice import NO_JUDGE
from tests.scoring.judges.helpers import DOWN, asked, judge_once, judging, rubric, scenario, score, votes

ABC = ["a", "b", "c"]


async def test_the_score_is_the_weighted_mean_of_each_criterions_median(fake_model):
    fake_model.script = votes(a=[1, 0.2], b=[0.9, 1], c=[0.8, 0.6])
    case = scenario(rubric={"criteria": [{"name": "policy", "weight": 3}, {"name": "tone"}]})

    async with judging(models=ABC, temperature=0.3) as judges:
        [result] = await score(judges, case)

    assert [criterion.score for criterion in result.criteria] == [0.9, 0.6]
    assert (result.value, result.passed, result.agreement) == (0.825, False, 0.2)
    assert result.judges == ["openai/a", "openai/b", "openai/c"]
    assert "tiebreaker_model" in judges.notes[0]
    assert {request.temperature for request in fake_model.requests} == {0.3}


@pytest.mark.parametrize("threshold", [0.7, 0.85, 0.95])
async def test_a_score_exactly_at_the_threshold_passes(fake_model, threshold):
    fake_model.script = votes(a=threshold)
    for weights in ([1, 1, 1], [0.1, 0.2, 0.3], [0.4, 0.35, 0.25]):
        criteria = [{"name": f"c{weight}{n}", "weight": weight} for n, weight in enumerate(weights)]
        [result] = await judge_once(scenario(rubric={"criteria": criteria}), baselines={"min_score": threshold})
        assert (result.value, result.passed, result.threshold) == (threshold, True, threshold)


@pytest.mark.parametrize(("second", "heard", "value"), [([1, 0.9], "ab", 0.95), ([1, 1], "abc", 0.95)])
async def test_a_judge_is_skipped_only_when_every_median_is_fixed(fake_model, second, heard, value):
    fake_model.script = votes(a=[1, 0.9], b=second, c=0)
    [result] = await judge_once(scenario(rubric=rubric("policy", "tone")), models=ABC)
    assert (asked(fake_model), result.value) == (list(heard), value)


@pytest.mark.parametrize(
    ("third", "ija_threshold", "heard", "value"),
    [([0.9, 0.7], 0.7, "abc", 0.9), ([0.9, 0.6], 0.7, "abct", 0.85), ([0.9, 0.6], 0.5, "abc", 0.9)],
)
async def test_an_extra_vote_is_spent_only_on_a_split_criterion(fake_model, third, ija_threshold, heard, value):
    fake_model.script = votes(a=[0.9, 1], b=[0.9, 0.9], c=third, t=[0.9, 0.7])
    case = scenario(rubric=rubric("policy", "tone"))
    [result] = await judge_once(case, models=ABC, tiebreaker_model="t", ija_threshold=ija_threshold)
    assert (asked(fake_model), result.value) == (list(heard), value)


@pytest.mark.parametrize(
    ("given", "settings", "outcome"),
    [
        ((1, 0.9, DOWN), {}, (0.95, True)),
        ((0.1, 0.2, DOWN), {}, (0.15, False)),
        ((1, 0.8, DOWN), {}, (None, None)),
        ((1, DOWN, DOWN), {}, (None, None)),
        ((1, DOWN, DOWN), {"tiebreaker_model": "t"}, (None, None)),
        ((1, 0.8, DOWN), {"tiebreaker_model": "t"}, (0.8, False)),
        ((1, 1, 0), {"tiebreaker_model": "t"}, (0.55, False)),
        ((1, 1, 0), {"tiebreaker_model": "gone"}, (None, None)),
        ((1, 1, float("nan")), {}, (1, True)),
    ],
)
async def test_a_verdict_needs_a_majority_and_list_order_never_decides(fake_model, given, settings, outcome):
    fake_model.script = votes(**dict(zip(ABC, given, strict=True)), t=0.1, gone=DOWN)
    for order in permutations(ABC):
        [result] = await judge_once(models=order, **settings)
        assert (result.value, result.passed, result.stand_in) == (*outcome, None), order


async def test_half_of_an_even_panel_is_no_majority(fake_model):
    fake_model.script = votes(a=1, b=DOWN)
    [result] = await judge_once(models=["a", "b"])
    assert result.value is None
    assert result.reason.startswith("1 of 2 judges voted, and a verdict needs 2.")


async def test_a_lenient_judges_outage_does_not_look_like_a_fall(fake_model):
    fake_model.script = votes(a=DOWN, b=0.95, c=0.6)
    case = scenario(rubric=rubric(passing_threshold=0.5))

    [result] = await judge_once(case, models=ABC)
    [for_baseline] = await judge_once(case, models=ABC, allow_fallback=False)

    assert (result.value, result.passed) == (0.95, True)
    assert "from 0.60 to 0.95" in result.reason
    assert for_baseline.value is None


async def test_a_fallback_serves_when_a_judge_is_down_and_is_marked(fake_model):
    fake_model.script = votes(a=DOWN, f=DOWN, g=0.9, h=0)
    async with judging(fallbacks=["f", "g", "h"]) as judges:
        [result] = await score(judges)
        [for_baseline] = await score(judges, allow_fallback=False)

    assert (result.value, result.stand_in, result.judges) == (0.9, "fallback", ["openai/g"])
    assert any("fallback openai/g stood in" in note for note in judges.notes)
    assert for_baseline.value is None
    assert "h" not in asked(fake_model)


async def test_no_fallback_is_asked_while_the_panel_can_decide(fake_model):
    fake_model.script = votes(a=DOWN, b=1, c=0.9, f=0)
    [result] = await judge_once(models=ABC, fallbacks=["f"])
    assert (result.value, result.stand_in, asked(fake_model)) == (0.95, None, ABC)


async def test_with_no_judge_the_score_says_what_to_set():
    [result] = await judge_once(models=[])
    assert (result.value, result.passed, result.reason) == (None, None, NO_JUDGE)


async def fingerprint(**settings):
    async with judging(**{"models": ["a", "b"], "tiebreaker_model": "t"} | settings) as judges:
        return judges.fingerprint


async def test_the_fingerprint_follows_what_a_score_means(fake_model, monkeypatch):
    meaningful = [
        {},
        {"models": ["a"]},
        {"models": ["a", "b", "b"]},
        {"tiebreaker_model": "u"},
        {"ija_threshold": 0.5},
        {"temperature": 0},
        {"prompt_form": "checklist"},
        {"embedding_model": "other"},
    ]
    prints = [await fingerprint(**settings) for settings in meaningful]
    for settings in ({"models": ["b", "a"]}, {"concurrency": 2}, {"fallbacks": ["f"]}, {"screen_model": "s"}):
        assert await fingerprint(**settings) == prints[0]
    monkeypatch.setenv("OPENAI_API_KEY", "sk-another-key")
    assert await fingerprint() == prints[0]
    monkeypatch.setattr("agentci_core.scoring.judges.prompts.VERSION", 0)
    assert len({*prints, await fingerprint()}) == len(meaningful) + 1
