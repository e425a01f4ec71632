"""Measures judges against a file of labels, for `agentci calibrate`. `scoring.calibration` has the statistics."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.llm.budget import require_prices
from agentci_core.llm.choice import NO_JUDGE, choose_judges
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.scenario import Criterion, Rubric, Scenario
from agentci_core.model.suite import Suite
from agentci_core.scoring.calibration.calibrate import Calibration, calibrate
from agentci_core.scoring.calibration.examples import MARKS_FILE
from agentci_core.scoring.calibration.readings import Item, judge_live
from agentci_core.scoring.judges.judge import make_judges
from agentci_core.suite.labels import read_items
from agentci_core.suite.load import load_suite
from agentci_core.support.errors import EvaluationError, InputError
from agentci_core.support.files import cache_folder

_MAX_JUDGES = 12
"""Every three judges are tried as a panel, so the work grows with the cube of this."""


def load_labels(
    file: Path | None,
    suite: Suite,
    overrides: Mapping[str, Any],
    *,
    criterion: str,
    scale: int,
    extra_judges: Sequence[str],
) -> tuple[list[Item], list[str]]:
    """Reads the labelled outputs in `file`, or else the dashboard's marks. Also returns notes on what was left out."""
    if file is None and not (suite.root / MARKS_FILE).exists():
        fix = "Name a file of labels, or mark trials right or wrong in `agentci dashboard`."
        raise InputError("There are no labels: no file is given, and no trial is marked.", fix=fix)
    file = file or suite.root / MARKS_FILE

    @cache
    def scenarios() -> dict[str, Scenario]:
        return {case.scenario.scenario_id: case.scenario for case in load_suite(suite.config_file, overrides).cases}

    notes: list[str] = []
    rubric = Rubric(criteria=[Criterion(name="quality", description=criterion)])
    items = read_items(
        file, scenarios, rubric=rubric, min_score=suite.config.baselines.min_score, scale=scale, notes=notes
    )
    if len({*_judges_in(items), *extra_judges}) > _MAX_JUDGES:
        raise InputError(f"More than {_MAX_JUDGES} judges are given.", fix="Calibrate fewer at a time.", file=file)
    return items, notes


def calibrate_judges(
    suite: Suite, items: Sequence[Item], notes: Sequence[str], *, ask: bool, repeats: int, use_cache: bool
) -> tuple[Calibration, EvaluationError | None]:
    """Compares the judges with the labels. The suite's judges are called if `ask` is set or no rating is recorded.

    If a judge missed a verdict, an error comes back too, for the caller to raise once it has shown the result.
    """
    ledger = Ledger(suite.config.budget_usd, suite.config.prices)
    errors: dict[str, str] = {}
    if ask or not _judges_in(items):
        errors = run_until_interrupted(_ask(suite, items, ledger, repeats, use_cache))
    failures = [f"{judge} missed at least one verdict: {error}" for judge, error in errors.items()]
    if not any(reading for item in items for readings in item.readings.values() for reading in readings):
        raise EvaluationError(" ".join(["No judge gave a verdict.", *failures]))

    usage = ledger.usage()
    costs = {name: m.cost_usd / m.calls for name, m in usage.models.items() if m.calls and m.cost_usd is not None}
    result = calibrate(items, _judges_in(items), costs)
    result = result.model_copy(update={"usage": usage, "notes": [*notes, *failures, *ledger.notes]})
    if not failures:
        return result, None
    fix = " ".join(ledger.notes) or "Run it again."
    return result, EvaluationError("Some verdicts are missing, so the comparison is not fair.", fix=fix)


def _judges_in(items: Sequence[Item]) -> list[str]:
    return sorted({judge for item in items for judge in item.readings})


async def _ask(suite: Suite, items: Sequence[Item], ledger: Ledger, repeats: int, use_cache: bool) -> dict[str, str]:
    settings = suite.config.judges
    if not (chosen := await choose_judges(settings)):
        raise EvaluationError(NO_JUDGE)
    require_prices(suite, chosen)
    folder = cache_folder(suite.root) if use_cache else None
    async with open_models(ledger, concurrency=settings.concurrency, cache_folder=folder) as models:
        judges = make_judges("calibration", {ref.model: ref for ref in chosen}.values(), settings, models)
        return await judge_live(items, judges, repeats)
