"""Files that AgentCI once wrote must open for ever. Never regenerate those in version_1/; add a folder."""

import shutil
from pathlib import Path

import pytest

from agentci_core.baselines.store import open_store
from agentci_core.report.formats import FORMATS, render
from agentci_core.runs.log import read_run

FILES = Path(__file__).with_name("version_1")


@pytest.mark.parametrize("name", ["run.jsonl", "run.json"])
def test_a_version_1_run_opens(tmp_path, name):
    run = read_run(tmp_path, str(FILES / name))

    refund, greeting = run.scenarios
    assert (run.verdict, refund.status, greeting.status) == ("fail", "regressed", "passed")
    assert (refund.before.passed, refund.now.passed, len(refund.trials)) == (5, 0, refund.now.trials)
    assert refund.trials[0].tool_calls[0].result == {"days": 14}
    assert greeting.trials[0].scores[-1].criteria[0].name == "tone"
    assert run == read_run(tmp_path, str(FILES / "run.json"))
    assert all("All sales are final." in render(run, format) for format in FORMATS)


def test_a_version_1_baseline_is_found_under_its_name_and_opens(tmp_path):
    shutil.copytree(FILES / "baselines", tmp_path / ".agentci" / "baselines")
    store = open_store("local", tmp_path, None)

    baseline = store.latest("support")

    assert store.find("support", [baseline.commit]) == baseline
    assert baseline.scenarios["refund"].passed == [1] * 5
    assert baseline.scenarios["refund"].tools == ["lookup_order", "start_refund"]
    assert len(baseline.scenarios["greeting"].measures["rubric"]) == 5
