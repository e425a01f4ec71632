"""Checks the passages that the agent retrieved."""

from typing import Literal

from pydantic import field_validator

from agentci_core.scoring.checks.base import Evidence, LocalCheck, Observation, UnscoredError, never_fails, quote
from agentci_core.scoring.checks.reading import plain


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
