"""Records of what blocked a run, and of what someone accepted as intended."""

from collections.abc import Mapping
from itertools import islice

from pydantic import Field

from agentci_core.model.base import CommentRecord, Record, empty_list
from agentci_core.model.verdict import Verdict

MOST_RETESTED = 30


def is_acceptable(verdict: str, *, excuses_too_much: bool) -> bool:
    """Checks whether a person may accept a run with this verdict. What was not evaluated can never be accepted."""
    return verdict == Verdict.FAIL or (verdict == Verdict.ERROR and excuses_too_much)


class Level(Record):
    """One measure of one scenario, over a run's trials."""

    mean: float
    trials: int
    squares: float = 0
    """The sum of squared distances from the mean."""


class Blocker(Record):
    """How bad one scenario was in the run that blocked."""

    definition: str
    """A digest of the scenario and its judges, without which the levels mean nothing."""
    levels: dict[str, Level]
    critical: bool = False
    proved: bool = True
    """False for a suspect, which blocks only as part of a fall of the whole suite."""


class MeanChange(Record):
    """A change in a mean over the suite, head minus baseline."""

    size: float
    noise: float


class Blockers(Record):
    """Everything in one run that blocks and may be accepted."""

    suite: str
    scenarios: dict[str, Blocker] = Field(default_factory=dict)
    fall: dict[str, MeanChange] | None = None
    """Set if the suite as a whole regressed."""
    limits: dict[str, float] = Field(default_factory=dict)
    """The figures that were over their limits."""
    excused: list[str] = Field(default_factory=empty_list)
    """Set if the run excused too much: the scenarios in question, or as many of them as a comment has room for."""
    excused_count: int = 0

    @property
    def empty(self) -> bool:
        return not self.scenarios and self.fall is None and not (self.limits or self.excused)


class Acceptance(Record):
    """One `/agentci accept` command, with the figures that its author saw."""

    by: str
    reason: str
    comment_id: int
    target: str | None
    """The scenario that the command named, or None for the suite."""
    seen: Blockers
    """The part of the report that it accepts."""


class Blocked(CommentRecord):
    """What has blocked a pull request or a branch so far. Later runs retest it in full."""

    tag = "Blocked"
    suite: str
    commit: str | None = None
    """The commit of the newest red run."""
    scenarios: dict[str, dict[str, float]] = Field(default_factory=dict)
    """For each scenario, the mean that its pass rate, and any other measure that fell, had then."""
    fingerprints: dict[str, str] = Field(default_factory=dict)
    """Each scenario's fingerprint, by which it is found again if its id changes."""
    fall: bool = False
    """Whether the suite as a whole regressed."""
    categories: list[str] = Field(default_factory=empty_list)
    """The categories that did."""

    def after(self, earlier: "Blocked | None") -> "Blocked":
        """Adds what an earlier record holds. The newest scenarios come first, and only `MOST_RETESTED` are kept."""
        older = {n: means for n, means in earlier.scenarios.items() if n not in self.scenarios} if earlier else {}
        scenarios = dict(islice((self.scenarios | older).items(), MOST_RETESTED))
        known = (earlier.fingerprints if earlier else {}) | self.fingerprints
        fingerprints = {name: known[name] for name in scenarios if name in known}
        fall = self.fall or bool(earlier and earlier.fall)
        categories = list(dict.fromkeys([*self.categories, *(earlier.categories if earlier else ())]))[:MOST_RETESTED]
        update = {"scenarios": scenarios, "fingerprints": fingerprints, "fall": fall, "categories": categories}
        return self.model_copy(update=update)

    def under_ids(self, ids: Mapping[str, str]) -> "Blocked":
        """Adds each renamed scenario under its new id. `ids` maps fingerprints to today's ids."""
        renamed = {
            ids[mark]: self.scenarios[old]
            for old, mark in self.fingerprints.items()
            if mark in ids and old in self.scenarios
        }
        return self.model_copy(update={"scenarios": renamed | self.scenarios})
