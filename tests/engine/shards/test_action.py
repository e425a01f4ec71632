"""The example's jobs, each in a checkout of its own, through the Action's entry point."""

import pytest
import yaml

from tests.helpers.parts import ROOT
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy

WORKFLOW = ".github/workflows/agentci.yml"
EXAMPLE = (ROOT / "examples/sharded" / WORKFLOW).read_text()


class WorkflowRun:
    """Carries the files from job to job, as the example's artifacts do."""

    def __init__(self, hub, event, payload, sha):
        self._start = lambda **options: hub.run(event, payload, sha, **options)
        self._id, self.files = sha, {}

    def job(self, shard, env=None):
        def download(workspace):
            for name, content in self.files.items():
                if shard == "merge" or (shard != "plan" and name.endswith(".plan.json")):
                    workspace.write(f"between/{name}", content)

        inputs = {"shard": shard, "shards-folder": "between"}
        step = self._start(inputs=inputs, prepare=download, env={"GITHUB_RUN_ID": self._id} | (env or {}))
        uploaded = "*.plan.json" if shard == "plan" else "*.shard.json"
        self.files |= {file.name: file.read_bytes() for file in (step.workspace / "between").glob(uploaded)}
        return step

    def undecided(self, *shards):
        for shard in shards:
            step = self.job(shard)
            assert (step.code, step.outputs["verdict"], step.outputs["json-report"]) == (0, "pending", ""), step
            assert "no verdict yet" in step.summary and not step.commands


def test_a_push_and_a_pull_request_in_shards_give_one_baseline_one_verdict_and_one_comment(hub, shop, github):
    hub.dev.write(WORKFLOW, EXAMPLE)
    sha = hub.land()
    push = WorkflowRun(hub, "push", {"ref": "refs/heads/main", "after": sha, "deleted": False}, sha)
    push.undecided("plan", "1/1")
    assert not hub.baselines()
    recorded = push.job("merge")
    assert (recorded.code, recorded.run["usage"]["agent_runs"]) == (0, 10) and hub.baselines(), recorded

    hub.branch()
    shop.break_refunds()
    shop.config(fail_on="never")
    pull = WorkflowRun(hub, "pull_request", *hub.update_pull())
    pull.undecided("plan", "1/2")
    assert not github.comments

    lacking = pull.job("merge")
    assert (lacking.code, lacking.outputs["verdict"]) == (3, "error"), lacking
    assert "Shard 2/2 is missing" in hub.comment

    pull.undecided("2/2")
    merged = pull.job("merge")
    assert (merged.code, statuses(merged.run)) == (1, {"greeting": "passed", "refund": "regressed"}), merged
    assert merged.outputs["baseline-commit"] == sha and merged.run["usage"]["base_runs"] > 0
    assert "1 of 2 scenarios regressed" in hub.comment and "Policy comes from the base" in hub.comment


def test_a_merge_in_the_docker_action_installs_only_when_it_has_a_trial_to_run(hub, shop):
    hub.dev.write("requirements.txt", "./no-such-folder")
    hub.land()
    hub.branch()
    for code, said in (0, "Passed"), (2, "Cannot build the agent's environment"):
        pull = WorkflowRun(hub, "pull_request", *hub.update_pull())
        pull.undecided("plan", "1/1")
        merged = pull.job("merge", env={"AGENTCI_CONTAINER": "1", "UV_OFFLINE": "1"})
        assert merged.code == code and said in merged.log, merged
        shop.break_refunds()


def test_a_shard_without_a_plan_or_with_a_wrong_input_is_red_and_leaves_no_comment(hub, shop, github):
    hub.land()
    hub.branch()
    pull = WorkflowRun(hub, "pull_request", *hub.update_pull())

    unplanned, wrong = pull.job("1/2"), pull.job("0/2")

    assert unplanned.code == 3 and "The plan cannot be read" in unplanned.log
    assert wrong.code == 2 and "The input `shard` is '0/2'" in wrong.log
    assert not github.comments


def test_a_change_that_triggers_nothing_is_skipped_by_the_merge_with_no_file_at_hand(hub, shop):
    shop.config(triggers={"paths": ["src/**"]})
    hub.land()
    hub.branch()
    hub.dev.write("README.md", "Words")

    step = WorkflowRun(hub, "pull_request", *hub.update_pull()).job("merge")

    assert (step.code, step.outputs["verdict"]) == (0, "skipped"), step


def test_the_examples_merge_jobs_cannot_be_skipped_or_pass_after_a_shard_failed():
    jobs = yaml.safe_load(EXAMPLE)["jobs"]

    assert jobs["gate"]["if"] == "always() && github.event_name != 'push'"
    assert jobs["baseline"]["if"] == "always() && github.event_name == 'push'"
    assert (jobs["gate"]["steps"][-1]["if"], jobs["gate"]["steps"][-1]["run"]) == (
        "needs.shard.result != 'success'",
        "exit 3",
    )
    assert jobs["plan"]["permissions"] == jobs["shard"]["permissions"] == {"contents": "read"}
