"""Plans a run on the default branch: what joins each scenario's pool, and which pools start afresh."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from agentci_core.gate.comparison import Fall, falls, trials_wanted
from agentci_core.gate.finding import describe_change, scenario_finding
from agentci_core.gate.overall import suite_finding
from agentci_core.gate.samples import Request, Subject
from agentci_core.gate.scenario import Ruling
from agentci_core.gate.standard import Standard
from agentci_core.gate.suite import SuiteRuling, SuiteTest
from agentci_core.model.config import Limits, Policy
from agentci_core.model.trial import Trial
from agentci_core.model.verdict import Finding, Status, SuiteFinding

# A needless restart costs a few trials, and a missed one blames the next pull request. So these are lenient.
_SCENARIO_LEVEL = 0.035
_SUITE_LEVEL = 0.1
_GO_ON_ABOVE = (1.0, 1.2, 1.3, 1.4, 1.4)


class Pooling:
    def __init__(self, subjects: Sequence[Subject], policy: Policy, kept: Mapping[str, int]) -> None:
        """`kept` says how many of each subject's stored trials are recent enough to stay."""
        self.subjects, self.kept = subjects, kept
        self._gate_standard = Standard.for_suite(policy.model_copy(update={"limits": Limits()}), len(subjects))
        sequential = policy.model_copy(
            update={"baselines": policy.baselines.model_copy(update={"statistical_test": "auto"})}
        )
        self._standard = Standard(sequential, _SCENARIO_LEVEL, _SUITE_LEVEL)
        self._suite_test = SuiteTest(self._standard, _GO_ON_ABOVE)
        self._size = {s: max(policy.num_runs, self._gate_standard.tests(s.measures).baseline_size) for s in subjects}
        self.joining = {s: range(max(policy.num_runs, self._size[s] - kept.get(s.scenario_id, 0))) for s in subjects}
        """The positions of the trials that join the pool. Trials asked for because of their results never do."""
        self.restarted: dict[Subject, str] = {}
        """Why a pool starts afresh."""

    def next_trials(self) -> list[Request]:
        if any(subject.head.unscored for subject in self.subjects):
            return []
        return self._filling() or self._confirming() or self._filling()

    def findings(self, planned: Iterable[Trial]) -> tuple[list[Finding], SuiteFinding]:
        """Nothing blocks here: a failure is recorded as it is."""
        rulings = {}
        for subject in self.subjects:
            head = subject.head
            status = Status.UNSCORED if head.unscored else Status.KNOWN_FAILING if head.failures else Status.PASSED
            rulings[subject] = Ruling(status, reference=subject.stored, remark=head.unscored or "")
        fewest = min(span.stop for span in self.joining.values())
        whole = SuiteRuling(Status.PASSED, fewest, self.subjects)
        overall = suite_finding(rulings, whole, self._gate_standard, planned)
        return [scenario_finding(subject, ruling) for subject, ruling in rulings.items()], overall

    def _filling(self) -> list[Request]:
        return [
            Request(s, "head", span.stop, repeat=False) for s, span in self.joining.items() if len(s.head) < span.stop
        ]

    def _confirming(self) -> list[Request]:
        pooled = [subject for subject in self.subjects if subject.stored and subject not in self.restarted]
        mirrors = {s: replace(s, stored=s.stored.mirrored(), head=s.head.mirrored()) for s in pooled}
        wants = []
        for subject, mirror in mirrors.items():
            found = [fall for side in (subject, mirror) for fall in falls(side, side.stored, self._standard)]
            if proved := next((fall for fall in found if fall.p_value <= _SCENARIO_LEVEL), None):
                self._restart(subject, _describe(subject, proved))
            elif total := trials_wanted(found, self._standard):
                wants.append(Request(subject, "head", total))
        if wants or not (pooled := [subject for subject in pooled if subject not in self.restarted]):
            return wants

        totals: dict[Subject, int] = {}
        for direction, originals in ("worse", {s: s for s in pooled}), ("better", {mirrors[s]: s for s in pooled}):
            ruling = self._suite_test.rule(list(originals), base=False)
            if ruling.status is Status.REGRESSED:
                for subject in pooled:
                    self._restart(subject, f"the suite as a whole got {direction}")
                return []
            totals |= {originals[request.subject]: request.total for request in ruling.wants}
        return [Request(subject, "head", total) for subject, total in totals.items()]

    def _restart(self, subject: Subject, why: str) -> None:
        # The trials that showed the change were picked for being extreme, so the new pool gets fresh ones.
        self.restarted[subject] = why
        self.joining[subject] = range(len(subject.head), len(subject.head) + self._size[subject])


def _describe(subject: Subject, fall: Fall) -> str:
    name = fall.measure.name
    return describe_change(name, fall.measure.graded, subject.stored.measures[name], subject.head.measures[name])
