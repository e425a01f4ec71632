"""Intercepts the tools that the agent calls through the MCP SDK's client, whatever the server is written in."""

from __future__ import annotations

from functools import cache, wraps
from importlib import import_module

from ..imports import when_imported
from ..serialization import decoded, encode
from .calls import InterceptedCall, running_tool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULE = "mcp.client.session"
_listed: set[str] = set()
SENT: list[str] = []
"""The tools that their trials' mocks have let run, and whose servers have not answered yet."""


class _McpCall(InterceptedCall):
    traced = False  # the model's traffic shows it, and a Python server reports it too
    takes_text = True

    def mocked(self, response: dict[str, Any]) -> Any:
        result = response.get("error", response.get("result"))
        content = [{"type": "text", "text": result if isinstance(result, str) else encode(result)}]
        return import_module("mcp.types").CallToolResult.model_validate(
            {"content": content, "isError": "error" in response}
        )

    def recordable(self) -> Any:
        return decoded("\n".join(part.text for part in getattr(self.result, "content", ()) if part.type == "text"))


def install() -> None:
    when_imported(MODULE, _guard_sessions)


def intercepts(name: str) -> bool:
    """Tells whether a server has listed a tool of this name."""
    return name in _listed


@cache
def _guard_sessions(module: Any) -> None:
    session = module.ClientSession
    list_tools, call_tool = session.list_tools, session.call_tool

    @wraps(list_tools)
    async def list_and_note(self: Any, *args: Any, **options: Any) -> Any:
        page = await list_tools(self, *args, **options)
        _listed.update(tool.name for tool in page.tools)
        return page

    @wraps(call_tool)
    async def call(self: Any, name: str, arguments: Any = None, *args: Any, **options: Any) -> Any:
        async def real() -> Any:
            SENT.append(name)
            try:
                return await call_tool(self, name, arguments, *args, **options)
            finally:
                SENT.remove(name)

        # Inside another tool, it is part of that tool's work.
        return await (real() if running_tool() else _McpCall(name, arguments or {}).run_async(real))

    session.list_tools, session.call_tool = list_and_note, call
