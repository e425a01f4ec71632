"""Plans the trials of one scheduled run, which asks whether there is new drift and whether old drift has ended."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from math import sqrt
from statistics import pstdev

from agentci_core.drift import suite_test
from agentci_core.drift.reference import WatchState, raise_reference, reference_size
from agentci_core.drift.suite_test import DropSearch, ScenarioSides
from agentci_core.gate.planner import MOST_CONFIRMED
from agentci_core.gate.samples import Samples, ScenarioState, TrialRequest, mean
from agentci_core.gate.scenario_rules import Assessment, BaseUse, assess_scenario
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.drift import Moment, ScenarioDrift
from agentci_core.model.scenario import ANSWERED
from agentci_core.model.verdict import Status

_RECOVERY_TRIALS = 15
"""How many fresh trials must show that a scenario has recovered."""
_WHILE_DRIFTED = 3
"""While the suite's drift stands, each run repeats only this many suspects."""
_LATELY = 3
"""Suspects are ranked by today's trials with this many from earlier runs."""
_DOUBT_LEVEL = 0.02
"""Trials whose drop has a p-value up to this do not join the reference."""


class DriftPlanner:
    """Asks for trials until the run is settled. After that, its public fields say what the run found."""

    def __init__(
        self, scenarios: Sequence[ScenarioState], state: WatchState, thresholds: Thresholds, now: Moment
    ) -> None:
        """Compares each scenario with its reference, after raising that where it has been proved too low.

        The scenarios come with the baseline's trials in `stored`, and the state has been aligned with them.
        """
        self.state = raise_reference(state, scenarios, thresholds, now)
        self.scenarios = [replace(s, stored=self.state.tracks[s.scenario_id].reference) for s in scenarios]
        self.thresholds, self.now = thresholds, now
        alarm = self.state.history.alarm
        self._suite_drift = alarm.suite if alarm else None
        self._drifts = alarm.scenarios if alarm else {}
        policy = thresholds.policy
        self._lenient = thresholds
        if policy.fail_on == "absolute":
            lenient = policy.model_copy(update={"fail_on": "regression"})
            self._lenient = Thresholds(lenient, thresholds.scenario_level, thresholds.suite_level)
        self._passing_baselines = {
            own: given.stored
            for own, given in zip(self.scenarios, scenarios, strict=True)
            if own.stored.failures and given.stored.size and not given.stored.failures
            if not self.state.tracks[own.scenario_id].accepted
        }
        """The baseline's trials, where they all pass and the reference is flaky. They can prove a break that it cannot.
        """
        self._assessed: dict[ScenarioState, tuple[Samples, Assessment]] = {}
        self._tested: dict[tuple[ScenarioState, ...], DropSearch] = {}

        self.assessments: dict[ScenarioState, Assessment] = {}
        self.members: list[ScenarioState] = []
        """The scenarios that the suite test covers."""
        self.search = DropSearch([], policy.num_runs)
        self.recovered: set[ScenarioState] = set()
        self.suite_recovered = False
        self.planned = dict.fromkeys(self.scenarios, policy.num_runs)
        """How many of each scenario's trials were asked for whatever their results."""
        self.growing: list[ScenarioState] = []
        """The scenarios whose planned trials join the reference."""

    @property
    def complete(self) -> bool:
        """Whether the panel scored every trial. Only such a run may show a recovery or add to the history."""
        return not any(scenario.head.unscored or scenario.head.stand_in for scenario in self.scenarios)

    @property
    def named(self) -> list[ScenarioState]:
        """The scenarios whose drift this run has proved."""
        return [scenario for scenario, assessment in self.assessments.items() if assessment.status is Status.REGRESSED]

    def next_trials(self) -> list[TrialRequest]:
        """Asks for the planned trials, then for those that settle scenarios or the suite, then for more reference."""
        self.recovered, self.suite_recovered, self.growing = set(), False, []
        standing = {s: drift for s in self.scenarios if (drift := self._drifts.get(s.scenario_id)) and not drift.lost}
        self.assessments = {scenario: self._assess(scenario) for scenario in self.scenarios if scenario not in standing}
        runs = self.thresholds.policy.num_runs
        if wants := [
            TrialRequest(s, "head", runs, repeat=False) for s in self.scenarios if not (s.head or s.head.ended)
        ]:
            return wants

        wants = self._recovering(standing) if self.complete else []
        self.members = [
            scenario
            for scenario, assessment in self.assessments.items()
            if scenario.stored.size and assessment.status is not Status.REGRESSED
            if not (scenario.head.unscored or scenario.head.stand_in)
        ]
        broad = self._test_suite()
        # Single scenarios go first: they are cheap, and they may be all that is wrong with the suite.
        return (wants + self._suspects()) or broad or self._grow()

    def _assess(self, scenario: ScenarioState) -> Assessment:
        """Assesses one scenario with the gate's rules against its reference, and caches the result."""
        if (known := self._assessed.get(scenario)) and known[0] is scenario.head:
            return known[1]
        # `critical` and `absolute` fail a run at once, but only more trials can say whether that is drift.
        strict = scenario.critical or self._lenient is not self.thresholds
        assessment = self._assess_for_drift(replace(scenario, critical=False) if strict else scenario)
        baseline = self._passing_baselines.get(scenario)
        if baseline and assessment.status is not Status.REGRESSED and not scenario.head.passes:
            other = self._assess_for_drift(replace(scenario, critical=False, stored=baseline))
            if other.status is Status.REGRESSED:
                assessment = other
            else:
                assessment = assessment._replace(wants=assessment.wants or other.wants)
        if assessment.status is Status.UNSCORED and assessment.drop and self._lacks_reference(scenario):
            assessment = assessment._replace(status=Status.SUSPECT, remark="")
        if strict and assessment.status is not Status.REGRESSED:
            other = assess_scenario(scenario, self.thresholds, BaseUse.NEVER)
            assessment = other._replace(wants=other.wants or assessment.wants)
        if assessment.wants:  # the engine knows this scenario, and not its copies
            assessment = assessment._replace(wants=assessment.wants._replace(scenario=scenario))
        self._assessed[scenario] = scenario.head, assessment
        return assessment

    def _assess_for_drift(self, scenario: ScenarioState) -> Assessment:
        """Assesses the scenario as if `fail_on` were `regression`, since only a proved drop is drift."""
        return assess_scenario(scenario, self._lenient, BaseUse.NEVER)

    def _lacks_reference(self, scenario: ScenarioState) -> bool:
        """Says whether the scenario has no reference yet, or only the few trials on which its level was accepted."""
        track = self.state.tracks[scenario.scenario_id]
        return not scenario.stored.size or (track.accepted and scenario.stored.size < self._step)

    @property
    def _step(self) -> int:
        """How many trials one run may add to a scenario's reference."""
        return max(self.thresholds.policy.num_runs, self.thresholds.policy.baselines.min_samples)

    def _recovering(self, standing: dict[ScenarioState, ScenarioDrift]) -> list[TrialRequest]:
        """Marks the drifted scenarios that are back at their reference, and repeats those that may be."""
        wants, total = [], max(min(_RECOVERY_TRIALS, self.thresholds.policy.max_runs), self.thresholds.policy.num_runs)
        for scenario, drift in standing.items():
            before, now = scenario.stored.measures[drift.measure], scenario.head.measures[drift.measure]
            noise = pstdev(before) * sqrt(1 / len(before) + 1 / total)
            allowed = min(drift.size / 2, max(self.thresholds.policy.baselines.min_effect, noise))
            drop = mean(before) - mean(now)
            if len(now) < total and drop <= drift.size / 2:
                wants.append(TrialRequest(scenario, "head", min(2 * len(now), total)))
            elif len(now) >= total and drop <= allowed:
                self.recovered.add(scenario)
        return wants

    def _test_suite(self) -> list[TrialRequest]:
        """Tests whether the suite's drift has ended, if it has one, and then whether there is a new one."""
        tracks = self.state.tracks
        if drift := self._suite_drift:
            as_then = [s for s in self.members if tracks[s.scenario_id].since <= drift.number]
            wants, self.suite_recovered = suite_test.check_recovery(
                drift, as_then if self.complete else [], self.thresholds
            )
            if not self.suite_recovered:
                self.search = DropSearch([], self.thresholds.policy.num_runs)
                return wants
        key = tuple(self.members)
        known = self._tested.get(key)  # a scenario's first trials never change
        if known is None or (known.wants and all(each.scenario.head.size >= each.total for each in known.wants)):
            recent = {s: Samples() if drift else tracks[s.scenario_id].recent for s in self.members}
            known = self._tested[key] = suite_test.find_drop(recent, self.state.comparable_runs(), self.thresholds)
        self.search = known
        return [each for each in known.wants if each.scenario.head.size < each.total]

    def _suspects(self) -> list[TrialRequest]:
        """Selects the scenarios' requests that are worth their cost."""
        wants = {scenario: assessment.wants for scenario, assessment in self.assessments.items() if assessment.wants}
        still_down = self._suite_drift is not None and not self.suite_recovered
        if not (still_down or self.search.proof or len(self.named) >= MOST_CONFIRMED):
            return list(wants.values())
        # The verdict is settled, so only the worst are worth naming.
        compared = [scenario for scenario in self.assessments if scenario.stored.size and scenario.head.size]
        worst = set(nlargest(_WHILE_DRIFTED if still_down else MOST_CONFIRMED, compared, key=self._recent_drop))
        return [each for s, each in wants.items() if s in worst or s.critical or not s.stored.size]

    def _recent_drop(self, scenario: ScenarioState) -> float:
        """Returns the scenario's largest drop in any measure, over its last few trials."""
        recent = self.state.tracks[scenario.scenario_id].recent
        late = suite_test.with_window(scenario, recent, _LATELY, self.thresholds.policy.num_runs).now
        return max(mean(column) - mean(late.measures[name]) for name, column in scenario.stored.measures.items())

    def _grow(self) -> list[TrialRequest]:
        """Asks for trials to enlarge small references, and chooses which may join.

        Only a few are added in each run, to spread the cost. Trials that look worse never join, since they would hide a
        drift.
        """
        if not (self.complete and any(any(s.head.measures[ANSWERED]) for s in self.scenarios)):
            return []
        wanted = {s: reference_size(s, len(self.scenarios), self.thresholds) - s.stored.size for s in self.assessments}
        thin = [
            s
            for s, assessment in self.assessments.items()
            if self._lacks_reference(s) and assessment.status is not Status.REGRESSED
        ]
        calm = not (self._suite_drift or self.search.low)
        unsuspected = (s for s in self.members if calm and not _is_doubted(self.assessments[s]))
        short = [s for s in unsuspected if wanted[s] > 0 and not self._lacks_reference(s)]
        runs, tracks = self.thresholds.policy.num_runs, self.state.tracks
        lately = [suite_test.with_window(s, tracks[s.scenario_id].recent, suite_test.RECENT, runs) for s in short]
        short = [] if suite_test.looks_worse(lately, self.thresholds) else short
        for scenario in thin + short:
            self.planned[scenario] = max(runs, min(self._step, wanted[scenario]))
        if wants := [TrialRequest(s, "head", total, False) for s, total in self.planned.items() if s.head.size < total]:
            return wants
        sides = [ScenarioSides(s, s.stored, s.head.first(self.planned[s])) for s in short]
        self.growing = thin + ([] if suite_test.looks_worse(sides, self.thresholds) else short)
        return []


def _is_doubted(assessment: Assessment) -> bool:
    """Says whether the drop is too nearly proved for the trials to join the reference.

    A mere suspect's trials do join: most suspects have a lucky reference, which only more trials can correct.
    """
    return assessment.drop is not None and assessment.drop.p_value <= _DOUBT_LEVEL
