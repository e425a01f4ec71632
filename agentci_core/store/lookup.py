"""Choosing the baseline that a commit is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Protocol, runtime_checkable

from agentci_core.model.baseline import Baseline, BaselineOrigin
from agentci_core.store.baselines import BaselineStore


@runtime_checkable
class _MayBeMistyped(Protocol):
    def why_empty(self) -> str | None:
        """What to tell the user if the store holds no baseline of any suite."""


@dataclass(frozen=True)
class Lookup:
    baseline: Baseline | None = None
    origin: BaselineOrigin | None = None
    notes: list[str] = field(default_factory=list)
    missing: str = ""
    """Set if a shared store should have had a baseline and has none: what happened, and what to do next."""


def look_up(
    store: BaselineStore, suite: str, ancestry: Sequence[str], *, max_age_days: float, or_latest: bool
) -> Lookup:
    """`ancestry` is the commit asked for and then its ancestors, nearest first; outside git it is empty."""
    baseline = store.find(suite, ancestry) or (store.latest(suite) if or_latest else None)
    if baseline is None:
        note = store.why_empty() if isinstance(store, _MayBeMistyped) else None
        return Lookup(notes=[note] if note else [])
    days = (datetime.now(UTC) - baseline.recorded_at) / timedelta(days=1)
    if days > max_age_days and baseline.commit != next(iter(ancestry), None):
        which = f"The baseline of {baseline.commit[:7]}" if baseline.commit else "The latest baseline"
        why = f"it is {days:.0f} days old, and baselines.max_age_days is {max_age_days:g}"
        return Lookup(notes=[f"{which} was not used: {why}. Record a new one with `agentci baseline record`."])
    origin = BaselineOrigin(
        commit=baseline.commit,
        recorded_at=baseline.recorded_at,
        run_id=baseline.run_id,
        dirty=baseline.dirty,
        commits_behind=ancestry.index(baseline.commit) if baseline.commit in ancestry else None,
    )
    return Lookup(baseline, origin)
