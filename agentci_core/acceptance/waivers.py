"""Tells the gate about acceptances before it runs trials, so that it does not pay to prove what was accepted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from agentci_core.acceptance.blockers import definition
from agentci_core.acceptance.coverage import cover_scenario
from agentci_core.gate.samples import Request, Subject
from agentci_core.gate.scenario_rules import Ruling
from agentci_core.gate.thresholds import Standard
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.run import ScenarioInfo
from agentci_core.model.verdict import Status


@dataclass(frozen=True)
class Waivers:
    """A suite's acceptances, indexed for the gate."""

    scenarios: Mapping[str, Sequence[Acceptance]]
    """The acceptances of each scenario as it is now defined, oldest first."""
    fall: bool
    """Whether some fall of the whole suite was accepted."""

    @classmethod
    def of(cls, acceptances: Sequence[Acceptance], infos: Sequence[ScenarioInfo]) -> Self:
        """Indexes this suite's acceptances, and drops those of scenarios that have been edited since."""
        scenarios: dict[str, list[Acceptance]] = {}
        for acceptance in acceptances:
            for info in infos:
                if (seen := acceptance.seen.scenarios.get(info.scenario_id)) and seen.definition == definition(info):
                    scenarios.setdefault(info.scenario_id, []).append(acceptance)
        return cls(scenarios, any(acceptance.seen.fall is not None for acceptance in acceptances))

    def sets_apart(self, name: str) -> bool:
        """Checks whether the suite test leaves the scenario out.

        A scenario that was only a suspect stays in, so that an accepted fall cannot grow unnoticed.
        """
        return name in self.scenarios and any(each.seen.scenarios[name].proved for each in self.scenarios[name])

    def review(self, subject: Subject, ruling: Ruling, standard: Standard) -> Ruling:
        """Cancels the trials that a covered scenario wants, or adds trials to tell noise from a larger drop."""
        name, head = subject.scenario_id, subject.head
        pursued = ruling.status is Status.SUSPECT and ruling.wants
        if name not in self.scenarios or not (ruling.status.fails or pursued):
            return ruling
        cover = cover_scenario(self.scenarios[name], name, head, subject.measures, standard)
        if not cover.shortfall:
            return ruling._replace(wants=None, waived=True)
        if cover.unsure and not ruling.wants:
            return ruling._replace(wants=Request(subject, "head", min(2 * head.size, standard.policy.max_runs)))
        return ruling
