"""Each provider's own wire format, through the real client code. The tests share one LiteLLM, slow to start."""

import asyncio
import os

import psutil
import pytest
import pytest_asyncio

from agentci_core.llm.choice import DEFAULT_JUDGES
from agentci_core.llm.errors import ModelError
from agentci_core.llm.ledger import Ledger
from tests.helpers.fake_model import KEY, FakeModel, Reply
from tests.helpers.parts import CLOSED_URL
from tests.llm.helpers import ask, conversation, opened, ref

pytestmark = pytest.mark.asyncio(loop_scope="module")
CHAT = {
    "openai": "gpt-6.1-terra",
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini/gemini-3.8-flash",
    "ollama": "ollama/llama3.2",
}
EMBEDDING = {
    "openai": "text-embedding-3-small",
    "gemini": "gemini/gemini-embedding-001",
    "ollama": "ollama/nomic-embed-text",
}
OPENAI_LIKE = ["azure/my-deployment", *(DEFAULT_JUDGES[provider] for provider in ("mistral", "xai", "deepseek"))]
FOR_AN_HOUR = {"retry-after": "3600"}


class Wiretap:
    """A proxy for every address but loopback. It notes each request and passes none on."""

    def __init__(self):
        self.seen = []

    async def handle(self, reader, writer):
        self.seen.append(await reader.readline())
        writer.close()


@pytest.fixture(scope="module")
def wiretap():
    return Wiretap()


@pytest.fixture(scope="module")
def ledger():
    return Ledger(None)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def models(ledger, wiretap):
    proxy = await asyncio.start_server(wiretap.handle, "127.0.0.1", 0)
    proxy_url = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    async with proxy, opened(ledger) as models:
        with FakeModel() as first, pytest.MonkeyPatch.context() as patch:
            settings = first.env_for("anthropic", "gemini") | {"AWS_EC2_METADATA_DISABLED": "true"}
            for name, value in {"http_proxy": proxy_url, "https_proxy": proxy_url, "no_proxy": "127.0.0.1"}.items():
                settings |= {name: value, name.upper(): value}
            for name, value in settings.items():
                patch.setenv(name, value)
            await ask(models, "ollama/first")
        yield models


@pytest.fixture
def at(fake_model, monkeypatch):
    """Names a model at this test's own server, so that no test meets a model that another one has had given up."""
    for name, value in fake_model.env_for("anthropic", "gemini").items():
        monkeypatch.setenv(name, value)
    paths = {"openai": "/v1", "gemini": "/v1beta"}
    return lambda wire, names=CHAT: {"model": names[wire], "base_url": fake_model.url + paths.get(wire, "")}


@pytest.mark.parametrize("wire", CHAT)
@pytest.mark.heavy
async def test_a_structured_reply_is_asked_for_natively_and_counted(models, ledger, fake_model, at, wire):
    fake_model.replies(Reply(json={"reason": "Fair.", "score": 7}, tokens=(1000, 100)))
    before = ledger.usage().cost_usd

    assert await ask(models, at(wire)) == 7

    [request] = fake_model.requests
    assert (request.wire, request.key) == (wire, None if wire == "ollama" else KEY)
    assert request.text == "You are a judge.\nGrade this."
    assert list(request.schema["properties"]) == ["reason", "score"]
    cost = {"openai": 0.0015, "anthropic": 0.003, "gemini": 0.001125, "ollama": 0}[wire]
    assert ledger.usage().cost_usd - before == pytest.approx(cost)


@pytest.mark.heavy
async def test_an_older_claude_answers_through_a_forced_tool(models, fake_model, at):
    assert await ask(models, at("anthropic", {"anthropic": "claude-sonnet-4-20250514"})) == 10
    assert fake_model.requests[0].schema_tool


@pytest.mark.parametrize("wire", CHAT)
async def test_truncation_is_seen(models, fake_model, at, wire):
    fake_model.replies(Reply(text='{"reason": "Well', finish="length"), None)

    assert await ask(models, at(wire)) == 10
    assert fake_model.requests[1].max_tokens == 4 * fake_model.requests[0].max_tokens


@pytest.mark.parametrize("wire", CHAT)
async def test_tool_calls_are_read(models, fake_model, at, wire):
    fake_model.replies(Reply(tool_calls=[("look_up", {"id": 4})]))

    reply = await models.complete(ref(at(wire)), conversation(), temperature=None, role="agent")

    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("look_up", {"id": 4})]


@pytest.mark.parametrize("wire", EMBEDDING)
async def test_embeddings_are_read(models, fake_model, at, wire):
    fake_model.script = lambda request: [[len(text), 0.5] for text in request.texts]

    assert await models.embed(ref(at(wire, EMBEDDING)), ["a", "bcd"]) == [[1, 0.5], [3, 0.5]]
    assert fake_model.requests[0].wire == wire


@pytest.mark.parametrize("wire", ["anthropic", "gemini", "ollama"])
async def test_retry_after_reaches_the_limiter_and_litellm_does_not_retry_by_itself(models, fake_model, at, wire):
    fake_model.replies(Reply(status=429, headers={"Retry-After": "7200"}))

    with pytest.raises(ModelError, match="asks to wait 7200 s"):
        await ask(models, at(wire))
    assert len(fake_model.requests) == 1


@pytest.mark.parametrize(
    ("wire", "reply", "message"),
    [
        ("anthropic", Reply(status=401, code="authentication_error"), "refused the key.*ANTHROPIC_API_KEY"),
        ("anthropic", Reply(status=400, text="Your credit balance is too low"), "no quota left"),
        ("anthropic", Reply(status=404, code="not_found_error"), "was not found"),
        ("gemini", Reply(status=400, text="API key not valid."), "refused the key.*GEMINI_API_KEY"),
        ("gemini", Reply(status=429, body={"error": {"details": [{"quotaId": "RequestsPerDay"}]}}), "no quota left"),
        ("ollama", Reply(status=404, text="model 'llama3.2' not found"), "ollama pull llama3.2"),
    ],
)
async def test_each_providers_hopeless_refusals_stop_at_once(models, fake_model, at, wire, reply, message):
    fake_model.replies(reply)

    for _ in range(2):
        with pytest.raises(ModelError, match=message):
            await ask(models, at(wire))
    assert len(fake_model.requests) == 1


@pytest.mark.parametrize(
    ("wire", "reply"),
    [("anthropic", Reply(status=529)), ("gemini", Reply(body=b"<html>")), ("ollama", Reply(disconnect=True))],
)
async def test_passing_faults_are_tried_again(models, fake_model, at, wire, reply):
    fake_model.replies(reply, None)

    assert await ask(models, at(wire)) == 10


async def test_a_parameter_that_litellm_lets_through_is_dropped_too(models, fake_model, at):
    fake_model.script = lambda request: Reply(status=400, text="bad temperature") if request.temperature else None

    assert await ask(models, at("ollama")) == 10


async def test_ollama_gets_a_context_that_holds_the_whole_prompt(models, fake_model, at):
    await ask(models, at("ollama"), "word " * 20_000)

    assert fake_model.requests[0].body["options"]["num_ctx"] >= 20_000 + fake_model.requests[0].max_tokens
    assert fake_model.requests[0].body["truncate"] is False


async def test_azure_is_reached_by_its_litellm_name(models, fake_model):
    model = {"model": "azure/my-deployment", "base_url": fake_model.url, "api_key_env": "OPENAI_API_KEY"}

    assert await ask(models, model) == 10
    assert (fake_model.requests[0].path, fake_model.requests[0].key) == (
        "/openai/deployments/my-deployment/chat/completions",
        KEY,
    )


@pytest.mark.heavy
@pytest.mark.parametrize("name", OPENAI_LIKE)
async def test_a_provider_in_openais_format_has_its_refusals_read_like_any_other(models, fake_model, name):
    model = {"model": name, "base_url": fake_model.url, "api_key_env": "OPENAI_API_KEY"}
    fake_model.replies(Reply(status=429, headers={"retry-after": "1"}), None, Reply(status=503, headers=FOR_AN_HOUR))

    assert await ask(models, model) == 10
    assert fake_model.requests[1].time - fake_model.requests[0].time >= 1
    with pytest.raises(ModelError, match=r"is overloaded.*asks to wait 3600 s"):
        await ask(models, model)
    with pytest.raises(ModelError, match="could not be reached"):
        await ask(models, model | {"base_url": CLOSED_URL})


@pytest.mark.parametrize(("name", "finish"), [("openai/a", "error"), (OPENAI_LIKE[-1], "insufficient_system_resource")])
async def test_an_answer_that_the_provider_broke_off_is_not_the_models_answer(models, fake_model, name, finish):
    model = ref({"model": name, "base_url": fake_model.url, "api_key_env": "OPENAI_API_KEY"})
    fake_model.replies(Reply(text="Refunds are", finish=finish), "Refunds are possible.")

    assert (await models.complete(model, conversation(), temperature=0, role="agent")).text == "Refunds are possible."


@pytest.mark.heavy
@pytest.mark.parametrize("body", [b"{}", b"null", b"", b'{"candidates": [{}], "content": null, "message": {}}'])
@pytest.mark.parametrize("wire", CHAT)
async def test_a_reply_without_an_answer_is_not_an_empty_answer(models, fake_model, at, wire, body):
    fake_model.replies(Reply(body=body), "Hello.")

    assert (await models.complete(ref(at(wire)), conversation(), temperature=0, role="agent")).text == "Hello."


async def test_missing_credentials_name_their_variable(models, fake_model):
    with pytest.raises(ModelError, match="Set AZURE_API_KEY"):
        await ask(models, {"model": "azure/my-deployment", "base_url": fake_model.url})


async def test_a_stopped_ollama_is_named(models):
    with pytest.raises(ModelError, match="could not be reached"):
        await ask(models, {"model": "ollama/llama3.2", "base_url": CLOSED_URL})


async def test_an_unknown_provider_is_one_clear_error(models):
    with pytest.raises(ModelError, match="no such provider"):
        await ask(models, {"model": "olama/llama3.2", "base_url": CLOSED_URL})


async def test_a_hanging_request_is_cancelled(models, fake_model, at):
    fake_model.replies(Reply(delay=600))

    with pytest.raises(ModelError, match="did not answer"):
        await ask(models, at("anthropic") | {"timeout": 0.2})


async def test_litellm_fetches_nothing_and_leaves_this_process_alone(models, wiretap, fake_model, at):
    for wire in ("anthropic", "gemini", "ollama"):
        await ask(models, at(wire))

    assert wiretap.seen == []
    assert "LITELLM_MODE" not in os.environ


async def test_the_death_of_litellms_process_is_an_error_not_a_hang(fake_model, at):
    others = set(psutil.Process().children())
    async with opened() as models:
        call = asyncio.create_task(ask(models, at("ollama")))
        while not (started := set(psutil.Process().children()) - others):
            await asyncio.sleep(0.01)
        started.pop().kill()

        with pytest.raises(ModelError, match="LiteLLM, which stopped"):
            await call
