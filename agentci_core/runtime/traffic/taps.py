"""Copies a reply's body to its exchange as the agent reads it. Nothing is read ahead, and no exception is changed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from .exchange import HttpExchange


def replace(exchange: HttpExchange, response: object, name: str, method: Callable[..., Any]) -> None:
    """Replaces one response's method until the exchange ends. Left there, it would keep the response from pickling."""
    setattr(response, name, method)
    exchange.at_end.append(lambda: vars(response).pop(name, None))


def tap_read(exchange: HttpExchange, response: object, name: str, at_end: Callable[[Any, Any], object]) -> None:
    """Taps a method such as `read`. `at_end` gets its size argument and its result, and says whether that was all."""
    if not (read := getattr(response, name, None)):
        return

    def tapped(*args: Any, **kwargs: Any) -> Any:
        if exchange.is_reading:  # one of the response's methods calls another
            return read(*args, **kwargs)
        size = args[0] if args else kwargs.get("amt")
        result = _waited_for(exchange, read, *args, **kwargs)
        exchange.feed(bytes(memoryview(size)[:result]) if isinstance(result, int) else result)  # type: ignore[arg-type]
        if size != 0 and at_end(size, result):
            exchange.finish()
        return result

    replace(exchange, response, name, tapped)


def tap_iterator(exchange: HttpExchange, response: object, name: str) -> None:
    """Taps a method that returns the body's chunks as an iterator, sync or async."""
    iterate = getattr(response, name)

    def tapped(*args: Any, **kwargs: Any) -> Any:
        chunks = iterate(*args, **kwargs)
        if exchange.is_reading:
            return chunks
        return (_AsyncChunks if hasattr(chunks, "__anext__") else _SyncChunks)(exchange, chunks)

    replace(exchange, response, name, tapped)


def _waited_for(exchange: HttpExchange, read: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    exchange.start_waiting()
    try:
        result = read(*args, **kwargs)
    except BaseException as error:
        exchange.stop_waiting(error)
        raise
    exchange.stop_waiting()
    return result


async def awaited(exchange: HttpExchange, reading: Awaitable[Any]) -> Any:
    exchange.start_waiting()
    try:
        result = await reading
    except BaseException as error:
        exchange.stop_waiting(None if isinstance(error, StopAsyncIteration) else error)
        raise
    exchange.stop_waiting()
    return result


class _Chunks:
    """Wraps an iterator of chunks. It is not a generator, so that `close` still reaches the original."""

    def __init__(self, exchange: HttpExchange, chunks: Any) -> None:
        self._exchange, self._chunks = exchange, chunks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chunks, name)


class _SyncChunks(_Chunks):
    def __iter__(self) -> _SyncChunks:
        return self

    def __next__(self) -> Any:
        chunk = _waited_for(self._exchange, next, self._chunks, None)
        if chunk is None:
            self._exchange.finish()
            raise StopIteration
        self._exchange.feed(chunk)
        return chunk


class _AsyncChunks(_Chunks):
    def __aiter__(self) -> _AsyncChunks:
        return self

    async def __anext__(self) -> Any:
        if not self._exchange.question:
            return await self._next()
        async with self._exchange.without_blocking():
            return await self._next()

    async def _next(self) -> Any:
        try:
            chunk = await awaited(self._exchange, self._chunks.__anext__())
        except StopAsyncIteration:
            self._exchange.finish()
            raise
        self._exchange.feed(chunk)
        return chunk
