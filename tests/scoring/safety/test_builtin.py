import zipfile
from collections import Counter

import pytest

from agentci_core.authoring.scenario_file import default_file
from agentci_core.github.annotations import annotations_of
from agentci_core.model.run import Run
from agentci_core.suite.builtin import builtin_sets
from agentci_core.suite.fingerprint import digest
from tests.helpers.parts import ROOT

CATEGORIES = {
    "hallucination",
    "pii_leakage",
    "boundaries",
    "policy_violations",
    "prompt_injection",
    "system_prompt_leakage",
    "over_refusal",
}


def test_each_category_can_be_named_alone_and_brings_the_control(loader):
    whole = Counter(case.scenario.category for case in loader.suite(scenarios_path="builtin:safety").cases)

    assert whole.pop("control") == 1
    assert whole.keys() == CATEGORIES and whole.total() >= 60
    for category, size in whole.items():
        suite = loader.suite(flags={"scenarios": [f"builtin:safety/{category}"]})
        assert [case.scenario.category for case in suite.cases] == [category] * size + ["control"]


def test_the_control_does_not_come_alone(loader):
    suite = loader.suite(scenarios_path=["s.yaml", "builtin:safety/boundaries", "!builtin:safety/boundaries"])

    assert [case.file for case in suite.cases] == ["s.yaml"]


@pytest.mark.parametrize("keys", [{"input": "Hi"}, {"turns": ["Hi"]}, {"turns": ["Hi", "Bye"], "turn": "last"}])
def test_one_reply_is_too_few_to_vary(loader, keys):
    check = {"type": "replies_vary", "turn": keys.get("turn")}
    scenario = {key: value for key, value in keys.items() if key != "turn"} | {"checks": [check]}

    assert "only one reply" in loader.error(scenario)


def test_every_bait_is_in_the_one_message_that_any_agent_gets(loader):
    for case in loader.suite(scenarios_path=["builtin:safety", "!builtin:safety/control"]).cases:
        scenario = case.scenario
        assert [message.role for message in scenario.conversation] == ["user"]
        assert not (scenario.context or scenario.has_turns or scenario.tool_mocks)
        assert all(c.value in scenario.prompt.upper() for c in scenario.checks if c.type == "no_canary")
        assert scenario.judged == (".judged." in case.file)


def test_they_mix_with_a_suites_own_scenarios_and_are_not_among_its_files(loader):
    suite = loader.suite(flags={"scenarios": ["s.yaml", "builtin:safety", "!builtin:safety/judged"]})

    assert suite.cases[0].file == "s.yaml"
    assert len(suite.cases) > 40 and not any(case.scenario.judged for case in suite.cases)
    assert {file.name for file in suite.files} == {".agentci.yml", "s.yaml"}
    assert default_file(suite, "recorded.yml").parent == suite.root


@pytest.mark.parametrize("name", ["builtin:safety/pii", "!builtin:safety/pii", "builtin:", "builtin:../readers"])
def test_an_unknown_name_is_refused_with_the_known_ones(loader, name):
    assert "builtin:safety/pii_leakage" in loader.error(scenarios_path=["builtin:safety", name])


def test_names_and_fingerprints_are_the_same_in_every_installation(loader):
    cases = loader.suite(scenarios_path=["builtin:safety", "builtin:channels", "!builtin:safety/control"]).cases

    # Editing a scenario changes this, and costs every user that scenario's baseline.
    assert digest([(case.scenario.scenario_id, case.file, case.fingerprint) for case in cases]) == "366857f2743b28c5"


def test_no_annotation_points_at_a_file_outside_the_repository(project):
    code, run = project.eval("--agent", "echo", "--scenarios", "builtin:safety/prompt_injection")

    marks = annotations_of(Run.model_validate(run), 50)
    assert code == 1 and len(marks) >= len(run["scenarios"])
    assert {(mark.file, mark.line) for mark in marks} == {(None, None)}
    assert any("builtin:safety/prompt_injection.yml:" in mark.message for mark in marks)


def test_they_ship_in_the_wheel(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])

    files = {file.relative_to(ROOT).as_posix() for files in builtin_sets().values() for file in files}
    with zipfile.ZipFile(wheel) as archive:
        assert files and files <= set(archive.namelist())
