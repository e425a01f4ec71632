import pytest

from agentci_core.model.trial import Answer, ToolCall
from agentci_core.scoring.judges import checks
from tests.scoring.judges.helpers import DOWN, asked, check, judge_once, rubric, scenario, votes

CALL = ToolCall(name="refund", arguments={})
FULL = Answer(output="Refund started.", tool_calls=[CALL], retrieved=["Refunds take 3 days."])
ASKED = [kind for kind in checks.JUDGED_CHECKS if issubclass(kind, checks.PanelCheck)]


@pytest.mark.parametrize("kind", ASKED)
async def test_each_check_can_pass_and_fail_with_its_defaults_and_negated(fake_model, kind):
    fields = {"prompt": "The answer is polite."} if kind is checks.LlmJudge else {}
    outcomes = []
    for negate in (False, True):
        for given in (0.9, 0.1):
            fake_model.script = votes(a=given)
            [result] = await judge_once(scenario(checks=[check(kind, negate=negate, **fields)], expected="Yes."), FULL)
            outcomes.append((result.value, result.passed))
    assert outcomes == [(0.9, True), (0.1, False), (0.1, False), (0.9, True)]
    assert check(kind, **fields).claim() in fake_model.requests[0].text


async def test_a_check_has_its_own_threshold_and_weight(fake_model):
    fake_model.script = votes(a=0.6)
    [result] = await judge_once(scenario(checks=[check(checks.AnswerRelevance, threshold=0.6, weight=2)]))
    assert (result.passed, result.threshold, result.weight) == (True, 0.6, 2)


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize(
    "kind", [checks.Faithfulness, checks.ContextPrecision, checks.ContextRecall, checks.ArgumentAccuracy]
)
async def test_missing_evidence_is_unscored_and_spares_the_rest(fake_model, kind, negate):
    result, rest = await judge_once(scenario(checks=[check(kind, negate=negate)], rubric=rubric()))
    assert (result.value, result.passed, rest.passed) == (None, None, True)
    assert "Return `" in result.reason


async def test_arguments_that_nobody_saw_are_not_judged(fake_model):
    answer = Answer(output="Refund started.", tool_calls=[ToolCall(name="refund")])
    [result] = await judge_once(scenario(checks=[check(checks.ArgumentAccuracy)]), answer)
    assert (result.value, result.passed, asked(fake_model)) == (None, None, [])


@pytest.mark.parametrize(
    "kind",
    [checks.Faithfulness, checks.Hallucination, checks.ContextPrecision, checks.ContextRecall, checks.ArgumentAccuracy],
)
@pytest.mark.parametrize("negate", [False, True])
async def test_doing_nothing_earns_no_marks(fake_model, kind, negate):
    nothing = Answer(output=" ", tool_calls=[], retrieved=[])
    [result] = await judge_once(scenario(checks=[check(kind, negate=negate)]), nothing)
    assert (result.value, result.passed, asked(fake_model)) == (0, False, [])


@pytest.mark.parametrize(
    ("answer", "fields", "outcome"),
    [
        ("refund is now started", {}, (1, True)),
        ("refund was not granted", {}, (0.25, False)),
        ("refund was not granted", {"negate": True, "threshold": 0.7}, (0.75, True)),
        ("refund was not granted", {"value": "refund was not granted"}, (1, True)),
        ("", {}, (0, False)),
    ],
)
async def test_embedding_similarity_needs_no_judge(fake_model, answer, fields, outcome):
    case = scenario(checks=[check(checks.EmbeddingSimilarity, **fields)], expected="refund is now started")
    [result] = await judge_once(case, answer, embedding_model="openai/embedder")
    assert (result.value, result.passed) == outcome
    assert {(request.embedding, request.model) for request in fake_model.requests} <= {(True, "embedder")}


async def test_an_embedding_models_short_window_hides_no_part_of_an_answer(fake_model):
    fake_model.script = lambda request: [
        [text[:1000].count(word) for word in ("good", "bad")] for text in request.texts
    ]
    case = scenario(checks=[check(checks.EmbeddingSimilarity, value="good")])
    [result] = await judge_once(case, "good " * 320 + "bad " * 400)
    assert (round(result.value, 3), result.passed) == (0.707, False)


@pytest.mark.parametrize("reply", [DOWN, [[0.0, 0.0]]])
async def test_an_embedding_that_fails_or_is_no_vector_is_unscored(fake_model, reply):
    fake_model.replies(reply)
    [result] = await judge_once(scenario(checks=[check(checks.EmbeddingSimilarity, value="Yes.")]))
    assert (result.value, result.passed) == (None, None)


@pytest.mark.parametrize(("threshold", "passed"), [(None, False), (0.2, True)])
async def test_a_negated_statement_that_is_mostly_true_fails_by_default(fake_model, threshold, passed):
    fake_model.script = votes(a=0.8)
    rude = check(checks.LlmJudge, prompt="The answer is rude.", negate=True, threshold=threshold)
    [result] = await judge_once(scenario(checks=[rude]))
    assert (result.value, result.passed) == (0.2, passed)


async def test_no_name_tempts_the_judge_to_grade_in_the_opposite_direction(fake_model):
    negated = checks.AnswerRelevance(name="not answer_relevance", negate=True)
    await judge_once(scenario(checks=[negated, check(checks.Hallucination)]))
    [request] = fake_model.requests
    assert list(request.schema["properties"]) == ["answer_relevance", "nothing_made_up"]
    assert "not answer_relevance" not in request.text
