"""Plans the evaluation of a change: says which trials to run next, until no trial could alter the verdict.

The engine calls `Gate.next_trials`, runs what it returns, updates the scenarios' samples, and calls it again. Every
call works through the steps of `Gate.assess` from the top. The package's docstring explains the terms.
"""

from collections.abc import Sequence
from heapq import nlargest
from typing import TYPE_CHECKING

from agentci_core.gate.acceptances import PullRequestAcceptances
from agentci_core.gate.samples import Request, Samples, Subject
from agentci_core.gate.scenario_rules import BaseUse, Ruling, rule
from agentci_core.gate.suite_rules import SuiteRuling, SuiteTest
from agentci_core.gate.thresholds import Standard
from agentci_core.model.config import Policy
from agentci_core.model.verdict import FAILING, Status

if TYPE_CHECKING:
    from agentci_core.model.acceptance import Blocked

MOST_CONFIRMED = 10
"""Once the verdict is red, suspects are repeated only until this many are confirmed, for the report to name."""
_MOST_REPEATED = 3 * MOST_CONFIRMED
"""Once the verdict is red, no further suspect is started after this many. In a broad drop, few can be confirmed."""


class Gate:
    """Assesses a change from the trials so far, and asks for more where they are needed.

    Its answers depend only on the scenarios' samples and on `base`. The rest of its state is a cache.
    """

    def __init__(
        self,
        subjects: Sequence[Subject],
        policy: Policy,
        base: BaseUse = BaseUse.NEVER,
        waivers: PullRequestAcceptances | None = None,
        *,
        live: bool = True,
        whole: bool = True,
        blocked: "Blocked | None" = None,
    ) -> None:
        """Sets the thresholds for a suite of this size.

        `live` is false if the trials come from a stored run, so that no more can be had. `whole` is false for a
        filtered suite. `blocked` is what made earlier runs of this change red. That is retested thoroughly, unless it
        has been accepted, so that running the job again cannot turn it green by luck.
        """
        self.subjects = subjects
        self.base = base
        self.whole = whole
        self.standard = Standard.for_suite(policy, len(subjects), live=live)
        self._waivers = waivers
        self._suite_drop_accepted = bool(waivers and waivers.fall)
        if blocked:
            for subject in subjects:
                if not (waivers and subject.scenario_id in waivers.scenarios):
                    subject.blocked_before = blocked.scenarios.get(subject.scenario_id)
        fell_before = bool(blocked and blocked.fall) and not self._suite_drop_accepted
        self._suite_test = SuiteTest(self.standard, fell_before=fell_before)
        self._cache: dict[tuple[BaseUse, bool], dict[Subject, tuple[tuple[Samples, ...], Ruling]]] = {}

    def next_trials(self) -> list[Request]:
        """Returns the trials of the next round. An empty list means that the verdict is settled."""
        _, _, requests = self.assess()
        return requests

    def assess(self) -> tuple[dict[Subject, Ruling], SuiteRuling, list[Request]]:
        """Assesses each scenario and the suite, and lists the trials that could alter the verdict or name its cause."""
        untested = SuiteRuling(Status.PASSED)

        # 1. Settle the `run_first` scenarios. If one of them blocks, nothing else is run.
        if early := self._assess_run_first():
            rulings, requests = early
            return rulings, untested, requests

        # 2. Give every scenario its planned trials, before any is repeated.
        rulings = self._assess_each(self.subjects)
        if planned := [ruling.wants for ruling in rulings.values() if ruling.wants and not ruling.wants.repeat]:
            return rulings, untested, planned

        # 3. Test the suite. If it has clearly dropped, its trials go first: they serve every scenario at once.
        suite = self.test_suite(self.subjects)
        if suite.wants and (suite.status is Status.REGRESSED or suite.urgent):
            return rulings, suite, suite.wants
        if suite.status is Status.DRIFTED:
            rulings = self._assess_each(self.subjects, suite_drifted=True)
        suite_blocks = suite.status is Status.REGRESSED and not self._suite_drop_accepted
        scenario_blocks = _any_blocks(rulings)

        # 4. Repeat single scenarios that look worse. That is cheap, and one of them may settle the verdict.
        if requests := self._scenario_requests(rulings, red=suite_blocks or scenario_blocks, rounds=suite.rounds):
            return rulings, suite, requests
        if scenario_blocks:
            return rulings, suite, []

        # 5. No scenario blocks, so the verdict rests on the suite. Let its test go on, if it is undecided.
        if not suite_blocks:
            return rulings, suite, suite.wants

        # 6. The suite blocks. If no base commit ran beside it, check that the drop was not a passing outage.
        if self.base is not BaseUse.NEVER:
            return rulings, suite, []
        suite = self._suite_test.rule_out_transient(suite)
        red = suite.status is Status.REGRESSED
        return rulings, suite, suite.wants or self._scenario_requests(rulings, red=red, rounds=suite.rounds)

    def test_suite(self, subjects: Sequence[Subject]) -> SuiteRuling:
        """Tests the given scenarios together, leaving out those that are unscored, marked as failing or accepted.

        Which are accepted is known before the first trial, so leaving them out does not bias the test.
        """
        members = [subject for subject in subjects if self._counts_in_suite_test(subject)]
        return self._suite_test.assess(
            members, base=self.base is not BaseUse.NEVER, base_excuses=self.base is not BaseUse.UNPROVEN
        )

    def _counts_in_suite_test(self, subject: Subject) -> bool:
        head = subject.head
        if head.size < self._planned(subject) or head.unscored or head.failed_on_fallback or subject.marked:
            return False
        return not (self._waivers and self._waivers.sets_apart(subject.scenario_id))

    def _planned(self, subject: Subject) -> int:
        """Returns how many trials the scenario gets whatever their results."""
        return subject.num_runs or self.standard.policy.num_runs

    def _assess_run_first(self) -> tuple[dict[Subject, Ruling], list[Request]] | None:
        """Holds back the rest of the suite while a `run_first` scenario is undecided or blocks. Else returns None."""
        first = self._assess_each([subject for subject in self.subjects if subject.run_first])
        others = (subject for subject in self.subjects if not subject.run_first)
        if not first or any(subject.head or subject.head.ended for subject in others):
            return None
        red = self.standard.policy.fail_on != "never" and _any_blocks(first)
        requests = self._scenario_requests(first, red=red, rounds=0)
        if not (requests or red):
            return None
        return {subject: first.get(subject) or self._held_back(subject) for subject in self.subjects}, requests

    def _held_back(self, subject: Subject) -> Ruling:
        request = Request(subject, "head", self._planned(subject), repeat=False)
        return Ruling(Status.UNSCORED, request, subject.stored, remark="not run, since a `run_first` scenario blocks")

    def _assess_each(self, subjects: Sequence[Subject], *, suite_drifted: bool = False) -> dict[Subject, Ruling]:
        """Assesses each scenario by itself, reusing the last result where its samples have not changed."""
        cache = self._cache.setdefault((self.base, suite_drifted), {})
        for subject in subjects:
            samples = (subject.head, subject.base, subject.paired_head, subject.paired_base)
            cached = cache.get(subject)
            if cached and cached[0] == samples:
                continue
            ruling = rule(subject, self.standard, self.base, suite_drifted=suite_drifted)
            if self._waivers:
                ruling = self._waivers.review(subject, ruling, self.standard)
            cache[subject] = (samples, ruling)
        return {subject: cache[subject][1] for subject in subjects}

    def _scenario_requests(self, rulings: dict[Subject, Ruling], *, red: bool, rounds: int) -> list[Request]:
        """Selects the scenarios' requests that are worth their cost.

        Until the verdict is `red`, all are. After that, repeating a suspect only improves the report, so just the
        worst few are repeated. `rounds` is how many trials of each scenario the suite test has used.
        """
        pending = [(ruling, ruling.wants) for ruling in rulings.values() if ruling.wants]
        if not red:
            return [request for _, request in pending]
        needed = [request for ruling, request in pending if ruling.status is not Status.SUSPECT]
        suspects = [(ruling, request) for ruling, request in pending if ruling.status is Status.SUSPECT]
        for_suite_test = max(0, rounds - self.standard.policy.num_runs)

        def own_repeats(subject: Subject) -> int:
            return subject.head.size - self._planned(subject) - for_suite_test

        # A repeat that could not be scored counts too. Otherwise, with the budget spent, every suspect would be tried.
        repeated = [
            ruling
            for subject, ruling in rulings.items()
            if own_repeats(subject) + subject.head.ended > 0
            if (ruling.reference.size or subject.new) and not ruling.waived
        ]
        if len(repeated) >= _MOST_REPEATED:
            suspects = [(ruling, request) for ruling, request in suspects if own_repeats(request.subject) > 0]
        places = MOST_CONFIRMED - sum(ruling.status.fails for ruling in repeated)
        worst = nlargest(places, suspects, key=lambda suspect: _priority(*suspect))
        return needed + [request for _, request in worst]


def _any_blocks(rulings: dict[Subject, Ruling]) -> bool:
    """Says whether some scenario fails for certain: it needs no more trials, and nobody has accepted it."""
    return any(ruling.status in FAILING and not (ruling.wants or ruling.waived) for ruling in rulings.values())


def _priority(ruling: Ruling, request: Request) -> tuple[int, float, int]:
    """Ranks a suspect by the trials already spent on it, then by its drop, then by the size of its reference."""
    subject = request.subject
    return subject.head.size + subject.base.size, ruling.fall.size if ruling.fall else 0, ruling.reference.size
