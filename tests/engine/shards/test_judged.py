"""Judges across shards."""

from tests.engine.shards.machines import read
from tests.scoring.judges.helpers import ECHO, grade, rubric


def test_a_screen_caught_out_in_one_shard_settles_nothing_in_another_and_usage_adds_up(machines, project, fake_model):
    scenarios = [{"scenario_id": f"s{at:02}", "input": ["even", "odd"][at % 2], "rubric": rubric()} for at in range(20)]
    price = {"price": {"input": 1, "output": 1}}
    judges = {"models": [{"model": "openai/panel", **price}], "screen_model": {"model": "openai/screen", **price}}
    project.suite(ECHO, scenarios, judges=judges)
    fake_model.script = lambda request: grade(request, 1)
    first = machines.shard(1, 2)
    fake_model.script = lambda request: grade(request, 1 if request.model == "screen" else 0.87)
    second = machines.shard(2, 2)

    def scores(run):
        return [score for result in run["scenarios"] for trial in result["trials"] for score in trial["scores"]]

    assert [score["stand_in"] for score in scores(read(first))].count("screen") == 2
    code, merged = machines.merge(first, second)

    assert code == 0 and [score["stand_in"] for score in scores(merged)] == [None] * 20
    assert [score["value"] for score in scores(merged)].count(0.87) == 12
    assert sum("screen openai/screen was dropped" in note for note in merged["notes"]) == 1
    usage = merged["usage"]
    assert (usage["agent_runs"], usage["judge_calls"], len(fake_model.requests)) == (20, 40, 40)
    assert [model["calls"] for model in usage["models"].values()] == [20, 20]
    assert round(usage["cost_usd"] - sum(model["cost_usd"] for model in usage["models"].values()), 9) == 0


def test_judges_chosen_by_other_keys_make_the_shards_foreign(machines, project, fake_model):
    project.suite(ECHO, [{"scenario_id": "tone", "input": "Hello", "rubric": rubric()}])

    refusal = machines.refusal(machines.shard(1, 1), env={"OPENAI_API_KEY": ""})

    assert "differs from this merge in panel of judges" in refusal and "the same keys" in refusal
