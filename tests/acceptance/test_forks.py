"""A fork's commit without the App: the jobs of the example's workflow, in its order."""

import json
import shutil

import pytest
import yaml
from agentci_action.compare import cache_folder
from agentci_action.context import read_context

from tests.action.shop import GREETING, REFUND
from tests.helpers.fake_github import READ_ONLY_TOKEN
from tests.helpers.parts import ROOT

pytestmark = pytest.mark.heavy

WORKFLOW = ROOT / "examples/forks/.github/workflows/agentci-fork.yml"
COMMANDS = ROOT / "examples/support-agent/.github/workflows/agentci-commands.yml"


def test_one_approved_commit_is_evaluated_and_a_new_push_needs_a_new_approval(hub, shop, pulls, github):
    for file in (WORKFLOW, COMMANDS):
        hub.dev.write(f".github/workflows/{file.name}", file.read_text())
    shop.scenarios(GREETING, REFUND)
    main = hub.land()
    hub.branch()
    shop.break_refunds()

    def job(part, **options):
        return pulls.job(main, inputs={"fork": part}, **options)

    merge, head = pulls.push("pull_request_target"), github.heads[7]
    pulls.say(f"/agentci approve {head}", login="outsider")
    pulls.say(f"/agentci approve {head}", login="echo[bot]")
    pulls.say(f"/agentci approve {head[:12]}")
    pulls.say("Thanks!").update(body=f"/agentci approve {head}", updated_at=github.stamp())
    github.permissions["echo[bot]"] = "write"
    waiting = job("approval")
    assert (waiting.code, waiting.outputs["commit"]) == (3, "")
    assert f"/agentci approve {head}" in pulls.report

    pulls.command(f"/agentci approve {head}")
    assert pulls.run["run_attempt"] == 2
    assert job("approval").outputs["commit"] == merge
    assert (job("evaluate").code, pulls.calls) == (2, 0), "the default branch's checkout must not pass"
    asked = len(github.requests)
    red = job("evaluate", checkout=merge, token=READ_ONLY_TOKEN)
    assert (red.code, red.run["scenarios"][1]["status"]) == (1, "regressed"), red
    assert red.run["usage"]["base_runs"], "the workflow's own steps are no reason to distrust the base"
    assert {request.method for request in github.requests[asked:]} == {"GET"}
    assert hub.baselines() == ""

    job("comment", prepare=lambda at: shutil.copytree(red.workspace / "agentci-reports", at.root / "agentci-reports"))
    assert "1 of 2 scenarios regressed" in pulls.report
    paid = pulls.calls
    pulls.command("/agentci accept refund intended")
    assert (job("evaluate", checkout=merge, token=READ_ONLY_TOKEN).code, pulls.calls) == (0, paid)

    hub.dev.write("setup.py", "print('unread')")
    merge = pulls.push("pull_request_target")
    assert (job("evaluate", checkout=merge).code, pulls.calls) == (3, paid)


@pytest.mark.parametrize(
    ("event", "fork", "cached"), [("pull_request", "", True), ("pull_request_target", "evaluate", False)]
)
def test_a_forks_run_has_no_judge_cache(tmp_path, monkeypatch, event, fork, cached):
    payload = tmp_path / "event.json"
    payload.write_text(json.dumps({"pull_request": {"number": 7, "head": {"sha": "1" * 40}, "base": {"ref": "main"}}}))
    env = dict.fromkeys(("WORKSPACE", "SHA", "REPOSITORY", "SERVER_URL", "API_URL"), tmp_path)
    for name, value in (env | {"EVENT_NAME": event, "EVENT_PATH": payload}).items():
        monkeypatch.setenv(f"GITHUB_{name}", str(value))
    monkeypatch.setenv("RUNNER_TEMP", str(tmp_path))
    monkeypatch.setenv("INPUT_FORK", fork)

    assert (cache_folder(read_context()) is not None) == cached


def test_the_job_that_runs_a_forks_code_is_never_skipped_and_can_write_nothing():
    jobs = yaml.safe_load(WORKFLOW.read_text())["jobs"]
    fork = jobs.pop("fork")

    assert fork["if"] == f"always() && {jobs['approval']['if']}"
    assert set(fork["permissions"].values()) == {"read"}
    assert "actions/cache" not in str(fork)
    assert fork["steps"][1]["with"]["ref"] == "${{ needs.approval.outputs.commit }}"
    for others in (str(jobs), COMMANDS.read_text()):
        assert "secrets." not in others and "actions/checkout" not in others
