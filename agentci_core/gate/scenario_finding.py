"""A scenario's ruling, in figures and plain words."""

from functools import lru_cache
from math import dist, sqrt

from agentci_core.gate.evidence import EPSILON
from agentci_core.gate.samples import Samples, Subject, Values, mean
from agentci_core.gate.scenario_rules import Ruling
from agentci_core.model.scenario import ANSWERED, PASS
from agentci_core.model.verdict import Finding, Status, Tally


@lru_cache(maxsize=1024)
def _tally(passed: int, trials: int) -> Tally | None:
    return Tally(passed=passed, trials=trials) if trials else None


def cohens_d(before: Values, now: Values) -> float | None:
    old, new = mean(before), mean(now)
    squares = dist(before, (old,) * len(before)) ** 2 + dist(now, (new,) * len(now)) ** 2
    return (new - old) / sqrt(squares / (len(before) + len(now) - 2)) if squares > EPSILON else None


def describe_change(name: str, graded: bool, before: Values, now: Values) -> str:
    if graded:
        return f"{name} averaged {mean(before):.2f} over {len(before)} before, {mean(now):.2f} over {len(now)} now"
    did = {PASS: "passed", ANSWERED: "answered"}.get(name, f"{name} passed")
    return f"{did} {sum(before):.0f} of {len(before)} before, {sum(now):.0f} of {len(now)} now"


def _all_head_trials(subject: Subject) -> Samples:
    return subject.head.joined(subject.paired_head)


def _reason(subject: Subject, ruling: Ruling) -> str:
    head, fall = _all_head_trials(subject), ruling.fall
    if ruling.status is Status.UNSCORED and not fall:
        return ruling.remark
    if fall:
        words = describe_change(fall.measure.name, fall.measure.graded, fall.before, head.measures[fall.measure.name])
    elif ruling.reference:
        words = describe_change(PASS, False, ruling.reference.measures[PASS], head.measures[PASS])
    else:
        words = f"passed {head.passes} of {len(head)}"
    if fall and ruling.by_base:
        today = subject.paired_base.measures[fall.measure.name]
        result = f"averages {mean(today):.2f} over" if fall.measure.graded else f"passes {sum(today):.0f} of"
        return f"{words}; the base commit {result} {len(today)} today"
    return f"{words}; {ruling.remark}" if ruling.remark else words


def scenario_finding(subject: Subject, ruling: Ruling) -> Finding:
    head, reference, fall = _all_head_trials(subject), ruling.reference, ruling.fall
    score = mean(head.scores) if head.scores else None
    baseline = mean(reference.scores) if reference.scores else None
    delta = effect = p_value = None
    if score is not None and baseline is not None and not subject.head.stand_in:
        delta, effect, p_value = score - baseline, cohens_d(reference.scores, head.scores), 1.0
    if fall:
        effect, p_value = cohens_d(fall.before, fall.now), fall.p_value
    return Finding(
        scenario_id=subject.scenario_id,
        status=ruling.status,
        reason=_reason(subject, ruling),
        score=score,
        baseline=baseline,
        delta=delta,
        p_value=p_value,
        cohens_d=effect,
        before=_tally(reference.passes, reference.size),
        now=_tally(head.passes, head.size),
        measure=fall.measure.name if fall and fall.measure.name in subject.measures else None,
        unconfirmed=bool(ruling.wants) or (ruling.waived and not ruling.status.fails),
    )
