"""`agentci calibrate`."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import click

from agentci_core.cli.labels import read_items
from agentci_core.cli.options import config_options
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.llm.budget import require_prices
from agentci_core.llm.choice import NO_JUDGE, choose_judges
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.scenario import Criterion, Rubric
from agentci_core.model.suite import Suite
from agentci_core.redaction import redact
from agentci_core.scoring.calibration.calibrate import calibrate
from agentci_core.scoring.calibration.examples import MARKS_FILE
from agentci_core.scoring.calibration.readings import Item, judge_live
from agentci_core.scoring.calibration.text import describe
from agentci_core.scoring.judges.judge import seat
from agentci_core.suite.load import load_config, load_suite
from agentci_core.suite.overrides import from_flags
from agentci_core.support.errors import EvaluationError, InputError
from agentci_core.support.files import cache_folder
from agentci_core.support.text import inert

_CRITERION = "The answer does what the user asked, correctly and completely."
# Every three of them are tried as a panel.
_MOST_JUDGES = 12


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False)
@config_options
@click.option("--judge", "named", multiple=True, metavar="MODEL", help="Ask this judge now. Repeatable.")
@click.option("--criterion", default=_CRITERION, metavar="TEXT", help="What to judge where an example has no rubric.")
@click.option("--repeats", type=click.IntRange(1, 20), default=2, show_default=True, help="Judgements of each output.")
@click.option("--scale", type=click.IntRange(1), default=1, show_default=True, help="The highest recorded rating.")
@click.option("--format", "output_format", type=click.Choice(["rich", "json"]), default="rich", help="By default rich.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write stored judgements.")
def command(
    file: Path | None,
    config_file: Path | None,
    settings: Sequence[str],
    named: Sequence[str],
    criterion: str,
    repeats: int,
    scale: int,
    output_format: str,
    no_cache: bool,
) -> None:
    """Compare judges with your labels, and say which to keep. FILE is by default the dashboard's marks."""
    overrides = from_flags(judges=named, settings=settings)
    suite = load_config(config_file, overrides)
    if file is None and not (suite.root / MARKS_FILE).exists():
        fix = "Name a file of labels, or mark trials right or wrong in `agentci dashboard`."
        raise InputError("There are no labels: no file is given, and no trial is marked.", fix=fix)
    file = file or suite.root / MARKS_FILE
    notes: list[str] = []
    items = read_items(
        file,
        cache(lambda: {case.scenario.scenario_id: case.scenario for case in load_suite(config_file, overrides).cases}),
        rubric=Rubric(criteria=[Criterion(name="quality", description=criterion)]),
        min_score=suite.config.baselines.min_score,
        scale=scale,
        notes=notes,
    )
    judges = _heard(items)
    if len({*judges, *named}) > _MOST_JUDGES:
        raise InputError(f"More than {_MOST_JUDGES} judges are given.", fix="Calibrate fewer at a time.", file=file)
    ledger = Ledger(suite.config.budget_usd, suite.config.prices)
    errors: dict[str, str] = {}
    if named or not judges:
        errors = run_until_interrupted(_ask(suite, items, ledger, repeats, no_cache))
    usage = ledger.usage()
    costs = {name: m.cost_usd / m.calls for name, m in usage.models.items() if m.calls and m.cost_usd is not None}
    failures = [f"{judge} missed at least one verdict: {error}" for judge, error in errors.items()]
    if not any(reading for item in items for readings in item.readings.values() for reading in readings):
        raise EvaluationError(" ".join(["No judge gave a verdict.", *failures]))
    result = calibrate(items, _heard(items), costs).model_copy(
        update={"usage": usage, "notes": notes + failures + ledger.notes}
    )
    click.echo(redact(result.model_dump_json(indent=2)) if output_format == "json" else inert(describe(result)))
    if failures:
        raise EvaluationError(
            "Some verdicts are missing, so the comparison is not fair.", fix=" ".join(ledger.notes) or "Run it again."
        )


def _heard(items: Sequence[Item]) -> list[str]:
    return sorted({judge for item in items for judge in item.readings})


async def _ask(suite: Suite, items: Sequence[Item], ledger: Ledger, repeats: int, no_cache: bool) -> dict[str, str]:
    settings = suite.config.judges
    if not (chosen := await choose_judges(settings)):
        raise EvaluationError(NO_JUDGE)
    require_prices(suite, chosen)
    folder = None if no_cache else cache_folder(suite.root)
    async with open_models(ledger, concurrency=settings.concurrency, cache_folder=folder) as models:
        judges = seat("calibration", {ref.model: ref for ref in chosen}.values(), settings, models)
        return await judge_live(items, judges, repeats)
