"""Turns findings into a verdict. No other module decides a run's verdict."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from agentci_core.gate.excuses import too_many_excuses
from agentci_core.gate.planner import Gate
from agentci_core.gate.scenario_finding import scenario_finding
from agentci_core.gate.suite_finding import suite_finding
from agentci_core.model.config import Policy
from agentci_core.model.run import Note, NoteKind, Run
from agentci_core.model.trial import Trial
from agentci_core.model.verdict import Finding, Status, SuiteFinding, Verdict
from agentci_core.redaction import redact


@dataclass(frozen=True)
class Decision:
    """The verdict, with the findings on each scenario and on the suite that led to it."""

    verdict: Verdict
    findings: list[Finding]
    overall: SuiteFinding

    @classmethod
    def of(cls, findings: list[Finding], overall: SuiteFinding, policy: Policy) -> "Decision":
        return cls(_verdict_of({overall.status, *(finding.status for finding in findings)}, policy), findings, overall)

    @classmethod
    def withheld(cls, scenario_ids: Iterable[str], reason: str) -> "Decision":
        """Builds the decision of a run that is not to be judged by itself, such as a shard. It never passes."""
        findings = [Finding(scenario_id=name, status=Status.UNSCORED, reason=reason) for name in scenario_ids]
        return cls(Verdict.ERROR, findings, SuiteFinding())


def decide(gate: Gate, planned: Iterable[Trial] = ()) -> Decision:
    """Decides an evaluation, once the gate wants no more trials.

    `planned` are the head's trials that are no repeats, which are an unbiased sample of latency and cost.
    """
    assessments, suite, _ = gate.assess()
    findings = [scenario_finding(scenario, assessment) for scenario, assessment in assessments.items()]
    limited = gate.whole and gate.thresholds.policy.fail_on != "never"
    overall = suite_finding(
        assessments, suite, gate.thresholds, planned, too_many_excuses(assessments) if limited else None, gate.rises()
    )
    if suite.wants or suite.status is Status.REGRESSED:
        # Test the suite without its failing scenarios now. If they are accepted later, no baseline will be at hand.
        rest = gate.test_suite(
            [scenario for scenario, assessment in assessments.items() if not assessment.status.fails]
        )
        status = None if rest.wants else Status.REGRESSED if rest.status is Status.REGRESSED else Status.PASSED
        overall = overall.model_copy(update={"unconfirmed": bool(suite.wants), "rest": status})
    return Decision.of(findings, overall, gate.thresholds.policy)


def decide_again(run: Run, policy: Policy) -> Run:
    """Recomputes the verdict of a run whose findings have changed. A `CANNOT_PASS` note still prevents a pass."""
    verdict = _verdict_of({run.overall.status, *(result.status for result in run.scenarios)}, policy)
    if verdict is Verdict.PASS and NoteKind.CANNOT_PASS in run.note_kinds:
        verdict = Verdict.ERROR
    return run.model_copy(update={"verdict": verdict})


def cannot_pass(run: Run, why: str, kind: NoteKind = NoteKind.CANNOT_PASS) -> Run:
    """Turns a pass into an error, and says why in the first note. A red run stays red."""
    verdict = Verdict.ERROR if run.verdict is Verdict.PASS else run.verdict
    return run.with_notes(first=[Note(redact(why), kind)]).model_copy(update={"verdict": verdict})


def without_verdict(run: Run, why: str) -> Run:
    """Turns any verdict into an error, for a job that did not do what it was for."""
    return cannot_pass(run, why).model_copy(update={"verdict": Verdict.ERROR})


def _verdict_of(statuses: Collection[Status], policy: Policy) -> Verdict:
    if policy.fail_on != "never" and any(status.fails for status in statuses):
        return Verdict.FAIL
    return Verdict.ERROR if Status.UNSCORED in statuses else Verdict.PASS
