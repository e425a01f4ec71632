"""Each provider's way to count tokens comes to the same five numbers."""

import pytest

from agentci_core.runtime.replies.usage import Tokens, read_usage

CHAT = {"prompt_tokens": 100, "completion_tokens": 10}
PLAIN = {"input_tokens": 100, "output_tokens": 10}
APART = {"cache_read_input_tokens": 30, "cache_creation_input_tokens": 20}
CASES = {
    "OpenAI chat": (
        CHAT | {"total_tokens": 110, "prompt_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 20}},
        (100, 10, 30, 20),
    ),
    "reasoning inside the output": (CHAT | {"completion_tokens_details": {"reasoning_tokens": 8}}, (100, 10)),
    "reasoning only in the total": (CHAT | {"total_tokens": 1110}, (100, 1010)),
    "more reasoning than output": (CHAT | {"completion_tokens_details": {"reasoning_tokens": 50}}, (100, 60)),
    "OpenAI Responses": (PLAIN | {"input_tokens_details": {"cache_write_tokens": 20}}, (100, 10, 0, 20)),
    "embeddings": ({"prompt_tokens": 4, "total_tokens": 4}, (4, 0)),
    "Anthropic": (PLAIN | APART | {"cache_creation": {"ephemeral_1h_input_tokens": 5}}, (150, 10, 30, 20, 5)),
    "LiteLLM": (CHAT | APART | {"total_tokens": 110}, (100, 10, 30, 20)),
    "a gateway that counts caches apart": (CHAT | APART | {"total_tokens": 160}, (150, 10, 30, 20)),
    "DeepSeek": (CHAT | {"prompt_cache_hit_tokens": 30}, (100, 10, 30)),
    "Gemini": (
        {"promptTokenCount": 90, "toolUsePromptTokenCount": 10, "cachedContentTokenCount": 30}
        | {"candidatesTokenCount": 10, "thoughtsTokenCount": 7, "totalTokenCount": 117},
        (100, 17, 30),
    ),
    "Bedrock": (
        {"inputTokens": 100, "outputTokens": 10, "totalTokens": 160}
        | {"cacheReadInputTokens": 30, "cacheWriteInputTokens": 20},
        (150, 10, 30, 20),
    ),
    "Ollama": ({"prompt_eval_count": 100, "eval_count": 10}, (100, 10)),
    "LangChain over Anthropic": (
        PLAIN | {"input_token_details": {"cache_read": 30, "cache_creation": 0, "ephemeral_5m_input_tokens": 20}},
        (100, 10, 30, 20),
    ),
    "LangChain over xAI": (PLAIN | {"total_tokens": 150, "input_token_details": {"flex_cache_read": 3}}, (100, 50, 3)),
    "Vercel": ({"inputTokens": 100, "outputTokens": 10, "inputTokenDetails": {"cacheWriteTokens": 2}}, (100, 10, 0, 2)),
    "no counts": ({"prompt_tokens": -1, "completion_tokens": float("nan"), "cached_tokens": "3"}, ()),
    "no object": ([100, 10], ()),
}


@pytest.mark.parametrize(("usage", "counts"), CASES.values(), ids=CASES)
def test_input_includes_caches_and_output_includes_reasoning(usage, counts):
    assert read_usage(usage)[:5] == Tokens(*counts)[:5]
