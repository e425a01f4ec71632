"""Cancelled and killed runs."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest

from tests.action.runner import Hub
from tests.agents.driving import eventually
from tests.e2e.faults.harness import fault
from tests.helpers.fake_github import FakeGitHub
from tests.helpers.fake_model import Reply
from tests.helpers.parts import require

CHECKS = [{"type": "contains", "value": "good"}]
SCENARIOS = [{"scenario_id": name, "input": name, "checks": CHECKS} for name in ("good", "bad", "stuck")]
AGENT = """
import os, pathlib, subprocess, time
def run(question: str):
    if question == "stuck":
        subprocess.run("sleep 600 &", shell=True, start_new_session=True)
        pathlib.Path(os.environ["STUCK"]).touch()
        time.sleep(600)
    return question
"""
ACTION = (sys.executable, "-I", "-m", "agentci_action")
SO_FAR = [
    "cancelled, with only passes so far",
    "cancelled, with a failure so far",
    "cancelled before a trial was scored",
]


@pytest.fixture
def stuck(tmp_path, monkeypatch):
    """Waits until the agent hangs."""
    monkeypatch.setenv("STUCK", str(tmp_path / "stuck"))
    return lambda: eventually((tmp_path / "stuck").exists, 60) or pytest.fail("it never got stuck")


def reasons(run):
    return [scenario["reason"] for scenario in run["scenarios"]]


@fault(
    "Ctrl-C, SIGTERM or SIGHUP, also repeated",
    "Exit code 130. Every report is written, with the finished trials, the cost and no verdict. No baseline is saved.",
)
@pytest.mark.parametrize(
    ("number", "command"),
    [
        (signal.SIGINT, "eval"),
        pytest.param(signal.SIGTERM, "baseline record", marks=pytest.mark.heavy),
        pytest.param(signal.SIGHUP, "eval", marks=pytest.mark.heavy),
    ],
)
def test_an_interrupted_command_reports_what_it_has(project, stuck, number, command):
    project.suite(AGENT, SCENARIOS, concurrency=1, num_runs=1)

    with project.started(*command.split(), "-o", "out.json", "-o", "out.xml") as process:
        stuck()
        while process.poll() is None and not (project.root / "out.xml").exists():
            process.send_signal(number)
            time.sleep(0.02)
        result = project.finish(process)

    run = json.loads((project.root / "out.json").read_text())
    assert (result.returncode, run["verdict"], reasons(run)) == (130, "error", SO_FAR)
    assert run["usage"]["agent_runs"] >= 2
    assert "The run was cancelled after" in result.stdout
    assert 'errors="3"' in (project.root / "out.xml").read_text()
    assert not (project.root / ".agentci/baselines").exists()


@pytest.fixture
def hub(tmp_path):
    with FakeGitHub(tmp_path / "github") as github:
        yield Hub(tmp_path, github)


def cancelling(project, moment, *, first_process=False):
    """Starts the Action, and ends it as GitHub's runner does: SIGINT, SIGTERM after 7.5 s, and SIGKILL after 10."""

    def launch(job, env):
        # Docker passes the signals on to a first process, which the kernel treats differently.
        container = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child") if first_process else ()
        with project.started(program=(*container, *ACTION), env=env) as process:
            moment()
            pid = process.pid
            if first_process:
                pid = int(open(f"/proc/{pid}/task/{pid}/children").read())  # noqa: PTH123, SIM115
            for number, seconds in ((signal.SIGINT, 7.5), (signal.SIGTERM, 2.5), (signal.SIGKILL, 9)):
                os.kill(pid, number)
                if eventually(lambda: process.poll() is not None, seconds):
                    break
            result = project.finish(process)
        assert "Traceback" not in result.stdout, result.stdout
        return result.returncode, result.stdout

    return launch


CANCELLED_JOB = fault(
    "GitHub cancels the job: SIGINT, SIGTERM after 7.5 s, SIGKILL after 10 s",
    "Within that time, the summary, report files and comment show the trials so far. The output `verdict` is `error`.",
)


@CANCELLED_JOB
@pytest.mark.heavy
@pytest.mark.parametrize("first_process", [False, True], ids=["host", "container"])
def test_a_cancelled_job_reports_what_it_has(project, hub, stuck, first_process):
    if first_process:
        require(subprocess.run(["unshare", "-pf", "--mount-proc", "true"]).returncode == 0, "the right to unshare")
    hub.dev.suite(AGENT, SCENARIOS, concurrency=1)
    hub.land()
    hub.branch()
    hub.launch = cancelling(project, stuck, first_process=first_process)

    step = hub.pull_request()

    assert (step.code, step.outputs["verdict"], reasons(step.run)) == (130, "error", SO_FAR), step
    assert all("cancelled after 2 trials" in text for text in (step.summary, hub.comment, step.log))


@fault("A newer commit's run cancels the job", "The same, but the comment is left to the newer run.")
@pytest.mark.heavy
def test_a_superseded_job_leaves_the_comment_to_its_successor(project, hub, stuck):
    hub.dev.suite(AGENT, SCENARIOS, concurrency=1)
    hub.land()
    hub.branch()
    hub.launch = cancelling(project, lambda: stuck() and hub.github.heads.update({7: "f" * 40}))

    step = hub.pull_request()

    assert (step.code, step.outputs["verdict"], hub.github.comments) == (130, "error", []), step


@fault("The job is cancelled while git hangs", "It stops waiting after a second, and reports `error`.")
@pytest.mark.heavy
def test_a_job_that_is_stuck_before_its_first_trial_still_reports(project, hub, stuck, tmp_path):
    hub.dev.suite(AGENT, SCENARIOS)
    hub.land()
    hub.branch()
    git = project.write("bin/git", '#!/bin/sh\ntouch "$STUCK"\nexec sleep 600\n')
    git.chmod(0o755)
    hub.launch = cancelling(project, stuck)

    step = hub.pull_request(env={"PATH": f"{git.parent}:{os.environ['PATH']}"})

    assert (step.code, step.outputs["verdict"]) == (130, "error"), step
    assert "The job was cancelled." in step.summary


KILLED = fault(
    "`kill -9` in `eval`, `eval --against` or `baseline record`, at seeded random moments",
    "Its processes and its temporary folders go. `report last` shows the finished trials as `error`. The baseline is "
    "the old one or the new, in the local and the git store, and the next run works.",
)


@KILLED
def test_a_killed_run_can_still_be_reported(project, stuck):
    project.suite(AGENT, SCENARIOS, concurrency=1)
    with project.started("eval"):
        stuck()

    [run] = project.runs()

    assert (run.verdict, [len(result.trials) for result in run.scenarios]) == ("error", [1, 1, 0])


@KILLED
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("store", "command"),
    [("local", "baseline record"), ("git", "baseline record"), ("local", "eval --against HEAD")],
)
def test_kills_at_random_moments_spoil_nothing(project, store, command):
    agent = "import time\ntime.sleep(0.12)\ndef run(_): return time.sleep(0.01) or 'good'"
    project.suite(agent, SCENARIOS, baselines={"store": store}, concurrency=3)
    project.commit()
    project.suffer("baseline", "record", exits=0)
    started = time.monotonic()
    project.suffer(*command.split(), exits=0)
    whole, moments = time.monotonic() - started, random.Random(command + store)

    for _ in range(8):
        with project.started(*command.split()):
            time.sleep(whole * moments.uniform(0.3, 1))

    assert eventually(lambda: not project.survivors())
    assert project.verdict(exits=0)["compared_with"]
    project.suffer(*command.split(), exits=0)
    project.git("fsck", "--no-dangling")
    assert project.git("status", "--porcelain") == ""


@fault("Everything is killed at once, as when a machine stops", "The next run removes the temporary folders.")
@pytest.mark.heavy
def test_a_folder_that_outlived_its_guard_is_swept_and_one_in_use_is_not(project, stuck):
    project.suite(AGENT, SCENARIOS[2:], concurrency=1)
    project.commit()
    project.write("agent.py", "def run(_): return 'good'")
    project.write("quick.json", SCENARIOS[:1])
    (project.temporary / "agentci-scratch-left/tree").mkdir(parents=True)
    (project.temporary / "agentci-scratch-left/tree/link").symlink_to(project.root)

    with project.started("eval", "--against", "HEAD"):
        stuck()
        in_use = set(project.temporary.glob("agentci-*"))
        assert in_use and project.temporary / "agentci-scratch-left" not in in_use
        project.verdict("--against", "HEAD", "--set", "scenarios_path=quick.json", exits=0)
        assert set(project.temporary.glob("agentci-*")) == in_use

    assert (project.root / "agent.py").exists()


@fault("`kill -9` while judges are at work", "The next run asks only for the judgements that had not arrived.")
@pytest.mark.heavy
def test_judgements_that_were_paid_for_are_not_paid_for_again(project, fake_model):
    rubric = {"criteria": [{"name": "kind"}]}
    scenarios = [{"input": f"question {number}.", "rubric": rubric} for number in range(12)]
    project.suite(AGENT, scenarios, judges={"models": ["gpt-4o-mini"]})

    def is_late(request):
        return any(f"question {number}." in request.text for number in range(8, 12))

    fake_model.script = lambda request: Reply(delay=600) if is_late(request) else None
    with project.started("eval"):
        log = project.root / ".agentci/runs"
        assert eventually(lambda: sum(each.read_text().count('{"trial"') for each in log.glob("*")) == 8, 60)
    fake_model.script = lambda request: None
    fake_model.requests.clear()

    project.verdict(exits=0)

    assert Counter(map(is_late, fake_model.requests)) == {True: 4}
