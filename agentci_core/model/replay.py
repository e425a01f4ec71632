"""What baselines and runs store about replay. The recordings themselves are in `replay/`."""

from enum import StrEnum

from pydantic import Field

from agentci_core.model.base import Record, empty_list
from agentci_core.support.units import count, listed


class DifferenceKind(StrEnum):
    """How a replayed trial departed from its recording."""

    REQUEST = "request"
    """A request equals no recorded one."""
    EXTRA_CALL = "extra_call"
    MISSING_CALL = "missing_call"
    UNSEEN = "unseen"
    """The agent's model calls could not all be seen, or tied to the trial."""
    ANSWER = "answer"
    """The requests were the same, and the answer, the tool calls or the retrieved passages were not."""
    SCORE = "score"
    LATENCY = "latency"
    DAMAGED = "damaged"
    """The recording cannot be read."""


class Difference(Record):
    """The first way in which a replayed trial departed from its recording."""

    kind: DifferenceKind
    call: int | None = None
    """Which of the trial's model calls differed, from 1."""
    field: str = ""
    """What differed, by name only, such as "the system prompt" or "the result of get_order"."""
    removed: list[str] = Field(default_factory=empty_list)
    added: list[str] = Field(default_factory=empty_list)
    """With `removed`, the lines that the model saw differently, where the old request could be had."""
    tracked: bool = False
    """Whether those lines hold only words of tracked files. Only then may a comment or a log quote them."""


class ReplayIndex(Record):
    """Names a baseline's recordings, and says which scenarios have none."""

    digest: str | None = None
    """The SHA-256 of the file of recordings, by which a store keeps it. None if nothing can be replayed."""
    size: int = 0
    """That file's bytes."""
    replayable: int = 0
    """How many scenarios it covers."""
    misses: dict[str, list[str]] = Field(default_factory=dict)
    """The ids of the other scenarios, by the reason why each cannot be replayed."""
    key_variables: list[str] = Field(default_factory=empty_list)
    """The names of the environment variables that held the keys of the recorded calls."""

    def summary(self) -> list[str]:
        """Says what share of the scenarios can be replayed, and then why each of the others cannot."""
        total = self.replayable + sum(map(len, self.misses.values()))
        share = f"{self.replayable:,} of {count(total, 'scenario')} can be replayed."
        return [share, *(f"Not replayed: {listed(names)}. {why}" for why, names in self.misses.items())]
