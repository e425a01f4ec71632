import pytest

from agentci_core.agents.functions import open_functions
from agentci_core.model.trial import Answer
from agentci_core.scoring.checks.run import score_checks
from tests.helpers.loading import loader  # noqa: F401


@pytest.fixture
def score(loader):  # noqa: F811
    """Loads one check as a user would write it, and scores one answer with it."""

    async def score(check, output="", *, scenario=None, config=None, **answer):
        suite = loader.suite({"input": "Hi", "checks": [check] if check else []} | (scenario or {}), **config or {})
        async with open_functions(suite) as functions:
            [result] = await score_checks(
                suite.cases[0].scenario,
                Answer(output=output, **answer),
                functions=functions,
                min_score=suite.config.baselines.min_score,
            )
        return result

    return score
