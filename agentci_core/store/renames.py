"""Lets a scenario keep its stored trials and its accepted level under a new id."""

from collections.abc import Mapping
from typing import TypeVar

from agentci_core.model.baseline import Baseline
from agentci_core.model.suite import Suite

T = TypeVar("T")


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
