"""Every fenced example is exercised: here if its kind allows, and otherwise by a test that `covers` it."""

import re
import shutil
import subprocess
from functools import cache
from importlib import import_module

import click
import pytest
import yaml

import dev
from agentci_core.model.config import AGENT_KINDS
from agentci_core.model.tests import UNLISTED
from agentci_core.suite.load import load_suite
from tests.docs import shell
from tests.docs.examples import CLAIMED, EXAMPLES, Example, of_kind
from tests.helpers.loading import SCENARIO
from tests.helpers.parts import ROOT, require

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = of_kind("workflow") + [
    Example(str(file.relative_to(ROOT)), 1, "yaml", file.read_text())
    for file in sorted(ROOT.glob("examples/*/.github/workflows/*.yml"))
]


@cache
def claimed():
    for file in ROOT.glob("tests/**/test_*.py"):
        if re.search(r"(?m)^from tests.docs.examples import .*(claim|covers)", file.read_text(encoding="utf-8")):
            import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))
    return CLAIMED


def test_every_example_is_covered():
    missing = [
        f"{each}:\n    @covers({each.page.removeprefix('docs/')!r}, shown={each.text.split(maxsplit=1)[0]!r})"
        for each in EXAMPLES
        if not each.kind and each not in claimed()
    ]

    assert not missing, (
        "No test exercises these examples. Commands (`sh`), configs, scenarios and workflows (`yaml`) need no test "
        "of their own. For any other, add one like those in tests/docs/test_walkthroughs.py, in which "
        "`shown.assert_in(output)` compares it with real output:\n" + "\n".join(missing)
    )


def write_named_files(loader):
    """Writes the files that the examples refer to."""
    for number, name in enumerate(["scenarios.yml", "evals/a.yml", "extra/more/b.json"]):
        loader.write(name, SCENARIO | {"scenario_id": f"s{number}"})
    for name in ("agent.py", "src/agent.py", "shop/agent.py", "src/shop/agent.py"):
        loader.write(name, "def run(request): ...")
    loader.write("checks.py", "def check(trial): ...")
    loader.write("fixtures/shop/CHANGES.md", "None yet.")
    loader.write("fixtures/receipt.png", "PNG")
    loader.write("prompts/system.txt", "Be brief.")


@pytest.mark.parametrize("example", of_kind("config"), ids=str)
def test_a_config_loads(loader, example):
    write_named_files(loader)
    text = example.text.replace("BUCKET", "bucket")
    if "test_command" in example.data:  # tests/agents/runners has these commands run
        assert load_suite(loader.write(".agentci.yml", text), tests=UNLISTED).config.test_command
        return
    if not example.data.keys() & AGENT_KINDS:
        text += "agent_entry: agent.py\n"
    if "scenarios_path" not in example.data:
        text += "scenarios_path: evals\n"

    assert loader.suite(config=text).cases


@pytest.mark.parametrize("example", of_kind("scenarios"), ids=str)
def test_scenarios_load(loader, example):
    write_named_files(loader)

    cases = loader.suite(example.text, name=f"s.{example.language}", agent_model=None, agent_entry="agent.py").cases

    assert len(cases) == (len(example.data) if example.language == "yaml" else example.text.count("\n") - 1)


@pytest.mark.parametrize("example", of_kind("commands"), ids=str)
def test_commands_parse(example):
    subprocess.run(["bash", "-n"], input=example.text, text=True, check=True)
    shell.assert_parses(example.text)
    assert set(re.findall(r"dev\.py (\w+)", example.text)) <= dev.JOBS.keys()


def runs_anywhere(example):
    return example not in claimed() and not all(map(shell.NOT_RUN.match, shell.lines_of(example.text)))


@pytest.mark.heavy
@pytest.mark.parametrize("example", list(filter(runs_anywhere, of_kind("commands"))), ids=str)
def test_commands_run(project, fake_model, example):
    """In a repository with a baseline and two runs. An example that needs more gets a test that `covers` it."""
    if "| jq" in example.text:
        require(shutil.which("jq"), "jq")
    agent = (ROOT / "tests/scoring/safety/agents.py").read_text()
    project.suite(agent, SCENARIO | {"checks": [{"type": "contains", "value": "bicycle"}]}, agent_function="careful")
    project.commit()
    shell.run(project, "agentci baseline record\nagentci eval")

    shell.run(project, example.text)


def whole_workflow(example):
    """An example may be some steps, some keys of a job, or some keys of a workflow."""
    job = {"runs-on": "ubuntu-latest", "steps": [{"run": "true"}]}
    keys = example.data
    if isinstance(keys, list):
        keys = {"steps": keys}
    if not keys.keys() & {"jobs", True}:
        keys = {"jobs": {"gate": job | keys}}
    keys = {"on" if key is True else key: value for key, value in keys.items()}
    return {"on": ["pull_request", "merge_group"], "jobs": {"gate": job}} | keys


@pytest.mark.parametrize("example", WORKFLOWS, ids=str)
def test_a_workflow_uses_the_real_inputs_and_outputs(example):
    for job in whole_workflow(example)["jobs"].values():
        for step in job.get("steps", ()):
            shell.assert_parses(step.get("run", ""))
            if step.get("uses", "").startswith("agentci/"):
                folder = re.fullmatch(r"agentci/action/?(.*)@v1", step["uses"])[1]
                assert (ROOT / folder / "action.yml").exists()
                assert step.get("with", {}).keys() <= ACTION["inputs"].keys()
                read = re.findall(rf"steps\.{step.get('id')}\.outputs\.([\w-]+)", example.text)
                assert set(read) <= ACTION["outputs"].keys()


@pytest.mark.heavy
@pytest.mark.parametrize("example", of_kind("workflow"), ids=str)
def test_a_workflow_passes_actionlint(example):
    actionlint = require(shutil.which("actionlint"), "actionlint")
    text = yaml.safe_dump(whole_workflow(example))

    result = subprocess.run([actionlint, "-"], input=text, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("example", of_kind("gitlab"), ids=str)
def test_a_gitlab_job_calls_real_commands(example):
    jobs = [job for job in example.data.values() if isinstance(job, dict)]
    script = "\n".join(line for job in jobs for key in ("before_script", "script") for line in job.get(key, ()))

    assert "agentci" in script
    shell.assert_parses(script)


def test_shown_output_must_match_in_order():
    shown = Example("page.md", 1, "console", "$ agentci eval\nRun   ...-1\n...\nPassed\n")

    shown.assert_in("Suite\n  Run 2027-1\nCost\nPassed")
    for wrong in ("Passed\nRun 2027-1", "Run 2027-2\nPassed", "Run 2027-1\nPassed: no"):
        with pytest.raises(AssertionError):
            shown.assert_in(wrong)


@pytest.mark.parametrize(
    "line", ["agentci evaluate", "A=1 agentci eval --onyl a | jq", "docker run agentci/action:v1 agentci evl"]
)
def test_a_wrong_command_line_is_noticed(line):
    with pytest.raises((AssertionError, click.UsageError)):
        shell.assert_parses(line)
