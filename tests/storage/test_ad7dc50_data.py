"""Today's code must open, and act on, what commit ad7dc50 left in users' repositories, buckets and comments.

That commit's own Action, App and commands wrote the files in ad7dc50/, against the fake GitHub and AWS. Never
regenerate them; add a folder. The agent there fails the scenarios that $DOWN names, and adds a dot to the file $CALLS
at each call. The config lets a baseline be a hundred years old, so that these tests do not expire.
"""

import itertools
import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from agentci_core.suite.load import load_suite
from tests.acceptance.pulls import Pulls
from tests.action.conftest import github, hub
from tests.app.stack import running_stack
from tests.drift.conftest import Watched
from tests.helpers.dashboard import serving
from tests.helpers.fake_aws import FakeAws
from tests.helpers.fake_github_app import REPOSITORY, Commit
from tests.helpers.minio import aws_environment
from tests.helpers.project import statuses

__all__ = ["github", "hub"]

FILES = Path(__file__).with_name("ad7dc50")
REGRESSED = {"greeting": "passed", "refund": "regressed"}
heavy = pytest.mark.heavy


def read(name, github=None):
    text = (FILES / name).read_text(encoding="utf-8")
    return json.loads(text.replace("https://github.example", github.url) if github else text)


def import_repository(project, folder):
    with (FILES / folder / "repository.fast-export").open("rb") as stream:
        subprocess.run(["git", "fast-import", "--quiet"], stdin=stream, cwd=project.root, check=True)


def restore_comments(github, comments):
    """Puts the comments back, and sets GitHub's clock after them even on a machine whose own is behind."""
    github.comments[:] = comments
    start = max([datetime.now(UTC), *(datetime.fromisoformat(each["updated_at"]) for each in comments)])
    seconds = itertools.count(60)
    github.now = lambda: start + timedelta(seconds=next(seconds))


def restore(hub, folder):
    """Puts a repository, with its git store, comments and issues, back on the fake GitHub."""
    saved = read(f"{folder}/github.json", hub.github)
    import_repository(hub.origin, folder)
    hub.dev.git("fetch", "-q", "--update-head-ok", "origin", "main:main")
    hub.github.issues = {issue["number"]: issue for issue in saved["issues"]}
    restore_comments(hub.github, saved["comments"])
    return saved


def s3_objects(saved):
    return {key: (content.encode(), headers) for key, (content, headers) in saved.items()}


def test_a_varied_suite_keeps_its_ids_and_fingerprints():
    cases = load_suite(FILES / "suite" / ".agentci.yml").cases

    assert {case.scenario.scenario_id: case.fingerprint for case in cases} == read("suite/fingerprints.json")


@pytest.fixture
def pulls(hub, tmp_path, monkeypatch):
    """Pull request 7 was red, a maintainer has accepted `refund`, and the run's second attempt is queued."""
    pulls, saved = Pulls(hub, tmp_path / "calls"), restore(hub, "pull_request")
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    pulls.restore(saved["workflow_run"], saved["event"], saved["merge"])
    [report] = set((FILES / "pull_request").glob("*.json")) - {FILES / "pull_request" / "github.json"}
    pulls.upload({report.name: report.read_text(encoding="utf-8")})
    return pulls


@heavy
def test_an_acceptance_still_turns_the_red_run_green(pulls, github):
    step = pulls.job()

    assert (step.code, statuses(step.run)["refund"]) == (0, "accepted"), step
    assert len(github.comments) == 3
    assert "maintainer accepted refund: We stopped refunds." in pulls.report
    assert pulls.calls == 0


@heavy
def test_the_record_in_a_suites_comment_can_still_be_accepted(pulls, github):
    del github.comments[1:]
    pulls.run.update(status="completed", conclusion="failure", run_attempt=1)

    pulls.command("/agentci accept refund Decided after the upgrade.")

    assert ("maintainer accepted refund" in pulls.reply, pulls.run["run_attempt"]) == (True, 2)


@heavy
def test_the_git_stores_baseline_still_blocks_that_pull_request(pulls, github, hub):
    github.comments.clear()

    step = pulls.job(inputs={"run-base": "false"})

    assert (step.code, statuses(step.run)) == (1, REGRESSED), step
    assert step.outputs["baseline-commit"] == hub.dev.git("rev-parse", "main")


@pytest.fixture
def watched(hub):
    """`refund` has drifted, and its issue is open."""
    restore(hub, "drift")
    return Watched(hub)


@heavy
def test_a_drift_issue_is_kept_while_the_drift_lasts_and_closed_when_it_ends(watched, github):
    step = watched.day("refund")
    assert (step.code, statuses(step.run), watched.issue["state"]) == (1, REGRESSED, "open"), step

    assert watched.day().code == 0
    assert (list(github.issues), watched.issue["state"]) == ([101], "closed")


@heavy
def test_a_drift_can_still_be_accepted(watched):
    step = watched.command("maintainer", "/agentci accept refund Decided after the upgrade.")

    assert (step.code, watched.issue["state"]) == (0, "closed"), step


@heavy
def test_an_accepted_drift_still_becomes_the_reference(watched, github):
    restore_comments(github, read("drift/accepted.json", github))
    watched.issue["state"] = "closed"

    step = watched.day("refund")

    assert (step.code, statuses(step.run)["refund"], watched.issue["state"]) == (0, "known_failing", "closed"), step
    assert len(github.comments) == 2, "the command was answered again"


@pytest.fixture
def app(request, monkeypatch):
    """The App, a few seconds after it was upgraded."""
    with running_stack() as app:
        for name, value in app.env.items():
            monkeypatch.setenv(name, value)
        github, saved = app.github, read(f"app/{request.param}.json", app.github)
        app.skipped_s += saved["clock"] + 10 - app.app.clock()
        app.aws.objects = s3_objects(saved["objects"])
        github.commits = {sha: Commit(**commit) for sha, commit in saved["commits"].items()}
        github.branches, github.pulls = saved["branches"], {7: saved["pull"]}
        github.checks = {check["id"]: check for check in saved["checks"]}
        github.dispatched = {run["id"]: run for run in saved["dispatched"]}
        github._ids = itertools.count(5000)  # above those of the restored checks and runs
        restore_comments(github, saved["comments"])
        yield app
        assert not app.failed


@heavy
@pytest.mark.parametrize("app", ["running"], indirect=True)
def test_the_app_completes_a_check_that_was_running(app):
    assert app.report(app.runs[0], "fail").ok

    assert [check["conclusion"] for check in app.checks] == ["failure"]


@heavy
@pytest.mark.parametrize("app", ["failed"], indirect=True)
def test_the_app_turns_a_failed_check_green_from_its_stored_run(app):
    comment = app.github.add_comment(REPOSITORY["full_name"], 7, "maintainer", "/agentci accept s0 as intended")
    issue = {"number": 7, "state": "open", "pull_request": {"url": "pull"}}

    app.deliver("issue_comment.created", {"issue": issue, "comment": comment})

    assert ([check["conclusion"] for check in app.checks], len(app.runs)) == (["failure", "success"], 1)
    assert "maintainer accepted s0: as intended" in app.github.comments[0]["body"]


@pytest.fixture
def clone(project, monkeypatch):
    project.git("init", "-q", "-b", "main")
    import_repository(project, "command_line")
    project.git("reset", "-q", "--hard")
    monkeypatch.setenv("DOWN", "refund")
    return project


@heavy
def test_the_baseline_and_the_runs_in_s3_are_found_under_their_keys(clone):
    config = json.loads((clone.root / ".agentci.yml").read_text())
    clone.write(".agentci.yml", config | {"baselines": config["baselines"] | {"store": "s3://bucket/team"}})
    with FakeAws() as aws:
        aws.objects, env = s3_objects(read("command_line/s3.json")), aws_environment(aws.url)
        recording, failed = sorted({key.split("/")[3] for key in aws.objects if key.startswith("team/runs/logs/")})

        history = clone.run("history", "export", env=env).stdout
        report = clone.run("report", failed, "--format", "json", env=env).stdout
        code, run = clone.eval(env=env)

    assert recording in history and failed in history
    assert statuses(json.loads(report)) == REGRESSED
    assert (code, statuses(run)) == (1, REGRESSED)


@heavy
def test_a_plan_still_pins_its_baseline_for_todays_shards(clone, tmp_path):
    plan = ("--plan", FILES / "command_line" / "plan.json")
    assert clone.run("eval", *plan, "--shard", "1/1", "--output", tmp_path / "shard.json").returncode == 0

    done = clone.run("merge", "--format", "json", *plan, tmp_path / "shard.json")

    assert done.returncode == 1, done.stderr
    assert statuses(json.loads(done.stdout)) == REGRESSED


@heavy
def test_shard_files_open_and_a_merge_asks_for_them_to_be_run_again(clone):
    """One run's shards must have the same settings, and an upgrade adds settings."""
    plan, *shards = (FILES / "command_line" / f"{name}.json" for name in ("plan", "shard1", "shard2"))

    runs = [json.loads(clone.run("report", shard, "--format", "json").stdout) for shard in shards]
    merged = clone.run("merge", "--plan", plan, *shards)

    outputs = {trial["output"] for run in runs for result in run["scenarios"] for trial in result["trials"]}
    assert outputs == {"hello, within 30 days", "Ask again later."}
    assert (merged.returncode, "Run each of those shards again" in merged.stderr) == (3, True), merged.stderr


def test_the_dashboard_shows_its_labels_on_their_trials(project):
    labels = FILES / "command_line" / "marks.jsonl"
    run_id = json.loads(labels.read_bytes().splitlines()[0])["run_id"]
    shutil.copy(labels, project.root / ".agentci-marks.jsonl")
    project.write(f".agentci/runs/{run_id}.jsonl", (FILES / "command_line" / "run.jsonl").read_bytes())

    with serving(project) as dashboard:
        shown = [dashboard.get("api/runs/last/scenario", id=name)["marks"] for name in ("greeting", "refund")]

    assert shown == [[{"side": "head", "index": 0, "right": right}] for right in (True, False)]
