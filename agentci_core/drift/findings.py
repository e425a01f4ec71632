"""A scheduled run's verdict: red for as long as a drift stands."""

from collections.abc import Iterable

from agentci_core.drift.planner import Watching
from agentci_core.gate.decision import Decision
from agentci_core.gate.samples import Subject
from agentci_core.gate.scenario_finding import scenario_finding
from agentci_core.gate.scenario_rules import Ruling
from agentci_core.gate.suite_finding import suite_finding
from agentci_core.gate.suite_rules import SuiteRuling
from agentci_core.model.drift import Alarm, Drift, SuiteDrift
from agentci_core.model.trial import Trial
from agentci_core.model.verdict import Status

_LOST = "it has been edited, removed or given other judges since, so only an acceptance can end this"
_UNTOLD = "this run cannot tell whether it has recovered"


def decide(watching: Watching, alarm: Alarm | None, planned: Iterable[Trial]) -> Decision:
    """`alarm` is what stands after this run."""
    rulings = {subject: _ruling(watching, subject, alarm) for subject in watching.subjects}
    proof = watching.outcome.proof
    whole = SuiteRuling(Status.PASSED, watching.outcome.rounds, watching.members, proof.look if proof else None)
    overall = suite_finding(rulings, whole, watching.standard, planned)
    reasons = []
    if alarm:
        present = {subject.scenario_id for subject in watching.subjects}
        reasons = [f"{name} {_since(d)}; {_LOST}" for name, d in alarm.scenarios.items() if name not in present]
        reasons = ([_describe(alarm.suite)] if alarm.suite else []) + reasons
    # The sensitivity is worked out for a pull request's looks, which these are not.
    update: dict[str, object] = {"detectable_drop": None, "advice": ""}
    if reasons:
        known = watching.complete or proof is not None
        update["status"] = Status.REGRESSED if known else overall.status if overall.status.fails else Status.UNSCORED
        update["reason"] = "; ".join(filter(None, [*reasons, "" if known else _UNTOLD, overall.reason]))
    overall = overall.model_copy(update=update)
    findings = [scenario_finding(subject, ruling._replace(wants=None)) for subject, ruling in rulings.items()]
    return Decision.of(findings, overall, watching.standard.policy)


def _ruling(watching: Watching, subject: Subject, alarm: Alarm | None) -> Ruling:
    ruling = watching.rulings.get(subject)
    drift = alarm.scenarios.get(subject.scenario_id) if alarm else None
    if ruling and (drift is None or ruling.status is Status.REGRESSED):
        return ruling
    if drift is None:
        return Ruling(Status.PASSED, reference=subject.stored, remark="it has recovered")
    if not watching.complete:
        remark = subject.head.unscored or f"it {_since(drift)}, and {_UNTOLD}"
        return Ruling(Status.UNSCORED, reference=subject.stored, remark=remark)
    state = f"; {_LOST}" if drift.lost else ", and has not recovered"
    return Ruling(Status.REGRESSED, reference=subject.stored, remark=f"it {_since(drift)}{state}")


def _since(drift: Drift) -> str:
    return f"was found to have drifted on {drift.found.at:%Y-%m-%d}"


def _describe(drift: SuiteDrift) -> str:
    words = f"its {drift.kind} fell from {drift.before:.0%} to {drift.before - drift.size:.0%}"
    lost = "; most of what fell can no longer be compared, so only an acceptance can end this" if drift.lost else ""
    return f"{words}, as found on {drift.found.at:%Y-%m-%d}{lost}"
