"""What the webhook takes and refuses, and that a delivery has its effect once."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from agentci_app.checks import check_store

from agentci_core.github.app import AppSecrets
from tests.helpers.fake_aws import LOSE_REPLY, REFUSE
from tests.helpers.fake_github_app import WEBHOOK_SECRET, app_secret, pem
from tests.helpers.parts import outside_data


def test_the_signature_is_the_one_in_githubs_manual():
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

    assert AppSecrets.model_validate_json(app_secret()).sign(b"Hello, World!") == f"sha256={digest}"


@pytest.mark.parametrize("signature", [None, "", "sha256=", "sha256=" + "0" * 64, "sha256=é", "another secret's"])
def test_a_bad_signature_is_refused(stack, signature):
    body, headers = stack.signed("pull_request.opened", stack.push())
    if signature == "another secret's":
        signature = AppSecrets.model_validate_json(app_secret(webhook_secret="another secret")).sign(body)

    assert stack.post(body, headers | {"X-Hub-Signature-256": signature}).status_code == 401
    assert not stack.aws.queued


def test_the_signature_is_of_the_bytes_and_not_of_their_meaning(stack):
    body = '{"zen":  "naïve \\u00e9 😀"}\r\n'.encode()
    headers = stack.headers("ping", body)

    assert stack.post(body, headers).json() == {"status": "pong"}
    assert stack.post(json.dumps(json.loads(body)).encode(), headers).status_code == 401


@pytest.mark.parametrize(
    ("body", "changed", "named"),
    [
        (b"payload=%7B%7D", {}, "content type"),
        (b"[1]", {}, "no JSON object"),
        (b'{"action": "opened"}', {}, "repository.default_branch"),
        (b"{}", {"X-GitHub-Delivery": "../checks"}, "X-GitHub-Delivery"),
    ],
)
def test_a_malformed_delivery_is_told_what_is_wrong(stack, body, changed, named):
    reply = stack.post(body, stack.headers("pull_request", body) | changed)

    assert (reply.status_code, named in reply.text, list(stack.aws.queued)) == (400, True, [])


def test_the_answer_waits_for_neither_github_nor_s3_and_hands_on_little(stack):
    payload = stack.push()
    payload["pull_request"] = payload["pull_request"] | {"body": "long " * 400_000}

    assert stack.post(*stack.signed("pull_request.opened", payload)).status_code == 202
    assert not stack.github.requests
    assert "s3" not in {service for service, *_ in stack.aws.calls}
    assert len(json.dumps(stack.aws.queued[0])) < 1000


def test_every_real_payload_is_read(stack):
    queued = set()
    for file in outside_data("github/webhooks").glob("*/*.json"):
        body = json.dumps({"installation": {"id": 1}} | json.loads(file.read_bytes())).encode()
        reply = stack.post(body, stack.headers(file.parent.name, body))
        assert reply.ok, (file, reply.text)
        if reply.status_code == 202:
            queued.add(stack.aws.queued.pop()["name"])

    pulls = {f"pull_request.{action}" for action in ("opened", "reopened", "synchronize", "edited", "closed")}
    assert queued == pulls | {"merge_group.checks_requested", "check_suite.rerequested"}


def test_a_repeated_delivery_does_nothing_twice_even_after_a_re_run_has_ended(stack):
    opened = stack.push()
    for delivery in ("first", "first", "another"):
        stack.deliver("pull_request.opened", opened, delivery=delivery)
    stack.report(stack.runs[0], "fail")
    for _ in range(2):
        stack.press(stack.checks[0], delivery="again")
        stack.report(stack.runs[-1])
    stack.deliver("pull_request.opened", opened, delivery="first")

    assert [check["conclusion"] for check in stack.checks] == ["failure", "success"]
    assert (len(stack.runs), len(stack.github.comments)) == (2, 1)


def test_a_repeat_that_overtakes_its_failing_first_copy_loses_no_check(stack, monkeypatch):
    delivery, mark = stack.signed("pull_request.opened", stack.push()), check_store.mark

    def overtaken(app, key):
        monkeypatch.setattr(check_store, "mark", mark)
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(stack.run_next).result()
        raise OSError("S3 refused")

    monkeypatch.setattr(check_store, "mark", overtaken)
    assert stack.post(*delivery).ok and stack.post(*delivery).ok
    stack.drain()
    stack.sweep()

    assert (len(stack.checks), len(stack.runs)) == (1, 1)


@pytest.mark.parametrize("down", ["github", "s3", "lambda", "secretsmanager"])
def test_a_redelivery_after_a_failure_works(stack, down):
    delivery = stack.signed("pull_request.opened", stack.push())
    stack.github.down = down == "github"
    stack.aws.fault = lambda service, *_: REFUSE if service == down else None

    status = stack.post(*delivery).status_code
    stack.drain()
    assert (status, len(stack.failed)) == ((202, 1) if down in ("github", "s3") else (503, 0))
    assert not stack.checks

    stack.github.down, stack.aws.fault = False, lambda *_: None
    stack.post(*delivery)
    stack.drain()
    assert (len(stack.checks), len(stack.runs)) == (1, 1)


@pytest.mark.parametrize("fault", [REFUSE, LOSE_REPLY])
def test_whichever_request_to_github_fails_there_is_one_check_run_comment_and_set_of_annotations(stack, fault):
    seen = set()

    def once_each(request):
        key = request.method, request.path, json.dumps(request.body)
        if key in seen or "access_tokens" in request.path:
            return None
        seen.add(key)
        return fault

    stack.github.fault = once_each
    stack.open()
    stack.report(stack.runs[0], "fail", marks=100)

    [check], [_run], [_comment] = stack.checks, stack.runs, stack.github.comments
    assert check["conclusion"] == "failure"
    assert [mark["start_line"] for mark in check["annotations"]] == list(range(1, 101))
    assert not stack.failed


def test_an_invocation_that_finds_another_at_work_leaves_its_news_to_it(stack):
    payload, others = stack.push(), []

    def meanwhile(request):
        if request.path.endswith("/check-runs") and request.method == "POST" and not others:
            with ThreadPoolExecutor(1) as another:
                others.append(another.submit(stack.deliver, "pull_request.opened", payload).result())

    stack.github.fault = meanwhile
    stack.deliver("pull_request.opened", payload)

    assert (others, len(stack.checks), len(stack.runs)) == (["queued"], 1, 1)


def test_tokens_are_for_one_repository_and_logs_are_json_without_secrets(stack, capsys):
    def quote_the_secrets(request, **_):
        return 500, {"message": f"{request.token} {WEBHOOK_SECRET} {pem().splitlines()[1]}"}

    stack.github._routes.insert(0, ("POST", "/repos/{owner}/{repo}/check-runs", quote_the_secrets))
    stack.deliver("pull_request.opened", stack.push(), delivery="one")
    del stack.github._routes[0]

    log = capsys.readouterr().out
    errors = [line for line in map(json.loads, log.splitlines()) if line["level"] == "ERROR"]
    assert {(line["delivery"], line["error"].count("[redacted]")) for line in errors} == {("one", 3)}
    assert not any(secret in log for secret in [WEBHOOK_SECRET, *stack.github.tokens, *pem().splitlines()])
    for scope in stack.github.tokens.values():
        assert (scope["repository_ids"], scope["permissions"]["contents"]) == ([4242], "read")
