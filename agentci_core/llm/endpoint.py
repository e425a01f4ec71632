"""Resolves a model's name, with the environment, to its address, key and price."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from agentci_core.llm.errors import ModelError, SetUpWrongly
from agentci_core.llm.model_table import listing
from agentci_core.llm.prices import FREE, Rates, choose_rates
from agentci_core.model.judges import ListedPrice, ModelRef
from agentci_core.redaction import declare_secret

_FAMILIES = {
    "openai": r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d|text-embedding-(3|ada))",
    "anthropic": "claude-",
    "gemini": "gemini-",
}
_KEY_VARIABLES = {
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "bedrock": ("AWS_ACCESS_KEY_ID",),
    "vertex_ai": ("GOOGLE_APPLICATION_CREDENTIALS",),
}
_LOCAL_PROVIDERS = ("ollama", "lm_studio", "llamafile")
OPENAI_URL = "https://api.openai.com/v1"


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Where a model is, and how to call it."""

    name: str
    """As the user wrote it."""
    provider: str
    model: str
    """As the provider knows it."""
    url: str | None
    """None leaves it to LiteLLM."""
    key: str | None = field(repr=False)
    key_advice: str
    """What to tell someone whose key is refused."""
    listing: dict[str, Any]
    rates: Rates | None
    local: bool

    @property
    def direct(self) -> bool:
        """Whether a plain POST reaches it. Some of OpenAI's models answer only on another API, which LiteLLM knows."""
        return self.provider == "openai" and self.listing.get("mode") != "responses"

    @property
    def host(self) -> str:
        """The address without its path or password, for messages."""
        return urlsplit(self.url).netloc.rpartition("@")[2] if self.url else self.provider


def locate(ref: ModelRef, prices: Mapping[str, ListedPrice] | None = None) -> Endpoint:
    """Finds the model's address, key and rates. Raises ModelError if no request could succeed."""
    provider, model = _split(ref)
    url = ref.base_url or _url_of(provider)
    on_this_machine = url is not None and bool(re.fullmatch(r"localhost|127[.\d]+|::1|0\.0\.0\.0", _hostname(ref, url)))
    entry = _entry(provider, model)
    providers_own = provider in _FAMILIES and bool(entry or re.match(_FAMILIES[provider], model))

    variable = ref.api_key_env or key_variable(provider)
    key = _setting(variable)
    advice = f"Check {variable}." if key else f"Set {variable}."
    if not key and (ref.api_key_env or (providers_own and not ref.base_url) or url == OPENAI_URL):
        raise SetUpWrongly(f"{ref.model} needs a key.", advice)
    if not ref.api_key_env and provider == "openai" and ref.base_url and not providers_own:
        # Another company's server must not get OpenAI's key just because it speaks OpenAI's format.
        key, advice = None, "Name the variable that holds its key in the model's `api_key_env`."
    if key:
        declare_secret(key)
        if not (key.isascii() and key.isprintable()):
            raise SetUpWrongly(f"{variable} holds a character that no key has.", "Set it again.")

    listed = Rates.listed(entry)
    local = (provider in _LOCAL_PROVIDERS or on_this_machine) and not (
        key or providers_own or listed or model.endswith("cloud")
    )
    rates = choose_rates((ref.model, f"{provider}/{model}", model), prices or {}, FREE if local else listed)
    return Endpoint(
        name=ref.model,
        provider=provider,
        model=model,
        url=url and url.rstrip("/"),
        # LiteLLM finds the other providers' credentials by itself, and some are more than one key.
        key=key if ref.api_key_env or provider == "openai" else None,
        key_advice=advice,
        listing=entry,
        rates=Rates.stated(ref.price) if ref.price else rates,
        local=local,
    )


def destination_of(ref: ModelRef) -> str:
    """Returns the model's address, or `litellm:PROVIDER` if LiteLLM chooses it. Unlike `locate`, it needs no key."""
    provider, _ = _split(ref)
    return ref.base_url or _url_of(provider) or f"litellm:{provider}"


def listing_of(ref: ModelRef) -> dict[str, Any]:
    """Returns the model's entry in LiteLLM's table, or an empty one. Unlike `locate`, it needs no key."""
    try:
        return _entry(*_split(ref))
    except ModelError:
        return {}


def key_variable(provider: str) -> str:
    """Returns the usual variable for the provider's key. Where there are two, it prefers the one that is set."""
    names = _KEY_VARIABLES.get(provider, (f"{provider.upper()}_API_KEY",))
    return next(filter(_setting, names), names[0])


def key_needed_by(ref: ModelRef) -> str | None:
    """Returns the variable that another machine must set to reach this model, if any."""
    if ref.api_key_env or ref.base_url:
        return ref.api_key_env
    try:
        provider, _ = _split(ref)
    except ModelError:
        return None
    return None if provider in (*_LOCAL_PROVIDERS, "bedrock", "vertex_ai") else key_variable(provider)


def has_key(provider: str) -> bool:
    return _setting(key_variable(provider)) is not None


def ollama_url() -> str:
    """Returns Ollama's address, from its environment variables or its default."""
    if url := _setting("OLLAMA_API_BASE"):
        return url
    host = _setting("OLLAMA_HOST") or ""
    if "://" in host:
        return host
    # OLLAMA_HOST is where the server listens: either part may be missing, and 0.0.0.0 is no address to call.
    host = re.sub(r"^(0\.0\.0\.0)?(?=:|$)", "127.0.0.1", host)
    return f"http://{host}" if re.search(r":\d+/?$", host) else f"http://{host}:11434"


def _split(ref: ModelRef) -> tuple[str, str]:
    """Returns the provider and its own name for the model. Raises ModelError if no provider is known."""
    provider, slash, model = ref.model.partition("/")
    if slash:
        return provider.replace("ollama_chat", "ollama"), model
    model = ref.model
    for provider, pattern in _FAMILIES.items():
        if re.match(pattern, model):
            on_vertex = provider == "gemini" and not has_key("gemini") and _setting("VERTEXAI_PROJECT")
            return "vertex_ai" if on_vertex else provider, model
    listed = listing(model).get("litellm_provider", "")
    if ref.base_url or (not listed and _url_of("openai") != OPENAI_URL):
        return "openai", model
    if not listed:
        raise SetUpWrongly(
            f"No provider is known for the model {model}.",
            f"Write it as PROVIDER/{model}, such as openai/{model} or ollama/{model}, or give it a `base_url`.",
        )
    return re.sub(r"-.*|_converse$|_chat$", "", listed), model


def _entry(provider: str, model: str) -> dict[str, Any]:
    entry = listing(f"{provider}/{model}") or listing(model)
    return entry if entry.get("litellm_provider", "").startswith(provider) else {}


def _url_of(provider: str) -> str | None:
    if provider == "ollama":
        return ollama_url()
    prefix = provider.upper()
    names = (
        ("OPENAI_BASE_URL", "OPENAI_API_BASE") if provider == "openai" else (f"{prefix}_API_BASE", f"{prefix}_BASE_URL")
    )
    return next(filter(None, map(_setting, names)), OPENAI_URL if provider == "openai" else None)


def _hostname(ref: ModelRef, url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            declare_secret(parts.password or "")
            return parts.hostname
    except ValueError:
        pass
    raise SetUpWrongly(f"The address of {ref.model} is not a URL: {url}.", "Write it like http://localhost:8000/v1.")


def _setting(name: str) -> str | None:
    # CI sets a secret that it withholds to the empty string, and a pasted one often ends in a newline.
    return os.environ.get(name, "").strip() or None
