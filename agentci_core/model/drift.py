"""Defines what the drift watch stores from one scheduled run to the next."""

from typing import Literal

from pydantic import AwareDatetime, Field

from agentci_core.model.acceptance import MeanChange
from agentci_core.model.base import Record, empty_list
from agentci_core.model.verdict import Tally

DriftKind = Literal["pass rate", "graded scores"]


class Moment(Record):
    """When something happened, and at which commit."""

    at: AwareDatetime
    commit: str | None = None
    url: str = ""
    """The address of the workflow run."""


class ScheduledRun(Record):
    """The summary of one scheduled run that was scored in full."""

    number: int
    moment: Moment
    pass_rate: float
    changes: dict[DriftKind, MeanChange]
    """How far the run lay from the reference that applied that day."""
    tested: dict[DriftKind, float] | None = None
    """How far the scenarios of the suite test lay from today's reference. It is empty if later runs are not to be
    compared with this one, which drifted or joined the reference. Older watches have None."""
    trials: int = 1
    """How many trials of each scenario that rests on."""


class Drift(Record):
    """A confirmed drop. It began between `after` and `found`."""

    size: float
    after: Moment
    found: Moment
    likely_after: Moment | None = None
    """The best estimate of the last run before the drop. `after` is the earliest that is plausible."""


class ScenarioDrift(Drift):
    """A confirmed drop of one scenario."""

    measure: str
    words: str
    """The drop as the issue describes it."""
    tally: Tally
    critical: bool = False
    lost: bool = False
    """Whether it has been edited, removed or given other judges since, so that no run can show its recovery."""


class SuiteDrift(Drift):
    """A confirmed drop of the suite as a whole."""

    kind: DriftKind
    noise: float
    """The standard error of `size`."""
    before: float
    """The reference's mean."""
    number: int
    """The number of the run that found it."""
    lost_share: float = 0
    """How much of the drop lay in scenarios that can no longer be compared."""

    @property
    def lost(self) -> bool:
        """Whether too much has been edited or removed for any run to show a recovery."""
        return self.lost_share > 0.5


class Alarm(Record):
    """The drift that has been confirmed, and has neither ended nor been accepted."""

    opened: Moment
    suite: SuiteDrift | None = None
    scenarios: dict[str, ScenarioDrift] = Field(default_factory=dict)


class AlarmEnd(Record):
    """How the last alarm ended."""

    moment: Moment
    alarm: Alarm
    accepted_by: str | None = None
    reason: str = ""


class WatchHistory(Record):
    """The suite's past runs and alarms."""

    reference: Moment
    """When the suite's level was last set."""
    readings: list[ScheduledRun] = Field(default_factory=empty_list)
    """Oldest first."""
    alarm: Alarm | None = None
    ending: AlarmEnd | None = None
    last_acceptance: int = 0
    """The comment id of the newest acceptance that was applied."""

    @property
    def next_number(self) -> int:
        return self.readings[-1].number + 1 if self.readings else 1


class StoredScenarioHistory(Record):
    """The stored form of a scenario's history. Its reference is stored apart, as a pool of the baseline."""

    recent: dict[str, list[float]]
    recent_scores: list[float]
    since: int
    good: int
    accepted: bool


class StoredWatch(Record):
    """The drift watch's part of a stored baseline."""

    history: WatchHistory
    tracks: dict[str, StoredScenarioHistory] = Field(default_factory=dict)
    issue: int | None = None
    """The number of the suite's drift issue."""
