"""Defines how AgentCI steps between an agent and its model, to record a call, answer it, or refuse it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True, eq=False)
class ModelCall:
    """A request to a model, as the agent is about to send it. It holds the agent's key, so it is never stored."""

    method: str
    url: str
    """Where it really goes, with scheme, port and query. For a gateway's call, that is the provider's address."""
    headers: Mapping[str, str]
    """With lower-case names."""
    body: bytes
    timeout_s: float | None = None
    """How long the client would wait for a byte, if it says."""
    process: str = ""
    """Names the program that makes it, which may keep an embedding for its later trials."""


@dataclass(frozen=True, slots=True)
class RawReply:
    """A provider's reply to a `ModelCall`."""

    status: int
    headers: Mapping[str, str]
    """With lower-case names. They describe `body` as it is here, so they name no encoding or length."""
    body: bytes
    """Decompressed, and with a stream's events joined. It ends where the agent stopped reading."""
    complete: bool = True
    """Whether it holds the whole reply, as far as its format shows, and no error."""


@dataclass(frozen=True, slots=True)
class Refusal:
    """The decision that a call is not to be sent. The agent gets an error that clients do not retry."""

    why: str


class Interceptor(Protocol):
    """Gets each model call of one trial before it is sent."""

    skipped_s: float
    """How much waiting its answers have spared the trial so far. That is added to the trial's latency."""

    def begin_attempt(self, conversation_id: str) -> None:
        """Announces an attempt at the trial. After a provider's failure there is another, which starts afresh."""

    async def before(self, call: ModelCall) -> RawReply | Refusal | None:
        """Answers or refuses a call, or returns None to let it go to the provider. Calls may overlap."""

    def after(self, call: ModelCall, reply: RawReply | None) -> None:
        """Gets the reply to a call that it let go, before the turn ends. None means that there was no reply."""
