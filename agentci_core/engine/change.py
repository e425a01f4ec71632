"""Works out what a change does to its own suite: the scenarios that it adds, edits, marks and removes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from agentci_core.model.baseline import Baseline
from agentci_core.model.config import Config
from agentci_core.model.scenario import Case
from agentci_core.model.suite import Suite
from agentci_core.support.units import listed

if TYPE_CHECKING:
    from agentci_core.suite.base_suite import BaseSuite

TRAFFIC_KEYS = ("replay", "replay_hosts", "capture", "prices")
"""The config keys that decide which model calls are seen, replayed and charged."""
_SILENCED = "Scenarios that this change marks or skips, which removes them from the gate"


@dataclass(frozen=True)
class Change:
    """How the head's suite differs from the base's."""

    asked_for: Collection[str] = ()
    """The ids of new and edited scenarios. The base commit was never meant to pass them."""
    adds_suite: bool = False
    notes: Sequence[str] = ()
    """What a reviewer must not miss."""
    unknown: str = ""
    """Why none of this could be worked out. A critical scenario may be gone, so the run cannot pass."""


def change_from_base(head: Suite, base: "BaseSuite") -> Change | None:
    """Compares the suite with the base commit's. None if that cannot be read, as its tests cannot."""
    if base.absent:
        return Change(adds_suite=True)
    if base.suite is None or base.problem or base.suite.config.test_command:
        return None
    before, now = _by_id(base.suite), _by_id(head)
    removed = [name for name in before if name not in now]
    both = [(name, old, now[name]) for name, old in before.items() if name in now]
    silenced = [name for name, old, new in both if _gates(old) and not _gates(new)]
    edited = [name for name, old, new in both if _demands(old) != _demands(new) or _loses_critical(old, new)]
    touched = {*removed, *silenced, *edited}
    lists = {
        "Scenarios that this change removes": removed,
        _SILENCED: silenced,
        "Scenarios that this change edits": edited,
        "Critical, so still run as the base commit defines them": [n for n in _critical(base.suite) if n in touched],
    }
    # By meaning and not by id, so that to rename a scenario asks for nothing new.
    known = {case.fingerprint for case in base.suite.cases}
    asked_for = {case.scenario.scenario_id for case in head.cases if case.fingerprint not in known}
    return Change(asked_for, notes=_notes(lists))


def change_from_baseline(head: Suite, baseline: Baseline | None) -> Change:
    """Works out the change from the baseline's scenarios, where the base commit's suite is not at hand."""
    if baseline is None:
        return Change()
    pools, now = baseline.scenarios, _by_id(head)
    whole = not head.filtered and head.config.triggers.eval_suite == "full"
    passing = (name for name, pool in pools.items() if name in now and any(pool.passed) and not pool.marked)
    lists = {
        "Scenarios that this change removes": [name for name in pools if whole and name not in now],
        _SILENCED: [name for name in passing if not _gates(now[name])],
    }
    known = {pool.fingerprint for pool in pools.values()}
    return Change({name for name, case in now.items() if case.fingerprint not in known}, notes=_notes(lists))


def keep_critical(head: Suite, base: Suite) -> Suite:
    """Gives the head's suite, with each of the base's critical scenarios as the base defines it."""
    cases, critical = _by_id(head), _critical(base)
    for name, old in critical.items():
        new = cases.get(name, old)
        if _demands(new) != _demands(old) or not _gates(new):
            cases[name] = replace(old, file=new.file, line=new.line)
        else:
            cases[name] = replace(new, scenario=new.scenario.model_copy(update={"critical": True}))
    run = [case for case in cases.values() if not case.scenario.skip]
    return replace(head, cases=run, skipped=[case for case in cases.values() if case.scenario.skip])


def keep_traffic_keys(head: Config, base: Config) -> Config:
    """Gives the head's config with the base's `TRAFFIC_KEYS`, so that a change cannot hide its own model calls."""
    # A change that moves to a new model needs a price for it, but must not lower one that is known.
    added = {model: price.model_copy(update={"fallback": True}) for model, price in head.prices.items()}
    # To switch capture on hides nothing, and new mocks need it.
    relaxed = {"prices": added | base.prices, "capture": base.capture or head.capture}
    return head.model_copy(update={key: getattr(base, key) for key in TRAFFIC_KEYS} | relaxed)


def _by_id(suite: Suite) -> dict[str, Case]:
    return {case.scenario.scenario_id: case for case in (*suite.cases, *suite.skipped)}


def _critical(suite: Suite) -> dict[str, Case]:
    return {case.scenario.scenario_id: case for case in suite.cases if case.scenario.critical and _gates(case)}


def _gates(case: Case) -> bool:
    """Says whether a failure of this scenario can block."""
    return not (case.scenario.known_failing or case.scenario.skip)


def _demands(case: Case) -> tuple[object, ...]:
    """Gives all that decides how hard the scenario is to pass."""
    return case.fingerprint, case.scenario.num_runs, case.scenario.timeout


def _loses_critical(old: Case, new: Case) -> bool:
    return old.scenario.critical and not new.scenario.critical


def _notes(lists: dict[str, list[str]]) -> list[str]:
    return [f"{title}: {listed(names)}." for title, names in lists.items() if names]
