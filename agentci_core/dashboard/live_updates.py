"""Keeps the catalog current while anyone looks at it, and tells open pages what changed."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from math import inf

from starlette.websockets import WebSocket, WebSocketDisconnect

from agentci_core.runs.history.catalog import Catalog
from agentci_core.runs.history.source import Source

_TICK_S = 0.35
_STORE_PATIENCE_S = 0.4
_FIRST_VISIT_S = 0.5
_READ_AT_ONCE = 24
_QUIET_S, _WAIT_FOR_QUIET_S, _WAIT_FOR_ANSWERS_S = 0.1, 0.3, 3
_COLLECTION_PERIOD_S = 30
_FIGURES_PERIOD_S = 1.5
_MOST_IDS = 200


class Watch:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._pages: set[asyncio.Queue[set[str]]] = set()
        self._scans: dict[Source, asyncio.Task[None]] = {}
        self._due: dict[Source, float] = {}
        self._requests, self._last_request = 0, -inf

    @property
    def connecting(self) -> bool:
        """Whether the store has yet to answer or to fail."""
        return len(self._due) < len(self._catalog.sources)

    @asynccontextmanager
    async def request(self) -> AsyncIterator[None]:
        """Inside, the catalog is as fresh as it can be made at once, and nothing new is read ahead."""
        self._requests += 1
        try:
            await self._freshen(_STORE_PATIENCE_S)
            yield
        finally:
            self._requests, self._last_request = self._requests - 1, time.monotonic()

    async def hear_the_store(self) -> None:
        """For an answer that would otherwise be "there is none"."""
        await asyncio.gather(*(asyncio.shield(self._scan(source)) for source in self._catalog.sources))

    async def serve(self, socket: WebSocket) -> None:
        changes: asyncio.Queue[set[str]] = asyncio.Queue()

        async def tell() -> None:
            with suppress(WebSocketDisconnect, RuntimeError):  # the page has gone
                while True:
                    changed = await changes.get()
                    await socket.send_json({"changed": sorted(changed, reverse=True)[:_MOST_IDS]})

        await socket.accept()
        self._pages.add(changes)
        telling = asyncio.create_task(tell())
        try:
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
        finally:
            self._pages.discard(changes)
            telling.cancel()

    async def run(self) -> None:
        await asyncio.gather(self._announce(), self._read_ahead(), self._collect_garbage())

    async def _announce(self) -> None:
        held, told_at = False, -inf
        while True:
            await asyncio.sleep(_TICK_S)
            if self._pages:
                await self._freshen(0)
            changed = self._catalog.take_changes()
            held |= changed is not None
            if changed or (held and time.monotonic() > told_at + _FIGURES_PERIOD_S):
                held, told_at = False, time.monotonic()
                for page in self._pages:
                    page.put_nowait((changed or set()) | (set() if page.empty() else page.get_nowait()))

    async def _read_ahead(self) -> None:
        """Python runs one thread at a time, so this gives way to requests."""
        await self._freshen(0)
        await asyncio.to_thread(self._catalog.warm_up)
        await asyncio.sleep(_FIRST_VISIT_S)
        while True:
            backlog = self._catalog.backlog()[: 20 * _READ_AT_ONCE]
            for start in range(0, len(backlog), _READ_AT_ONCE):
                await self._lull()
                await asyncio.to_thread(self._catalog.read, backlog[start : start + _READ_AT_ONCE])
            await asyncio.sleep(0 if backlog else _TICK_S)

    async def _collect_garbage(self) -> None:
        """Left to itself, Python does it just after a large run is opened, for as long again as that took."""
        gc.disable()
        for turn in count(1):
            await asyncio.sleep(_COLLECTION_PERIOD_S)
            await self._lull()
            gc.collect(1 if turn % 20 else 2)

    async def _lull(self) -> None:
        """Returns when no request has come for a moment, or when none such is in sight."""
        began = time.monotonic()
        while time.monotonic() < (
            began + _WAIT_FOR_ANSWERS_S
            if self._requests
            else min(self._last_request + _QUIET_S, began + _WAIT_FOR_QUIET_S)
        ):
            await asyncio.sleep(_QUIET_S / 4)

    async def _freshen(self, patience_s: float) -> None:
        catalog = self._catalog
        due = [source for source in catalog.sources if time.monotonic() >= self._due.get(source, 0)]
        scans = {source: self._scan(source) for source in due}
        await asyncio.shield(scans.pop(catalog.local))
        # While a page is open the store is scanned anyway, and one that is down would hold up every request.
        watched = self._pages and not self.connecting
        if scans and patience_s and not watched and not catalog.troubles:
            await asyncio.wait(scans.values(), timeout=patience_s)

    def _scan(self, source: Source) -> asyncio.Task[None]:
        async def scan() -> None:
            await asyncio.to_thread(self._catalog.refresh, source)
            self._due[source] = time.monotonic() + source.period_s

        if source not in self._scans or self._scans[source].done():
            self._scans[source] = asyncio.create_task(scan())
        return self._scans[source]
