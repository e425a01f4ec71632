"""The standard of proof: how `significance_level` is shared out, and how many trials can meet it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agentci_core.gate.evidence import EPSILON, pass_evidence, score_evidence, wipe_out_chance
from agentci_core.gate.samples import Subject, Values
from agentci_core.model.config import Policy
from agentci_core.model.scenario import ANSWERED, PASS

# Evidence against one scenario grows fast with every trial, so it can do with the smaller share.
SCENARIO_SHARE = 0.47
# Of that, for one exact look at a scenario that never passed in max_runs. It proves 4 of 5 against 0 of 30, which the
# sequential test cannot, and is needless with a larger baseline.
_WIPE_OUT_SHARE = 3 / 7
_SMALL_BASELINE = 10
_USUAL_BASELINE = 5
_LARGEST_BASELINE = 50
_SHORTEST_HORIZON = 10


class Measure(NamedTuple):
    name: str
    graded: bool
    share: float
    """Of the scenario's level."""


class Tests(NamedTuple):
    """What is tested in one scenario."""

    measures: tuple[Measure, ...]
    provable_from: int
    """The fewest baseline trials against which a complete break of any one measure can be proved."""
    baseline_size: int
    """`min_samples`, or more in a suite so large that the usual five trials could prove nothing."""


def _measures(scores: Mapping[str, bool]) -> tuple[Measure, ...]:
    graded = [name for name, is_graded in scores.items() if is_graded]
    # Checks count on their own, or a second broken check would hide behind a first. A lone one is the pass itself.
    binary = [name for name in scores if name not in graded] if len(scores) > 1 else []
    groups = [([PASS], False, 0.4), (graded, True, 0.4), (binary, False, 0.2), ([ANSWERED], False, 0.02)]
    total = sum(share for names, _, share in groups if names)
    return tuple(Measure(name, kind, share / total / len(names)) for names, kind, share in groups for name in names)


@dataclass(frozen=True, eq=False)
class Standard:
    policy: Policy
    scenario_level: float
    """The chance of a false alarm that each scenario is allowed."""
    suite_level: float
    set_aside: int = 0
    """How many of a scenario's first trials only raise suspicion. Proof rests on those that follow them."""
    wipe_out_share: float = _WIPE_OUT_SHARE
    _tests: dict[tuple[tuple[str, bool], ...], Tests] = field(default_factory=dict, init=False)
    _adjusted: dict[tuple[int, bool], "Standard"] = field(default_factory=dict, init=False)

    @classmethod
    def for_suite(cls, policy: Policy, size: int, *, live: bool = True) -> "Standard":
        """The first round counts as proof only where as many later trials cannot be had: the run is not `live`, or
        `max_runs` leaves no room."""
        level = policy.baselines.significance_level
        set_aside = policy.num_runs if live and policy.max_runs >= 2 * policy.num_runs else 0
        return cls(policy, level * SCENARIO_SHARE / size, level * (1 - SCENARIO_SHARE), set_aside)

    def of(self, subject: Subject) -> "Standard":
        """This standard, adjusted to a scenario that sets its own `num_runs` or has a large baseline."""
        runs, large = subject.num_runs or self.policy.num_runs, subject.stored.size > _SMALL_BASELINE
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
        return drop > EPSILON and drop >= self.policy.baselines.min_effect - EPSILON

    def p_value(self, measure: Measure, before: Values, now: Values, horizon: int | None = None) -> float:
        """Valid whenever the gate stopped, and allows for the scenario's other measures but not for other scenarios."""
        last, later = (horizon or self.policy.max_runs) - self.set_aside, now[self.set_aside :]
        if self.policy.baselines.statistical_test == "auto":
            p_value = self.sequential_p_value(measure, before, now)
            wiped_out = len(later) == last and measure.name == PASS and not any(later)
            if wiped_out and self.wipe_out_share and len(before) <= _SMALL_BASELINE:
                return min(p_value, wipe_out_chance(int(sum(before)), len(before), last) / self.wipe_out_share)
            return p_value
        from agentci_core.gate.welch import welch_p_value

        looks = {last, max(self.policy.num_runs, (last + 1) // 2)}
        best = min((welch_p_value(before, later[:look]) for look in looks if look <= len(later)), default=1.0)
        return min(1.0, best * len(looks) / measure.share)

    def sequential_p_value(self, measure: Measure, before: Values, now: Values) -> float:
        evidence = (score_evidence if measure.graded else pass_evidence)(before, now[self.set_aside :])
        return 1 / max(1.0, evidence * measure.share * (1 - self.wipe_out_share))

    def tests(self, scores: Mapping[str, bool]) -> Tests:
        key = tuple(scores.items())
        if (tests := self._tests.get(key)) is None:
            measures = _measures(scores)
            needed, asked = self._provable_from(measures), self.policy.baselines.min_samples
            tests = self._tests[key] = Tests(
                measures, needed, max(needed, asked) if needed > _USUAL_BASELINE else asked
            )
        return tests

    def _provable_from(self, measures: tuple[Measure, ...]) -> int:
        # Under a tiny max_runs no affordable baseline would do; the gate then names that key as the fix.
        horizon = max(self.policy.max_runs, _SHORTEST_HORIZON)
        # Crashes are left out: they matter by themselves only where a scenario was failing already.
        for size in range(1, _LARGEST_BASELINE):
            broken = (self.p_value(measure, (1.0,) * size, (0.0,) * horizon, horizon) for measure in measures[:-1])
            if max(broken) <= self.scenario_level:
                return size
        return _LARGEST_BASELINE
