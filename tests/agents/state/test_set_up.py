"""Set-up and teardown, through the command line."""

import signal
import subprocess
import sys
import time

import pytest

from tests.engine.replay.conftest import AGENT as CHATTING
from tests.helpers.fake_model import Reply
from tests.helpers.project import AGENTCI

EVENTS = """
import os, time

def note(what):
    with open("events", "a") as events:
        events.write(f"{what} {os.environ['AGENTCI_TRIAL_ID']}\\n")

def set_up():
    note("setup")
    return object()

async def tear_down(trial):
    assert trial["trial_id"] == os.environ["AGENTCI_TRIAL_ID"]
    note("teardown")

def check(trial):
    note("check")
    return True
"""
AGENT = """
import time
from events import note

def run(question):
    note("agent")
    time.sleep(0.2)
    return "done"
"""
HOOKS = {"setup": "events.py:set_up", "teardown": "events.py:tear_down"}
COMMANDS = {key: ["sh", "-c", f"echo {key} $AGENTCI_TRIAL_ID >> events"] for key in HOOKS}
ORDER = ["setup", "agent", "check", "teardown"]


@pytest.fixture
def set_up(project):
    def set_up(agent=AGENT, scenarios=2, **config):
        project.write("events.py", EVENTS)
        written = [
            {"input": f"Hello {n}", "checks": [{"type": "python", "file": "events.py"}]} for n in range(scenarios)
        ]
        project.suite(agent, written, **HOOKS | {"must_pass": {"runs": 1, "of": 1}} | config)

    return set_up


def events(project):
    return [line.split() for line in (project.root / "events").read_text().splitlines()]


def names(project):
    return [name for name, _ in events(project)]


@pytest.mark.parametrize("hooks", [HOOKS, COMMANDS])
def test_trials_take_turns_and_each_shares_one_id(project, set_up, hooks):
    set_up(**hooks)
    assert project.eval()[0] == 0
    ids = [each for _, each in events(project)]
    assert (names(project), ids) == (ORDER * 2, [ids[0]] * 4 + [ids[4]] * 4)
    assert ids[0] != ids[4]


def test_a_suite_may_say_that_its_trials_can_overlap(project, set_up):
    set_up(concurrency=2, **COMMANDS)
    assert (project.eval()[0], names(project)[:2]) == (0, ["setup", "setup"])


@pytest.mark.parametrize("fault", ["raise RuntimeError", "time.sleep(60)", "__import__('os')._exit(1)"])
@pytest.mark.heavy
def test_the_teardown_follows_a_crash_or_a_timeout(project, set_up, fault):
    set_up(AGENT.replace("time.sleep(0.2)", fault), 1, timeout=1, **COMMANDS)
    assert project.eval()[0] == 1
    assert names(project)[:3] == ["setup", "agent", "teardown"]


@pytest.mark.parametrize("hooks", [HOOKS, COMMANDS])
def test_the_teardown_follows_ctrl_c(project, set_up, hooks):
    set_up(AGENT.replace("0.2", "60"), **hooks)
    with subprocess.Popen([AGENTCI, "eval"], cwd=project.root, stdout=subprocess.DEVNULL) as process:
        while not ((project.root / "events").exists() and "agent" in names(project)):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert names(project) == ["setup", "agent", "teardown"]


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        ([sys.executable, "-c", "raise SystemExit('no database')"], "no database"),
        (["no-such-program"], "Cannot start"),
        ("events.py:missing", "no function 'missing'"),
    ],
)
@pytest.mark.heavy
def test_a_failed_set_up_is_unscored_and_torn_down(project, set_up, setup, why):
    set_up(scenarios=1, setup=setup)
    result = project.run("eval")
    assert (result.returncode, "`setup`" in result.stdout, why in result.stdout) == (3, True, True)
    assert set(names(project)) == {"teardown"}


def test_no_trial_follows_a_failed_teardown(project, set_up):
    set_up(teardown=["false"])
    code, run = project.eval()
    assert (code, names(project)) == (3, ORDER[:3])
    assert any("`teardown` exited with code 1" in note for note in run["notes"])


def test_a_retry_starts_from_a_fresh_state(project, set_up, fake_model):
    replies = iter([Reply(status=503, headers={"retry-after": "0"})])
    fake_model.script = lambda _: next(replies, "Welcome!")
    set_up(CHATTING, 1)
    assert project.eval()[0] == 0
    assert names(project) == ["setup", "teardown", "setup", "check", "teardown"]
