"""Has a judge describe how the answers changed between two runs, for `agentci compare --explain`."""

import asyncio

from agentci_core.llm.budget import require_prices
from agentci_core.llm.choice import choose_judges
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.run import Run
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import UNCHANGED, Status
from agentci_core.redaction import redact
from agentci_core.scoring.judges.explain import explain
from agentci_core.support.files import cache_folder

_MAX_EXPLAINED = 10


async def with_explanations(suite: Suite, before: Run, run: Run) -> Run:
    """Adds a note to `run` for each of its worst changed scenarios, and the cost of asking for the notes."""
    earlier = {result.scenario_id: result for result in before.scenarios}
    changed = [r for r in run.scenarios if r.before and r.trials and r.status not in UNCHANGED]
    changed = sorted(changed, key=lambda result: list(Status).index(result.status))[:_MAX_EXPLAINED]
    judges = suite.config.judges
    require_prices(suite, [*await choose_judges(judges), *judges.fallbacks] if changed else [])
    ledger = Ledger(suite.config.budget_usd, suite.config.prices)
    cache = cache_folder(suite.root)
    async with open_models(ledger, concurrency=judges.concurrency, cache_folder=cache) as models:
        texts = await asyncio.gather(*(explain(suite, models, earlier[r.scenario_id], r) for r in changed))
    notes = [redact(f"What changed in {r.scenario_id}: {text}") for r, text in zip(changed, texts, strict=True)]
    return run.model_copy(update={"notes": [*run.notes, *notes], "usage": ledger.usage()})
