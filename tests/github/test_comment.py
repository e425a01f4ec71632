"""The one comment, against the fake GitHub."""

import time

import pytest

from agentci_core.github.comments import Thread
from agentci_core.github.report_comment import MAX_TEXT_BYTES, MayNotComment, SuiteComment
from agentci_core.github.rest import API_VERSION, GitHubError, Rest
from tests.action.runner import REPOSITORY
from tests.helpers.fake_github import APP_TOKEN, DESCRIPTION, TOKEN, Request, violations
from tests.helpers.parts import CLOSED_URL, require


@pytest.fixture
def comment(github):
    github.heads[7] = "a" * 40

    def of(*keys, token=TOKEN, url=github.url):
        return SuiteComment(Thread(Rest(token, url, f"/repos/{REPOSITORY}"), 7), "a" * 40, keys or ["suite", "config"])

    return of


def texts(github):
    return [comment["body"].partition("\n")[2] for comment in github.comments]


@pytest.mark.parametrize("token", [TOKEN, APP_TOKEN])
def test_it_is_found_on_a_late_page_and_a_copy_by_anyone_else_is_left_alone(github, comment, token):
    comment(token=token).write("first")
    body = github.comments.pop()["body"]
    for author in ("mallory", "other-app[bot]", None, *["chatter"] * 200):
        github.add_comment(REPOSITORY, 7, author, body)

    comment(token=token).write("first")
    comment(token=token).write("second")

    assert texts(github) == ["first"] * 203 + ["second"]
    assert {request.headers["x-github-api-version"] for request in github.requests} == {API_VERSION}


def test_a_marker_quoted_in_another_suites_comment_does_not_claim_it(github, comment):
    comment("a").write("of a")
    comment("b").write(quoting := github.comments.pop()["body"])
    comment("a").write("of a")

    assert texts(github) == [quoting, "of a"]


def test_a_lost_reply_makes_no_second_comment(github, comment):
    github.lose_replies = 1

    assert comment().write("once") == github.comments[0]["html_url"]
    assert texts(github) == ["once"]


def test_a_page_that_is_not_full_need_not_be_the_last(github, comment):
    github.largest_page = 2
    for _ in range(3):
        github.add_comment(REPOSITORY, 7, "chatter", "Nice.")

    comment().write("first")
    comment().write("second")

    assert texts(github)[3:] == ["second"]


def test_it_is_written_to_a_repository_that_was_renamed_meanwhile(github, comment):
    github.moved = REPOSITORY, "shop/help"

    assert "/shop/help/" in comment().write("first")
    comment().write("second")
    assert texts(github) == ["second"]


def test_one_that_is_deleted_while_the_run_goes_on_is_written_anew(github, comment):
    (same := comment()).write("first")
    github.comments.clear()

    same.write("second")

    assert texts(github) == ["second"]


def test_the_longest_text_fits_with_its_marker_and_a_refusal_is_not_repeated(github, comment):
    comment().write("x" * MAX_TEXT_BYTES)
    with pytest.raises(GitHubError, match="too long"):
        comment().write("x" * 65_536)

    assert [request.method for request in github.requests].count("PATCH") == 1


def test_an_unreachable_github_is_one_plain_error(comment):
    with pytest.raises(GitHubError, match="could not be reached"):
        comment(url=CLOSED_URL).write("text")


@pytest.mark.parametrize(
    "reply", [(502, {}), (429, {}), (200, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]})]
)
def test_not_learning_whose_token_it_is_is_an_error_and_makes_no_second_comment(github, comment, monkeypatch, reply):
    comment(token=APP_TOKEN).write("first")
    answer = github.answer
    monkeypatch.setattr(github, "answer", lambda request: reply if request.path == "/graphql" else answer(request))

    with pytest.raises(GitHubError):
        comment(token=APP_TOKEN).write("second")
    assert texts(github) == ["first"]


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait_s"),
    [
        (403, "You have exceeded a secondary rate limit", {"retry-after": "7"}, 7),
        (403, "API rate limit exceeded", {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1800000030"}, 31),
        (403, "You have exceeded a secondary rate limit", {"x-ratelimit-remaining": "900"}, 60),
        (429, "Too many requests", {}, 60),
        (403, "Resource not accessible by integration", {"x-ratelimit-remaining": "900"}, None),
    ],
)
def test_each_form_of_a_rate_limit_says_how_long_it_lasts(github, monkeypatch, status, message, headers, wait_s):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)
    monkeypatch.setattr(github, "answer", lambda request: (status, {"message": message}, headers))

    with pytest.raises(GitHubError) as raised:
        Rest(TOKEN, github.url).get("/app")
    assert raised.value.retry_after == wait_s


@pytest.mark.parametrize(("headers", "is_final"), [({}, True), ({"retry-after": "7"}, False)])
def test_a_refusal_to_comment_is_known_by_its_status_whatever_its_words(
    github, comment, monkeypatch, headers, is_final
):
    answer, refusal = github.answer, (403, {"message": "Nein"}, headers)
    monkeypatch.setattr(github, "answer", lambda request: answer(request) if request.method == "GET" else refusal)

    with pytest.raises(GitHubError, match="Nein") as raised:
        comment().write("text")
    assert isinstance(raised.value, MayNotComment) is is_final


def test_the_fake_refuses_what_githubs_description_does_not_allow():
    require(DESCRIPTION.exists(), "GitHub's OpenAPI description, without which requests go unvalidated")
    template, path = "/repos/{owner}/{repo}/issues/{issue_number}/comments", "/repos/o/r/issues/7/comments"

    assert not violations(template, Request("POST", path, {}, {}, {"body": "text"}))
    assert violations(template, Request("POST", path, {}, {}, {"text": "text"}))
    assert violations(template, Request("GET", path, {"size": "1"}, {}, None))
    assert violations(template, Request("GET", path, {"page": "last"}, {}, None))
    assert violations(template, Request("PUT", path, {}, {}, None))
