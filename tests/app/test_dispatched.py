"""The Action in a run that the App dispatched."""

import shutil

import pytest
from agentci_app.checks import check_store

from tests.action.shop import AGENT, GREETING, REFUND, REFUND_LINE, scenario
from tests.app.story import Story
from tests.helpers.fake_github_app import BOT, WORKFLOW
from tests.helpers.oidc import REPOSITORY_ID
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy


@pytest.fixture
def story(stack, tmp_path):
    story = Story(stack, tmp_path)
    story.hub.land()
    story.hub.branch()
    return story


def test_the_pinned_commit_is_judged_by_the_policy_of_its_base_and_reported_by_the_app_alone(story, stack):
    story.shop.break_refunds()
    story.shop.config(fail_on="never")
    story.hub.dev.write("agent.py", f"import os\nassert not any('ID_TOKEN' in name for name in os.environ)\n{AGENT}")
    run = story.propose()

    step = story.perform(run)

    [check], [comment] = stack.checks, stack.github.comments
    assert (step.code, step.run["commit"], check["conclusion"]) == (1, run["inputs"]["commit"], "failure"), step
    marks = [(mark["annotation_level"], mark["path"], mark["start_line"]) for mark in check["annotations"]]
    assert marks == [("failure", "scenarios.jsonl", REFUND_LINE), ("warning", ".agentci.yml", 1)]
    assert (comment["user"]["login"], "apply only once merged" in comment["body"]) == (BOT, True)
    record = check_store.read(stack.app, f"{REPOSITORY_ID}/{check['external_id']}")
    assert check_store.read_run(stack.app, record, record.reports[".agentci.yml"]).run_id == step.run["run_id"]


def test_a_merge_group_of_several_commits_is_compared_with_the_groups_base(story, stack):
    story.shop.break_refunds()
    story.hub.land()
    story.shop.answer(refund="any time", greeting="hello again")

    step = story.perform(story.enqueue())

    assert (step.code, step.run["against"]) == (1, stack.github.branches["main"]), step
    assert (stack.checks[0]["conclusion"], stack.github.comments) == ("failure", [])


def test_a_config_that_is_moved_and_given_other_scenarios_is_still_held_to_its_critical_ones(stack, tmp_path):
    story = Story(stack, tmp_path)
    story.shop.scenarios(GREETING, REFUND | {"critical": True})
    story.hub.land()
    story.hub.branch()
    story.shop.break_refunds()
    story.shop.scenarios(scenario("easy", "hello", input="greeting"))
    (story.hub.dev.root / "moved").mkdir()
    story.hub.dev.git("add", "-A")
    story.hub.dev.git("mv", ".agentci.yml", "agent.py", "answers.json", "scenarios.jsonl", "moved")

    step = story.perform(story.propose())

    assert (statuses(step.run), stack.checks[0]["conclusion"]) == ({"easy": "passed", "refund": "failed"}, "failure")


def test_of_a_sharded_runs_jobs_the_merge_alone_reports_and_may_run_the_base(story, stack, tmp_path):
    jobs = {
        name: {
            "environment": "agentci",
            "needs": needs,
            "steps": [{"uses": "actions/checkout@v6"}, {"uses": "agentci/action@v1", "with": {"shard": name}}],
        }
        for name, needs in (("plan", []), ("shard", "plan"), ("merge", "shard"))
    }
    story.hub.dev.git("switch", "-q", "main")
    inputs = {name: {"required": True} for name in ("check", "commit", "suites")}
    story.hub.dev.write(WORKFLOW, {"on": {"workflow_dispatch": {"inputs": inputs}}, "jobs": jobs})
    story.hub.land()
    story.hub.branch()
    story.shop.break_refunds()
    run, artifacts = story.propose(), tmp_path / "artifacts"
    artifacts.mkdir()

    for shard in ("plan", "1/1", "merge"):
        assert stack.checks[0]["status"] == "in_progress"
        step = story.perform(
            run, inputs={"shard": shard}, prepare=lambda at: shutil.copytree(artifacts, at.root / "agentci-shards")
        )
        shutil.copytree(step.workspace / "agentci-shards", artifacts, dirs_exist_ok=True)

    assert (statuses(step.run)["refund"], stack.checks[0]["conclusion"]) == ("regressed", "failure"), step
    assert len(stack.github.comments) == 1


def test_an_answer_that_is_no_assignment_is_a_plain_error(story, stack, monkeypatch):
    run = story.propose()
    monkeypatch.setattr(
        stack, "invoke", lambda event: {"statusCode": 200, "headers": {}, "body": "{}", "isBase64Encoded": False}
    )

    step = story.perform(run)

    assert (step.code, "answer cannot be read" in step.log) == (3, True), step


def test_a_dispatched_run_keeps_no_judge_cache(story, stack, fake_model):
    story.shop.scenarios({"scenario_id": "tone", "input": "greeting", "rubric": {"criteria": [{"name": "polite"}]}})

    step = story.perform(story.propose())

    assert (step.code, stack.checks[0]["conclusion"], bool(fake_model.requests)) == (0, "success", True), step
    assert not list(step.workspace.parent.rglob("agentci-cache"))


def test_a_workflow_that_checks_out_another_commit_or_names_no_app_evaluates_nothing(story, stack):
    run = story.propose()

    step = story.perform(run, checkout=stack.github.branches["main"])
    unset = story.perform(run, inputs={"app": ""})
    stack.finish(run, "failure")

    assert (step.code, "inputs.commit" in step.log, stack.checks[0]["conclusion"]) == (2, True, "failure"), step
    assert (unset.code, "`app` is empty" in unset.log) == (2, True), unset


def test_a_broken_config_is_reported_as_not_evaluated(story, stack):
    story.shop.config(num_runs="many")

    step = story.perform(story.propose())

    [check] = stack.checks
    assert (step.code, check["conclusion"], check["output"]["title"]) == (2, "failure", "Not evaluated"), step
    assert "num_runs" in check["annotations"][0]["message"]


def test_a_pass_that_the_app_does_not_take_is_no_pass(story, stack):
    run = story.propose()

    def supersede_once_claimed(url, authorization, answer=stack.issuer.answer):
        tokens.append(url.path == "/token")
        if sum(tokens) == 2:
            stack.finish(run, "cancelled")
        return answer(url, authorization)

    tokens = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stack.issuer, "answer", supersede_once_claimed)
        step = story.perform(run)

    assert (step.code, stack.checks[0]["conclusion"]) == (3, "cancelled"), step
