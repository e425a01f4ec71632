"""What each kind of refusal leads to, over real connections."""

import asyncio
import time
from email.utils import formatdate

import pytest

from agentci_core.llm.endpoint import locate
from agentci_core.llm.errors import ModelError
from agentci_core.llm.failures import Response, diagnose
from tests.helpers.fake_model import KEY, Reply
from tests.helpers.parts import CLOSED_URL
from tests.llm.helpers import ask, ask_once, judged_suite, opened, ref


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(status=401, text=f"Incorrect API key provided: {KEY}"), "refused the key.*Check OPENAI_API_KEY"),
        (Reply(status=403), "refused the key.*Check OPENAI_API_KEY"),
        (Reply(status=429, code="insufficient_quota"), "no quota left.*OPENAI_API_KEY"),
        (Reply(status=402), "no quota left"),
        (Reply(status=404, code="model_not_found"), "gpt-4o-mini was not found.*Check the model's name"),
        (Reply(status=307, headers={"Location": CLOSED_URL}, body=b""), "was not found"),
    ],
)
async def test_a_hopeless_refusal_stops_at_once_and_says_what_to_set(fake_model, reply, message):
    fake_model.replies(reply)

    async with opened(concurrency=2) as models:
        errors = await asyncio.gather(*(ask(models) for _ in range(50)), return_exceptions=True)
        with pytest.raises(ModelError, match=message) as later:
            await ask(models)

    assert {str(error) for error in errors} == {str(later.value)}
    assert KEY not in str(later.value)
    assert len(fake_model.requests) <= 2


@pytest.mark.parametrize("key", ["", " \n"])
async def test_a_withheld_key_fails_without_a_request(fake_model, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)

    with pytest.raises(ModelError, match="Set OPENAI_API_KEY"):
        await ask_once()
    assert not fake_model.requests


async def test_retry_after_is_obeyed(fake_model):
    fake_model.replies(Reply(status=429, headers={"retry-after-ms": "400"}), None)

    assert await ask_once() == 10
    assert fake_model.requests[1].time - fake_model.requests[0].time >= 0.4


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "30"}, "", 30),
        ({"retry-after": "31", "retry-after-ms": "30000"}, "", 30),
        ({"retry-after": formatdate(1_800_000_030, usegmt=True)}, "", 30),
        ({}, '{"message": "You exceeded your current quota", "details": [{"retryDelay": "30s"}]}', 30),
        ({"retry-after": "soon"}, "", None),
        ({"retry-after": "Fri, 01 Jan 99999 00:00:00 GMT"}, "", None),
        ({"retry-after": "-1"}, "", None),
    ],
)
def test_each_way_to_say_how_long_to_wait_is_read(monkeypatch, headers, body, seconds):
    monkeypatch.setattr(time, "time", lambda: 1_800_000_000)

    assert diagnose(Response(429, body, headers), locate(ref("openai/a"))).retry_after == seconds


async def test_a_request_too_large_for_the_rate_limit_fails_alone(fake_model):
    fake_model.replies(*[Reply(status=429, text="Request too large for gpt-4o-mini on tokens per min")] * 4, None)

    async with opened() as models:
        with pytest.raises(ModelError, match="too large"):
            await ask(models)
        assert await ask(models) == 10


async def test_a_hanging_server_is_left_after_the_models_timeout(fake_model):
    fake_model.replies(Reply(delay=600))

    with pytest.raises(ModelError, match=r"did not answer in 0\.2 s.*raise the model's `timeout`"):
        await ask_once({"model": "gpt-4o-mini", "timeout": 0.2})


async def test_a_closed_port_is_named():
    with pytest.raises(ModelError, match=f"could not be reached at {CLOSED_URL.removeprefix('http://')}"):
        await ask_once("openai/a")


def test_judges_concurrency_caps_a_providers_models_together(project, fake_model):
    fake_model.replies(Reply(delay=0.05))
    judged_suite(project, 6, judges={"models": ["gpt-4o-mini", "gpt-4o"], "concurrency": 3})

    assert project.eval()[0] == 0
    assert fake_model.most_in_flight == 3
