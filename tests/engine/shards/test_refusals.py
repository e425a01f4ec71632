"""No set of files but all the shards of one run gets a verdict."""

import shutil

import pytest

from tests.engine.shards.machines import read


@pytest.fixture
def run(project):
    """Gives the exit code and the error."""
    scenarios = [{"scenario_id": n, "input": n, "checks": [{"type": "exact", "value": n}]} for n in "abc"]
    project.suite("def run(text): return text", scenarios)
    project.write("prompt.txt", "one")
    project.commit()

    def invoke(words):
        done = project.run(*words.split())
        return done.returncode, done.stderr if done.returncode else ""

    return invoke


def test_missing_repeated_unfinished_and_unreadable_shards_are_named(run, project):
    for number in 1, 2, 3:
        assert run(f"eval --shard {number}/3 -o ../{number}.json") == (0, "")
    run("eval -o ../whole.json")
    shutil.copy(project.root / "../2.json", project.root / "../copy.json")
    log = project.root / ".agentci/runs" / f"{read(project.root / '../3.json')['run_id']}.jsonl"
    project.write("../stopped.jsonl", b"".join(log.read_bytes().splitlines(keepends=True)[:-1]))
    project.write("../torn.json", (project.root / "../3.json").read_bytes()[:200])
    project.write("../emptied.json", read(project.root / "../3.json") | {"scenarios": []})

    for files, said in {
        "": "all shards are missing",
        "../1.json": "Shard 2/3 is missing.\n  Shard 3/3 is missing.",
        "../1.json ../2.json ../3.json ../copy.json": "Shard 2/3 is repeated: ../2.json, ../copy.json.",
        "../1.json ../1.json ../3.json": "Shard 1/3 is repeated",
        "../1.json ../2.json ../stopped.jsonl": "Shard 3/3 (../stopped.jsonl) is unfinished",
        "../1.json ../2.json ../torn.json": "../torn.json: This is not a readable run",
        "../1.json ../2.json ../none*.json": "'../none*.json' is neither a file nor a run",
        "../1.json ../2.json ../emptied.json": "do not hold each scenario exactly once",
        "../whole.json": "../whole.json is a whole run",
    }.items():
        code, error = run(f"merge {files}")
        assert code == 3 and said in error, (files, error)
    assert run(f"merge {log} ../2.json ../1.json") == (0, "")


@pytest.mark.heavy
def test_a_foreign_shard_is_named_with_what_differs(run, project, monkeypatch):
    def refused(said, command="eval --shard 1/3"):
        assert run(f"{command} -o ../foreign.json") == (0, "")
        code, error = run("merge ../foreign.json ../2.json ../3.json")
        assert code == 3 and error.count("is foreign") == 1, error
        assert "(../foreign.json) is foreign" in error and said in error, error

    monkeypatch.setenv("GITHUB_RUN_ID", "41")
    for number in 1, 2, 3:
        run(f"eval --shard {number}/3 -o ../{number}.json")
    run("plan ../plan.json")

    refused("number of shards (2, not 3)", "eval --shard 1/2")
    refused("job (baseline, not eval)", "baseline record --shard 1/3")
    refused("suite (other, not", "eval --shard 1/3 --set name=other")
    refused("`fail_on`", "eval --shard 1/3 --set fail_on=never")
    refused("`judges`", "eval --shard 1/3 --judge gpt-4o")
    refused("set of scenarios", "eval --shard 1/3 --only a")
    refused("base commit (", "eval --shard 1/3 --against HEAD")
    refused("plan (", "eval --shard 1/3 --plan ../plan.json")
    with monkeypatch.context() as earlier:
        earlier.setenv("GITHUB_RUN_ID", "40")
        refused("CI run (40, not 41)")
    project.write("prompt.txt", "two")
    refused("uncommitted code")
    head = project.commit()
    refused(f"commit ({head}, not")

    code, error = run("merge ../1.json ../2.json ../3.json")
    assert code == 3 and error.count("differs from this merge in commit") == 3
    code, error = run("eval --shard 1/3 --plan ../plan.json")
    assert code == 3 and "This plan is for" in error


def test_outside_git_a_shard_of_an_earlier_agent_is_foreign(run, project):
    shutil.rmtree(project.root / ".git")
    run("eval --shard 1/1 -o ../1.json")
    project.write("agent.py", "def run(text): return 'broken'")

    code, error = run("merge ../1.json")

    assert code == 3 and "differs from this merge in uncommitted code" in error


def test_wrong_flags_cost_no_run(run, project):
    run("plan ../plan.json --against HEAD")
    for words, code, said in [
        *((f"eval --shard={text}", 2, "is not a shard") for text in ("0/2", "3/2", "1", "a/b", "1/257", "-1/2", "")),
        ("eval --plan ../plan.json", 2, "Add --shard"),
        ("eval --shard 1/2 --plan ../plan.json --against HEAD", 2, "The plan says"),
        ("baseline record --shard 1/2 --plan ../plan.json", 2, "is for a comparison"),
        ("eval --shard 1/2 --plan ../none.json", 3, "The plan cannot be read"),
        ("eval --shard 1/2 --plan scenarios.json", 3, "This is not a plan"),
        ("plan scenarios.json", 2, "one of the suite's own files"),
    ]:
        exit_code, error = run(words)
        assert exit_code == code and said in error, (words, error)
    assert not (project.root / ".agentci/runs").exists()
