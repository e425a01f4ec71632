"""Checks on what was measured of the agent's call: its status, time and cost."""

import re
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from agentci_core.scoring.checks.base import Evidence, LocalCheck, Observation, Scope, UnscoredError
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
