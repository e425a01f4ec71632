"""Sends requests to all other providers through LiteLLM, which runs in a process of its own.

There its slow import blocks nothing, what it prints goes nowhere, and the variables that keep it offline do not reach
an agent that uses LiteLLM too.
"""

import asyncio
import itertools
import json
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from typing import Any

from agentci_core.llm.endpoint import Endpoint
from agentci_core.llm.failures import Failure, Kind, Response, garbled, unreachable

OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",  # or it loads .env
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "true",
    "HF_HUB_OFFLINE": "1",
}
_LONGEST_LINE = 2**27


class LiteLlm:
    """Starts the worker process, and matches its replies to requests by number."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._process: Process | None = None
        self._stopped: str | None = None
        self.ready = asyncio.Event()
        self._reader = asyncio.create_task(self._serve())

    async def close(self) -> None:
        self._reader.cancel()
        await asyncio.wait([self._reader])
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()

    async def post(self, endpoint: Endpoint, route: str, body: dict[str, Any]) -> Response:
        embedding = route == "embeddings"
        # LiteLLM's `ollama/` flattens a conversation into one prompt.
        provider = "ollama_chat" if endpoint.provider == "ollama" and not embedding else endpoint.provider
        arguments = {"model": f"{provider}/{endpoint.model}", "api_base": endpoint.url, "api_key": endpoint.key} | body
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._send({"number": number, "embedding": embedding, "arguments": arguments})
            reply = await self._waiting[number]
        except asyncio.CancelledError:
            with suppress(Failure):
                self._send({"cancel": number})
            raise
        finally:
            del self._waiting[number]
        match reply.get("problem"):
            case "unreachable":
                raise unreachable(endpoint, reply["text"])
            case "garbled":
                raise garbled(reply["text"])
            case "unusable":
                raise Failure(Kind.FATAL, f"cannot be called: {reply['text']}")
        return Response(reply["status"], reply["text"], reply["headers"])

    def _send(self, message: dict[str, Any]) -> None:
        if self._stopped:
            raise Failure(Kind.FATAL, self._stopped)
        assert self._process and self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _serve(self) -> None:
        cause = "its process ended"
        try:
            # -P keeps the user's folder off the import path.
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "agentci_core.llm.litellm_worker"),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
                env=os.environ | OFFLINE,
                limit=_LONGEST_LINE,
            )
            assert self._process.stdout
            async for line in self._process.stdout:
                reply = json.loads(line)
                cause = reply.get("crash", cause)
                if reply.get("ready"):
                    self.ready.set()
                elif (future := self._waiting.get(reply.get("number"))) and not future.done():
                    future.set_result(reply)
        except (OSError, ValueError) as error:
            cause = str(error)
        self._stopped = f"needs LiteLLM, which stopped: {cause}."
        self.ready.set()
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(Failure(Kind.FATAL, self._stopped))
