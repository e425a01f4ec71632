"""Reads token counts from any provider's or framework's usage object, so that each count means the same everywhere."""

from __future__ import annotations

from typing import Any, NamedTuple

_MOST_TOKENS = 10**9
# Names are in lower case without underscores, since the same field comes in snake case and in camel case.
_INPUT = ("prompttokens", "inputtokens", "prompttokencount", "promptevalcount")
_OUTPUT = ("completiontokens", "outputtokens", "candidatestokencount", "evalcount")
_TOTAL = ("totaltokens", "totaltokencount")
_INPUT_DETAILS = ("prompttokensdetails", "inputtokensdetails", "inputtokendetails", "cachecreation")
_OUTPUT_DETAILS = ("completiontokensdetails", "outputtokensdetails", "outputtokendetails")
# Anthropic and Bedrock count these apart from the input.
_READ_APART = ("cachereadinputtokens", "cachereadinputtokencount")
_WRITTEN_APART = ("cachecreationinputtokens", "cachewriteinputtokens", "cachewriteinputtokencount")
_READ = (
    *("cachedtokens", "cachedinputtokens", "cachereadtokens", "cachedcontenttokencount", "promptcachehittokens"),
    *("cacheread", "prioritycacheread", "flexcacheread"),
)
_WRITTEN = ("cachewritetokens", "cachecreationtokens", "cachecreation", "prioritycachecreation", "flexcachecreation")


class Tokens(NamedTuple):
    input_tokens: int | None = None
    """All of the prompt, including what was read from a cache or written to one."""
    output_tokens: int | None = None
    """All that was generated, including reasoning."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of `cache_write_tokens` that is kept for an hour, which costs more."""

    def as_step(self) -> dict[str, int | None]:
        """Returns the counts as the fields of a trace's `model` step."""
        return dict(zip(("input", "output", "cached", "cache_written", "cache_written_1h"), self))


def read_usage(usage: object) -> Tokens:
    """Reads the usage of OpenAI, Anthropic, Gemini, Bedrock, Ollama, LiteLLM, LangChain or the Vercel AI SDK.

    A count that is missing, negative or absurd is unknown. It never raises.
    """
    top = _by_plain_name(usage)
    fields = dict(top)
    for name in (*_INPUT_DETAILS, *_OUTPUT_DETAILS):
        fields.update({key: value for key, value in _by_plain_name(top.get(name)).items() if key not in top})

    def count(*names: str) -> int | None:
        found = [int(value) for name in names if _is_count(value := fields.get(name))]
        return next(filter(None, found), 0) if found else None

    for_an_hour = count("ephemeral1hinputtokens") or 0
    by_lifetime = for_an_hour + (count("ephemeral5minputtokens") or 0)
    read, written = count(*_READ_APART, *_READ) or 0, count(*_WRITTEN_APART, *_WRITTEN) or by_lifetime
    given, made, total = count(*_INPUT), count(*_OUTPUT), count(*_TOTAL)

    if given is not None:
        given += count("tooluseprompttokencount") or 0
        apart = (count(*_READ_APART) or 0) + (count(*_WRITTEN_APART) or 0)
        # Gateways copy Anthropic's fields beside a `prompt_tokens` that includes them, unless the total says otherwise.
        if "prompttokens" not in fields or total == given + apart + (made or 0):
            given += apart
    if thoughts := count("thoughtstokencount"):
        made = (made or 0) + thoughts
    if given is not None and total is not None:  # xAI and Gemini have reasoning only in the total
        made = max(made or 0, total - given)
    elif made is not None and (reasoning := count("reasoningtokens", "reasoning") or 0) > made:
        made += reasoning
    return Tokens(given, made, read, written, min(for_an_hour, written))


def _by_plain_name(fields: object) -> dict[str, Any]:
    items = fields.items() if isinstance(fields, dict) else ()
    return {str(name).replace("_", "").lower(): value for name, value in items if value is not None}


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= _MOST_TOKENS
