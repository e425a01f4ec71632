"""Reads token counts from any provider's or framework's usage object, so that each count means the same everywhere."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

_MOST_TOKENS = 10**9
_STEP_KEYS = ("input", "output", "cached", "cache_written", "cache_written_1h")
_OPTIONS = {"service_tier": "servicetier", "speed": "speed", "region": "inferencegeo"}
_XAI_TICKS_A_DOLLAR = 10**10
_AUDIO = ("audiotokens", "audio")
_LIFETIMES = ("cachecreationtokendetails", "cachewritetokensdetails")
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
    cache_write_12h_tokens: int = 0
    """The part of `cache_write_tokens` that is kept for twelve hours."""
    reasoning_tokens: int = 0
    audio_input_tokens: int = 0
    audio_output_tokens: int = 0
    web_searches: int = 0
    reported_usd: float | None = None
    """What the provider says that it charged."""
    service_tier: str | None = None
    """Anthropic has this and the next two in its usage, and each changes the price."""
    speed: str | None = None
    region: str | None = None

    def as_step(self) -> dict[str, Any]:
        """Returns the fields of a trace's `model` step: the five main counts, and whatever else is set."""
        rest = {name: getattr(self, name) for name in self._fields[len(_STEP_KEYS) :]}
        given = {name: value for name, value in rest.items() if value != self._field_defaults[name]}
        return {**dict(zip(_STEP_KEYS, self)), **given}

    @classmethod
    def from_step(cls, step: Mapping[str, Any]) -> Tokens:
        """Reads a `model` step. It comes from the agent's process, so a value that makes no sense is left out."""
        values: dict[str, Any] = {}
        for name, key in zip(cls._fields, (*_STEP_KEYS, *cls._fields[len(_STEP_KEYS) :])):
            value = step.get(key)
            if isinstance(value, str) if name in _OPTIONS else _is_count(value):
                values[name] = value
        return cls(**values)


def read_usage(usage: object) -> Tokens:
    """Reads the usage of OpenAI, Anthropic, Gemini, Bedrock, Ollama, LiteLLM, LangChain or the Vercel AI SDK.

    A count that is missing, negative or absurd is unknown. It never raises.
    """
    top = _by_plain_name(usage)
    fields = dict(top)
    for name in (*_INPUT_DETAILS, *_OUTPUT_DETAILS):
        fields.update({key: value for key, value in _by_plain_name(top.get(name)).items() if key not in top})

    for name in (*_LIFETIMES, "servertooluse"):
        fields.update(_by_plain_name(fields.get(name)))

    def count(*names: str) -> int | None:
        found = [int(fields[name]) for name in names if _is_count(fields.get(name))]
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
    options: dict[str, Any] = {name: top[key] for name, key in _OPTIONS.items() if isinstance(top.get(key), str)}
    return Tokens(
        given,
        made,
        read,
        written,
        min(for_an_hour, written),
        cache_write_12h_tokens=min(count("ttl12htokens", "ephemeral12hinputtokens") or 0, written),
        reasoning_tokens=count("thoughtstokencount", "reasoningtokens", "reasoning") or 0,
        audio_input_tokens=_audio_tokens(top, _INPUT_DETAILS),
        audio_output_tokens=_audio_tokens(top, _OUTPUT_DETAILS),
        web_searches=count("websearchrequests") or 0,
        reported_usd=_reported_usd(top),
        **options,
    )


def _audio_tokens(usage: dict[str, Any], details: tuple[str, ...]) -> int:
    counts: list[Any] = [_by_plain_name(usage.get(name)).get(key) for name in details for key in _AUDIO]
    return max((int(count) for count in counts if _is_count(count)), default=0)


def _reported_usd(usage: dict[str, Any]) -> float | None:
    """Reads the cost that OpenRouter, xAI or Perplexity states."""
    ticks, cost = usage.get("costinusdticks"), usage.get("cost")
    if isinstance(ticks, int) and 0 <= ticks < _MOST_TOKENS * _XAI_TICKS_A_DOLLAR:
        return ticks / _XAI_TICKS_A_DOLLAR
    parts: list[Any] = [cost.get("total_cost") if isinstance(cost, dict) else cost]
    if usage.get("isbyok"):  # `cost` is then only OpenRouter's fee
        parts.append(_by_plain_name(usage.get("costdetails")).get("upstreaminferencecost"))
    return float(sum(parts)) if all(map(_is_count, parts)) else None


def _by_plain_name(fields: object) -> dict[str, Any]:
    items = fields.items() if isinstance(fields, dict) else ()
    return {str(name).replace("_", "").lower(): value for name, value in items if value is not None}


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= _MOST_TOKENS
