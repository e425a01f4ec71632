import re
from dataclasses import replace

import pytest

from agentci_core.drift.issue import DriftIssue, update_issue
from agentci_core.drift.issue_text import DriftReport
from agentci_core.github.comments import LONGEST_BODY
from agentci_core.github.rest import Rest
from agentci_core.model.run import Run
from tests.action.runner import REPOSITORY
from tests.drift.days import Days, broken
from tests.helpers.fake_github import ACTIONS_BOT, APP_TOKEN, DESCRIPTION, TOKEN, answer_violations
from tests.helpers.parts import require
from tests.simulation.simulator import Agent


@pytest.fixture(scope="module")
def history():
    days = Days(broken(0))
    days.run(broken(0))
    days.run(broken(1))
    return days.state.history


def report_of(history, suite="shop"):
    now = history.readings[-1].moment
    run = Run(run_id="1", suite=suite, started_at=now.at, verdict="fail", scenarios=[])
    return DriftReport(history, run, now, True, f"https://github.test/{REPOSITORY}")


def rest_of(github, token=TOKEN):
    return Rest(token, github.url, f"/repos/{REPOSITORY}")


@pytest.mark.parametrize("token", [TOKEN, APP_TOKEN])
def test_each_suites_issue_is_found_among_copies_and_pull_requests(github, history, token):
    rest, github.largest_page = rest_of(github, token), 2
    shop, sales = (update_issue(rest, report_of(history, suite), None) for suite in ("shop", "sales"))
    body = github.issues[shop]["body"]
    copy = github.add_issue(REPOSITORY, "mallory", "Drift", body)["number"]
    github.add_issue(REPOSITORY, ACTIONS_BOT, "Drift", body)["pull_request"] = {}
    github.add_issue(REPOSITORY, ACTIONS_BOT, "Quoted", f"> {body}")
    github.add_issue(REPOSITORY, ACTIONS_BOT, "Empty", None)

    assert [DriftIssue.find(rest, "shop", known).issue.number for known in (None, copy, sales, 7)] == [shop] * 4
    assert DriftIssue.find(rest, "other") is None


def test_names_stay_text_and_a_great_many_fit(github, history):
    drift = history.alarm.scenarios["0"]
    scenarios = {f"{at} @team | <img src=x> `\n# {'é' * 150}": drift for at in range(3000)}
    history = history.model_copy(update={"alarm": history.alarm.model_copy(update={"scenarios": scenarios})})

    body = github.issues[update_issue(rest_of(github), report_of(history, "@everyone <b>"), None)]["body"]

    assert len(body.encode()) <= LONGEST_BODY
    assert "| `0 @team \\| <img src=x> ˋ # éé" in body
    assert "**`@everyone` &lt;b&gt; is worse" in body
    assert "And 2,980 more scenarios" in body


def test_a_run_that_began_before_an_acceptance_does_not_reopen_the_issue(github, history):
    rest = rest_of(github)
    number = update_issue(rest, report_of(history), None)
    command = github.add_comment(REPOSITORY, number, "maintainer", "/agentci accept suite Intended.")
    (issue := DriftIssue.at(rest, number)).answer(command["id"], command["body"])
    issue.close_if_all_is_accepted()
    report = report_of(history)
    later = replace(report, now=report.now.model_copy(update={"url": ""}))

    update_issue(rest, later, DriftIssue.at(rest, number))
    assert github.issues[number]["state"] == "closed"

    github.comments.remove(command)
    update_issue(rest, later, DriftIssue.at(rest, number))
    assert github.issues[number]["state"] == "open"


def test_the_body_gives_the_fall_its_commits_and_how_far_it_has_gone_since():
    days = Days(broken(0))
    days.run(broken(0), times=6)
    days.run(broken(0).lower_by(25), times=2)
    days.run(broken(20), times=2)

    body = report_of(days.state.history).body(LONGEST_BODY)

    assert "The suite's pass rate fell from 100% to 70.4%." in body
    assert f"[`0606060...0808080`](https://github.test/{REPOSITORY}/compare/{'06' * 20}...{'08' * 20})" in body
    assert "In the last 2 runs, the suite was **-50 points**" in body
    assert "| 50% | **-50** ± " in body
    assert '  x-axis ["2 Mar", "3 Mar", "4 Mar", "5 Mar", "6 Mar", "7 Mar", "8 Mar", ' in body
    assert re.search(r"  line \[0, 0, 0, 0, 0, 0, -[\d.]+, -[\d.]+, -50.0, -50.0\]", body)


def test_a_start_that_noise_blurs_is_given_with_its_earlier_bound():
    days = Days(agent := Agent([0.8] * 60))
    days.run(agent, times=8)
    while not days.alarm and days.day < 20:
        days.run(agent.lower_by(10))
    drift = days.alarm.suite

    row, bound = report_of(days.state.history).body(LONGEST_BODY).split("Noise allows")

    assert drift.after.at < drift.likely_after.at
    assert f"/compare/{drift.likely_after.commit}..." in row and f"/compare/{drift.after.commit}..." in bound


def test_the_fakes_issues_are_as_github_describes_them(github):
    require(DESCRIPTION.exists(), "GitHub's OpenAPI description")
    rest, issues = rest_of(github), "/repos/{owner}/{repo}/issues"
    created = rest.post("/issues", {"title": "Title", "body": "Body"})
    closed = rest.patch(path := f"/issues/{created['number']}", {"state": "closed", "state_reason": "completed"})

    assert not answer_violations(issues, "POST", 201, created)
    assert not answer_violations(issues + "/{issue_number}", "PATCH", 200, closed)
    assert not answer_violations(issues + "/{issue_number}", "GET", 200, rest.get(path))
    assert not answer_violations(issues, "GET", 200, listed := list(rest.each("/issues", None, state="all")))
    assert answer_violations(issues, "GET", 200, [listed[0] | {"number": "one"}])
