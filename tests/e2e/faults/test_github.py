"""GitHub's API and the git remote."""

import sys
import time
from itertools import count

import pytest

from tests.action.runner import Hub
from tests.action.shop import Shop
from tests.e2e.faults.harness import WatchedProject, fault
from tests.helpers.fake_github import FakeGitHub
from tests.helpers.minio import aws_environment
from tests.helpers.parts import CLOSED_URL
from tests.helpers.relay import CUT, DRIP, LOSE_REPLY, PAGE, STALL, Relay

heavy = pytest.mark.heavy
PASSING = fault(
    "The API answers 5xx, drops the connection, or sends half a reply or garbage, for a moment",
    "Reads again, and looks before it writes again. There is one comment, with the verdict.",
)
LIMITED = fault("The API's rate limit is hit", "Waits as told, for up to 70 s, and then writes the comment.")
LASTING = fault(
    "The API is gone, keeps failing, sends only garbage, or is rate-limited for longer",
    "Warns that there is no comment. The exit code, outputs and summary have the verdict. No acceptance applies.",
)
SLOW = fault(
    "The API never answers, or sends a byte at a time", "Leaves each request after 15 s, and goes on as above."
)
GIT_PASSING = fault(
    "The git remote answers 429 or 5xx, or breaks off a fetch or a push, for a moment",
    "Tries up to three times. The baseline is saved, and found.",
)
GIT_LASTING = fault(
    "The git remote keeps failing, or sends garbage or nothing",
    "The verdict is `error`. It is never taken for a repository without baselines.",
)
GIT_SLOW = fault(
    "The git remote stalls, or sends a byte at a time",
    "Ends git after 60 s under 100 bytes a second (`GIT_HTTP_LOW_SPEED_TIME`). The verdict is `error`.",
)


@pytest.fixture
def hub(tmp_path):
    """The Action reaches the API through `hub.api`, and the repository through `hub.remote`."""
    watched = []

    def launch(job, env):
        watched.append(project := WatchedProject(job / "workspace", job / "tmp"))
        project.git(
            "remote", "set-url", "origin", project.git("remote", "get-url", "origin").replace(github.url, remote.url)
        )
        addresses = {"GITHUB_API_URL": api.url, "GITHUB_SERVER_URL": remote.url}
        done = project.run(program=(sys.executable, "-I", "-m", "agentci_action"), env=env | addresses | hub.env)
        assert "Traceback" not in done.stdout, done.stdout
        return done.returncode, done.stdout

    with FakeGitHub(tmp_path / "github") as github, Relay(github.url) as api, Relay(github.url) as remote:
        hub = Hub(tmp_path, github)
        hub.launch, hub.api, hub.remote, hub.env, hub.shop = launch, api, remote, {}, Shop(hub.dev)
        yield hub
        for project in watched:
            project.check()


def broken_change(hub):
    hub.branch()
    hub.shop.break_refunds()
    return hub.pull_request(inputs={"run-base": "false"})


def every_other(*faults):
    left = [each for one in faults for each in (one, None)]
    return lambda method, path: left.pop(0) if left else None


@pytest.mark.parametrize(
    ("reads", "writes"),
    [
        pytest.param([(502, b"<html>"), CUT, PAGE], [CUT], marks=[PASSING, heavy]),
        pytest.param([LOSE_REPLY, (500, b"[]")], [(503, b""), LOSE_REPLY], marks=[PASSING, heavy]),
        pytest.param([(429, b"{}", {"Retry-After": 1})], [(403, b"{}", {"Retry-After": 1})], marks=[LIMITED, heavy]),
        pytest.param([DRIP], [], marks=[SLOW, heavy]),
    ],
)
def test_a_passing_fault_of_the_api_leaves_one_comment(hub, reads, writes):
    hub.push()
    read, left = every_other(*reads), list(writes)
    hub.api.fault = lambda method, path: read(method, path) if method == "GET" else left.pop(0) if left else None

    step = broken_change(hub)

    assert (step.code, step.annotations("warning"), left) == (1, [], []), step
    assert "refund" in hub.comment
    assert not any("Acceptances" in note for note in step.run["notes"])


@heavy
@LASTING
@pytest.mark.parametrize("how", ["gone", "{}", "[{}]", "limited"])
def test_an_api_that_stays_down_leaves_the_verdict_alone(hub, how):
    hub.push()
    hour = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3600}
    limited = (403, b'{"message": "API rate limit exceeded"}', hour)
    hub.api.fault = lambda method, path: limited if how == "limited" else (200, how.encode())
    hub.env = {"GITHUB_API_URL": CLOSED_URL} if how == "gone" else {}

    step = broken_change(hub)

    assert (step.code, step.outputs["verdict"], hub.github.comments) == (1, "fail", []), step
    assert [mark.title for mark in step.annotations("warning")] == ["AgentCI could not write the comment"]
    assert "Acceptances could not be read" in step.summary and "pull-requests: read" not in step.summary


@heavy
@GIT_PASSING
@pytest.mark.parametrize("faults", [((503, b""), (429, b"")), (CUT, LOSE_REPLY)])
def test_a_passing_fault_of_the_remote_loses_no_baseline(hub, faults):
    def on_posts_to(suffix):
        left = list(faults)
        return lambda method, path: left.pop(0) if left and method == "POST" and path.endswith(suffix) else None

    hub.remote.fault = on_posts_to("git-receive-pack")
    recorded = hub.push()
    hub.remote.fault = on_posts_to("git-upload-pack")
    step = broken_change(hub)

    assert (recorded.code, step.code) == (0, 1), (recorded, step)
    assert step.outputs["baseline-commit"] == hub.dev.git("rev-parse", "main")


@pytest.mark.parametrize(
    "how",
    [
        pytest.param((200, b""), marks=GIT_LASTING),
        pytest.param(PAGE, marks=[GIT_LASTING, heavy]),
        pytest.param((502, b""), marks=[GIT_LASTING, heavy]),
        pytest.param(STALL, marks=[GIT_SLOW, heavy]),
        pytest.param(DRIP, marks=[GIT_SLOW, heavy]),
    ],
)
def test_a_remote_that_cannot_be_read_is_never_a_missing_baseline(project, how):
    Shop(project).config(baselines={"store": "git"})
    project.commit()
    with FakeGitHub() as github, Relay(github.url) as remote:
        remote.fault = lambda method, path: how
        project.git("remote", "add", "origin", f"{remote.url}/shop/support.git")

        result = project.suffer("eval", exits=3, env={"GIT_HTTP_LOW_SPEED_TIME": "1"}, timeout=60)

    assert "could not be fetched from origin" in result.stderr


def only_request(number, how):
    seen = count(1)
    return lambda method, path: how if next(seen) == number else None


@heavy
@GIT_LASTING
@pytest.mark.parametrize("how", [PAGE, (200, b"")], ids=["page", "empty"])
def test_garbage_in_place_of_any_one_reply_of_the_remote_passes_no_regression(hub, how):
    hub.push()
    hub.remote.requests.clear()
    assert broken_change(hub).code == 1
    event = hub.update_pull()
    # The first reply of each conversation is the one that git cannot tell from a repository's.
    openings = [at for at, (method, _) in enumerate(hub.remote.requests, 1) if method == "GET"]

    for number in openings:
        hub.remote.fault = only_request(number, how)
        step = hub.run("pull_request", *event, inputs={"run-base": "false"})

        assert step.code == 3 or (step.code, bool(step.outputs["baseline-commit"])) == (1, True), step


@heavy
@fault("The Action's store cannot be reached", "The verdict is `error`, in the comment too, and marks no file.")
def test_a_store_that_is_down_is_reported_everywhere(hub):
    hub.shop.config(baselines={"store": "s3://bucket/team"})
    hub.env = aws_environment(CLOSED_URL) | {"AWS_MAX_ATTEMPTS": "1"}
    hub.land()

    step = broken_change(hub)

    assert (step.code, [mark.file for mark in step.annotations("error")]) == (3, [None]), step
    assert "not evaluated" in hub.comment


@heavy
@fault(
    "The git remote goes away before the baseline is pushed",
    "The verdict is `error`, with git's reason. The run's reports are still written.",
)
def test_a_baseline_that_cannot_be_pushed_is_an_error(hub):
    hub.remote.fault = lambda method, path: (503, b"") if "git-receive-pack" in path else None

    step = hub.push()

    assert (step.code, step.outputs["verdict"], hub.baselines()) == (3, "error", ""), step
    assert "503" in step.summary and len(step.run["scenarios"]) == 2
