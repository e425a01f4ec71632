"""Chooses the baseline that a commit is compared with, and says whether it may excuse a failure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Protocol, TypeVar, runtime_checkable

from agentci_core.baselines import configs, replay_file
from agentci_core.baselines.git_store import GitStore
from agentci_core.baselines.local_store import LocalStore, find_on_branch
from agentci_core.baselines.store import BaselineStore
from agentci_core.model.baseline import Baseline, BaselineOrigin, Pool
from agentci_core.model.suite import Suite
from agentci_core.redaction import redact_data
from agentci_core.support.git import Repo

_RECORD = "Push to the default branch, or run `agentci baseline record` there."
_TOO_SHALLOW = "This clone is shallow, and none of its commits has a baseline. `git fetch --unshallow` may reach one."
T = TypeVar("T")


@runtime_checkable
class _MayBeMistyped(Protocol):
    def why_empty(self) -> str | None:
        """Says what to check if the store holds no baseline of any suite."""


@dataclass(frozen=True)
class Lookup:
    """The baseline that a commit is compared with and where it came from, or why there is none."""

    baseline: Baseline | None = None
    origin: BaselineOrigin | None = None
    notes: list[str] = field(default_factory=list)
    missing: str = ""
    """Set if a shared store should have had a baseline and has none: what happened, and what to do next."""
    read_recordings: Callable[[], bytes | None] = field(default=lambda: None, compare=False)
    """Fetches the file that `baseline.replay` names. Gives None if it is missing, damaged or too large."""


def look_up(store: BaselineStore, suite: Suite, ancestry: Sequence[str], repo: Repo | None = None) -> Lookup:
    """Finds the nearest baseline of a suite.

    `ancestry` is the commit asked for and then its ancestors, nearest first; outside git it is empty.

    `repo` is the clone that they were read from. The Action gives none: it fetches the history apart from its checkout.
    """
    local = store if isinstance(store, LocalStore) else None

    def on_branch(name: str) -> Baseline | None:
        return find_on_branch(local, name, ancestry, repo) if local else store.find(name, ancestry)

    if baseline := _of_this_config(on_branch, suite):
        return _found(store, suite, baseline, ancestry, _too_old(baseline, suite, ancestry))
    if local and (baseline := _before_renaming(local, suite, on_branch)):
        return _found(store, suite, baseline, ancestry, f"it was recorded when the suite was named {baseline.suite!r}")
    if not (local or suite.config.baselines.use_latest) or not (baseline := _of_this_config(store.latest, suite)):
        return (
            Lookup() if _is_on_this_machine(store) else _missing(store, suite, shallow=bool(repo and repo.is_shallow()))
        )
    if baseline.commit is None and not ancestry:  # recorded outside git, as this run is
        return _found(store, suite, baseline, ancestry)
    if repo and repo.is_shallow():
        return _found(store, suite, baseline, ancestry, "this clone is too shallow to show that it is an ancestor's")
    if local and baseline.changed_files and baseline.commit in ancestry:
        return _found(
            store,
            suite,
            baseline,
            ancestry,
            "it was recorded with uncommitted changes that are gone",
            other_branch=True,
        )
    return _found(store, suite, baseline, ancestry, "it is from another branch", other_branch=True)


def look_up_commit(store: BaselineStore, suite: Suite, commit: str) -> Lookup:
    """Finds the baseline of exactly that commit. Any other would hide what changed in between."""
    baseline = _of_this_config(lambda name: store.find(name, [commit]), suite)
    if baseline and not baseline.dirty:
        return _found(store, suite, baseline, [commit])
    if _is_on_this_machine(store):
        return Lookup()
    return Lookup(missing=f"The store has no baseline of {commit[:7]}. Run `agentci baseline record` at that commit.")


def _is_on_this_machine(store: BaselineStore) -> bool:
    """Says whether nobody else writes to the store.

    Such a store is empty until its user records, whereas an empty shared one may be the wrong one.
    """
    return isinstance(store, LocalStore) or (isinstance(store, GitStore) and not store.has_origin)


def _of_this_config(find: Callable[[str], Baseline | None], suite: Suite) -> Baseline | None:
    baseline = find(suite.name)
    recorded_by = baseline.config if baseline else None
    if recorded_by == configs.config_name(suite) or (recorded_by is None and configs.is_default_config(suite)):
        return baseline
    if baseline and baseline.named:
        return baseline
    if own := find(configs.qualified_name(suite)):
        return own
    return None if baseline and configs.is_from_another_config(baseline, suite) else baseline


def _before_renaming(store: LocalStore, suite: Suite, find: Callable[[str], Baseline | None]) -> Baseline | None:
    """Finds the newest baseline that this config recorded under another suite name."""

    def is_own(baseline: Baseline) -> bool:
        if baseline.config is None and configs.is_beside_default_config(suite):
            return False
        return configs.shares_scenarios(baseline, suite) and not configs.is_from_another_config(baseline, suite)

    found = filter(None, (find(name) for name in store.suites() if name != suite.name))
    return max(filter(is_own, found), key=lambda baseline: baseline.recorded_at, default=None)


def _too_old(baseline: Baseline, suite: Suite, ancestry: Sequence[str]) -> str:
    """Says why a baseline is too old to excuse a failure. The commit's own baseline never is."""
    days, limit = (datetime.now(UTC) - baseline.recorded_at) / timedelta(days=1), suite.config.baselines.max_age_days
    if days <= limit or baseline.commit == next(iter(ancestry), None):
        return ""
    return f"it is {days:.0f} days old, and `baselines.max_age_days` is {limit:g}"


def _found(
    store: BaselineStore,
    suite: Suite,
    baseline: Baseline,
    ancestry: Sequence[str],
    blocks_only: str = "",
    *,
    other_branch: bool = False,
) -> Lookup:
    origin = BaselineOrigin(
        commit=baseline.commit,
        recorded_at=baseline.recorded_at,
        run_id=baseline.run_id,
        dirty=baseline.dirty,
        commits_behind=ancestry.index(baseline.commit) if baseline.commit in ancestry else None,
        blocks_only=blocks_only,
        other_branch=other_branch,
    )
    if baseline.saved_at is None:  # the first release saved it, and did not mask the keys in `.env` files
        pools = {name: _with_secrets_masked(pool) for name, pool in baseline.scenarios.items()}
        baseline = baseline.model_copy(update={"scenarios": pools})
    return Lookup(
        with_renamed(baseline, suite), origin, read_recordings=partial(replay_file.read, baseline, store.recordings)
    )


def _with_secrets_masked(pool: Pool) -> Pool:
    """Masks the sample answer, which every run that uses the pool copies into its log and reports."""
    sample = {"answer": pool.answer, "replies": pool.replies, "arguments": pool.arguments}
    return pool.model_copy(update=redact_data(sample))


def _missing(store: BaselineStore, suite: Suite, *, shallow: bool) -> Lookup:
    note = (store.why_empty() if isinstance(store, _MayBeMistyped) else None) or (_TOO_SHALLOW if shallow else None)
    usual = f"The store has no baseline of the suite {suite.name!r} for this commit or an ancestor. {_RECORD}"
    return Lookup(notes=[note] if note else [], missing=note or usual)


def with_renamed(baseline: Baseline, suite: Suite) -> Baseline:
    """Copies the pool of each id that left the suite to the scenario with no pool that has its fingerprint."""
    cases = [*suite.cases, *suite.skipped]
    if not (lacking := [case for case in cases if case.scenario.scenario_id not in baseline.scenarios]):
        return baseline
    present = {case.scenario.scenario_id for case in cases}
    gone = {pool.fingerprint: name for name, pool in baseline.scenarios.items() if name not in present}
    old_ids = {case.scenario.scenario_id: gone[case.fingerprint] for case in lacking if case.fingerprint in gone}

    def copied(by_id: Mapping[str, T]) -> dict[str, T]:
        return {**by_id, **{new: by_id[old] for new, old in old_ids.items() if old in by_id}}

    if level := baseline.level:
        lists = {name: list(copied(dict.fromkeys(getattr(level, name)))) for name in ("below", "fell_together")}
        level = level.model_copy(
            update={"scenarios": copied(level.scenarios), "commits": copied(level.commits), **lists}
        )
    return baseline.model_copy(update={"scenarios": copied(baseline.scenarios), "level": level})
