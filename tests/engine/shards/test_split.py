from random import Random

from agentci_core.engine.shards.split import expected, share_of
from agentci_core.model.shard import Shard
from tests.engine.shards.machines import read


def shares(of, times):
    return [share_of(Shard(number=number, of=of), times) for number in range(1, of + 1)]


def test_every_scenario_is_in_one_share_and_skewed_timings_are_balanced():
    random = Random(0)
    times = {f"s{at}": random.lognormvariate(0, 1) for at in range(200)}

    split = shares(8, times)

    assert sorted(name for share in split for name in share) == sorted(times)
    assert max(sum(times[name] for name in share) for share in split) < 1.01 * sum(times.values()) / 8
    assert shares(8, dict(reversed(times.items()))) == split


def test_a_scenario_without_a_timing_counts_as_the_median():
    trials = {"a": 1, "b": 1, "c": 1, "new": 5, "instant": 1}

    assert expected(trials, {"a": 1, "b": 2, "c": 90, "instant": 0, "gone": 7}) == {
        "a": 1, "b": 2, "c": 90, "new": 10, "instant": 2
    }  # fmt: skip
    assert [len(share) for share in shares(3, expected(dict.fromkeys("abcdefg", 1), {}))] == [3, 2, 2]


def test_the_command_balances_by_the_baselines_timings(machines, project):
    machines.suite()
    project.run("baseline", "record")
    project.run("plan", plan := machines.file("plan.json"))
    pinned = read(plan)
    for name, pool in pinned["baseline"]["scenarios"].items():
        pool["latency_ms"] = 3000 if name == "c" else 1000
    project.write(plan, pinned)

    files = machines.shards(2, "--plan", plan)

    assert [[each["scenario_id"] for each in read(file)["scenarios"]] for file in files] == [["c"], ["a", "b", "d"]]
