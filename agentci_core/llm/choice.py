"""Chooses the judges when the config names none."""

import asyncio

from agentci_core.llm.endpoint import has_key, ollama_url
from agentci_core.model.base import Record
from agentci_core.model.judges import Judges, ModelRef

DEFAULT_JUDGES = {
    "openai": "gpt-6.1-terra",
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini/gemini-3.8-flash",
    "mistral": "mistral/mistral-large-latest",
    "xai": "xai/grok-4.7",
    "deepseek": "deepseek/deepseek-v4-pro",
}
NO_JUDGE_PROBLEM = "No judge is available."
NO_JUDGE_ADVICE = (
    "Set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, start Ollama with a chat model, "
    "or name a model in `judges.models`."
)
NO_JUDGE = f"{NO_JUDGE_PROBLEM} {NO_JUDGE_ADVICE}"
_PANEL = 3
_OLLAMA_WAIT_S = 5


class _Details(Record):
    family: str = ""


class _Pulled(Record):
    name: str
    size: int = 0
    details: _Details | None = None


class _Tags(Record):
    models: list[_Pulled]


async def choose_judges(judges: Judges) -> list[ModelRef]:
    """Returns the configured judges, else one for each provider's key (up to three), else Ollama's largest, or none."""
    if judges.models:
        return list(judges.models)
    names = [model for provider, model in DEFAULT_JUDGES.items() if has_key(provider)][:_PANEL]
    return [ModelRef(model=name) for name in names or await _from_ollama()]


async def _from_ollama() -> list[str]:
    import aiohttp

    from agentci_core.llm.http import Http

    http = Http()
    try:
        async with asyncio.timeout(_OLLAMA_WAIT_S):
            response = await http.request("GET", f"{ollama_url().rstrip('/')}/api/tags")
        pulled = _Tags.model_validate_json(response.text).models
    except (aiohttp.ClientError, OSError, ValueError):
        return []
    finally:
        await http.close()
    usable = sorted(filter(_can_judge, pulled), key=lambda model: (-model.size, model.name))
    return [f"ollama/{model.name}" for model in usable[:1]]


def _can_judge(model: _Pulled) -> bool:
    # A cloud model would send the user's data off the machine unasked.
    embeds = "embed" in model.name or (model.details is not None and "bert" in model.details.family)
    return not embeds and not model.name.endswith("cloud")
