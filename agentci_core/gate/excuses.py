"""Keeps a run from passing when too many of its failures are excused.

A failure is excused if it also happens without the change. But such a scenario says nothing about the change, so a run
that consists mostly of them has checked too little to be green.
"""

from collections.abc import Mapping
from typing import NamedTuple

from agentci_core.gate.samples import Samples, ScenarioState, mean
from agentci_core.gate.scenario_rules import Assessment
from agentci_core.model.verdict import EXCUSED, Status

_FEWEST = 3
"""Fewer excused scenarios than this are never too many, however small the suite."""
_ACCEPT = "If this is expected, comment `/agentci accept suite REASON` on the pull request"


class ExcessExcuses(NamedTuple):
    """The excused scenarios that leave too little checked, and what to tell the user."""

    scenario_ids: list[str]
    why: str


def too_many_excuses(assessments: Mapping[ScenarioState, Assessment]) -> ExcessExcuses | None:
    """Checks a whole suite's assessments, and returns None if enough was really tested.

    Too little was if most scenarios that should pass fail on both commits, or if none could have shown a drop. Replayed
    scenarios are left out of the first count: they say nothing of the scenarios that the change does touch.
    """
    live = [scenario for scenario in assessments if not scenario.replayed]
    excused = [scenario for scenario in live if assessments[scenario].status in EXCUSED]
    if not excused:
        return None
    passing = sum(scenario.passes_at_level and not scenario.marked for scenario in live)
    hidden = [s.scenario_id for s in excused if s.passes_at_level and not s.marked and _mostly_fails(s, assessments[s])]
    if len(hidden) >= _FEWEST and 2 * len(hidden) > passing:
        which = "scenarios" if len(live) == len(assessments) else "live scenarios"
        return ExcessExcuses(
            hidden,
            f"{len(hidden):,} of the {passing:,} {which} that should pass fail with and without this change, so its "
            f"effect could not be seen. Fix what both commits depend on, and run again. {_ACCEPT}, or run "
            "`agentci baseline record --accept REASON` on the default branch",
        )
    if any(
        scenario.adopted or _could_show_a_drop(scenario, assessment) for scenario, assessment in assessments.items()
    ):
        return None
    return ExcessExcuses(
        [scenario.scenario_id for scenario in excused],
        "no scenario could have shown a fall, since none passes without this change. Get one to pass on the default "
        f"branch, and record its baseline. {_ACCEPT}",
    )


def _without_the_change(scenario: ScenarioState, assessment: Assessment) -> Samples:
    """Returns the trials that excuse the scenario's failure."""
    return scenario.paired_base if assessment.by_base else assessment.reference


def _mostly_fails(scenario: ScenarioState, assessment: Assessment) -> bool:
    other = _without_the_change(scenario, assessment)
    return 2 * other.passes < other.size


def _could_show_a_drop(scenario: ScenarioState, assessment: Assessment) -> bool:
    """Says whether the scenario does well enough without the change for a drop to be visible.

    A passing check of a failing scenario does not count, since an empty answer is also quick and leaks nothing.
    """
    if scenario.marked:
        return False
    if assessment.status not in (*EXCUSED, Status.IMPROVED):
        return True
    other = _without_the_change(scenario, assessment)
    return bool(other.passes) or any(mean(other.measures.get(name) or (0,)) >= 0.5 for name in scenario.graded)
