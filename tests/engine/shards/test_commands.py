"""`eval --shard`, `plan` and `merge`."""

import json
import shutil

import pytest

from tests.engine.shards.machines import conclusions, read
from tests.helpers.project import Project, statuses

pytestmark = pytest.mark.heavy

RECORD = ("baseline", "record")
real_command = pytest.mark.parametrize("project", [Project], indirect=True)


@real_command
def test_the_merge_confirms_on_head_and_base_and_says_all_that_one_machine_says(machines, project):
    machines.suite()
    base = project.commit()
    project.run(*RECORD)
    machines.script(version=2, a="n", c="ny")
    project.commit()
    _, alone = project.eval("--against", base)
    machines.rewind()

    files = machines.shards(2, "--against", base)
    assert [len(result["trials"]) for file in files for result in read(file)["scenarios"]] == [1] * 4
    code, merged = machines.merge(*files)

    assert (code, statuses(merged)["a"], statuses(merged)["c"]) == (1, "regressed", "passed")
    assert merged["usage"]["base_runs"] > 0
    assert conclusions(merged) == conclusions(alone)
    assert conclusions(json.loads(project.run("report", "-f", "json").stdout)) == conclusions(merged)


@real_command
def test_a_shard_is_no_pass_and_a_merge_that_needs_no_trial_starts_no_agent(machines, project):
    machines.suite("ab")
    files = machines.shards(3)
    assert [len(read(file)["scenarios"]) for file in files] == [1, 1, 0]

    report = project.run("report", files[0], "-o", "r.md", "-o", "r.xml").stdout
    assert read(files[0])["verdict"] == read(files[2])["verdict"] == "error"
    for text in (report, (project.root / "r.md").read_text()):
        assert "no verdict: shard 1/3" in text.lower() and "pass" not in text.lower()
    assert 'errors="1"' in (project.root / "r.xml").read_text()
    for command in (("baseline", "set", files[0]), ("compare", files[0], files[0])):
        refused = project.run(*command)
        assert refused.returncode == 2 and "is only shard 1/3" in refused.stderr

    machines.rewind()
    code, merged = machines.merge(*files, "--set", "agent_python=not-installed/bin/python")
    assert (code, statuses(merged), merged["usage"]["agent_runs"]) == (0, {"a": "passed", "b": "passed"}, 2)
    assert not (machines.calls / "started").exists()


def test_a_plan_holds_the_baseline_still_and_without_one_a_new_baseline_is_an_error(machines, project):
    machines.suite("ab")
    pinned = json.loads(project.run(*RECORD, "-f", "json").stdout)["run_id"]
    plan = machines.file("plan.json")
    assert pinned in project.run("plan", plan).stdout
    machines.script(a="n", b="n")
    first, loose = machines.shard(1, 2, "--plan", plan), machines.shard(1, 2, name="loose1.json")
    project.run(*RECORD)  # this one would excuse both failures

    second = machines.shard(2, 2, "--plan", plan)
    code, merged = machines.merge(first, second)

    assert (code, merged["compared_with"]["run_id"]) == (1, pinned)
    refusal = machines.refusal(loose, machines.shard(2, 2, name="loose2.json"))
    assert "loose1.json) is foreign" in refusal and f"baseline ({pinned}/" in refusal and "agentci plan" in refusal
    project.run("plan", plan)
    assert machines.refusal(first, second, "--plan", plan).count("differs from the plan") == 2


def test_a_sharded_baseline_pools_and_falls_as_one_machines_does(machines, project):
    def baseline():
        shown = json.loads(project.run("baseline", "show", "-f", "json").stdout)
        return conclusions({"serial": shown["serial"], "pools": shown["scenarios"]})

    machines.suite("abc")
    files = machines.shards(2, command=RECORD)
    assert [len(result["trials"]) for file in files for result in read(file)["scenarios"]] == [5] * 3
    assert not (project.root / ".agentci/baselines").exists()
    assert machines.merge(*files)[0] == 0
    shutil.copytree(project.root / ".agentci", machines.file("kept"))

    machines.script(b="n")
    project.run(*RECORD)
    alone = baseline()
    shutil.rmtree(project.root / ".agentci")
    shutil.copytree(machines.file("kept"), project.root / ".agentci")
    machines.rewind()
    code, merged = machines.merge(*machines.shards(2, command=RECORD))

    assert code == 1 and "below the accepted level in b" in merged["notes"][0]
    assert baseline() == alone and alone["serial"] == 2


def test_the_merge_takes_the_shards_filter_and_run_first_decides_as_on_one_machine(machines, project):
    machines.suite(extra={"a": {"critical": True}}, run_first=["a"])
    machines.script(a="n")

    code, merged = machines.merge(*machines.shards(2, "--tag", "a", "--tag", "b", "--only", "[a-c]"))

    assert (code, statuses(merged)) == (1, {"a": "failed", "b": "unscored"})
    assert merged["usage"]["agent_runs"] == 2
    assert "chosen by --only [a-c], --tag a, --tag b" in merged["notes"][0]
    assert "1 trial that the gate did not use" in merged["notes"][1]


@pytest.mark.parametrize(("budget", "code", "runs"), [(4, 0, 4), (3.5, 3, 3)])
def test_the_budget_holds_for_the_whole_and_what_one_shard_cannot_afford_is_left_to_the_merge(
    machines, project, budget, code, runs
):
    machines.suite(budget_usd=budget)
    machines.script(cost=0.5)
    first = machines.shard(1, 2)  # $1 of its half
    machines.script(cost=1.5)
    second = machines.shard(2, 2)  # its half covers one of two

    assert [read(file)["usage"]["cost_usd"] for file in (first, second)] == [1, 1.5]
    exit_code, merged = machines.merge(first, second)

    assert (exit_code, merged["usage"]["agent_runs"]) == (code, runs)
    assert merged["usage"]["cost_usd"] == sum(
        trial["cost_usd"] or 0 for s in merged["scenarios"] for trial in s["trials"]
    )
    assert merged["usage"]["cost_usd"] <= budget
    assert any("budget" in note for note in merged["notes"]) == bool(code)


def test_a_shard_that_could_not_evaluate_fails_so_that_it_is_run_again(machines, project):
    machines.suite("ab", extra={"b": {"checks": [{"type": "python", "file": "check.py"}]}})
    project.write("check.py", "import os\ndef check(*_):\n    assert os.environ['UP']\n    return True")
    files = [machines.shard(1, 2), machines.shard(2, 2, code=3)]
    code, merged = machines.merge(*files)
    assert (code, statuses(merged)) == (3, {"a": "passed", "b": "unscored"})

    machines.shard(2, 2, env={"UP": "1"})

    assert machines.merge(*files)[0] == 0
