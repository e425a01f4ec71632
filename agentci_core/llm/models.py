"""Asks models for JSON, text or embeddings. All other packages call models through this module."""

import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from agentci_core.llm.errors import ModelError
from agentci_core.llm.ledger import Ledger, Role
from agentci_core.model.judges import ModelRef
from agentci_core.model.trial import ToolCall
from agentci_core.redaction import excerpt, redact_data, redact_for_sharing

if TYPE_CHECKING:
    from agentci_core.llm.cache import Cache
    from agentci_core.llm.connections import Connections
    from agentci_core.llm.replies import Function

T = TypeVar("T")
Messages = Sequence[Mapping[str, Any]]

_ASKS = 3
_TEXTS_A_REQUEST = 96


class Completion(NamedTuple):
    """A model's free-text reply."""

    text: str
    tool_calls: list[ToolCall]
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    latency_ms: float
    """The time of the request that was answered, without any wait for its turn."""
    cache_saving_usd: float = 0


class Models:
    """One run's access to models. Its methods raise only ModelError."""

    def __init__(self, ledger: Ledger, concurrency: int | None, cache_folder: Path | None) -> None:
        self.ledger = ledger
        self.judges: list[ModelRef] = []
        """Add to it the models that may be asked one after another, when one fails."""
        self._concurrency = concurrency
        self._cache_folder = cache_folder
        self._opened: Connections | None = None
        self.opened_cache: Cache | None = None

    @property
    def cache(self) -> "Cache | None":
        """Opens the cache of replies on first use, so that a run with no judge does not import SQLite."""
        if self._cache_folder and not self.opened_cache:
            from agentci_core.llm.cache import Cache

            self.opened_cache = Cache(self._cache_folder, self.ledger.note)
        return self.opened_cache

    async def ask(
        self,
        model: ModelRef,
        messages: Messages,
        *,
        schema: dict[str, Any],
        parse: Callable[[Any], T],
        temperature: float,
        cache_key: str | None,
        role: Role = "judge",
    ) -> T:
        """Asks for a JSON object that fits `schema`, and returns what `parse` makes of it.

        If `parse` raises ValueError, the model is asked again. With a `cache_key`, the reply is cached.
        """
        from agentci_core.llm.extraction import extract_json

        turns = [dict(message) for message in messages]
        cache = self.cache if cache_key is not None else None
        key = self._key(model, turns, schema, temperature, cache_key) if cache else b""
        if cache and (stored := cache.get(key)) is not None:
            with suppress(ValueError):
                result = parse(stored)
                self.ledger.add_cache_hit(model.model)
                return result

        client = await self._connections.client(model)
        shown = "\n".join(str(turn["content"]) for turn in turns if turn["role"] != "system")
        for asked in range(_ASKS):
            choice = (await client.chat(turns, role, temperature, schema, insist=asked > 0)).reply.choices[0]
            if choice.finish_reason == "length":
                raise ModelError(f"{model.model} did not finish its reply, even with the most room that it can have.")
            try:
                if choice.finish_reason == "content_filter" or choice.message.refusal:
                    raise ValueError("it declined to answer")
                value = redact_data(extract_json(choice.message.text, shown))
                result = parse(value)
            except (ValueError, RecursionError) as error:
                problem = f"{excerpt(str(error))}. It last said: {excerpt(choice.message.text, 120) or 'nothing'}"
                continue
            if cache:
                cache.put(key, redact_data(value, redact_for_sharing))  # the Action uploads the cache
            return result
        raise ModelError(f"{model.model} gave no usable reply in {_ASKS} tries: {problem}")

    async def complete(
        self,
        model: ModelRef,
        messages: Messages,
        *,
        temperature: float | None,
        role: Role,
        tools: Sequence[dict[str, Any]] = (),
    ) -> Completion:
        """Asks for free text, which is never cached."""
        client = await self._connections.client(model)
        done = await client.chat([dict(message) for message in messages], role, temperature, tools=tools)
        message = done.reply.choices[0].message
        calls = [_tool_call(call.function) for call in message.tool_calls or ()]
        figures = done.input_tokens, done.output_tokens, done.cost_usd, done.latency_ms, done.cache_saving_usd
        return Completion(message.text, calls, *figures)

    async def embed(self, model: ModelRef, texts: Sequence[str]) -> list[list[float]]:
        """Returns a vector for each text, from the cache where possible."""
        keys = {text: self._key(model, "embedding", text) for text in texts}
        vectors: dict[str, list[float]] = {}
        if self.cache:
            vectors = {text: vector for text, key in keys.items() if (vector := self.cache.get(key))}
        missing = [text for text in keys if text not in vectors]
        if vectors and not missing:
            self.ledger.add_cache_hit(model.model)
        for start in range(0, len(missing), _TEXTS_A_REQUEST):
            batch = missing[start : start + _TEXTS_A_REQUEST]
            client = await self._connections.client(model)
            # Providers refuse an empty text, and an agent may well answer with one.
            for text, vector in zip(batch, await client.embed([text or " " for text in batch]), strict=True):
                vectors[text] = vector
                if self.cache:
                    self.cache.put(keys[text], vector)
        return [vectors[text] for text in texts]

    async def close(self) -> None:
        if self.opened_cache:
            self.opened_cache.close()
        if self._opened:
            await self._opened.close()

    @property
    def _connections(self) -> "Connections":
        if not self._opened:
            from agentci_core.llm.connections import Connections

            self._opened = Connections(self.ledger, self._concurrency, self.judges)
        return self._opened

    def _key(self, model: ModelRef, *request: Any) -> bytes:
        from agentci_core.llm.cache import key_of

        endpoint = self._connections.endpoint(model)
        return key_of(endpoint.provider, endpoint.url, endpoint.model, *request)


@asynccontextmanager
async def open_models(ledger: Ledger, *, concurrency: int | None, cache_folder: Path | None) -> AsyncIterator[Models]:
    """Opens a run's access to models.

    Nothing starts until one is called, and without `cache_folder` nothing is cached.
    """
    models = Models(ledger, concurrency, cache_folder)
    try:
        yield models
        if models.opened_cache:
            models.opened_cache.tidy()  # not in a cancelled run, which has only seconds to report
    finally:
        await models.close()


def _tool_call(function: "Function") -> ToolCall:
    arguments = function.arguments
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return ToolCall(name=function.name, arguments=arguments)
