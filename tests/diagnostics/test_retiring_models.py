"""`agentci status` warns of a model that is retired or soon will be."""

import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from agentci_core.diagnostics import suite_checks
from agentci_core.llm.choice import DEFAULT_JUDGES
from agentci_core.llm.endpoint import listing_of
from agentci_core.model.judges import Judges, ModelRef
from agentci_core.suite.load import load_suite
from tests.llm.helpers import ECHO
from tests.llm.test_unpriced_budget import AGENT, JUDGED, PLAIN

EXAMPLES = Path(__file__).parents[2] / "examples"


async def findings(project):
    return [finding async for finding in suite_checks.check_models(load_suite(project.root / ".agentci.yml"), None)]


@pytest.mark.parametrize(
    ("scenario", "config"),
    [
        (JUDGED, {"judges": {"models": ["openai/gpt-4"]}}),
        (PLAIN, {"judges": {"fallbacks": ["openai/gpt-4"]}}),
        (PLAIN, {"agent_entry": None, "agent_model": "openai/gpt-4"}),
        (PLAIN | {"simulated_user": {"goal": "Get a refund", "model": "openai/gpt-4"}}, {}),
    ],
)
async def test_a_retired_model_is_named_with_its_successor(project, scenario, config):
    project.suite(ECHO, [scenario], **config)

    [finding] = await findings(project)

    assert (finding.level, finding.text) == ("warning", "openai/gpt-4 was retired on 2026-10-23.")
    assert "its successor, gpt-" in finding.fix


@pytest.mark.parametrize(("days", "texts"), [(11, ["in 11 days."]), (200, [])])
async def test_the_warning_comes_in_the_last_three_months(project, monkeypatch, days, texts):
    day = datetime.now(UTC).date() + timedelta(days)
    monkeypatch.setattr(suite_checks, "listing_of", lambda _: {"deprecation_date": str(day)})
    project.suite(ECHO, [JUDGED], judges={"models": ["gpt-6-luna"]})

    assert [finding.text.rpartition(", ")[2] for finding in await findings(project)] == texts


@pytest.mark.heavy
def test_the_agents_own_model_is_known_from_the_baseline_or_a_newer_run(project, fake_model):
    warning = "The agent's model gpt-4 was retired"
    project.suite(AGENT.replace("house", "gpt-4"), [PLAIN])
    assert project.run("baseline", "record").returncode == 0
    shutil.rmtree(project.root / ".agentci/runs")
    assert warning in project.run("status").stdout

    project.suite(AGENT.replace("house", "gpt-6-luna"), [PLAIN])
    assert project.run("eval").returncode == 0
    assert warning not in project.run("status").stdout


def test_no_default_or_example_names_a_model_that_has_a_retirement_date():
    files = [file for pattern in ("*/agent.*", "*/.agentci.yml") for file in EXAMPLES.glob(pattern)]
    named = {name for file in files for name in re.findall(r"(?:gpt|text-embedding)-[\w.-]+", file.read_text())}
    assert named

    for name in {*named, *DEFAULT_JUDGES.values(), Judges().embedding_model.model}:
        entry = listing_of(ModelRef(model=name))
        assert (name, bool(entry), entry.get("deprecation_date")) == (name, True, None)
