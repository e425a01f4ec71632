"""Each provider's own format through its real SDK, and functions that yield what the SDKs stream."""

import pytest

from tests.agents.driving import scenario
from tests.runtime.capture.playing import TWO_LOOKUPS, calls, lookup, play, seen, source

pytestmark = pytest.mark.heavy
PROVIDERS = ["gemini_whole", "gemini_chunks", "bedrock_whole", "bedrock_chunks", "ollama"]
PROVIDERS += ["claude_on_bedrock", "claude_on_bedrock_chunks", "invoke_model"]
GRAPHS = [f"graph_{mode}" for mode in ("values", "updates", "messages", "modes", "parts", "events")]
PASSED_ON = ["sse_lines", "sse_bytes", "sse_text", "sse_dicts", "chunks_with_text", "chat_helper"]


async def test_each_format_gives_the_same_answer_calls_and_tokens(project, shop_model, frameworks):
    code = source("providers") + "\nfailing = gemini_whole\n"

    answers = await play(
        project,
        code,
        ("failing", scenario("7 13")),
        *PROVIDERS,
        *GRAPHS,
        *PASSED_ON,
        agent_python=frameworks,
    )

    assert {name: seen(answers[name]) for name in PROVIDERS + GRAPHS} == dict.fromkeys(PROVIDERS + GRAPHS, TWO_LOOKUPS)
    assert {name: seen(answers[name])[:2] for name in PASSED_ON} == dict.fromkeys(PASSED_ON, TWO_LOOKUPS[:2])
    assert answers["bedrock_whole"].cost_usd == answers["claude_on_bedrock"].cost_usd > 0
    assert answers["gemini_whole"].cost_usd > 0
    found, (_, arguments, result) = calls(answers["failing"])
    assert (found, arguments) == (lookup(7), {"order_id": 13})
    assert result["error"].endswith("no such order")


async def test_a_graphs_own_stream_shows_its_calls_without_capture(project, shop_model, frameworks):
    answers = await play(project, source("providers"), *GRAPHS, agent_python=frameworks, capture=False)

    assert {name: seen(answers[name]) for name in GRAPHS} == dict.fromkeys(GRAPHS, TWO_LOOKUPS)
