"""Declares what the gate needs to know about accepted regressions. The `acceptance` package implements it."""

from collections.abc import Container, Sequence
from typing import Protocol

from agentci_core.gate.samples import ScenarioState, TrialRequest
from agentci_core.gate.scenario_rules import Assessment
from agentci_core.gate.thresholds import Thresholds


class PullRequestAcceptances(Protocol):
    """What people have accepted on the pull request that is being evaluated."""

    @property
    def scenarios(self) -> Container[str]:
        """The ids of the scenarios that have an acceptance."""

    @property
    def fall(self) -> bool:
        """Whether a drop of the whole suite was accepted."""

    def excluded_from_suite_test(self, scenario_id: str, /) -> bool:
        """Says whether the suite test must leave the scenario out, because its own regression was accepted."""

    def review(self, scenario: ScenarioState, assessment: Assessment, thresholds: Thresholds, /) -> Assessment:
        """Marks the assessment as waived if the scenario is no worse than was accepted, or asks for trials to tell."""


class AcceptedOnMerge(Protocol):
    """What people accepted on the pull requests that were merged since the last baseline."""

    def concerns(self, scenario_id: str, /) -> bool:
        """Says whether an acceptance may lower the scenario's level, so that it needs a full pool of new trials."""

    def covers(
        self, scenario: ScenarioState, thresholds: Thresholds, /, *, as_suspect: bool = False
    ) -> bool | TrialRequest:
        """Says whether the scenario is no worse than was accepted, or asks for the trials that could tell.

        With `as_suspect`, an acceptance counts even if its report only listed the scenario as a suspect.
        """

    def covers_excuse(self, scenario_id: str, /) -> bool:
        """Says whether someone accepted that the scenario fails both with and without their change."""

    def covers_suite(self, scenarios: Sequence[ScenarioState], /) -> bool:
        """Says whether a drop of the whole suite was accepted, and the suite has dropped no further than that."""
