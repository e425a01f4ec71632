"""Plans the evaluation of a change: says which trials to run next, until no trial could alter the verdict.

The engine calls `Gate.next_trials`, runs what it returns, updates the scenarios' samples, and calls it again. Every
call works through the steps of `Gate.assess` from the top. The package's docstring explains the terms.
"""

from collections.abc import Sequence
from heapq import nlargest
from typing import TYPE_CHECKING

from agentci_core.gate.acceptances import PullRequestAcceptances
from agentci_core.gate.categories import SuiteAndCategories
from agentci_core.gate.cost_and_latency import KEYS, Rise, assess_rise
from agentci_core.gate.samples import Samples, ScenarioState, TrialRequest
from agentci_core.gate.scenario_rules import Assessment, BaseUse, assess_scenario, replay_settles
from agentci_core.gate.suite_rules import SuiteAssessment
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.config import Policy
from agentci_core.model.verdict import FAILING, Status

if TYPE_CHECKING:
    from agentci_core.model.acceptance import Blocked

MOST_CONFIRMED = 10
"""Once the verdict is red, suspects are repeated only until this many are confirmed, for the report to name."""
_MOST_REPEATED = 3 * MOST_CONFIRMED
"""Once the verdict is red, no further suspect is started after this many. In a broad drop, few can be confirmed."""
_MOST_FIRST_TRIALS = 5
"""Replay's saving buys each live scenario up to this many planned trials. Five see a drop to a half 97 times in 100."""


class Gate:
    """Assesses a change from the trials so far, and asks for more where they are needed.

    Its answers depend only on the scenarios' samples and on `base`. The rest of its state is a cache.
    """

    def __init__(
        self,
        scenarios: Sequence[ScenarioState],
        policy: Policy,
        base: BaseUse = BaseUse.NEVER,
        waivers: PullRequestAcceptances | None = None,
        *,
        live: bool = True,
        whole: bool = True,
        blocked: "Blocked | None" = None,
    ) -> None:
        """Divides the significance level among the scenarios that replay has not settled.

        `live` is false if the trials come from a stored run, so that no more can be had. `whole` is false for a
        filtered suite. `blocked` is what made earlier runs of this change red. That is retested thoroughly, unless it
        has been accepted, so that running the job again cannot turn it green by luck.
        """
        self.scenarios = scenarios
        self.base = base
        self.whole = whole
        """Whether the suite is complete, and not a filtered part of it."""
        for scenario in scenarios:
            scenario.replayed = scenario.replayed and replay_settles(scenario, policy)
        touched = sum(not scenario.replayed for scenario in scenarios)
        self.thresholds = Thresholds.for_suite(policy, max(1, touched), live=live)
        if live:
            _spend_the_saving(scenarios, policy)
        self._waivers = waivers
        self._suite_drop_accepted = bool(waivers and waivers.fall)
        if blocked:
            for scenario in scenarios:
                if not (waivers and scenario.scenario_id in waivers.scenarios):
                    scenario.blocked_before = blocked.scenarios.get(scenario.scenario_id)
        fell_before = bool(blocked and blocked.fall) and not self._suite_drop_accepted
        categories = blocked.categories if blocked and not self._suite_drop_accepted else ()
        self._suite_test = SuiteAndCategories(scenarios, self.thresholds, fell_before=fell_before, blocked=categories)
        self._focused = False
        self._cache: dict[tuple[BaseUse, bool], dict[ScenarioState, tuple[tuple[Samples, ...], Assessment]]] = {}

    def next_trials(self) -> list[TrialRequest]:
        """Returns the trials of the next round. An empty list means that the verdict is settled."""
        _, _, requests = self.assess()
        return requests or next((list(rise.wants) for rise in self.rises() if rise.wants), [])

    def rises(self) -> list[Rise]:
        """Compares cost and latency with the baseline. Their trials come last, once `assess` wants no more."""
        # A base that may have used the head's code must not excuse a cost. It can still confirm a latency.
        usable = {"cost_ratio": self.base is not BaseUse.UNPROVEN, "latency_ratio": True}
        base = self.base is not BaseUse.NEVER
        found = (assess_rise(key, self.scenarios, self.thresholds, base=base and usable[key]) for key in KEYS)
        return [rise for rise in found if rise]

    def assess(self) -> tuple[dict[ScenarioState, Assessment], SuiteAssessment, list[TrialRequest]]:
        """Assesses each scenario and the suite, and lists the trials that could alter the verdict or name its cause."""
        untested = SuiteAssessment(Status.PASSED)

        # 1. Settle the `run_first` scenarios. If one of them blocks, nothing else is run.
        if early := self._assess_run_first():
            assessments, requests = early
            return assessments, untested, requests

        # 2. Give every scenario its planned trials, before any is repeated.
        self._focus_on_suspects()
        assessments = self._assess_each(self.scenarios)
        if planned := [
            assessment.wants for assessment in assessments.values() if assessment.wants and not assessment.wants.repeat
        ]:
            return assessments, untested, planned

        # 3. Test the suite and its categories. After a clear drop, their trials go first: they serve every scenario.
        suite = self.test_suite(self.scenarios)
        if suite.wants and (suite.status is Status.REGRESSED or suite.urgent):
            return assessments, suite, suite.wants
        if suite.status is Status.DRIFTED:
            assessments = self._assess_each(self.scenarios, suite_drifted=True)
        suite_blocks = suite.status is Status.REGRESSED and not self._suite_drop_accepted
        scenario_blocks = _any_blocks(assessments)

        # 4. Repeat single scenarios that look worse. That is cheap, and one of them may settle the verdict.
        if requests := self._scenario_requests(assessments, red=suite_blocks or scenario_blocks, rounds=suite.rounds):
            return assessments, suite, requests
        if scenario_blocks:
            return assessments, suite, []

        # 5. No scenario blocks, so the verdict rests on the suite. Let its test go on, if it is undecided.
        if not suite_blocks:
            return assessments, suite, suite.wants

        # 6. The suite blocks. If no base commit ran beside it, check that the drop was not a passing outage.
        if self.base is not BaseUse.NEVER:
            return assessments, suite, []
        suite = self._suite_test.whole.rule_out_transient(suite)
        red = suite.status is Status.REGRESSED
        return assessments, suite, suite.wants or self._scenario_requests(assessments, red=red, rounds=suite.rounds)

    def _focus_on_suspects(self) -> None:
        """Once the first round is over, divides the exact test's level among the scenarios that could use it.

        Proof rests on later trials, so this choice adds no bias. `run_first` scenarios have used their own shares.
        """
        if self._focused or not self.thresholds.set_aside:
            return
        live = [scenario for scenario in self.scenarios if not (scenario.replayed or scenario.run_first)]
        if any(scenario.head.size < self._planned(scenario) and not scenario.head.ended for scenario in live):
            return
        suspects = {s for s in live if _can_drop_in_passes(s) and s.head.first(self._planned(s)).failures}
        for scenario in live:
            scenario.focus = len(live) / len(suspects) if scenario in suspects else 0
        self._focused = True
        self._cache.clear()

    def test_suite(self, scenarios: Sequence[ScenarioState]) -> SuiteAssessment:
        """Tests the given scenarios together, leaving out those that are unscored, marked as failing or accepted.

        Which are accepted is known before the first trial, so leaving them out does not bias the test.
        """
        members = [scenario for scenario in scenarios if self._counts_in_suite_test(scenario)]
        return self._suite_test.assess(
            members, base=self.base is not BaseUse.NEVER, base_excuses=self.base is not BaseUse.UNPROVEN
        )

    def _counts_in_suite_test(self, scenario: ScenarioState) -> bool:
        head = scenario.head
        if scenario.replayed or scenario.marked:
            return False
        if head.size < self._planned(scenario) or head.unscored or head.failed_on_fallback:
            return False
        return not (self._waivers and self._waivers.excluded_from_suite_test(scenario.scenario_id))

    def _planned(self, scenario: ScenarioState) -> int:
        return self.thresholds.planned(scenario)

    def _assess_run_first(self) -> tuple[dict[ScenarioState, Assessment], list[TrialRequest]] | None:
        """Holds back the rest of the suite while a `run_first` scenario is undecided or blocks. Else returns None."""
        first = self._assess_each([scenario for scenario in self.scenarios if scenario.run_first])
        if not first:
            return None
        others = [scenario for scenario in self.scenarios if not (scenario.run_first or scenario.replayed)]
        waiting = {s for s in others if s.head.size < self._planned(s) and not s.head.ended}
        if others and not waiting:
            return None
        red = self.thresholds.policy.fail_on != "never" and _any_blocks(first)
        requests = self._scenario_requests(first, red=red, rounds=0)
        if not (requests or red):
            return None
        started = self._assess_each([scenario for scenario in self.scenarios if scenario not in waiting])
        return {scenario: started.get(scenario) or self._held_back(scenario) for scenario in self.scenarios}, requests

    def _held_back(self, scenario: ScenarioState) -> Assessment:
        request = TrialRequest(scenario, "head", self._planned(scenario), repeat=False)
        return Assessment(
            Status.UNSCORED, request, scenario.stored, remark="not run, since a `run_first` scenario blocks"
        )

    def _assess_each(
        self, scenarios: Sequence[ScenarioState], *, suite_drifted: bool = False
    ) -> dict[ScenarioState, Assessment]:
        """Assesses each scenario by itself, reusing the last result where its samples have not changed."""
        cache = self._cache.setdefault((self.base, suite_drifted), {})
        for scenario in scenarios:
            samples = (scenario.head, scenario.base, scenario.paired_head, scenario.paired_base)
            cached = cache.get(scenario)
            if cached and cached[0] == samples:
                continue
            assessment = assess_scenario(scenario, self.thresholds, self.base, suite_drifted=suite_drifted)
            if self._waivers and not scenario.replayed:
                assessment = self._waivers.review(scenario, assessment, self.thresholds)
            cache[scenario] = (samples, assessment)
        return {scenario: cache[scenario][1] for scenario in scenarios}

    def _scenario_requests(
        self, assessments: dict[ScenarioState, Assessment], *, red: bool, rounds: int
    ) -> list[TrialRequest]:
        """Selects the scenarios' requests that are worth their cost.

        Until the verdict is `red`, all are. After that, repeating a suspect only improves the report, so just the
        worst few are repeated. `rounds` is how many trials of each scenario the suite test has used.
        """
        pending = [(assessment, assessment.wants) for assessment in assessments.values() if assessment.wants]
        if not red:
            return [request for _, request in pending]
        needed = [request for assessment, request in pending if assessment.status is not Status.SUSPECT]
        suspects = [(assessment, request) for assessment, request in pending if assessment.status is Status.SUSPECT]
        for_suite_test = max(0, rounds - self.thresholds.policy.num_runs)

        def own_repeats(scenario: ScenarioState) -> int:
            return scenario.head.size - self._planned(scenario) - for_suite_test

        # A repeat that could not be scored counts too. Otherwise, with the budget spent, every suspect would be tried.
        repeated = [
            assessment
            for scenario, assessment in assessments.items()
            if own_repeats(scenario) + scenario.head.ended > 0
            if (assessment.reference.size or scenario.new) and not assessment.waived
        ]
        if len(repeated) >= _MOST_REPEATED:
            suspects = [(assessment, request) for assessment, request in suspects if own_repeats(request.scenario) > 0]
        places = MOST_CONFIRMED - sum(assessment.status.fails for assessment in repeated)
        worst = nlargest(places, suspects, key=lambda suspect: _priority(*suspect))
        return needed + [request for _, request in worst]


def _spend_the_saving(scenarios: Sequence[ScenarioState], policy: Policy) -> None:
    """Divides the planned trials that replay saved among the touched scenarios, since one trial misses a partial drop.

    A scenario that failed in replay gets the most, whatever was saved.
    """
    most = min(_MOST_FIRST_TRIALS, policy.max_runs // 2)
    saved = sum(scenario.num_runs or policy.num_runs for scenario in scenarios if scenario.replayed)
    live = [scenario for scenario in scenarios if not (scenario.replayed or scenario.marked or scenario.unrecorded)]
    for scenario in live:
        # One failure of a critical scenario blocks, so more trials would make it stricter than its author asked.
        bought = 0 if scenario.critical else saved // len(live)
        asked = scenario.num_runs or policy.num_runs
        wanted = most if scenario.failed_in_replay else min(most, asked + bought)
        scenario.first_trials = wanted if wanted > asked else None


def _can_drop_in_passes(scenario: ScenarioState) -> bool:
    """Says whether its reference holds a pass, or is still to come from the base commit."""
    reference = scenario.stored or scenario.earlier
    return bool(reference.passes or not reference.size)


def _any_blocks(assessments: dict[ScenarioState, Assessment]) -> bool:
    """Says whether some scenario fails for certain: it needs no more trials, and nobody has accepted it."""
    return any(
        assessment.status in FAILING and not (assessment.wants or assessment.waived)
        for assessment in assessments.values()
    )


def _priority(assessment: Assessment, request: TrialRequest) -> tuple[int, float, int]:
    """Ranks a suspect by the trials already spent on it, then by its drop, then by the size of its reference."""
    scenario = request.scenario
    return (
        scenario.head.size + scenario.base.size,
        assessment.drop.size if assessment.drop else 0,
        assessment.reference.size,
    )
