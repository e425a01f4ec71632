"""Turns a scenario's assessment into the finding that reports show: its figures and its reason."""

from functools import lru_cache
from math import dist, sqrt

from agentci_core.gate.evidence import EPSILON
from agentci_core.gate.samples import Samples, ScenarioState, Values, mean
from agentci_core.gate.scenario_rules import Assessment
from agentci_core.model.scenario import ANSWERED, PASS
from agentci_core.model.verdict import Finding, Status, Tally


@lru_cache(maxsize=1024)
def _tally(passed: int, trials: int) -> Tally | None:
    return Tally(passed=passed, trials=trials) if trials else None


def cohens_d(before: Values, now: Values) -> float | None:
    """Returns the change of the mean in pooled standard deviations, or None if neither sample varies."""
    old, new = mean(before), mean(now)
    squares = dist(before, (old,) * len(before)) ** 2 + dist(now, (new,) * len(now)) ** 2
    return (new - old) / sqrt(squares / (len(before) + len(now) - 2)) if squares > EPSILON else None


def describe_change(name: str, graded: bool, before: Values, now: Values) -> str:
    """Describes one measure before and now, such as "passed 5 of 5 before, 0 of 6 now"."""
    if graded:
        return f"{name} averaged {mean(before):.2f} over {len(before)} before, {mean(now):.2f} over {len(now)} now"
    did = {PASS: "passed", ANSWERED: "answered"}.get(name, f"{name} passed")
    return f"{did} {sum(before):.0f} of {len(before)} before, {sum(now):.0f} of {len(now)} now"


def _all_head_trials(scenario: ScenarioState) -> Samples:
    return scenario.head.joined(scenario.paired_head)


def _reason(scenario: ScenarioState, assessment: Assessment) -> str:
    head, drop = _all_head_trials(scenario), assessment.drop
    if assessment.status is Status.UNSCORED and not drop:
        return assessment.remark
    if drop:
        words = describe_change(drop.measure.name, drop.measure.graded, drop.before, head.measures[drop.measure.name])
    elif assessment.reference:
        words = describe_change(PASS, False, assessment.reference.measures[PASS], head.measures[PASS])
    else:
        words = f"passed {head.passes} of {len(head)}"
    if drop and assessment.by_base:
        today = scenario.paired_base.measures[drop.measure.name]
        result = f"averages {mean(today):.2f} over" if drop.measure.graded else f"passes {sum(today):.0f} of"
        return f"{words}; the base commit {result} {len(today)} today"
    return f"{words}; {assessment.remark}" if assessment.remark else words


def _replayed_finding(scenario: ScenarioState, status: Status) -> Finding:
    """Builds the finding on a scenario that the change does not touch. Its pool's figures stand."""
    pool = scenario.pool
    score = mean(pool.scores) if pool.scores else None
    reason = f"replayed with no difference; passed {pool.passes} of {pool.size} before"
    if not pool:
        reason = "replayed, and the recorded answers pass its edited checks"
    return Finding(
        scenario_id=scenario.scenario_id,
        status=status,
        reason=f"{reason}; it is marked as known to fail: {scenario.marked}" if scenario.marked else reason,
        score=score,
        baseline=score,
        delta=None if score is None else 0.0,
        before=_tally(pool.passes, pool.size),
        replayed=True,
    )


def scenario_finding(scenario: ScenarioState, assessment: Assessment) -> Finding:
    if scenario.replayed:
        return _replayed_finding(scenario, assessment.status)
    head, reference, drop = _all_head_trials(scenario), assessment.reference, assessment.drop
    score = mean(head.scores) if head.scores else None
    baseline = mean(reference.scores) if reference.scores else None
    delta = effect = p_value = None
    if score is not None and baseline is not None and not scenario.head.stand_in:
        delta, effect, p_value = score - baseline, cohens_d(reference.scores, head.scores), 1.0
    if drop:
        effect, p_value = cohens_d(drop.before, drop.now), drop.p_value
    return Finding(
        scenario_id=scenario.scenario_id,
        status=assessment.status,
        reason=_reason(scenario, assessment),
        score=score,
        baseline=baseline,
        delta=delta,
        p_value=p_value,
        cohens_d=effect,
        before=_tally(reference.passes, reference.size),
        now=_tally(head.passes, head.size),
        measure=drop.measure.name if drop and drop.measure.name in scenario.measures else None,
        unconfirmed=bool(assessment.wants) or (assessment.waived and not assessment.status.fails),
    )
