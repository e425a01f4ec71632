"""Runs the checks of `agentci status` in order. A fault ends only the part that it is in."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from agentci_core.baselines.suite_store import SuiteStore
from agentci_core.diagnostics.suite_checks import (
    Diagnosis,
    check_agent,
    check_baseline,
    check_judges,
    check_marks,
    check_models,
    check_scenarios,
    check_store,
)
from agentci_core.diagnostics.workflow_checks import check_workflow
from agentci_core.model.config import Baselines, Config
from agentci_core.model.suite import Suite
from agentci_core.model.tests import UNLISTED
from agentci_core.suite.config import CONFIG_NAMES
from agentci_core.suite.load import load_config, load_suite
from agentci_core.suite.readers.source import display_path
from agentci_core.support.errors import AgentCIError, InputError

Report = Callable[[str, Diagnosis], None]
"""Takes the name of a part of the set-up, and one diagnosis of that part."""


async def examine(config_file: Path | None, overrides: Mapping[str, Any], report: Report) -> None:
    """Checks each part of the set-up, and reports every diagnosis as soon as it is known."""
    try:
        suite = load_config(config_file, overrides)
        if not (suite.config_file or overrides):
            raise InputError("There is no .agentci.yml in this folder.", fix="Run `agentci init`.")
    except InputError as error:
        report("Config", Diagnosis.of(error))
        for part in ("Scenarios", "Agent", "Judges", "Store", "Baseline"):
            report(part, Diagnosis("skipped", "It needs the config."))
        await _check(report, "Workflow", check_workflow(_placeholder_suite(config_file)))
        return
    report("Config", Diagnosis("ok", f"{display_path(suite.config_file or suite.root)}, the suite `{suite.name}`"))
    try:
        tests = UNLISTED if suite.config.reports_in_junit else None  # to list those would be to run them
        suite = load_suite(config_file, overrides, needs_agent=False, tests=tests)
    except InputError as error:
        report("Scenarios", Diagnosis.of(error))
    else:
        await _check(report, "Scenarios", check_scenarios(suite))
    await _check(report, "Agent", check_agent(suite))
    await _check(report, "Judges", check_judges(suite))
    await _check(report, "Judges", check_marks(suite))
    baseline = None
    try:
        lookup = SuiteStore.open(suite).nearest()
    except AgentCIError as error:
        report("Store", Diagnosis.of(error))
        report("Baseline", Diagnosis("skipped", "It needs the store."))
    else:
        await _check(report, "Store", check_store(suite))
        await _check(report, "Baseline", check_baseline(suite, lookup))
        baseline = lookup.baseline
    await _check(report, "Models", check_models(suite, baseline))
    await _check(report, "Workflow", check_workflow(suite))


async def _check(report: Report, part: str, diagnoses: AsyncIterator[Diagnosis] | Iterable[Diagnosis]) -> None:
    """Reports the diagnoses of one part. An error that its check raises is reported as a fault."""
    try:
        if isinstance(diagnoses, Iterable):
            for diagnosis in diagnoses:
                report(part, diagnosis)
        else:
            async for diagnosis in diagnoses:
                report(part, diagnosis)
    except AgentCIError as error:
        report(part, Diagnosis.of(error))


def _placeholder_suite(config_file: Path | None) -> Suite:
    """Stands in for a config that cannot be read. It needs only the permissions that every config needs."""
    file = (config_file or Path(CONFIG_NAMES[0])).absolute()
    root, config = file.parent.resolve(), Config(baselines=Baselines(store="local"))
    return Suite(name="", config=config, root=root, config_file=root / file.name, cases=[], files=[])
