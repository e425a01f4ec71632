"""What the machines that share a run pass to each other."""

from typing import Literal

from pydantic import Field

from agentci_core.model.base import Record, empty_list
from agentci_core.model.baseline import Baseline, BaselineOrigin


class Plan(Record):
    """The baseline as it was looked up once, for all shards of a run."""

    schema_version: Literal[1] = 1
    plan_id: str | None
    """None if the shard looked the baseline up by itself."""
    suite: str
    commit: str | None
    against: str | None = None
    baseline: Baseline | None = None
    origin: BaselineOrigin | None = None
    notes: list[str] = Field(default_factory=empty_list)
    missing: str = ""
    recordings: str = Field("", exclude=True, repr=False)
    """The baseline's recordings in Base64, since a shard may not reach the store. Only a plan's file has them."""


class Shard(Record):
    number: int = Field(ge=1)
    of: int = Field(ge=1)

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


class Handover(Record):
    """What the merge needs of a finished shard, beside its trials."""

    plan: Plan
    """Its baseline holds this shard's scenarios alone."""
    terms: dict[str, str]
    """All that the shards and the merge must have in common, by name."""
    only: list[str] = Field(default_factory=empty_list)
    tags: list[str] = Field(default_factory=empty_list)
    billable_usd: float = 0
    """The cost, and the most that lost requests may add to it."""
    unaffordable: list[tuple[str, int]] = Field(default_factory=empty_list)
    """The scenario and index of each trial that this shard's part of the budget did not cover."""
    screen_doubted: bool = False
    recordings: str = ""
    """For a baseline, the file of its scenarios' recordings, in hexadecimal."""
    replay_misses: dict[str, str] = Field(default_factory=dict)
    """Why each of its other scenarios cannot be replayed."""
