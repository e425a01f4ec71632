"""Finds the tools that a request lets the provider run by itself, where no mock reaches.

It works on plain data, so it serves the agent's process and AgentCI's own alike.
"""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from ..replies.reply import objects
from ..traffic.request import read_request
from .choice import is_real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .choice import Mock

HOSTED_AGENT = "hosted_agent"
"""Stands for the tools of an agent or a prompt that is stored with the provider. The request does not list them."""
_AGENT_PATH = re.compile(
    r"/agentAliases/[^/]+/sessions/[^/]+/text$|/flows/[^/]+/aliases/[^/]+(?:/executions)?$"  # Bedrock
    r"|/runtimes/.+/invocations$|/harnesses/invoke$"  # Bedrock AgentCore
    r"|/threads/(?:[^/]+/)?runs(?:/stream|/wait)?$"  # assistants, and a LangGraph server
    r"|/reasoningEngines/[^/]+:(?:streamQ|q)uery$|/v1/agents/completions$"  # Vertex AI, Mistral
)
_INLINE_AGENT_PATH = re.compile(r"/agents/[^/]+$")
_NOT_HOSTED = re.compile(
    r"function|custom$|namespace$|local_shell$|apply_patch$|computer|bash_|text_editor_|memory_|browser_toolset_"
    r"|tool_search|mcp_toolset$"
)
"""The types of tool that the agent runs, or that only pick among other tools. An unknown type counts as hosted."""
_VERSION = re.compile(r"(?:_preview)?(?:_[\d_]{8,})?$")
_SEARCH_FIELDS = ("web_search_options", "search_parameters", "enable_search")
_SEARCHING_MODEL = re.compile(r":online$|-search-(?:preview|api)|(?:^|/)sonar(?:-|$)")
_COMPOUND_MODEL = re.compile(r"(?:^|/)compound(?:-beta)?(?:-mini)?$")


def why_not_sent(mocks: list[Mock], method: str, url: str, content: object) -> str | None:
    """Words why a request must not be sent under these mocks, or returns None if it may be."""
    return next((why_stopped(name) for name in tools_of(method, url, content) if not is_real(mocks, name)), None)


def why_stopped(name: str) -> str:
    what = "an agent or a prompt that is stored there, with its tools" if name == HOSTED_AGENT else name
    return (
        f"The agent was stopped before it let its model's provider run {what}, where no mock reaches. "
        f"To allow that, add {{name: {name}, real: true}} to `tool_mocks`."
    )


def tools_of(method: str, url: str, content: object) -> Iterator[str]:
    """Yields the hosted tools of any HTTP request. `content` is its body, if that is in memory."""
    path = urlsplit(url).path
    data = content.encode(errors="replace") if isinstance(content, str) else content
    is_inline = _INLINE_AGENT_PATH.search(path) and isinstance(data, (bytes, bytearray)) and b"foundationModel" in data
    if method.upper() == "POST" and (is_inline or _AGENT_PATH.search(path)):
        yield HOSTED_AGENT
    elif request := read_request(method, path, content):
        yield from _offered(request.body)
        yield from _switched_on(request.body, request.model)


def _offered(body: dict[str, Any]) -> Iterator[str]:
    """Yields the hosted tools among those that a model's request lists."""
    tools = body.get("tools")
    listed = objects([tools] if isinstance(tools, dict) else tools)
    for tool in [*listed, *objects(_field(body, "toolConfig", "tools"))]:
        kind = tool.get("type")
        if kind == "mcp":
            allowed = tool.get("allowed_tools")
            yield from _names(_field(allowed, "tool_names") or allowed) or [str(tool.get("server_label"))]
        elif kind == "shell":
            if _field(tool, "environment", "type") not in (None, "local"):
                yield kind
        elif isinstance(kind, str):
            if not _NOT_HOSTED.match(kind) and "input_schema" not in tool:
                yield str(tool.get("name") or _VERSION.sub("", kind.rpartition(":")[2]))
        elif "systemTool" in tool:
            yield str(_field(tool, "systemTool", "name"))
        elif tool.keys().isdisjoint(("name", "function", "toolSpec", "cachePoint")):  # Gemini names a tool by its key
            keys = (re.sub("([A-Z])", r"_\1", key).lower() for key, value in tool.items() if value is not None)
            yield from (key for key in keys if not _NOT_HOSTED.match(key))
    for server in objects(body.get("mcp_servers")):  # a server that lists no tools stands for all of them
        yield from _names(_field(server, "tool_configuration", "allowed_tools")) or [str(server.get("name"))]


def _switched_on(body: dict[str, Any], model: str) -> Iterator[str]:
    """Yields the hosted tools that come with a model, or with a setting outside the list of tools."""
    has_search_field = any(body.get(key) not in (None, False, {"mode": "off"}) for key in _SEARCH_FIELDS)
    has_plugin = any(each.get("id") == "web" and each.get("enabled", True) for each in objects(body.get("plugins")))
    if has_search_field or has_plugin or (_SEARCHING_MODEL.search(model) and not body.get("disable_search")):
        yield "web_search"
    if _COMPOUND_MODEL.search(model):
        enabled = _field(body, "compound_custom", "tools", "enabled_tools")
        yield from ("web_search", "code_interpreter", "visit_website") if enabled is None else _names(enabled)
    has_stored_prompt = _field(body, "prompt", "id") and "tools" not in body  # a list of tools replaces the prompt's
    if has_stored_prompt or body.get("agent") or body.get("agent_reference"):
        yield HOSTED_AGENT


def _field(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _names(value: object) -> list[str]:
    return list(map(str, value)) if isinstance(value, list) else []
