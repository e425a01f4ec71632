"""The one check of a scenario that is a project's own test. Users do not write it, so it is not in the registry."""

from typing import ClassVar, Literal

from agentci_core.model.scenario import TEST
from agentci_core.scoring.checks.base import Evidence, LocalCheck, Observation


class RunnersVerdict(LocalCheck):
    """Passes when the test runner says so. Its value is the score that the test reported, or else 1 or 0."""

    graded: ClassVar[bool] = True
    type: Literal["test"] = "test"
    name: str = TEST

    async def observe(self, evidence: Evidence) -> Observation:
        reported = evidence.answer.extra
        passed, score = reported["passed"], reported["score"]
        fact = "The test passed" if passed else reported["why"] or "The test failed"
        return Observation(float(passed) if score is None else score, fact, passed=passed)
