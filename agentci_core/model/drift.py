"""What the drift watch remembers from one scheduled run to the next."""

from typing import Literal

from pydantic import AwareDatetime, Field

from agentci_core.model.acceptance import Change
from agentci_core.model.base import Record
from agentci_core.model.verdict import Tally

Kind = Literal["pass rate", "graded scores"]


class Moment(Record):
    at: AwareDatetime
    commit: str | None = None
    url: str = ""
    """Of the workflow run."""


class Reading(Record):
    """One scheduled run that was evaluated in full."""

    number: int
    moment: Moment
    pass_rate: float
    changes: dict[Kind, Change]
    """Against the reference of that day."""


class Drift(Record):
    """A confirmed fall. It began between `after` and `found`."""

    size: float
    after: Moment
    found: Moment
    likely_after: Moment | None = None
    """A best guess, where `after` is a bound."""


class ScenarioDrift(Drift):
    measure: str
    words: str
    tally: Tally
    critical: bool = False
    lost: bool = False
    """Whether it has been edited, removed or given other judges since, so that no run can show its recovery."""


class SuiteDrift(Drift):
    kind: Kind
    noise: float
    before: float
    """The reference's mean."""
    number: int
    """Of the reading that found it."""
    lost_share: float = 0
    """How much of the fall lay in scenarios that can no longer be compared."""

    @property
    def lost(self) -> bool:
        return self.lost_share > 0.5


class Alarm(Record):
    """The drift that stands."""

    opened: Moment
    suite: SuiteDrift | None = None
    scenarios: dict[str, ScenarioDrift] = Field(default_factory=dict)


class Ending(Record):
    """How the last alarm ended."""

    moment: Moment
    alarm: Alarm
    accepted_by: str | None = None
    reason: str = ""


class History(Record):
    reference: Moment
    """When the suite's level was last set."""
    readings: list[Reading] = Field(default_factory=list)
    """Oldest first."""
    alarm: Alarm | None = None
    ending: Ending | None = None
    last_acceptance: int = 0
    """The id of the newest command that was applied."""

    @property
    def next_number(self) -> int:
        return self.readings[-1].number + 1 if self.readings else 1


class StoredTrack(Record):
    """All that is known of a scenario but its reference, which is a baseline's pool."""

    recent: dict[str, list[float]]
    recent_scores: list[float]
    since: int
    good: int
    accepted: bool


class Watch(Record):
    history: History
    tracks: dict[str, StoredTrack] = Field(default_factory=dict)
    issue: int | None = None
