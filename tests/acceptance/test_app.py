"""Accepting through the App's webhook. Who may give a command is decided by code that the Action shares."""

from datetime import UTC, datetime

import pytest

from agentci_core.acceptance.blockers import blocked_by
from agentci_core.acceptance.replies import CommandReply, acceptances_in
from agentci_core.github.comments import Thread, hide
from agentci_core.github.dispatch import SuiteReport
from agentci_core.github.rest import Rest
from tests.acceptance.pulls import Pulls
from tests.acceptance.runs import BROKEN, accepting, play
from tests.action.shop import GREETING, REFUND
from tests.app.stack import CONFIG
from tests.app.story import Story
from tests.gate.playing import Script, steady
from tests.helpers.fake_github import TOKEN
from tests.helpers.fake_github_app import BOT, REPOSITORY
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy

COMMAND = "/agentci accept s0 as intended"


@pytest.fixture
def app(stack, monkeypatch):
    def now():
        stack.skipped_s += 2
        return datetime.fromtimestamp(stack.app.clock(), UTC)

    monkeypatch.setattr(stack.github, "now", now)
    return stack


def report(app, run, config=".agentci.yml"):
    """As the newest dispatched run does."""
    assert app.call(app.runs[-1], "run", run.model_dump(mode="json")).ok
    assert app.call(app.runs[-1], "report", SuiteReport.of(run, config, blocked_by(run)).model_dump(mode="json")).ok
    app.drain()


def failed(app, *scripts):
    app.open()
    report(app, run := play(*(scripts or [BROKEN]), *steady(5)))
    assert app.checks[-1]["conclusion"] == "failure"
    return run


def say(app, body=COMMAND, login="maintainer"):
    return app.github.add_comment(REPOSITORY["full_name"], 7, login, body)


def deliver(app, comment):
    issue = {"number": 7, "state": "open", "pull_request": {"url": "pull"}}
    app.deliver("issue_comment.created", {"issue": issue, "comment": comment}, sender=comment["user"]["login"])
    assert not app.failed
    return app.github.comments[-1]["body"]


def standing(app):
    rest = Rest(TOKEN, app.github.url, f"/repos/{REPOSITORY['full_name']}")
    return acceptances_in(Thread(rest, 7, BOT))


def test_a_writers_command_turns_the_check_green_with_no_run_and_once(app):
    failed(app)
    command = say(app)

    deliver(app, command)
    deliver(app, command)

    assert ([check["conclusion"] for check in app.checks], len(app.runs)) == (["failure", "success"], 1)
    for text in (app.checks[-1]["output"]["summary"], app.github.comments[0]["body"]):
        assert "maintainer accepted s0: as intended" in text
    assert len(app.github.comments) == 3


def test_failures_can_be_accepted_one_by_one(app):
    failed(app, BROKEN, BROKEN)
    first, second = say(app), say(app, "/agentci accept s1 this too")

    deliver(app, first)
    deliver(app, second)

    assert ([check["conclusion"] for check in app.checks], len(app.runs)) == (["failure", "failure", "success"], 1)


@pytest.mark.parametrize(
    ("body", "login", "reply"),
    [
        (COMMAND, "reader", "reader has no write access"),
        (COMMAND, "echo[bot]", None),
        (f"```\n{COMMAND}\n```", "maintainer", None),
        ("/agentci accept s00 typo", "maintainer", "Did you mean `s0`?"),
        ("/agentci acept s0 typo", "maintainer", "That is no command"),
        ("/agentci approve abc", "maintainer", "Approve and run"),
    ],
)
def test_a_command_that_does_not_count_changes_nothing(app, body, login, reply):
    failed(app)
    app.github.permissions["echo[bot]"] = "write"

    last = deliver(app, say(app, body, login))

    assert reply in last if reply else last == body
    assert (len(app.checks), standing(app)) == (1, [])


def test_an_edit_cannot_make_a_command_or_change_one(app):
    failed(app, BROKEN, BROKEN)
    posted = dict(comment := say(app))
    comment["body"] = "/agentci accept suite all of it"
    assert "has been edited" in deliver(app, posted)

    deliver(app, comment := say(app))
    assert len(standing(app)) == 1
    comment["body"] = "/agentci accept s0 words put in their mouth"
    assert standing(app) == []


def test_a_record_counts_only_in_the_apps_own_reply_to_a_writers_command(app):
    [acceptance] = accepting(failed(app), "s0")

    def record(by, login, before=""):
        command = say(app, login=by)
        own = acceptance.model_copy(update={"by": by, "comment_id": command["id"]})
        say(app, before + hide(CommandReply(to=command["id"], acceptances=[own])), login)

    record("maintainer", "outsider")
    record("maintainer", "other[bot]")
    record("maintainer", BOT, before="The agent said:\n")
    record("maintainer", BOT, before="<!-- agentci 0123 -->\n")  # a report, whose text a run chooses
    record("reader", BOT)
    assert standing(app) == []
    record("maintainer", BOT)
    assert len(standing(app)) == 1


def test_a_command_accepts_what_was_on_show_and_not_a_worse_report_that_came_since(app):
    failed(app, Script([(1, 1)] * 5, [(0, 1)]))
    command = say(app)
    failed(app, Script([(1, 1)] * 5, [(0, 0)]))

    deliver(app, command)

    assert app.checks[-1]["conclusion"] == "failure"
    assert "does not cover s0" in app.checks[-1]["output"]["summary"]


def test_a_command_that_came_too_late_for_a_run_is_applied_when_it_ends(app):
    run = failed(app)
    app.open(action="synchronize")
    deliver(app, say(app))
    report(app, run)

    app.finish(app.runs[-1], "failure")

    assert (app.checks[-1]["conclusion"], len(app.runs)) == ("success", 2)


def test_what_the_gate_left_open_starts_one_run_and_no_more(app):
    run = failed(app, Script([1] * 5, [0], run_first=True))

    deliver(app, say(app))
    assert (app.checks[-1]["status"], len(app.runs)) == ("in_progress", 2)
    report(app, run)  # as from a job that may not read the comments
    app.finish(app.runs[-1], "failure")

    assert (app.checks[-1]["conclusion"], len(app.runs)) == ("failure", 2)


def test_only_the_trials_that_the_kept_run_left_out_are_paid_for_and_it_holds_in_the_queue(app, tmp_path):
    story = Story(app, tmp_path)
    agent = Pulls(story.hub, tmp_path / "calls")
    story.shop.scenarios(GREETING, REFUND | {"tags": ["smoke"], "critical": True})
    story.shop.config(run_first=["smoke"])
    story.hub.land()
    story.hub.branch()
    story.shop.break_refunds()
    assert statuses(story.perform(story.propose()).run) == {"greeting": "unscored", "refund": "failed"}
    paid = agent.calls

    deliver(app, say(app, "/agentci accept refund intended"))
    step = story.perform(app.runs[-1])

    assert (statuses(step.run), agent.calls - paid) == ({"greeting": "passed", "refund": "accepted"}, 1), step
    assert app.checks[-1]["conclusion"] == "success"

    story.hub.dev.write("README.md", "As it is in the merge queue")
    queued = story.perform(story.enqueue())
    assert (statuses(queued.run)["refund"], app.checks[-1]["conclusion"]) == ("accepted", "success"), queued


def test_a_suite_that_left_nothing_open_is_not_run_again_and_can_still_be_accepted(app):
    app.land({f"{name}/.agentci.yml": CONFIG for name in "ab"})
    app.open()
    unfinished = play(Script([1] * 5, [0], run_first=True), *steady(5))
    other = play(*steady(5), BROKEN).model_copy(update={"suite": "other", "run_id": "other"})
    report(app, unfinished, "a/.agentci.yml")
    report(app, other, "b/.agentci.yml")

    deliver(app, say(app))
    assert app.runs[-1]["inputs"]["suites"] == '["a/.agentci.yml"]'
    app.report(app.runs[-1], "pass", "a/.agentci.yml")
    deliver(app, say(app, "/agentci accept s5 this too"))

    assert ([check["conclusion"] for check in app.checks], len(app.runs)) == (["failure", "failure", "success"], 2)


def test_suites_that_fail_alike_can_be_accepted_one_by_one(app):
    app.land({f"{name}/.agentci.yml": CONFIG for name in "ab"})
    app.open()
    for name in "ab":
        run = play(BROKEN, *steady(5)).model_copy(update={"suite": name, "run_id": name})
        report(app, run, f"{name}/.agentci.yml")

    deliver(app, first := say(app, "/agentci accept --in a suite intended"))
    assert [acceptance.seen.suite for acceptance in standing(app)] == ["a"]
    deliver(app, say(app, "/agentci accept --in b s0 this too"))
    assert ([check["conclusion"] for check in app.checks], len(app.runs)) == (["failure", "failure", "success"], 1)

    first["body"] = "/agentci accept --in b suite intended"
    assert [acceptance.reason for acceptance in standing(app)] == ["this too"]


def test_a_commit_that_has_been_replaced_is_not_run_again(app):
    failed(app, Script([1] * 5, [0], run_first=True))
    app.push()
    deliver(app, say(app))

    app.finish(app.runs[0], "failure")

    assert len(app.runs) == 1
