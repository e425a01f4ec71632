"""The verdict, from a gate that wants no more trials."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from agentci_core.gate.excuses import too_many_excuses
from agentci_core.gate.finding import scenario_finding
from agentci_core.gate.gate import Gate
from agentci_core.gate.overall import suite_finding
from agentci_core.model.config import Policy
from agentci_core.model.trial import Trial
from agentci_core.model.verdict import Finding, Status, SuiteFinding, Verdict


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    findings: list[Finding]
    overall: SuiteFinding


def decide(gate: Gate, planned: Iterable[Trial] = ()) -> Decision:
    """`planned` are the head's trials that are no repeats: the fair sample of latency and cost."""
    rulings, suite, _ = gate.assess()
    findings = [scenario_finding(subject, ruling) for subject, ruling in rulings.items()]
    limited = gate.whole and gate.standard.policy.fail_on != "never"
    overall = suite_finding(rulings, suite, gate.standard, planned, too_many_excuses(rulings) if limited else None)
    if suite.wants or suite.status is Status.REGRESSED:
        # What accepting the failing scenarios would leave, worked out now: whoever accepts has no baseline at hand.
        rest = gate.test_suite([subject for subject, ruling in rulings.items() if not ruling.status.fails])
        status = None if rest.wants else Status.REGRESSED if rest.status is Status.REGRESSED else Status.PASSED
        overall = overall.model_copy(update={"unconfirmed": bool(suite.wants), "rest": status})
    statuses = {overall.status, *(finding.status for finding in findings)}
    return Decision(verdict_of(statuses, gate.standard.policy), findings, overall)


def verdict_of(statuses: Collection[Status], policy: Policy) -> Verdict:
    if policy.fail_on != "never" and any(status.fails for status in statuses):
        return Verdict.FAIL
    return Verdict.ERROR if Status.UNSCORED in statuses else Verdict.PASS
