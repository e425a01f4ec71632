"""Limits what a run may excuse. Where a scenario fails with and without the change, the change's effect is unseen."""

from collections.abc import Mapping
from typing import NamedTuple

from agentci_core.gate.samples import Samples, Subject, mean
from agentci_core.gate.scenario_rules import Ruling
from agentci_core.model.verdict import EXCUSED, Status

_FEWEST = 3
_ACCEPT = "If this is expected, comment `/agentci accept suite REASON` on the pull request"


class Unseen(NamedTuple):
    """The scenarios whose excuses leave too little checked, and what to tell the user."""

    scenario_ids: list[str]
    why: str


def too_many_excuses(rulings: Mapping[Subject, Ruling]) -> Unseen | None:
    """`rulings` are those of a whole suite."""
    excused = [subject for subject, ruling in rulings.items() if ruling.status in EXCUSED]
    if not excused:
        return None
    passing = sum(subject.passes_at_level and not subject.marked for subject in rulings)
    hidden = [s.scenario_id for s in excused if s.passes_at_level and not s.marked and _mostly_fails(s, rulings[s])]
    if len(hidden) >= _FEWEST and 2 * len(hidden) > passing:
        return Unseen(
            hidden,
            f"{len(hidden):,} of the {passing:,} scenarios that should pass fail with and without this change, so its "
            f"effect could not be seen. Mend what both commits depend on, and run again. {_ACCEPT}, or run "
            "`agentci baseline record --accept REASON` on the default branch",
        )
    if any(subject.adopted or _could_show_a_fall(subject, ruling) for subject, ruling in rulings.items()):
        return None
    return Unseen(
        [subject.scenario_id for subject in excused],
        "no scenario could have shown a fall, since none passes without this change. Get one to pass on the default "
        f"branch, and record its baseline. {_ACCEPT}",
    )


def _without_the_change(subject: Subject, ruling: Ruling) -> Samples:
    return subject.paired_base if ruling.by_base else ruling.reference


def _mostly_fails(subject: Subject, ruling: Ruling) -> bool:
    other = _without_the_change(subject, ruling)
    return 2 * other.passes < other.size


def _could_show_a_fall(subject: Subject, ruling: Ruling) -> bool:
    """A passing check of a failing scenario does not count: an empty answer is quick and leaks nothing too."""
    if subject.marked:
        return False
    if ruling.status not in (*EXCUSED, Status.IMPROVED):
        return True
    other = _without_the_change(subject, ruling)
    return bool(other.passes) or any(mean(other.measures.get(name) or (0,)) >= 0.5 for name in subject.graded)
