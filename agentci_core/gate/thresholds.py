"""Divides `significance_level` among the gate's tests, and works out how many trials can meet each share."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agentci_core.gate.evidence import EPSILON, pass_evidence, score_evidence, wipe_out_chance
from agentci_core.gate.samples import ScenarioState, Values
from agentci_core.model.config import Policy
from agentci_core.model.scenario import ANSWERED, PASS

# Single scenarios get the smaller share of the level, since the evidence against one grows fast with every trial.
SCENARIO_SHARE = 0.47
# Part of that goes to one exact test, for a scenario that never passed in max_runs trials. It can prove 0 of 30 worse
# than 4 of 5, which the sequential test cannot. A larger baseline does not need it.
_WIPE_OUT_SHARE = 3 / 7
_SMALL_BASELINE = 10
_USUAL_BASELINE = 5
_LARGEST_BASELINE = 50
_SHORTEST_HORIZON = 10


class TestedMeasure(NamedTuple):
    """One of a scenario's values that is tested for a drop: its passing, its answering, or one check's score."""

    name: str
    graded: bool
    share: float
    """Its share of the scenario's significance level."""


class ScenarioTests(NamedTuple):
    """What is tested in one scenario."""

    measures: tuple[TestedMeasure, ...]
    provable_from: int
    """The fewest baseline trials against which a complete break of any one measure can be proved."""
    baseline_size: int
    """`min_samples`, or more in a suite so large that the usual five trials could prove nothing."""


def _measures(scores: Mapping[str, bool]) -> tuple[TestedMeasure, ...]:
    """Lists the measures to test, and divides the scenario's significance level among them."""
    graded = [name for name, is_graded in scores.items() if is_graded]
    # Checks count on their own, or a second broken check would hide behind a first. A lone one is the pass itself.
    binary = [name for name in scores if name not in graded] if len(scores) > 1 else []
    groups = [([PASS], False, 0.4), (graded, True, 0.4), (binary, False, 0.2), ([ANSWERED], False, 0.02)]
    total = sum(share for names, _, share in groups if names)
    return tuple(
        TestedMeasure(name, kind, share / total / len(names)) for names, kind, share in groups for name in names
    )


@dataclass(frozen=True, eq=False)
class Thresholds:
    """The significance levels of one run, and the p-values that are compared with them."""

    policy: Policy
    scenario_level: float
    """The chance of a false alarm that each scenario is allowed."""
    suite_level: float
    """The chance of a false alarm that the suite test is allowed."""
    set_aside: int = 0
    """How many of a scenario's first trials only raise suspicion. Proof rests on the trials that follow them."""
    wipe_out_share: float = _WIPE_OUT_SHARE
    """The share of a scenario's level that goes to the exact test for no pass at all."""
    _tests: dict[tuple[tuple[str, bool], ...], ScenarioTests] = field(default_factory=dict, init=False)
    _adjusted: dict[tuple[int, bool], "Thresholds"] = field(default_factory=dict, init=False)

    @classmethod
    def for_suite(cls, policy: Policy, size: int, *, live: bool = True) -> "Thresholds":
        """Divides the significance level between the suite test and `size` scenarios (Bonferroni).

        The first round is set aside, unless as many later trials cannot be had: when the run is not `live`, or when
        `max_runs` leaves no room.
        """
        level = policy.baselines.significance_level
        set_aside = policy.num_runs if live and policy.max_runs >= 2 * policy.num_runs else 0
        return cls(policy, level * SCENARIO_SHARE / size, level * (1 - SCENARIO_SHARE), set_aside)

    def planned(self, scenario: ScenarioState) -> int:
        """Returns how many trials the scenario gets whatever their results."""
        return scenario.first_trials or scenario.num_runs or self.policy.num_runs

    def of(self, scenario: ScenarioState) -> "Thresholds":
        """Adjusts these thresholds to a scenario that has its own number of planned trials, or a large baseline."""
        runs, large = self.planned(scenario), scenario.stored.size > _SMALL_BASELINE
        if runs == self.policy.num_runs and not (large and self.set_aside):
            return self
        if (runs, large) not in self._adjusted:
            most = self.policy.max_runs if runs == self.policy.num_runs else max(self.policy.max_runs, 2 * runs)
            self._adjusted[runs, large] = replace(
                self,
                policy=self.policy.model_copy(update={"num_runs": runs, "max_runs": most}),
                set_aside=runs if self.set_aside else 0,
                wipe_out_share=0 if large else self.wipe_out_share,
            )
        return self._adjusted[runs, large]

    def matters(self, drop: float) -> bool:
        """Says whether a drop is at least `min_effect`."""
        return drop > EPSILON and drop >= self.policy.baselines.min_effect - EPSILON

    def p_value(self, measure: TestedMeasure, before: Values, now: Values, horizon: int | None = None) -> float:
        """Returns the p-value of a drop in one measure, by the configured test.

        It is valid whenever the gate stopped. It is corrected for the scenario's other measures, but not for other
        scenarios. `horizon` is the most trials that could be run, by default `max_runs`.
        """
        last, later = (horizon or self.policy.max_runs) - self.set_aside, now[self.set_aside :]
        if self.policy.baselines.statistical_test == "auto":
            p_value = self.sequential_p_value(measure, before, now)
            wiped_out = len(later) == last and measure.name == PASS and not any(later)
            if wiped_out and self.wipe_out_share and len(before) <= _SMALL_BASELINE:
                return min(p_value, wipe_out_chance(int(sum(before)), len(before), last) / self.wipe_out_share)
            return p_value
        from agentci_core.gate.welch import welch_p_value

        stages = {last, max(self.policy.num_runs, (last + 1) // 2)}
        best = min((welch_p_value(before, later[:size]) for size in stages if size <= len(later)), default=1.0)
        return min(1.0, best * len(stages) / measure.share)

    def sequential_p_value(self, measure: TestedMeasure, before: Values, now: Values) -> float:
        """Returns the p-value from the e-process alone, corrected for the measure's share."""
        evidence = (score_evidence if measure.graded else pass_evidence)(before, now[self.set_aside :])
        return 1 / max(1.0, evidence * measure.share * (1 - self.wipe_out_share))

    def tests(self, scores: Mapping[str, bool]) -> ScenarioTests:
        """Returns what is tested in a scenario with these scores, and how large a baseline that needs."""
        key = tuple(scores.items())
        if (tests := self._tests.get(key)) is None:
            measures = _measures(scores)
            needed, asked = self._provable_from(measures), self.policy.baselines.min_samples
            tests = self._tests[key] = ScenarioTests(
                measures, needed, max(needed, asked) if needed > _USUAL_BASELINE else asked
            )
        return tests

    def _provable_from(self, measures: tuple[TestedMeasure, ...]) -> int:
        """Finds the smallest baseline of all passes against which a complete break of any measure can be proved."""
        # Under a tiny max_runs no affordable baseline would do; the gate then names that key as the fix.
        horizon = max(self.policy.max_runs, _SHORTEST_HORIZON)
        # Crashes are left out: they matter by themselves only where a scenario was failing already.
        for size in range(1, _LARGEST_BASELINE):
            broken = (self.p_value(measure, (1.0,) * size, (0.0,) * horizon, horizon) for measure in measures[:-1])
            if max(broken) <= self.scenario_level:
                return size
        return _LARGEST_BASELINE
