"""Decides who is to blame for a fall, from trials of the head and the base that ran side by side.

A fall is first proved against stored trials, which were made on another day. Paired trials share their minute, so a
provider's trouble hits both sides alike, and only the change can set them apart.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from agentci_core.gate.comparison import Fall
from agentci_core.gate.samples import Request, Samples, Subject, mean, unmatched
from agentci_core.gate.suite_test import Look, look_at
from agentci_core.gate.thresholds import Standard

_PAIRS = (2, 5, 10, 20)  # a healthy base shows itself in two pairs, and an excuse takes at least five
_TO_EXCUSE = 5
_LUCKY_SHARE = 0.25  # of a fall in a pass rate: one lucky pass in five does not make a base healthy
_SUITE_ROUNDS = 10
_BLAME_LEVEL = 0.005
_CLEAR_LEVEL = 0.001
_DRIFT_LEVEL = 0.1


class Cause(Enum):
    CHANGE = auto()
    DRIFT = auto()
    """The base is as bad today."""
    BAD_SPELL = auto()
    """Both sides are healthy again."""


def scenario_cause(subject: Subject, found: Sequence[Fall], standard: Standard) -> Cause | Request:
    """Finds the cause of one scenario's falls, or asks for more pairs.

    The change is cleared only if it is cleared of everything that fell, so a drifted check cannot cover a broken one.
    """
    head, base = subject.paired_head, subject.paired_base
    if not _comparable(subject):
        return Cause.CHANGE
    pairs = min(head.size, base.size)
    if pairs >= (_TO_EXCUSE if subject.below_level else _PAIRS[0]):
        if any(_base_is_ahead(fall, head, base, standard, pairs) for fall in found):
            return Cause.CHANGE
        if pairs >= _TO_EXCUSE and all(_are_level(fall, head, base, standard, pairs) for fall in found):
            if not any(_base_fell(fall, base) for fall in found):
                return Cause.BAD_SPELL
            return Cause.DRIFT if crash_alike(head, base) else Cause.CHANGE
    total = next((total for total in _PAIRS if total > pairs), None)
    return Request(subject, "both", total) if total else Cause.CHANGE


def suite_cause(references: Mapping[Subject, Samples], fall: Look, standard: Standard) -> Cause | list[Request]:
    """Finds the cause of the suite's `fall` from `references`, or asks for one more round of pairs."""
    paired = [subject for subject in references if _comparable(subject) and not subject.earlier]
    if not paired:
        return Cause.CHANGE
    rounds = min(min(subject.paired_head.size, subject.paired_base.size) for subject in paired)
    # Single scenarios get further pairs later on, which must not reopen the question.
    for count in range(1, min(rounds, _SUITE_ROUNDS) + 1):
        if cause := _suite_cause_after(count, set(paired), references, fall, standard):
            return cause
    return [Request(s, "both", rounds + 1) for s in paired if min(s.paired_head.size, s.paired_base.size) <= rounds]


def crash_alike(head: Samples, base: Samples) -> bool:
    """Whether each side's crashes, if it has any, are the other's too."""
    return not (unmatched(head.crashes, base.crashes) or unmatched(base.crashes, head.crashes))


def _comparable(subject: Subject) -> bool:
    return not any(side.unscored or side.ended or side.stand_in for side in (subject.paired_head, subject.paired_base))


def _lead(fall: Fall, head: Samples, base: Samples) -> float:
    return mean(base.measures[fall.measure.name]) - mean(head.measures[fall.measure.name])


def _base_fell(fall: Fall, base: Samples) -> bool:
    return mean(fall.before) - mean(base.measures[fall.measure.name]) >= fall.size / 2


def _base_is_ahead(fall: Fall, head: Samples, base: Samples, standard: Standard, pairs: int) -> bool:
    """A base that has slipped too needs more pairs and a wider lead than one that is as good as ever."""
    lead = _lead(fall, head, base)
    healthy = not standard.matters(mean(fall.before) - mean(base.measures[fall.measure.name]))
    clearly = pairs >= _TO_EXCUSE and lead >= 0.75 * fall.size and standard.matters(lead / 2)
    return clearly or (healthy and standard.matters(lead) and lead >= fall.size / 2)


def _are_level(fall: Fall, head: Samples, base: Samples, standard: Standard, pairs: int) -> bool:
    lead = _lead(fall, head, base)
    if fall.measure.graded:
        return not standard.matters(lead) and lead < fall.size / 2
    return lead < (_LUCKY_SHARE if pairs < _PAIRS[-1] else 0.4) * fall.size


def _suite_cause_after(
    count: int, paired: set[Subject], references: Mapping[Subject, Samples], fall: Look, standard: Standard
) -> Cause | None:
    """Where the base cannot speak for a scenario, its reference stands in, which excuses nothing."""
    before, head, base = references, {}, {}
    for subject, reference in references.items():
        head[subject], base[subject] = subject.head.after(standard.of(subject).set_aside), reference
        if subject in paired:
            head[subject] = subject.paired_head.first(count)
            if crash_alike(subject.paired_head, subject.paired_base):
                base[subject] = subject.paired_base.first(count)

    def compare(old: Mapping[Subject, Samples], new: Mapping[Subject, Samples]) -> Look:
        return look_at([(s, old[s], new[s]) for s in references], standard, graded=fall.graded)

    change = compare(base, head)
    if change.p_value <= _BLAME_LEVEL:
        return Cause.CHANGE
    last = count == _SUITE_ROUNDS
    if change.total_drop >= fall.total_drop * (0.4 if last else 0.2):
        return Cause.CHANGE if last else None
    drift = compare(before, base)
    if drift.p_value <= (_DRIFT_LEVEL if last else _CLEAR_LEVEL) and drift.total_drop >= fall.total_drop / 2:
        return Cause.DRIFT
    earlier_head = {subject: subject.head.after(standard.of(subject).set_aside) for subject in references}
    if compare(head, earlier_head).p_value <= (_DRIFT_LEVEL if last else _CLEAR_LEVEL):
        return Cause.BAD_SPELL
    return Cause.CHANGE if last else None
