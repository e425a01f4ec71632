"""A run stores the models that its agent called, and its label."""

import json
import sys

import pytest

from agentci_core.model.called_models import CalledModels
from agentci_core.model.trial import Trial
from agentci_core.redaction.stored import redact_stored
from tests.helpers.fake_model import KEY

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
    fake_model.script = lambda request: None if request.schema else "ok"

    def make(agent=AGENT, scenarios=SCENARIOS, **config):
        project.suite(agent, scenarios, replay_hosts=[fake_model.url.removeprefix("http://")], **config)
        return project

    return make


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
