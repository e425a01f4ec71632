"""Keeps a run's clients, one for each model, with the rate limiters and transports that they share."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from agentci_core.llm.circuit_breaker import CircuitBreaker
from agentci_core.llm.client import Client, Transport
from agentci_core.llm.endpoint import Endpoint, locate
from agentci_core.llm.errors import ModelError
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.litellm_process import LiteLlm
from agentci_core.llm.rate_limiter import RateLimiter
from agentci_core.llm.retry_policy import PROBE_OTHERS_AFTER_S
from agentci_core.model.judges import ModelRef

if TYPE_CHECKING:
    from agentci_core.llm.http import Http


class Connections:
    """Creates each client and transport on first use. Models with the same address and key share a rate limiter."""

    def __init__(self, ledger: Ledger, concurrency: int | None, judges: Sequence[ModelRef]) -> None:
        self._judges = judges
        self._probes: list[asyncio.Task[None]] = []
        self._ledger = ledger
        self._concurrency = concurrency
        self._endpoints: dict[ModelRef, Endpoint] = {}
        self._clients: dict[ModelRef, Client] = {}
        self._limiters: dict[object, RateLimiter] = {}
        self._http: Http | None = None
        self._litellm: LiteLlm | None = None

    def endpoint(self, model: ModelRef) -> Endpoint:
        if model not in self._endpoints:
            self._endpoints[model] = locate(model, self._ledger.prices)
        return self._endpoints[model]

    async def client(self, model: ModelRef) -> Client:
        endpoint = self.endpoint(model)
        transport = await self._transport(endpoint)
        if model not in self._clients:
            account = endpoint.provider, endpoint.url, endpoint.key
            limiter = self._limiters.setdefault(account, RateLimiter(self._concurrency, local=endpoint.local))
            breaker = CircuitBreaker(model.model, limiter, model.timeout)
            self._clients[model] = Client(endpoint, transport, breaker, self._ledger)
            if model in self._judges:
                self._probes.append(asyncio.create_task(self._probe_others_if_late(self._clients[model])))
        return self._clients[model]

    async def close(self) -> None:
        for task in self._probes:
            task.cancel()
        await asyncio.gather(*self._probes, return_exceptions=True)
        await asyncio.gather(*(transport.close() for transport in (self._http, self._litellm) if transport))

    async def _probe_others_if_late(self, client: Client) -> None:
        """Probes the other judges if this one's first answer is late, so that their timeouts run at the same time."""
        await asyncio.sleep(PROBE_OTHERS_AFTER_S)
        if not client.has_answered:
            await asyncio.gather(*map(self._probe, dict.fromkeys(self._judges)))

    async def _probe(self, model: ModelRef) -> None:
        with suppress(ModelError):
            if model not in self._clients and not self.endpoint(model).local:  # loading one may evict another
                await (await self.client(model)).probe()

    async def _transport(self, endpoint: Endpoint) -> Transport:
        if endpoint.direct:
            if not self._http:
                from agentci_core.llm.http import Http

                self._http = Http()
            return self._http
        self._litellm = self._litellm or LiteLlm()
        await self._litellm.ready.wait()
        return self._litellm
