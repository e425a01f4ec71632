"""Connects to an MCP server with the official SDK, over standard input and output or over HTTP."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

from agentci_core.agents.answers import as_text
from agentci_core.agents.processes import LOG_BYTES, end_of
from agentci_core.redaction import excerpt

_MOST_PAGES = 100


class NotConnected(Exception):
    """The server did not start or answer. The message says what happened."""


@dataclass
class Server:
    """One open session with a server."""

    client: Client
    tools: list[dict[str, Any]]
    """As a model is offered them."""
    stderr: IO[str]

    @property
    def log(self) -> str:
        return _end_of(self.stderr)

    async def call(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """Returns a tool's result as text, and whether it reports an error."""
        result = await self.client.call_tool(name, arguments)
        parts = [part.text if isinstance(part, TextContent) else f"[{part.type}]" for part in result.content]
        return "\n".join(parts) or as_text(result.structured_content or ""), bool(result.is_error)


@asynccontextmanager
async def connect(
    place: str | Sequence[str], *, folder: Path, environ: Mapping[str, str], headers: Mapping[str, str], within_s: float
) -> AsyncIterator[Server]:
    """Opens a session with the server at a URL, or starts the one that a command names. Raises NotConnected.

    The session has its own task, since the SDK cancels the task that holds it when the connection breaks.
    """
    opened, done = asyncio.Future[Server](), asyncio.Event()

    async def hold(stderr: IO[str]) -> None:
        async with AsyncExitStack() as stack:
            if isinstance(place, str):
                http = await stack.enter_async_context(httpx2.AsyncClient(headers=dict(headers), timeout=None))
                transport = streamable_http_client(place, http_client=http)
            else:
                program = StdioServerParameters(command=place[0], args=[*place[1:]], env=dict(environ), cwd=folder)
                transport = stdio_client(program, stderr)  # type: ignore[arg-type]
            client = await stack.enter_async_context(Client(transport))
            opened.set_result(Server(client, await _tools_of(client), stderr))
            await done.wait()

    with tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace") as stderr:
        session = asyncio.create_task(hold(stderr))
        try:
            either: list[asyncio.Future[Any]] = [opened, session]
            await asyncio.wait(either, timeout=within_s, return_when=asyncio.FIRST_COMPLETED)
            if not opened.done():
                why = _innermost(session.exception()) if session.done() else f"no answer within {within_s:g} s"
                raise NotConnected(f"{excerpt(why).removesuffix('.')}.\n{_end_of(stderr)}".strip())
            yield opened.result()
        finally:
            done.set()
            if not opened.done():
                session.cancel()
            await asyncio.gather(session, return_exceptions=True)


async def _tools_of(client: Client) -> list[dict[str, Any]]:
    tools, cursor = [], None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += [
            {"name": tool.name, "description": tool.description or "", "parameters": tool.input_schema}
            for tool in page.tools
        ]
        if not (cursor := page.next_cursor):
            return [{"type": "function", "function": tool} for tool in tools]
    raise NotConnected(f"its list of tools has over {_MOST_PAGES} pages")


def _innermost(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"{type(error).__name__}: {error}"


def _end_of(stderr: IO[str]) -> str:
    stderr.seek(max(0, stderr.seek(0, 2) - LOG_BYTES))
    return end_of(stderr.read())
