"""`agentci compare`"""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.baselines.building import baseline_of_run
from agentci_core.cli.options import config_options, load_settings
from agentci_core.cli.output import Reports, report_options
from agentci_core.cli.stores import find_run
from agentci_core.engine.compare import compare_with
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.run import Run
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import UNCHANGED, Status
from agentci_core.redaction import redact
from agentci_core.runs.log import whole
from agentci_core.support.files import cache_folder

_EXPLAINED = 10


@click.command("compare")
@click.argument("earlier", metavar="A")
@click.argument("later", metavar="B")
@click.option("--explain", is_flag=True, help="Have a judge say what changed; a plain diff if none is reachable.")
@report_options
@config_options
def command(
    earlier: str, later: str, explain: bool, config_file: Path | None, settings: Sequence[str], reports: Reports
) -> int:
    """Give the verdict on run B, with run A as its baseline. Each is an id, `last` or a file."""
    suite = load_settings(config_file, settings)
    reports.spare(suite, earlier, later)
    before: Run | None = whole(find_run(suite, earlier))
    assert before
    baseline, earlier_ids = baseline_of_run(before), [result.scenario_id for result in before.scenarios]
    before = before if explain else None  # frees it for the later run
    after = whole(find_run(suite, later))

    async def work() -> Run:
        run = await compare_with(baseline, earlier_ids, after)
        return await _explained(suite, before, run) if before else run

    run = run_until_interrupted(work())
    reports.write(run)
    return run.verdict.exit_code


async def _explained(suite: Suite, before: Run, run: Run) -> Run:
    from agentci_core.llm.budget import require_prices
    from agentci_core.llm.choice import choose_judges
    from agentci_core.scoring.judges.explain import explain

    earlier = {result.scenario_id: result for result in before.scenarios}
    changed = [r for r in run.scenarios if r.before and r.trials and r.status not in UNCHANGED]
    changed = sorted(changed, key=lambda result: list(Status).index(result.status))[:_EXPLAINED]
    judges = suite.config.judges
    require_prices(suite, [*await choose_judges(judges), *judges.fallbacks] if changed else [])
    ledger = Ledger(suite.config.budget_usd, suite.config.prices)
    cache = cache_folder(suite.root)
    async with open_models(ledger, concurrency=judges.concurrency, cache_folder=cache) as models:
        texts = await asyncio.gather(*(explain(suite, models, earlier[r.scenario_id], r) for r in changed))
    notes = [redact(f"What changed in {r.scenario_id}: {text}") for r, text in zip(changed, texts, strict=True)]
    return run.model_copy(update={"notes": [*run.notes, *notes], "usage": ledger.usage()})
