"""A score says whether the budget is why it has no value."""

import pytest

from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.scoring.judges.checks import EmbeddingSimilarity
from agentci_core.scoring.judges.judging import start_judging
from tests.scoring.judges.helpers import DOWN, check, scenario, score, suite_with


@pytest.mark.parametrize(("budget_usd", "over_budget"), [(1e-12, True), (None, False)])
async def test_only_a_score_that_the_budget_prevented_is_marked(fake_model, budget_usd, over_budget):
    fake_model.replies(DOWN)
    case = scenario(checks=[check(EmbeddingSimilarity, value="Refunded.")], rubric="Is polite.")

    async with open_models(Ledger(budget_usd), concurrency=None, cache_folder=None) as models:
        scores = await score(await start_judging(suite_with(models=["gpt-4o-mini"]), models), case)

    assert [(each.value, each.over_budget) for each in scores] == [(None, over_budget)] * 2
