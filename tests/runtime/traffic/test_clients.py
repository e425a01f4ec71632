"""Each real SDK and HTTP library, in an agent that catches every error, against each way that a provider fails."""

from pathlib import Path

import pytest

from tests.agents.driving import ask, configure
from tests.helpers.parts import CLOSED_URL, agents_python
from tests.runtime.traffic.provider import ANSWER, ANSWERED, REFUSED, RETRIED_IN_VAIN, by_prompt, result

pytestmark = pytest.mark.heavy

SOURCE = (Path(__file__).parent / "agents" / "clients.py").read_text()
WHOLE = ["openai_chat", "openai_over_aiohttp", "anthropic_messages", "gemini_content", "bedrock_converse"]
WHOLE += ["requests_post", "urllib3_request", "aiohttp_post", "urllib_open"]
STREAMS = ["openai_stream", "openai_responses_stream", "anthropic_stream", "gemini_stream", "bedrock_stream"]
STREAMS += ["httpx_stream", "requests_stream", "aiohttp_stream", "http_client_stream", "gemini_async_stream"]
LIBRARIES = ["httpx_stream", "requests_post", "urllib3_request", "aiohttp_post", "urllib_open", "http_client_stream"]


async def test_every_failure_is_seen_and_every_request_counts_once_for_its_own_trial(
    project, fake_model, monkeypatch, endless_patience, patient_pool
):
    for name, value in by_prompt(fake_model).env_for("openai", "anthropic", "gemini").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("MODEL_URL", fake_model.url)
    monkeypatch.setenv("CLOSED_URL", CLOSED_URL)
    fates = {"ok": ANSWERED, "overloaded once": ("answered", 1, 1), "overloaded": RETRIED_IN_VAIN}
    fates |= {"bad-key": REFUSED, "spend-limit": REFUSED, "too-long": ("crashed", 0, 1), "no-model": ("crashed", 0, 1)}
    wanted = {f"{client} {fate}": outcome for client in WHOLE + STREAMS for fate, outcome in fates.items()}
    # google-genai sends an async request again, seconds later, if its connection fails.
    wanted |= {f"{client} dropped": RETRIED_IN_VAIN for client in WHOLE + STREAMS[:-1]}
    wanted |= {f"{client} error-in-200": RETRIED_IN_VAIN for client in WHOLE}
    wanted |= {f"{client} garbage": RETRIED_IN_VAIN for client in WHOLE}
    wanted |= {f"{c} midway-{fate}": RETRIED_IN_VAIN for c in STREAMS for fate in ("error", "end", "disconnect")}
    requests = {case: 1 + retries for case, (_, retries, _) in wanted.items()}
    wanted |= {f"{client} unreachable": RETRIED_IN_VAIN for client in LIBRARIES}
    wanted |= {"openai_retrying overloaded once": ("answered", 0, 2), "fallbacks": ("answered", 0, 5)}
    suite = configure(project, SOURCE, agent_python=agents_python(monkeypatch), concurrency=8)

    answers = dict(zip(wanted, await ask(suite, *wanted), strict=True))

    assert {case: result(answer) for case, answer in answers.items()} == wanted
    assert {answers[f"{client} ok"].output for client in WHOLE + STREAMS} == {ANSWER}
    sent = [request.text for request in fake_model.requests]
    assert {case: sent.count(case) for case in requests} == requests
    for client in WHOLE + STREAMS:
        assert (
            "m at 127.0.0.1 has no credit or quota left (HTTP 400: You have" in answers[f"{client} spend-limit"].error
        )


async def test_a_missing_key_is_not_the_agents_fault(project, fake_model, monkeypatch):
    code = """
        import asyncio, os
        import anthropic, boto3, openai
        from google import genai

        def politely(question):
            try:
                return eval(question)
            except Exception:
                return "Sorry."

        def run(question):
            return eval(question)
    """
    for provider in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{provider}_API_KEY", "")  # as in a fork's run
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
    monkeypatch.setenv("AWS_CONFIG_FILE", "/dev/null")
    seen_though_caught = [
        "openai.OpenAI()",
        "asyncio.run(anthropic.AsyncAnthropic().messages.create(model='m', max_tokens=9, messages=[]))",
        "anthropic.Anthropic().messages.create(model='m', max_tokens=9, messages=[])",
        "genai.Client()",
        f"boto3.client('bedrock-runtime', 'us-east-1', endpoint_url='{CLOSED_URL}').converse(modelId='m')",
    ]
    cases = [
        *seen_though_caught,
        *(f"politely({case!r})" for case in seen_though_caught),
        "__import__('pydantic_ai').Agent('anthropic:m')",
        "os.environ['MISTRAL_API_KEY']",
    ]
    suite = configure(project, code, agent_python=agents_python(monkeypatch), concurrency=1)

    fallback = (
        f"openai.OpenAI(api_key='k', base_url='{fake_model.url}').responses.create(model='m', input='q').output_text"
    )

    *keyless, recovered, bug = await ask(suite, *cases, f"politely('genai.Client()') and {fallback}", "{}['order']")

    assert dict(zip(cases, map(result, keyless), strict=True)) == dict.fromkeys(cases, REFUSED)
    assert (result(recovered), result(bug)) == (ANSWERED, ("crashed", 0, 0))
