"""Each real SDK, HTTP library and framework, with its calls recorded, replayed and refused."""

import pytest

from agentci_core.agents.interception import Refusal
from agentci_core.runtime import PLACEHOLDER
from tests.agents.driving import configure, scenario
from tests.helpers.fake_model import Reply
from tests.helpers.parts import CLOSED_URL, agents_python
from tests.runtime.traffic.provider import ANSWER, by_prompt
from tests.runtime.traffic.taping import Tape, intercepted
from tests.runtime.traffic.test_clients import SOURCE, STREAMS, WHOLE

pytestmark = pytest.mark.heavy

CLIENTS = WHOLE + STREAMS
# The agent says what it looked up or connected to, apart from AgentCI's own socket.
WATCHED = """
import sys
reached, answer_to = [], run

def watch(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        reached.append(event)

sys.addaudithook(watch)

async def run(question, offline=False):
    reached.clear()
    answer = await answer_to(question)
    return f"It reached {reached}." if offline and reached else answer
"""


@pytest.fixture
def clients(project, fake_model, monkeypatch, patient_pool):
    for name, value in by_prompt(fake_model).env_for("openai", "anthropic", "gemini").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("MODEL_URL", fake_model.url)
    monkeypatch.setenv("CLOSED_URL", CLOSED_URL)
    python = agents_python(monkeypatch)
    return lambda source=SOURCE: configure(project, source + WATCHED, agent_python=python, concurrency=1)


def offline(text):
    return scenario(text, context={"offline": True})


async def test_every_client_is_recorded_replayed_and_refused(clients, fake_model):
    tapes = {client: Tape() for client in CLIENTS}
    long = "word " * 100_000  # more than a socket holds

    async with intercepted(clients()) as agent:
        live = {client: await agent.call(scenario(client), tape) for client, tape in tapes.items()}
        replays = {client: await agent.call(offline(client), tape.player()) for client, tape in tapes.items()}
        refusers = {client: Tape(otherwise=Refusal("Not this one.")) for client in [*CLIENTS, "openai_retrying"]}
        refused = {client: await agent.call(offline(client), tape) for client, tape in refusers.items()}
        assert len(fake_model.requests) == len(CLIENTS)

        fake_model.replies(Reply(long))
        for client in WHOLE:
            tape, asked = Tape(), f"{client} {long}"
            answers = [await agent.call(scenario(asked), tape), await agent.call(offline(asked), tape.player())]
            assert [(each.output == long, each.replayed_calls) for each in answers] == [(True, 0), (True, 1)], client

    def figures(answers):
        return {name: (each.output, each.model_calls, each.replayed_calls) for name, each in answers.items()}

    assert figures(live) == dict.fromkeys(CLIENTS, (ANSWER, 1, 0))
    assert figures(replays) == dict.fromkeys(CLIENTS, (ANSWER, 1, 1))
    assert [each.output_tokens for each in replays.values()] == [each.output_tokens for each in live.values()]
    for (client, tape), sent in zip(tapes.items(), fake_model.requests, strict=False):
        [(call, reply)] = tape.heard
        assert (call.url.partition("?")[0], reply.status, reply.complete) == (fake_model.url + sent.path, 200, True), (
            client
        )
        assert call.headers.get("authorization") == sent.headers.get("authorization"), client
    assert {(each.outcome, each.error, each.retries, each.model_calls) for each in refused.values()} == {
        ("unavailable", "Not this one.", 0, 0)
    }
    assert [tapes[client].calls[0].timeout_s for client in ("openai_chat", "bedrock_converse")] == [600, 60]


async def test_no_client_sends_a_placeholder(clients, fake_model, monkeypatch):
    needs = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}
    for name in needs.values():
        monkeypatch.setenv(name, PLACEHOLDER + name)
    needs["bedrock"] = "AWS_ACCESS_KEY_ID"
    source = SOURCE.replace('_id": "id"', f'_id": "{PLACEHOLDER}AWS_ACCESS_KEY_ID"')
    source = source.replace('/v1/chat/completions"\n', f'/search?key={PLACEHOLDER}SEARCH_KEY"\n')
    source = source.replace('"POST", "/v1/chat/completions"', f'"POST", "/search?key={PLACEHOLDER}SEARCH_KEY"')

    async with intercepted(clients(source)) as agent:
        answers = {client: await agent.call(offline(client), Tape()) for client in CLIENTS}

    assert {client: (each.outcome, each.missing_key) for client, each in answers.items()} == {
        client: ("unavailable", needs.get(client.partition("_")[0], "SEARCH_KEY")) for client in CLIENTS
    }
    assert not fake_model.requests
