"""The agent's own provider failing is not the agent failing."""

import time

import pytest

from agentci_core.agents import provider_errors
from tests.agents.driving import OK, ask, configure, opened, scenario
from tests.helpers.fake_model import Reply
from tests.helpers.parts import CLOSED_URL
from tests.helpers.project import statuses

CLIENTS = """
    import json, os, urllib.request
    import botocore.config, botocore.session, httpx, openai, requests

    def body(text):
        return {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}

    sdk, web = openai.OpenAI(max_retries=0), httpx.Client()
    aws = botocore.session.Session()

    def via_openai(url, text):
        sdk.with_options(base_url=url).chat.completions.create(**body(text))

    def via_httpx(url, text):
        web.post(url + "/chat/completions", json=body(text)).raise_for_status()

    def via_requests(url, text):
        requests.post(url + "/chat/completions", json=body(text)).raise_for_status()

    def via_urllib(url, text):
        urllib.request.urlopen(url + "/chat/completions", json.dumps(body(text)).encode())

    def via_botocore(url, text):
        config = botocore.config.Config(retries={"total_max_attempts": 1})
        client = aws.create_client("bedrock-runtime", "us-east-1", endpoint_url=url, config=config,
                                   aws_access_key_id="a", aws_secret_access_key="b")
        client.meta.events.register("before-send", lambda request, **_: redirect(request, url, text))
        client.invoke_model(modelId="m", body=b"")

    def redirect(request, url, text):
        request.url, request.body = url + "/chat/completions", json.dumps(body(text)).encode()
        request.headers["Content-Length"] = str(len(request.body))

    def via_wrapping(url, text):
        try:
            via_openai(url, text)
        except Exception as error:
            raise ExceptionGroup("tools", [error]) from None

    def run(request):
        text = request["messages"][0]["content"]
        client, what = text.split()
        globals()["via_" + client](os.environ["CLOSED" if what == "down" else "OPENAI_BASE_URL"], text)
        return "good"
"""
URLLIB = """
    import json, os, urllib.request
    def run(request):
        body = json.dumps({"model": "gpt-4o-mini", "messages": request["messages"]}).encode()
        return urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) and "good"
"""


@pytest.mark.heavy
async def test_real_clients_refusals_are_retried_where_that_helps_and_then_unavailable(
    project, fake_model, monkeypatch
):
    monkeypatch.setenv("CLOSED", CLOSED_URL)
    monkeypatch.setattr(provider_errors, "_RETRY_BUDGET", 100)
    fake_model.script = lambda request: Reply(status=int(request.text.split()[-1]))
    wanted = {"429": ("unavailable", 4), "503": ("unavailable", 4), "401": ("unavailable", 1), "400": ("crashed", 1)}
    wanted["down"] = ("unavailable", 0)
    clients = ["openai", "httpx", "requests", "urllib", "botocore", "wrapping"]
    cases = {f"{client} {what}": result for client in clients for what, result in wanted.items()}

    async with opened(configure(project, CLIENTS)) as agent:  # one at a time, with room for the retries' workers
        answers = [await agent.call(scenario(case)) for case in cases]

    sent = [request.messages[0]["content"] for request in fake_model.requests]
    assert {case: (answer.outcome, sent.count(case)) for case, answer in zip(cases, answers, strict=True)} == cases


async def test_a_rate_limit_that_passes_is_waited_out_as_asked(project, fake_model):
    times = []

    def limited_once(_):
        times.append(time.monotonic())
        return "ok" if times[1:] else Reply(status=429, headers={"Retry-After": "0.3"})

    fake_model.script = limited_once

    [answer] = await ask(configure(project, URLLIB))

    assert answer.output == "good"
    assert times[1] - times[0] >= 0.3


async def test_a_trial_keeps_waiting_for_a_rate_limit_while_others_get_through(project, fake_model):
    def crowded(request):
        tries = sum(seen.text.endswith("unlucky") for seen in fake_model.requests)
        return Reply(status=429) if request.text.endswith("unlucky") and tries < 7 else "ok"

    fake_model.script = crowded

    answers = await ask(configure(project, URLLIB), "unlucky", "lucky")

    assert [answer.output for answer in answers] == ["good", "good"]


async def test_an_hours_retry_after_is_not_waited_for(project, fake_model):
    fake_model.replies(Reply(status=429, headers={"Retry-After": "3600"}))

    [answer] = await ask(configure(project, URLLIB))

    assert (answer.outcome, len(fake_model.requests)) == ("unavailable", 1)


@pytest.mark.heavy
async def test_a_provider_that_always_refuses_is_soon_not_waited_for(project, fake_model):
    fake_model.replies(Reply(status=429))

    answers = await ask(configure(project, URLLIB, concurrency=1), *["hi"] * 50)

    assert {answer.outcome for answer in answers} == {"unavailable"}
    assert len(fake_model.requests) == 50 + 8 * 3


def test_a_refused_key_is_neither_a_regression_nor_green(project, fake_model):
    fake_model.replies(Reply(status=401))
    project.suite(URLLIB, OK)

    code, run = project.eval()

    assert (code, statuses(run)) == (3, {"ok": "unscored"})
