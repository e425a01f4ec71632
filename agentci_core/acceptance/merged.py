"""Decides how far the acceptances of merged pull requests lower the default branch's accepted level."""

from collections.abc import Sequence

from agentci_core.acceptance.blockers import MEAN_SCORE, PASS_RATE
from agentci_core.acceptance.coverage import cover_fall, cover_scenario
from agentci_core.acceptance.waivers import Waivers
from agentci_core.gate.samples import ScenarioState, TrialRequest, mean
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.acceptance import Acceptance, MeanChange
from agentci_core.model.run import ScenarioInfo
from agentci_core.model.scenario import PASS


class MergedAcceptances:
    """Answers the gate's questions while a baseline is recorded, and remembers which acceptance covered what."""

    def __init__(self, acceptances: Sequence[Acceptance], infos: Sequence[ScenarioInfo]) -> None:
        """Takes this suite's acceptances, oldest first."""
        self._waivers = Waivers.of(acceptances, infos)
        self._falls = [each for each in acceptances if each.seen.fall is not None]
        self._excused = {name: each for each in acceptances for name in each.seen.excused}
        self._of_suite: Acceptance | None = None
        self._of_scenario: dict[str, Acceptance] = {}

    def concerns(self, name: str) -> bool:
        """Checks whether the scenario's level may be lowered, so that it needs a full pool of new trials."""
        return bool(self._falls) or name in self._waivers.scenarios or name in self._excused

    def covering(self, name: str) -> Acceptance | None:
        """Returns the acceptance that an earlier call found to cover the scenario."""
        return self._of_scenario.get(name) or self._of_suite

    def covers(
        self, scenario: ScenarioState, thresholds: Thresholds, *, as_suspect: bool = False
    ) -> bool | TrialRequest:
        """Checks whether the scenario is no worse than was accepted, or asks for the trials that could tell.

        A scenario that was only a suspect is covered only with `as_suspect`, when its suite's fall is covered too.
        """
        name, head, thresholds = scenario.scenario_id, scenario.head, thresholds.of(scenario)
        if name not in self._waivers.scenarios or not (as_suspect or self._waivers.excluded_from_suite_test(name)):
            return False
        cover = cover_scenario(self._waivers.scenarios[name], name, head, scenario.measures, thresholds)
        if not cover.shortfall:
            self._of_scenario[name] = cover.acceptance
            return True
        return TrialRequest(scenario, "head", min(2 * head.size, thresholds.policy.max_runs)) if cover.unsure else False

    def covers_excuse(self, name: str) -> bool:
        """Checks whether someone accepted that the scenario fails both with and without their change."""
        if name in self._excused:
            self._of_scenario[name] = self._excused[name]
        return name in self._excused

    def covers_suite(self, scenarios: Sequence[ScenarioState]) -> bool:
        """Checks whether a fall of the whole suite was accepted, and the suite has not fallen further."""
        if not (self._falls and scenarios):
            return False
        sizes = {
            PASS_RATE: [mean(s.head.measures[PASS]) - mean(s.stored.measures[PASS]) for s in scenarios],
            MEAN_SCORE: [mean(s.head.scores) - mean(s.stored.scores) for s in scenarios if s.graded],
        }
        changes = {name: MeanChange(size=mean(each), noise=0) for name, each in sizes.items() if each}
        self._of_suite = next((each for each in reversed(self._falls) if not cover_fall(each, changes).shortfall), None)
        return self._of_suite is not None
