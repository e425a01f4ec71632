"""Says what to try next, until the verdict is settled."""

from collections.abc import Sequence
from heapq import nlargest
from typing import TYPE_CHECKING

from agentci_core.gate.samples import Request, Samples, Subject
from agentci_core.gate.scenario_rules import BaseUse, Ruling, rule
from agentci_core.gate.suite_rules import SuiteRuling, SuiteTest
from agentci_core.gate.thresholds import Standard
from agentci_core.model.config import Policy
from agentci_core.model.verdict import FAILING, Status

if TYPE_CHECKING:
    from agentci_core.acceptance.waivers import Waivers
    from agentci_core.model.acceptance import Blocked

NAMED = 10
"""Once the verdict is red, this many of the worst scenarios are still confirmed."""
_PURSUED = 3 * NAMED  # and no more than this many are tried, where a broad fall leaves few to name


class Gate:
    """Its answers depend only on the subjects' samples and on `base`; the rest of its state is a cache."""

    def __init__(
        self,
        subjects: Sequence[Subject],
        policy: Policy,
        base: BaseUse = BaseUse.NEVER,
        waivers: "Waivers | None" = None,
        *,
        live: bool = True,
        whole: bool = True,
        blocked: "Blocked | None" = None,
    ) -> None:
        """`live` is false for stored trials, and `whole` for a filtered suite. `blocked` is what earlier runs of
        this change were red for."""
        self.subjects = subjects
        self.base = base
        self._waivers = waivers
        self.whole = whole
        self.standard = Standard.for_suite(policy, len(subjects), live=live)
        if blocked:
            for subject in subjects:
                if not (waivers and subject.scenario_id in waivers.scenarios):
                    subject.blocked_before = blocked.scenarios.get(subject.scenario_id)
        fell_before = bool(blocked and blocked.fall and not (waivers and waivers.fall))
        self._suite_test = SuiteTest(self.standard, fell_before=fell_before)
        self._rulings: dict[tuple[BaseUse, bool], dict[Subject, tuple[tuple[Samples, ...], Ruling]]] = {}

    def next_trials(self) -> list[Request]:
        return self.assess()[2]

    def assess(self) -> tuple[dict[Subject, Ruling], SuiteRuling, list[Request]]:
        """The rulings as they stand, and the trials that could still change the verdict or name its cause."""
        suite = SuiteRuling(Status.PASSED)
        first = self._rule([subject for subject in self.subjects if subject.run_first])
        if first and not any(subject.head or subject.head.ended for subject in self.subjects if not subject.run_first):
            blocked = self.standard.policy.fail_on != "never" and _is_red(first)
            if (wants := self._worth_running(first, blocked, 0)) or blocked:
                return {s: first.get(s) or self._held_back(s) for s in self.subjects}, suite, wants

        rulings = self._rule(self.subjects)
        if wants := [ruling.wants for ruling in rulings.values() if ruling.wants and not ruling.wants.repeat]:
            return rulings, suite, wants
        suite = self.test_suite(self.subjects)
        if suite.wants and (suite.status is Status.REGRESSED or suite.urgent):
            return rulings, suite, suite.wants
        if suite.status is Status.DRIFTED:
            rulings = self._rule(self.subjects, suite_drifted=True)
        fall_blocks = suite.status is Status.REGRESSED and not (self._waivers and self._waivers.fall)
        red = fall_blocks or _is_red(rulings)
        # Single scenarios go first: they are cheap, and one of them may settle the verdict.
        wants = self._worth_running(rulings, red, suite.rounds)
        if fall_blocks and not (wants or _is_red(rulings)) and self.base is BaseUse.NEVER:
            suite = self._suite_test.rule_out_a_bad_spell(suite)
            red = suite.status is Status.REGRESSED
            return rulings, suite, suite.wants or self._worth_running(rulings, red, suite.rounds)
        return rulings, suite, wants if wants or red else suite.wants

    def test_suite(self, subjects: Sequence[Subject]) -> SuiteRuling:
        """Accepted scenarios are set apart before the first trial, so the test keeps its level."""
        scored = [
            subject
            for subject in subjects
            if (head := subject.head).size >= self._planned(subject)
            and not (head.unscored or head.failed_on_fallback or subject.marked)
        ]
        members = [s for s in scored if not (self._waivers and self._waivers.sets_apart(s.scenario_id))]
        return self._suite_test.rule(
            members, base=self.base is not BaseUse.NEVER, base_excuses=self.base is not BaseUse.UNPROVEN
        )

    def _planned(self, subject: Subject) -> int:
        return subject.num_runs or self.standard.policy.num_runs

    def _held_back(self, subject: Subject) -> Ruling:
        wants = Request(subject, "head", self._planned(subject), repeat=False)
        return Ruling(Status.UNSCORED, wants, subject.stored, remark="not run, since a `run_first` scenario blocks")

    def _rule(self, subjects: Sequence[Subject], *, suite_drifted: bool = False) -> dict[Subject, Ruling]:
        cache = self._rulings.setdefault((self.base, suite_drifted), {})
        for subject in subjects:
            known, samples = cache.get(subject), (subject.head, subject.base, subject.paired_head, subject.paired_base)
            if not (known and known[0] == samples):
                ruling = rule(subject, self.standard, self.base, suite_drifted=suite_drifted)
                ruling = self._waivers.review(subject, ruling, self.standard) if self._waivers else ruling
                cache[subject] = (samples, ruling)
        return {subject: cache[subject][1] for subject in subjects}

    def _worth_running(self, rulings: dict[Subject, Ruling], red: bool, rounds: int) -> list[Request]:
        open_rulings = [(ruling, ruling.wants) for ruling in rulings.values() if ruling.wants]
        if not red:
            return [wants for _, wants in open_rulings]
        needed = [wants for ruling, wants in open_rulings if ruling.status is not Status.SUSPECT]
        suspects = [(ruling, wants) for ruling, wants in open_rulings if ruling.status is Status.SUSPECT]
        extra = max(0, rounds - self.standard.policy.num_runs)  # what the suite's test gave to all
        # A repeat that could not be scored counts, or with the budget spent every suspect would be tried in turn.
        pursued = [
            (s, ruling) for s, ruling in rulings.items() if s.head.size + s.head.ended > self._planned(s) + extra
        ]
        pursued = [(s, ruling) for s, ruling in pursued if (ruling.reference.size or s.new) and not ruling.waived]
        if len(pursued) >= _PURSUED:
            suspects = [
                (ruling, wants)
                for ruling, wants in suspects
                if wants.subject.head.size > self._planned(wants.subject) + extra
            ]
        places = NAMED - sum(ruling.status.fails for _, ruling in pursued)
        return needed + [wants for _, wants in nlargest(places, suspects, key=lambda suspect: _alarm(*suspect))]


def _is_red(rulings: dict[Subject, Ruling]) -> bool:
    return any(ruling.status in FAILING and not (ruling.wants or ruling.waived) for ruling in rulings.values())


def _alarm(ruling: Ruling, wants: Request) -> tuple[int, float, int]:
    """Finish what was begun, then take the largest falls."""
    subject = wants.subject
    return subject.head.size + subject.base.size, ruling.fall.size if ruling.fall else 0, ruling.reference.size
