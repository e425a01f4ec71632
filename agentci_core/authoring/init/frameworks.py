"""Recognises the libraries that agents are built on, and finds the API keys that an agent and its config need."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentci_core.agents.model_agent import ECHO
from agentci_core.llm.endpoint import key_needed_by
from agentci_core.model.config import Config
from agentci_core.model.judges import ModelRef


class Framework(NamedTuple):
    title: str
    key: str = ""
    retrieves: bool = False


_OPENAI = Framework("OpenAI", "OPENAI_API_KEY")
_ANTHROPIC = Framework("Anthropic", "ANTHROPIC_API_KEY")
_GEMINI = Framework("Gemini", "GEMINI_API_KEY")
_MISTRAL = Framework("Mistral", "MISTRAL_API_KEY")
_GROQ = Framework("Groq", "GROQ_API_KEY")
_CHROMA = Framework("ChromaDB", retrieves=True)
_PINECONE = Framework("Pinecone", "PINECONE_API_KEY", retrieves=True)
LANGCHAIN = Framework("LangChain")
LANGGRAPH = Framework("LangGraph")
PYDANTIC_AI = Framework("Pydantic AI")
OPENAI_AGENTS = Framework("OpenAI Agents", "OPENAI_API_KEY")
GOOGLE_ADK = Framework("Google ADK")

# By the start of an import's name, in Python or JavaScript.
_IMPORTS = {
    r"openai\b|langchain_openai|pydantic_ai\.models\.openai|@(langchain|ai-sdk)/openai": _OPENAI,
    r"anthropic\b|langchain_anthropic|pydantic_ai\.models\.anthropic|@(langchain/|ai-sdk/)?anthropic": _ANTHROPIC,
    r"google\.(genai|generativeai)|langchain_google_genai|@google/gen": _GEMINI,
    r"(langchain_)?mistralai": _MISTRAL,
    r"(langchain_)?groq\b": _GROQ,
    r"@?langchain": LANGCHAIN,
    r"langgraph|@langchain/langgraph": LANGGRAPH,
    r"pydantic_ai\b": PYDANTIC_AI,
    r"agents(\.(Agent|Runner|function_tool))?$|@openai/agents": OPENAI_AGENTS,
    r"google\.adk\b": GOOGLE_ADK,
    r"chromadb|langchain_chroma|langchain.*\.Chroma$": _CHROMA,
    r"(langchain_|@)?pinecone": _PINECONE,
    r"litellm\b": Framework("LiteLLM"),
    r"ollama\b": Framework("Ollama"),
    r"llama_index\b": Framework("LlamaIndex"),
    r"deepeval\b": Framework("DeepEval", "OPENAI_API_KEY"),
    r"ai$": Framework("AI SDK"),
}
# By a model's name or an address in the source.
_MENTIONS = {
    r"openai(-\w+)?[:/]\w|gpt-\d|.*api\.openai\.com": _OPENAI,
    r"anthropic[:/]\w|claude-\w|.*api\.anthropic\.com": _ANTHROPIC,
    r"(gemini/|google[-_]\w+:)?gemini-\d": _GEMINI,
    r"groq[:/]\w": _GROQ,
}
HOSTED_SEARCHES = {"google.adk.tools.google_search": "google_search", "agents.WebSearchTool": "web_search"}
"""The name under which mocks know each of the frameworks' web searches."""
HINTS = (
    b"openai,anthropic,langchain,langgraph,pydantic_ai,chromadb,pinecone,litellm,ollama,llama_index,genai,"
    b"generativeai,mistralai,groq,@ai-sdk,from agents import,google.adk,"
    b"from \"ai\",from 'ai'"
).split(b",")
"""A file with none of these words uses none of the frameworks, so it need not be parsed."""
_SECRET = re.compile(r"(?!GITHUB_|GH_|ACTIONS_)[A-Z][A-Z0-9_]*_(KEY|TOKEN|SECRET|PASSWORD)")


def imported(names: Iterable[str]) -> set[Framework]:
    """Returns the frameworks that these imports belong to."""
    return _matching(_IMPORTS, names)


def mentioned(strings: Iterable[str]) -> set[Framework]:
    """Returns the providers that these string literals name, by a model or an address."""
    return _matching(_MENTIONS, (text for text in strings if len(text) < 100 and " " not in text))


def keys_for(frameworks: Iterable[Framework], variables: Iterable[str]) -> list[str]:
    """Lists the secrets that an agent needs, given its frameworks and the variables that its source names."""
    own = set(filter(_SECRET.fullmatch, variables))
    return sorted(own | {each.key for each in frameworks if each.key})


def _matching(table: dict[str, Framework], texts: Iterable[str]) -> set[Framework]:
    lines = "\n".join(texts)
    return {framework for pattern, framework in table.items() if re.search(f"(?m)^(?:{pattern})", lines)}


def model_keys(config: Config, panel: Sequence[ModelRef]) -> set[str]:
    """Returns the key variables of the judges and of a bare model, and the variables in `agent_http`."""
    judging = config.judges.with_helpers(panel) if panel else []
    needed = {key_needed_by(model) for model in (*judging, config.own_model) if model and model.model != ECHO}
    return {*filter(None, needed), *re.findall(r"\$\{(\w+)\}", str(config.agent_http or config.agent_mcp))}
