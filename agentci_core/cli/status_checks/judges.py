"""Whether the models have their keys, and whether the marks that measure them can be read."""

from collections.abc import AsyncIterator, Iterable, Iterator

from agentci_core.cli.status_checks.finding import Finding
from agentci_core.engine.suite_models import needs_panel, other_models
from agentci_core.errors import InputError
from agentci_core.llm.choice import NO_JUDGE, choose_judges
from agentci_core.llm.endpoint import locate
from agentci_core.llm.errors import ModelError
from agentci_core.model.judges import ModelRef
from agentci_core.model.suite import Suite
from agentci_core.report.units import count
from agentci_core.scoring.calibration.examples import MARKS_FILE
from agentci_core.suite.readers.source import shown


async def check_judges(suite: Suite) -> AsyncIterator[Finding]:
    judges = suite.config.judges
    needed = needs_panel(suite)
    panel = await choose_judges(judges) if needed or judges.models else []
    if not panel:
        why, _, fix = NO_JUDGE.partition(". ")
        yield Finding("fault", f"{why}.", fix) if needed else Finding("ok", "No scenario needs one")
    elif not judges.models:
        yield Finding("warning", "The panel depends on which keys are set.", "Run `agentci init` to pin it.")
    for finding in (*_models(judges.with_helpers(panel), needed), *_models(other_models(suite), needed=True)):
        yield finding


def check_marks(suite: Suite) -> Iterator[Finding]:
    """No verdict depends on them, so a broken file is only a warning."""
    if not (file := suite.root / MARKS_FILE).exists():
        return
    from agentci_core.cli.labels import read_examples  # slow to import, and most suites have no marks

    try:
        marks = count(len(read_examples(file)), "mark")
    except InputError as error:
        yield Finding.of(error)._replace(level="warning")
    else:
        yield Finding("ok", f"{marks} in {shown(file)}; `agentci calibrate` measures the judges against them")


def _models(models: Iterable[ModelRef], needed: bool) -> Iterator[Finding]:
    for finding in dict.fromkeys(check_model(model) for model in models):
        yield finding._replace(level="warning") if finding.level == "fault" and not needed else finding


def check_model(model: ModelRef) -> Finding:
    try:
        return Finding("ok", f"{model.model} at {locate(model).host}; it was not called")
    except ModelError as error:
        why, _, fix = str(error).rpartition(". ")
        return Finding("fault", f"{why}.", fix)
