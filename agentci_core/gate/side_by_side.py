"""Finds the cause of a drop, from trials of the head and the base commit that ran side by side.

A drop is first proved against stored trials, which were made on another day. Paired trials run at the same time, so a
provider's trouble hits both sides alike, and only the change can set them apart.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from agentci_core.gate.samples import Samples, ScenarioState, TrialRequest, mean, unmatched
from agentci_core.gate.scenario_comparison import MeasureDrop, proved_with_pairs
from agentci_core.gate.suite_comparison import OldAndNew, SuiteComparison, compare_suite
from agentci_core.gate.thresholds import Thresholds

_PAIRS = (2, 5, 10, 20, 30)
"""How many pairs a scenario has at each stage. Two can show that the base is healthy."""
_TO_EXCUSE = 5
"""The fewest pairs that can clear the change."""
_LUCKY_SHARE = 0.25
"""The base may lead by this share of a drop in a pass rate and still count as level: one pass in five may be luck."""
_SUITE_ROUNDS = 10
_BLAME_LEVEL = 0.005
"""The p-value at which one scenario is worse in the head than in the base beside it."""
_SUITE_BLAME_LEVEL = 0.002
_PUSH_ROUNDS, _PUSH_BLAME_LEVEL = 16, 0.0001
"""The same for a push. A false alarm there blocks the default branch, and a miss is made up for by the next push."""
_CLEAR_LEVEL = 0.001
"""The p-value that clears the change before the last round."""
_DRIFT_LEVEL = 0.1
"""The p-value that clears the change in the last round."""


class DropCause(Enum):
    """Why the head did worse than its reference."""

    CHANGE = auto()
    """The change is to blame. On a pull request, this is also the answer when paired trials cannot tell."""
    DRIFT = auto()
    """The base is as bad today."""
    TRANSIENT = auto()
    """The trouble has passed, and both sides are healthy again."""


def scenario_cause(
    scenario: ScenarioState,
    found: Sequence[MeasureDrop],
    thresholds: Thresholds,
    *,
    proved: bool = True,
    suite_drifted: bool = False,
) -> DropCause | TrialRequest:
    """Finds the cause of one scenario's drops, or asks for more pairs.

    The change is cleared only if it is cleared of every drop, so that a drifted check cannot hide a broken one. If no
    drop is `proved` yet, a pass rate's pairs go on until they prove it. Where the whole suite has drifted,
    every scenario is proved worse than its baseline, so the pairs are all the evidence there is against the change.
    """
    head, base = scenario.paired_head, scenario.paired_base
    if not _comparable(scenario):
        return DropCause.CHANGE
    pairs = min(head.size, base.size)
    if pairs >= (_TO_EXCUSE if scenario.below_level else _PAIRS[0]):
        last = pairs >= _PAIRS[-1]
        ahead = [drop for drop in found if _base_is_ahead(drop, head, base, thresholds, suite_drifted)]
        if any(
            proved or last or drop.measure.graded or proved_with_pairs(scenario, drop, thresholds) for drop in ahead
        ):
            return DropCause.CHANGE
        level = pairs >= _TO_EXCUSE and all(_are_level(drop, head, base, thresholds, pairs) for drop in found)
        if last and not level and scenario.blocked_before is not None:
            return DropCause.CHANGE
        if last or (level and not ahead):
            if not any(_base_dropped(drop, base) for drop in found):
                return DropCause.TRANSIENT
            return DropCause.DRIFT if crash_alike(head, base) else DropCause.CHANGE
    return TrialRequest(scenario, "both", next(total for total in _PAIRS if total > pairs))


def suite_cause(
    references: Mapping[ScenarioState, Samples], drop: SuiteComparison, thresholds: Thresholds
) -> DropCause | list[TrialRequest]:
    """Finds the cause of the suite's drop from `references`, or asks for one more round of pairs."""
    paired = [scenario for scenario in references if _comparable(scenario) and not scenario.earlier]
    if not paired:
        return DropCause.CHANGE
    rounds = min(min(scenario.paired_head.size, scenario.paired_base.size) for scenario in paired)
    # Single scenarios get further pairs later on, which must not reopen the question.
    for count in range(1, min(rounds, _PUSH_ROUNDS if thresholds.for_push else _SUITE_ROUNDS) + 1):
        if cause := _suite_cause_after(count, set(paired), references, drop, thresholds):
            return cause
    return [
        TrialRequest(s, "both", rounds + 1) for s in paired if min(s.paired_head.size, s.paired_base.size) <= rounds
    ]


def crash_alike(head: Samples, base: Samples) -> bool:
    """Says whether every crash on either side also occurs on the other."""
    return not (unmatched(head.crashes, base.crashes) or unmatched(base.crashes, head.crashes))


def _comparable(scenario: ScenarioState) -> bool:
    """Says whether the panel scored all of the scenario's paired trials."""
    return not any(
        side.unscored or side.ended or side.stand_in for side in (scenario.paired_head, scenario.paired_base)
    )


def _lead(drop: MeasureDrop, head: Samples, base: Samples) -> float:
    """Returns by how much the base does better than the head, in the measure that dropped."""
    return mean(base.measures[drop.measure.name]) - mean(head.measures[drop.measure.name])


def _base_dropped(drop: MeasureDrop, base: Samples) -> bool:
    """Says whether the base has lost at least half as much as the head."""
    return mean(drop.before) - mean(base.measures[drop.measure.name]) >= drop.size / 2


def _base_is_ahead(
    drop: MeasureDrop, head: Samples, base: Samples, thresholds: Thresholds, suite_drifted: bool
) -> bool:
    """Says whether the pairs show by themselves that the base does better than the head.

    They need no test if the base is as good as ever, here and in the suite, and beats every one of the head's repeats.
    """
    old, new = base.measures[drop.measure.name], head.measures[drop.measure.name]
    healthy = not suite_drifted and not thresholds.matters(mean(drop.before) - mean(old))
    if healthy and thresholds.matters(min(old) - max(drop.now[thresholds.set_aside :] + new)):
        return True
    if not thresholds.matters(_lead(drop, head, base)):
        return False
    pair, min_effect = OldAndNew((old,), (new,)), thresholds.policy.baselines.min_effect
    level = min(_BLAME_LEVEL, thresholds.scenario_level) if suite_drifted else _BLAME_LEVEL
    return SuiteComparison([pair], graded=drop.measure.graded, min_effect=min_effect).p_value <= level


def _are_level(drop: MeasureDrop, head: Samples, base: Samples, thresholds: Thresholds, pairs: int) -> bool:
    """Says whether the base's lead is too small to account for the drop."""
    lead = _lead(drop, head, base)
    if drop.measure.graded:
        return not thresholds.matters(lead) and lead < drop.size / 2
    return lead < (_LUCKY_SHARE if pairs < _PAIRS[-1] else 0.4) * drop.size


def _suite_cause_after(
    count: int,
    paired: set[ScenarioState],
    references: Mapping[ScenarioState, Samples],
    drop: SuiteComparison,
    thresholds: Thresholds,
) -> DropCause | None:
    """Finds the cause from the first `count` rounds of pairs, or returns None if they cannot tell.

    Where a scenario's base trials are unusable, its reference takes their place, so it cannot help to clear the change.
    """
    before, head, base = references, {}, {}
    for scenario, reference in references.items():
        head[scenario], base[scenario] = scenario.head.after(thresholds.of(scenario).set_aside), reference
        if scenario in paired:
            head[scenario] = scenario.paired_head.first(count)
            if crash_alike(scenario.paired_head, scenario.paired_base):
                base[scenario] = scenario.paired_base.first(count)

    def compare(old: Mapping[ScenarioState, Samples], new: Mapping[ScenarioState, Samples]) -> SuiteComparison:
        return compare_suite([(s, old[s], new[s]) for s in references], thresholds, graded=drop.graded)

    # Is the head worse than the base beside it?
    change = compare(base, head)
    push = thresholds.for_push
    if change.z > 0 and change.p_value <= (_PUSH_BLAME_LEVEL if push else _SUITE_BLAME_LEVEL):
        return DropCause.CHANGE
    # A push's pairs end early once they are unlikely to prove anything.
    last = count == _PUSH_ROUNDS or change.z < (count - 5) / 3 if push else count == _SUITE_ROUNDS
    in_doubt = None if not last else DropCause.TRANSIENT if push else DropCause.CHANGE
    # The drop was measured on the trials that proved it, which may be few. The pairs measure it again.
    drift = compare(before, base)
    smaller, larger = sorted([drop.total_drop, drift.total_drop + change.total_drop])
    if change.total_drop >= larger * (0.5 if last else 0.2):
        return in_doubt
    # It is not. Has the base dropped too?
    if drift.p_value <= (_DRIFT_LEVEL if last else _CLEAR_LEVEL) and drift.total_drop >= smaller / 2:
        return DropCause.DRIFT
    # It has not. Is the head better now than it was earlier in this run?
    earlier_head = {scenario: scenario.head.after(thresholds.of(scenario).set_aside) for scenario in references}
    if compare(head, earlier_head).p_value <= (_DRIFT_LEVEL if last else _CLEAR_LEVEL):
        return DropCause.TRANSIENT
    return in_doubt
