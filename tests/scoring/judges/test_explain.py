from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.run import ScenarioResult
from agentci_core.model.trial import Score, ToolCall, Trial
from agentci_core.scoring.judges.explain import explain
from tests.scoring.judges.helpers import DOWN, suite_with


def trial(output, value, **fields):
    score = Score(name="rubric", value=value, passed=value == 1, reason="Wrong policy.")
    return Trial(scenario_id="s", output=output, score=value, passed=score.passed, scores=[score], **fields)


def result(*trials):
    info = {"file": "s.yml", "line": 1, "input": "Refund?", "measures": {}, "fingerprint": "", "status": "passed"}
    return ScenarioResult(scenario_id="s", trials=trials, score=sum(t.score for t in trials) / len(trials), **info)


BEFORE = result(trial("Flaky.", 0), trial("Refund started.", 1, tool_calls=[ToolCall(name="refund")]))
AFTER = result(trial("No refunds.", 0.2, tool_calls=[]), trial("Perhaps.", 0.5))


async def explained(before, after, **judges):
    async with open_models(Ledger(None), concurrency=None, cache_folder=None) as models:
        return await explain(suite_with(**judges), models, before, after)


async def test_the_first_reachable_judge_says_what_changed(fake_model):
    fake_model.script = lambda request: DOWN if request.model == "a" else {"explanation": "It now refuses."}

    assert await explained(BEFORE, AFTER, fallbacks=["f"]) == "openai/f: It now refuses."
    shown = fake_model.requests[-1].text
    assert all(text in shown for text in ("Refund?", "Refund started.", "No refunds.", "Wrong policy."))


async def test_without_a_judge_it_is_a_plain_diff():
    assert (await explained(BEFORE, AFTER, models=[])).splitlines() == [
        "No judge could be reached, so this is a plain diff.",
        "--- before",
        "+++ after",
        "@@ -1,3 +1,3 @@",
        '-tool_calls: [{"name": "refund"}]',
        "-answer: Refund started.",
        "-score rubric: 1.00",
        "+tool_calls: []",
        "+answer: No refunds.",
        "+score rubric: 0.20 (Wrong policy.)",
    ]


async def test_no_judge_is_asked_to_explain_no_change(fake_model):
    same = result(trial("Refund started.", 1))
    assert await explained(same, same) == "The answers and their scores are the same."
    assert fake_model.requests == []
