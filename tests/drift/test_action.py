"""Scheduled runs of the real Action, against the fake GitHub."""

import re
import shutil

import pytest

from agentci_core.baselines.git_store import KEPT, GitStore
from agentci_core.support.git import Repo
from tests.action.runner import REPOSITORY
from tests.action.shop import GREETING, JUDGED, REFUND, scenario
from tests.helpers.fake_github import CONTENTS_TOKEN, READ_ONLY_TOKEN
from tests.helpers.parts import CLOSED_URL

pytestmark = pytest.mark.heavy


def statuses(step):
    return {result["scenario_id"]: result["status"] for result in step.run["scenarios"]}


def warnings(step):
    return " ".join(mark.message for mark in step.annotations("warning"))


def test_one_issue_is_opened_kept_closed_and_opened_again(hub, github, watched):
    hub.push()
    assert (watched.day().code, github.issues) == (0, {})

    step = watched.day("refund")

    assert (step.code, statuses(step)) == (1, {"greeting": "passed", "refund": "regressed"}), step
    assert (watched.issue["state"], watched.said) == ("open", [])
    for words in ("`refund`", "passed 10 of 10 before, 0 of", "none: look at the model", "Ask again later."):
        assert words in watched.issue["body"]
    assert f"/issues/{watched.issue['number']}" in warnings(step)

    watched.issue.update(title="Refunds are off", state="closed")
    github.add_issue(REPOSITORY, "mallory", "AgentCI: workspace has drifted", watched.issue["body"])
    step = watched.day("refund")

    assert (step.code, step.run["usage"]["agent_runs"] <= 6) == (1, True), step
    assert (watched.issue["state"], watched.issue["title"]) == ("open", "Refunds are off")
    assert "closing accepts nothing" in watched.said[0]

    assert watched.day().code == 0
    assert (watched.issue["state"], watched.issue["state_reason"]) == ("closed", "completed")
    assert "Recovered" in watched.said[1]

    assert (watched.day("greeting").code, watched.issue["state"]) == (1, "open")
    assert "Drifted again" in watched.said[2]
    assert {request.path.split("/")[5] for request in github.requests if request.method == "PATCH"} == {"101"}


def test_the_issue_outlasts_baselines_that_follow_until_a_writer_accepts(hub, github, watched):
    hub.push()
    first = hub.dev.git("rev-parse", "main")
    watched.day()
    hub.dev.write("prompt.txt", "No refunds.")
    hub.push(env={"DOWN": "refund"})
    last = hub.dev.git("rev-parse", "main")

    assert watched.day("refund").code == 1
    assert f"/{REPOSITORY}/compare/{first}...{last})" in watched.issue["body"]

    watched.command("mallory", "/agentci accept suite I like it")
    assert ("no write access" in watched.said[-1], watched.issue["state"]) == (True, "open")

    step = watched.command("maintainer", "/agentci accept refund We stopped refunds.")
    assert (step.code, watched.issue["state"]) == (0, "closed"), step
    assert "maintainer accepted refund" in watched.said[-1]

    step = watched.day("refund")
    assert (step.code, statuses(step)["refund"], watched.issue["state"]) == (0, "known_failing", "closed"), step
    assert "maintainer made this level the new reference: We stopped refunds." in watched.issue["body"]

    assert (watched.day("refund greeting").code, watched.issue["state"]) == (1, "open")


def test_a_strangers_issue_and_replies_have_no_power_and_the_schedule_answers_a_writer(hub, github, watched):
    hub.push()
    watched.day("refund")
    accepting = watched.comment("maintainer", "/agentci accept suite Fine.")
    copy = github.add_issue(REPOSITORY, "mallory", watched.issue["title"], watched.issue["body"])
    assert watched.command("maintainer", "/agentci accept suite Fine.", copy["number"]).outputs["verdict"] == "skipped"
    watched.command("maintainer", "/agentci accept suite Fine.")
    *_, withdrawn, reply = github.comments
    github.comments[:] = [accepting | {"user": {"login": "mallory", "type": "User"}}]
    watched.comment("mallory", reply["body"])
    github.comments.append(reply)

    assert (watched.day("refund").code, watched.issue["state"]) == (1, "open"), withdrawn

    watched.comment("maintainer", "/agentci accept suite Fine after all.")

    assert (watched.day("refund").code, watched.issue["state"]) == (0, "closed")
    assert "maintainer accepted refund" in watched.said[-1]


def test_without_the_permission_drift_is_never_green_and_the_issue_follows_later(hub, github, shop, watched):
    shop.config(fail_on="never")
    hub.push()

    step = watched.day("refund", token=CONTENTS_TOKEN)

    assert (step.code, step.run["verdict"], github.issues) == (3, "error", {}), step
    assert "issues: write" in step.annotations("error")[0].message

    github.lose_replies = 1
    assert (watched.day("refund").code, watched.issue["state"]) == (0, "open")

    github.issues[watched.issue["number"]] = None
    watched.day("refund")
    assert watched.issue["number"] == 102


def test_a_job_that_may_only_read_is_compared_with_its_baseline_and_says_so(hub, github, watched):
    hub.push()
    recorded = hub.baselines()

    step = watched.day("refund", token=READ_ONLY_TOKEN)

    assert (step.code, statuses(step)["refund"], hub.baselines(), github.issues) == (1, "regressed", recorded, {})
    assert "drift watch is off" in warnings(step)
    assert "contents: write" in warnings(step)


def test_a_run_without_its_judge_closes_nothing_and_other_judges_are_no_drift(hub, github, shop, watched, fake_model):
    shop.scenarios(GREETING, REFUND, JUDGED)
    shop.config(judges={"models": ["gpt-4o-mini"]})
    hub.push()
    no_key = {"OPENAI_API_KEY": ""}
    assert (watched.day(env=no_key).code, github.issues) == (3, {})
    watched.day("refund")

    step = watched.day(env=no_key)

    assert (step.code, watched.issue["state"], watched.said) == (3, "open", []), step
    assert "could not be evaluated in full" in watched.issue["body"]

    shop.config(judges={"models": ["gpt-4o"]})
    hub.land()
    step = watched.day()

    assert (step.code, watched.issue["state"]) == (0, "closed"), step
    assert "(other judges): tone" in " ".join(step.run["notes"])


def test_editing_what_fell_is_no_recovery(hub, shop, watched):
    hub.push()
    watched.day("refund")
    shop.scenarios(GREETING, scenario("refund", "later"), scenario("new", "hello"))
    hub.land()

    step = watched.day("refund")

    assert (step.code, watched.issue["state"]) == (1, "open"), step
    assert "Edited, removed or judged differently" in watched.issue["body"]

    watched.comment("maintainer", "/agentci accept refund It is meant to say that.")
    assert (watched.day("refund").code, watched.issue["state"]) == (0, "closed")


def test_the_reference_outlives_the_git_stores_baselines(hub, shop, watched):
    shop.config(name="shop")
    hub.push()
    watched.day()
    hub.dev.write("prompt.txt", "No refunds.")
    hub.push(env={"DOWN": "refund"})
    store = GitStore(Repo(hub.dev.root))
    followed = store.latest("shop")
    for number in range(KEPT - 1):
        store.save(followed.model_copy(update={"commit": f"{number:040x}"}))

    assert (watched.day("refund").code, watched.issue["state"]) == (1, "open")


@pytest.mark.parametrize("kind", ["s3", "app"])
def test_a_live_endpoint_with_no_baseline_is_watched_from_a_bucket(kind, hub, shop, watched, minio, api):
    from tests.helpers.loopback import Handler, Loopback

    class Endpoint(Handler):
        says = b"hello, within 30 days"

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Length", len(self.says))
            self.end_headers()
            self.wfile.write(self.says)

    class Live(Loopback):
        handler = Endpoint

    api.become(event_name="schedule")
    with Live() as live:
        store = api.url if kind == "app" else f"s3://{minio.new_bucket()}/team"
        shop.config(agent_entry=None, agent_python=None, agent_http=live.url, baselines={"store": store})
        hub.land()
        assert (step := watched.day()).code == 0, step
        Endpoint.says = b"hello"
        step = watched.day()

    assert (step.code, statuses(step)["refund"], watched.issue["state"]) == (1, "regressed", "open"), step
    assert hub.baselines() == ""


def test_a_store_that_is_down_is_an_error_and_opens_nothing(hub, github, shop, watched, issuer):
    shop.config(baselines={"store": CLOSED_URL})
    hub.land()

    step = watched.day("refund", env=issuer.job(event_name="schedule"))

    assert (step.code, github.issues) == (3, {}), step


def test_running_an_old_commits_run_again_closes_nothing(hub, watched):
    hub.push()
    old = hub.dev.git("rev-parse", "main")
    hub.dev.write("prompt.txt", "No refunds.")
    hub.land()
    watched.day("refund")

    step = hub.run("schedule", {}, old, env={"GITHUB_RUN_ATTEMPT": 2})

    assert (step.code, watched.issue["state"], "left behind" in warnings(step)) == (0, "open", True), step


def test_a_dispatched_run_keeps_the_watch_only_if_asked_and_only_on_the_default_branch(hub, github, watched):
    hub.push()
    recorded, head = hub.baselines(), hub.dev.git("rev-parse", "main")

    def dispatch(branch, down, **inputs):
        return hub.run("workflow_dispatch", {"ref": f"refs/heads/{branch}"}, head, inputs=inputs, env={"DOWN": down})

    others = [dispatch("main", "refund"), dispatch("copy", "refund", drift="true")]
    others.append(watched.day("refund", inputs={"drift": "false"}))
    assert ([step.code for step in others], hub.baselines(), github.issues) == ([1, 1, 1], recorded, {})

    assert "The drift watch begins with this run" in dispatch("main", "", drift="true").summary
    assert (dispatch("main", "refund", drift="true").code, watched.issue["state"]) == (1, "open")
    assert 'x-axis ["run 1", "run 2"]' in watched.issue["body"]


def test_a_dispatched_run_asks_no_write_of_the_apps_store(hub, shop, api):
    api.become(event_name="workflow_dispatch")
    shop.config(baselines={"store": api.url})

    step = hub.run("workflow_dispatch", {"ref": "refs/heads/main"}, hub.land(), inputs={"drift": "true"})

    assert (step.code, "not from a dispatched one" in warnings(step)) == (0, True), step


FAILS_EVERY_THIRD = """
import os

def run(question):
    if question not in os.environ.get("DOWN", "").split():
        return "hello"
    with open(os.path.join(os.environ["COUNTS"], question), "a") as calls:
        return "hello" if (calls.write(".") and calls.tell() + int(question[-2:])) % 3 else "Ask again later."
"""


def test_a_broad_fall_says_which_scenarios_fell_most(hub, shop, watched, tmp_path):
    names = [f"case{number:02}" for number in range(30)]
    shop.scenarios(*(scenario(name, "hello") for name in names))
    hub.dev.write("agent.py", FAILS_EVERY_THIRD)
    hub.push()

    for down in [""] * 7 + [" ".join(names[:20])] * 5:  # one low run may be a bad day
        watched.day(down, env={"COUNTS": tmp_path})

    leads = re.findall(r"\| `(case\d+)` \| \d+ of \d+ \| \d+ of \d+ \|", watched.issue["body"])
    assert len(leads) == 5 and set(leads) < set(names[:20])


def test_the_merge_of_a_sharded_run_keeps_the_issue(hub, watched, tmp_path):
    hub.push()
    carried = tmp_path / "carried"
    carried.mkdir()
    for part in ("plan", "1/2", "2/2", "merge"):
        step = watched.day(
            "refund",
            env={"GITHUB_RUN_ID": 9},
            inputs={"shard": part},
            prepare=lambda workspace: shutil.copytree(carried, workspace.root / "agentci-shards"),
        )
        shutil.copytree(step.workspace / "agentci-shards", carried, dirs_exist_ok=True)

    assert (step.code, statuses(step)["refund"], watched.issue["state"]) == (1, "regressed", "open"), step
