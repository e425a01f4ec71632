"""Checks what was recorded of the call: its status, latency and cost, and the passages that it retrieved."""

import re
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from agentci_core.scoring.checks.base import Evidence, LocalCheck, Observation, Scope, UnscoredError, never_fails, quote
from agentci_core.scoring.checks.reading import plain
from agentci_core.support.errors import InvalidValueError


class StatusCode(LocalCheck):
    """Passes when an HTTP agent answered with one of these codes."""

    type: Literal["status_code"] = "status_code"
    value: list[str] = Field(min_length=1)
    """A code such as 200, a class such as `2xx`, or a list of them."""

    @field_validator("value", mode="before")
    @classmethod
    def _are_codes(cls, value: Any) -> list[str]:
        codes = [str(code).lower() for code in (value if isinstance(value, list) else [value])]
        if not all(re.fullmatch(r"[1-5](\d\d|xx)", code) for code in codes):
            raise InvalidValueError("is not an HTTP status.", fix="Write 200, 2xx or a list such as [200, 404].")
        return codes

    def scope(self) -> Scope | None:
        return "every"

    def label(self) -> str:
        return f"status_code {' or '.join(self.value)}"

    async def observe(self, evidence: Evidence) -> Observation:
        if (status := evidence.answer.status_code) is None:
            raise UnscoredError("There is no status code to check: only an HTTP agent has one.")
        if str(status) in self.value or f"{status // 100}xx" in self.value:
            return Observation(True, f"The status is {status}")
        return Observation(False, f"The status is {status}, not {' or '.join(self.value)}")


class Latency(LocalCheck):
    """Passes when the agent answered within `max_ms`."""

    type: Literal["latency"] = "latency"
    max_ms: PositiveFloat
    """The longest time that passes, in milliseconds."""

    async def observe(self, evidence: Evidence) -> Observation:
        taken = evidence.answer.latency_ms
        within = taken <= self.max_ms
        return Observation(within, f"The answer took {taken:.1f} ms, {_side(within)} {self.max_ms:.10g} ms")


class Cost(LocalCheck):
    """Passes when the answer cost at most `max_usd`. It is unscored if the cost is unknown."""

    type: Literal["cost"] = "cost"
    max_usd: NonNegativeFloat
    """The highest cost that passes, in US dollars."""

    async def observe(self, evidence: Evidence) -> Observation:
        if (cost := evidence.answer.cost_usd) is None:
            raise UnscoredError("The agent's cost is not known. Return `usage: {cost_usd: ...}` from the agent.")
        within = cost <= self.max_usd
        return Observation(within, f"The answer cost ${cost:g}, {_side(within)} ${self.max_usd:g}")


def _side(within: bool) -> str:
    return "within" if within else "over"


class Retrieved(LocalCheck):
    """Passes when a retrieved passage contains `value`, however it is spaced or wrapped."""

    type: Literal["retrieved"] = "retrieved"
    value: str
    """The text that a passage must contain."""

    @field_validator("value")
    @classmethod
    def _is_not_empty(cls, value: str) -> str:
        if not plain(value).strip():
            raise never_fails("is empty", "Give some words of the passage.")
        return value

    def label(self) -> str:
        return f"retrieved {quote(self.value, 40)}"

    async def observe(self, evidence: Evidence) -> Observation:
        if (passages := evidence.answer.retrieved) is None:
            raise UnscoredError("No retrieval could be observed. Return `retrieved` from the agent, [] for none.")
        wanted = " ".join(plain(self.value).split())
        if any(wanted in " ".join(plain(passage).split()) for passage in passages):
            return Observation(True, f"The agent retrieved {quote(wanted)}")
        instead = f"its first passage is {quote(passages[0])}" if passages else "it retrieved nothing"
        return Observation(False, f"The agent did not retrieve {quote(wanted)}; {instead}")
