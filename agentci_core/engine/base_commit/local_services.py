"""Finds a server on this machine that the base called, and that may run the head's code or hold its data."""

import os
import re
from ipaddress import ip_address

from agentci_core.engine.base_commit.access_log import AccessLog
from agentci_core.model.config import Config

_OLLAMA_PORT = 11434
_PROVIDER_VARIABLE = re.compile(
    r"(OPENAI|ANTHROPIC|GEMINI|GOOGLE|AZURE|OLLAMA|MISTRAL|COHERE|GROQ|OPENROUTER|TOGETHER|DEEPSEEK|LITELLM|HOSTED_VLLM"
    r"|LM_STUDIO|OTEL|LANGFUSE|LANGSMITH|LANGCHAIN|PHOENIX)_(\w*_)?(BASE_URL|API_BASE|ENDPOINT|HOST)"
    r"|AWS_ENDPOINT_URL_BEDROCK\w*|(HTTPS?|ALL)_PROXY",
    re.IGNORECASE,
)
"""Model servers, and also trace collectors and proxies, from which no answer comes."""


def called_service(log: AccessLog, config: Config) -> str | None:
    """Returns the address of a local server that is neither the base's own nor a model's."""
    urls = [value for name, value in os.environ.items() if _PROVIDER_VARIABLE.fullmatch(name)]
    urls += [model.base_url or "" for model in (*config.judges.models, *config.judges.fallbacks)]
    harmless = {_OLLAMA_PORT, *log.listening, *log.model_ports}
    harmless |= {int(port) for url in urls for port in re.findall(r":(\d+)(?:/|$)", url)}
    called = (
        f"localhost:{place}" if host else str(place)
        for host, place in log.connections
        if place not in harmless and (_is_local(host) if host is not None else not _is_the_systems(str(place)))
    )
    return min(called, default=None)


def _is_local(host: str) -> bool:
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host in ("", "localhost") or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _is_the_systems(socket: str) -> bool:
    return socket.startswith(("/dev/", "/run/systemd/", "/var/run/syslog"))
