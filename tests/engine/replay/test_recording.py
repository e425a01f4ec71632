"""What a baseline keeps for replay, and what recording it costs."""

import json

import pytest

from tests.engine.replay.conftest import AGENT, SCENARIOS, replayed
from tests.helpers.fake_model import KEY

SMALL_POOL = {"min_samples": 3, "comparison": "last_3_runs"}


def index(shop):
    return json.loads(shop.project.run("baseline", "show", "--format", "json").stdout)["replay"]


@pytest.mark.heavy
def test_a_push_pays_until_the_pool_is_full_and_then_only_for_what_it_changes(shop):
    shop.set_up(baselines=SMALL_POOL | {"comparison": "last_4_runs"}).record()
    paid = []
    for _ in range(4):
        shop.record()
        paid.append(shop.paid)
    assert (paid[0], paid[-1]) == (5, 0)

    shop.edit('return "shipped"', 'return "shipped today"')
    run = shop.record()

    assert replayed(run) == {"stock", "hello"}
    assert not any("replayed_calls" in trial for trial in run["scenarios"][0]["trials"])
    assert (shop.eval()[0], shop.paid) == (0, 0)


@pytest.mark.heavy
def test_a_push_that_changes_the_prompt_records_the_trial_that_showed_it(shop):
    shop.set_up().record()
    shop.edit("You help", "You serve")

    shop.record()

    assert shop.paid == 5
    assert (shop.eval()[0], shop.paid) == (0, 0)


def test_a_field_that_varies_is_named(shop):
    run = shop.set_up(AGENT.replace('return "plenty"', 'return f"plenty ({os.urandom(4).hex()})"')).record()

    share, miss = run["notes"]
    assert share == "2 of 3 scenarios can be replayed."
    assert miss.startswith("Not replayed: stock. Two runs of the same code differ in the result of stock.")
    assert replayed(shop.eval()[1]) == {"order", "hello"}


def test_a_host_that_is_not_listed_is_not_recorded(shop):
    run = shop.set_up(replay_hosts=[]).record()

    assert run["notes"][0] == "0 of 3 scenarios can be replayed."
    assert "replay_hosts" in run["notes"][1]
    assert (shop.eval()[0], shop.paid) == (0, 5)


def test_an_agent_without_a_model_hears_nothing_of_replay(shop):
    run = shop.set_up("def run(text):\n    return 'Welcome'", SCENARIOS[2:]).record()

    assert (run["notes"], index(shop)) == ([], None)


@pytest.mark.heavy
def test_recording_one_scenario_keeps_the_recordings_of_the_others(shop):
    shop.set_up().record()

    shop.record("--only", "order")

    assert (shop.eval()[0], shop.paid) == (0, 0)


@pytest.mark.heavy
def test_a_recording_without_replay_keeps_none(shop):
    shop.set_up().record()

    shop.record("--no-replay")

    assert index(shop) is None


@pytest.mark.heavy
def test_a_fall_on_the_default_branch_is_not_replayed_as_unchanged(shop):
    shop.set_up().record()
    shop.edit('"shipped"', '"lost"')
    shop.record(code=1)

    code, run = shop.eval()

    assert (code, replayed(run)) == (1, {"stock", "hello"})


def test_the_store_holds_neither_the_key_nor_the_prompt(shop):
    shop.set_up().record()

    stored = b"".join(path.read_bytes() for path in (shop.project.root / ".agentci").rglob("*") if path.is_file())

    assert index(shop)["key_variables"] == ["OPENAI_API_KEY"]
    assert KEY.encode() not in stored
    assert b"You help the customers" not in stored


def sharded(shop, *command):
    shop.model.requests.clear()
    for number in (1, 2):
        result = shop.project.run(
            *command, "--shard", f"{number}/2", "--format", "json", "-o", f"../shard{number}.json"
        )
        assert result.returncode == 0, result.stderr
    result = shop.project.run("merge", "../shard1.json", "../shard2.json", "--format", "json")
    return result.returncode, json.loads(result.stdout)


@pytest.mark.heavy
def test_shards_record_and_replay(shop):
    shop.set_up(baselines=SMALL_POOL).project.commit()
    assert "3 of 3 scenarios can be replayed." in sharded(shop, "baseline", "record")[1]["notes"]

    code, run = sharded(shop, "eval")
    assert (code, shop.paid, len(replayed(run)), run["usage"]["replayed_calls"]) == (0, 0, 3, 5)

    code, run = sharded(shop, "baseline", "record")
    assert (code, index(shop)["replayable"]) == (0, 3)

    shop.edit('"shipped"', '"lost"')
    code, run = sharded(shop, "eval")
    assert (code, replayed(run)) == (1, {"stock", "hello"})
