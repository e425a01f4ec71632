"""A run stores the models that its agent called and its label, which `history` and `compare` show with its cost."""

import csv
import json
import sys

import pytest

from agentci_core.model.called_models import CalledModels
from agentci_core.model.trial import Trial
from agentci_core.redaction.stored import redact_stored
from tests.docs.examples import covers
from tests.helpers.fake_model import KEY, Reply
from tests.helpers.project import Project
from tests.runs.history.stored import outcomes, run_id, store

AGENT = """
import json, os, sys, urllib.request

MODELS = {"a": "small", "b": "large"}


def run(text):
    body = json.dumps({"model": MODELS[text], "messages": [{"role": "user", "content": text}]})
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]


if __name__ == "__main__":
    print(run(sys.argv[1]))
"""
THROUGH_A_CHILD = """
import subprocess, sys

def run(text):
    return subprocess.run([sys.executable, "child.py", text], capture_output=True, text=True).stdout.strip()
"""
CHECKS = [{"type": "exact", "value": "ok"}]
SCENARIOS = [{"scenario_id": name, "input": name, "checks": CHECKS} for name in "ab"]
BOTH = ["large", "small"]


@pytest.fixture
def caller(project, fake_model):
    fake_model.script = lambda request: None if request.schema else Reply(text="ok", tokens=(1000, 1000))

    def make(agent=AGENT, scenarios=SCENARIOS, **config):
        project.suite(agent, scenarios, replay_hosts=[fake_model.url.removeprefix("http://")], **config)
        return project

    return make


@pytest.mark.heavy
def test_the_models_are_the_heads_and_neither_the_bases_nor_the_judges(caller, fake_model):
    judged = [SCENARIOS[0] | {"rubric": "It is polite."}, SCENARIOS[1]]
    project = caller(AGENT.replace('"small"', '"retired"'), judged, judges={"models": ["openai/judge"]})
    project.commit()
    project.write("agent.py", AGENT)

    _, run = project.eval("--against", "HEAD", "--label", " cheaper ")

    assert {request.model for request in fake_model.requests} == {*BOTH, "retired", "judge"}
    assert (run["models"], run["label"]) == (BOTH, "cheaper")
    assert [result["trials"][0]["models"] for result in run["scenarios"]] == [["small"], ["large"]]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("config", "models"),
    [
        ({"agent_entry": None, "agent_command": [sys.executable, "agent.py", "{{input}}"]}, BOTH),
        ({"agent_entry": "parent.py"}, BOTH),
        ({"agent_entry": None, "agent_model": "openai/small"}, ["openai/small"]),
        ({"agent_entry": None, "agent_model": "echo"}, []),
        ({"capture": False}, None),
    ],
    ids=["command", "child process", "bare model", "no model", "not seen"],
)
def test_each_kind_of_agent_gives_its_models_live_and_replayed(caller, fake_model, config, models):
    project = caller(**config)
    project.write("parent.py", THROUGH_A_CHILD)
    project.write("child.py", AGENT)

    recorded = json.loads(project.run("baseline", "record", "-f", "json", "--label", "first").stdout)
    fake_model.requests.clear()
    _, run = project.eval()

    assert (recorded["models"], recorded["label"], run["models"], run["label"]) == (models, "first", models, None)
    assert not (models and fake_model.requests)


@pytest.mark.heavy
def test_a_conversation_has_the_models_of_all_its_turns(caller):
    _, run = caller(
        scenarios=[{"scenario_id": "talk", "turns": [{"input": "a"}, {"input": "b"}], "checks": CHECKS}]
    ).eval()

    assert run["models"] == BOTH


@pytest.mark.heavy
def test_a_merge_has_the_models_of_all_shards_and_their_label_unless_it_has_its_own(caller):
    project, files = caller(), ["1.json", "2.json"]
    for number, file in enumerate(files, 1):
        project.run("eval", "--shard", f"{number}/2", "--label", "shards", "-o", file)
    assert sorted(json.loads((project.root / file).read_text())["models"] for file in files) == [["large"], ["small"]]

    for flags, label in ([], "shards"), (["--label", "whole"], "whole"):
        merged = json.loads(project.run("merge", *files, "-f", "json", *flags).stdout)
        assert (merged["models"], merged["label"]) == (BOTH, label)


@pytest.mark.heavy
def test_a_label_is_one_short_line_without_secrets(caller, fake_model):
    project = caller()
    for label, why in ("x" * 81, "has 81 characters"), ("a\nb", "line break"), ("\x1b[2J", "control character"):
        refused = project.run("eval", "--label", label)
        assert refused.returncode == 2 and why in refused.stderr
    assert not fake_model.requests

    assert project.eval("--label", "")[1]["label"] is None
    assert KEY not in project.eval("--label", f"with {KEY}")[1]["label"]


@pytest.mark.parametrize(
    ("trials", "names"),
    [
        ([{"model_calls": 0}], []),
        ([], None),
        ([{"model_calls": 0}, {"model_calls": None}], None),
        ([{"model_calls": 2}], None),
        ([{"model_calls": 0, "cost_usd": 0.01}], None),
        ([{"model_calls": 0, "outcome": "crashed"}], None),
        ([{"model_calls": 0}, {"models": ["old"], "side": "base"}], []),
    ],
)
def test_no_model_is_claimed_only_if_every_answer_was_seen_to_call_none(trials, names):
    models = CalledModels()
    for fields in trials:
        models.add(Trial(scenario_id="a", **fields))

    assert models.names == names


def test_dated_names_survive_the_masking_for_a_shared_store():
    names = ["gpt-4o-2024-08-06", "claude-3-5-sonnet-20241022", "us.anthropic.claude-3-7-sonnet-20250219-v1:0"]
    document = json.dumps({"models": [*names, "claude-sonnet-4@20250514"]}).encode()

    assert redact_stored(document) == document


PRICES = {name: {"input": usd, "output": usd} for name, usd in (("large", 6), ("small", 1.5), ("openai/judge", 50))}


def only(model):
    return AGENT.replace("MODELS[text]", repr(model))


def exported(project, *flags):
    return json.loads(project.run("history", "export", *flags).stdout)


def compared(project, before, after, *flags):
    return json.loads(project.run("compare", before, after, "-f", "json", *flags).stdout)["runs"]


@pytest.mark.heavy
@covers("reports.md", shown="Cost a trial")
def test_compare_gives_the_cost_of_a_trial_in_every_format(caller, shown):
    caller(only("large"), prices=PRICES).run("eval", "--label", "today", "-o", "a.json")
    project = caller(only("small"), prices=PRICES, num_runs=3)
    project.run("eval", "--label", "cheaper")

    shown.assert_in(project.run("compare", "a.json", "last", "-o", "c.md", "-o", "c.xml", "-o", "c.html").stdout)

    for file in ("c.md", "c.xml", "c.html"):
        text = (project.root / file).read_text()
        assert all(part in text for part in ("(75% less)", "today", "cheaper", "models: large", "models: small")), file
    assert "75% less" in (project.root / "c.md").read_text().partition("<details")[0]


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["git", "s3"])
def test_another_machine_sees_them_through_the_store_and_judges_are_no_part_of_a_trial(caller, kind, request, tmp_path):
    address = kind if kind == "git" else f"s3://{request.getfixturevalue('minio').new_bucket()}"
    judged = [each | {"rubric": "It is polite."} for each in SCENARIOS]
    config = {"prices": PRICES, "judges": {"models": ["openai/judge"]}, "baselines": {"store": address}}
    for model in ("large", "small"):
        project = caller(only(model), judged, **config)
        project.commit()
        if model == "large":
            project.git("clone", "-q", "--bare", ".", tmp_path / "origin")
            project.git("remote", "add", "origin", tmp_path / "origin")
        assert project.run("baseline", "record", "--label", f"on {model}").returncode == 0
    laptop = Project(tmp_path / "laptop")
    laptop.git("clone", "-q", tmp_path / "origin", ".")

    rows = exported(laptop)

    assert [(row["label"], row["models"]) for row in rows] == [("on small", ["small"]), ("on large", ["large"])]
    assert all(row["cost_usd"] for row in rows)
    for row in rows:
        laptop.run("history", "show", row["run_id"], "-o", f"{row['models'][0]}.json")
    runs = compared(laptop, "large.json", "small.json")
    assert [runs[side]["cost_per_trial_usd"] for side in ("before", "after")] == pytest.approx([0.012, 0.003])


@pytest.mark.heavy
def test_a_replayed_run_spends_nothing_and_its_trials_cost_what_they_did(caller):
    project = caller(only("large"), prices=PRICES)
    project.run("baseline", "record", "-o", "a.json")
    assert project.eval()[1]["usage"]["replays"]

    after = compared(project, "a.json", "last")["after"]

    assert (after["cost_usd"], after["cost_per_trial_usd"]) == (0, pytest.approx(0.012))


@pytest.mark.heavy
def test_repeats_and_unshared_scenarios_do_not_tilt_the_cost_and_an_unknown_one_is_not_free(project):
    def costing(name, usd, marks="1"):
        return outcomes(name, marks, {"cost_usd": usd})

    store(project, 1, costing("a", 1), costing("b", 3), costing("gone", 100))
    store(project, 2, costing("a", 1, "1111111"), costing("b", 5), costing("new", 100))
    store(project, 3, costing("a", 0.1), costing("b", None))

    runs = compared(project, run_id(1), run_id(2))

    assert (runs["before"]["cost_per_trial_usd"], runs["after"]["cost_per_trial_usd"], runs["scenarios"]) == (2, 3, 2)
    report = project.run("compare", run_id(1), run_id(3)).stdout
    assert "$2.00 before, unknown now, over" in report and "models: unknown" in report


@pytest.mark.heavy
def test_the_history_tells_unknown_models_from_none_and_finds_runs_by_either(project):
    store(project, 1)
    store(project, 2, models=[])
    store(project, 3, models=BOTH, label="=try it")

    _, newest, none, unknown = project.run("history").stdout.splitlines()

    assert "=try it  large, small" in newest and "none seen" in none and "none" not in unknown
    assert [row["models"] for row in exported(project)] == [BOTH, [], None]
    for flags in ([], ["--scenarios"]):
        table = csv.DictReader(project.run("history", "export", "-f", "csv", *flags).stdout.splitlines())
        assert [(row["label"], row["models"]) for row in table] == [
            ("'=try it", "large, small"),
            ("", "none seen"),
            ("", ""),
        ]
    for words in ("TRY", "small"):
        assert [row["run_id"] for row in exported(project, "--search", words)] == [run_id(3)]
