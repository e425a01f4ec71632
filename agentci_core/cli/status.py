"""`agentci status`"""

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path

import click

from agentci_core.cli.options import config_options
from agentci_core.cli.status_checks.suite import (
    Finding,
    check_agent,
    check_baseline,
    check_judges,
    check_marks,
    check_models,
    check_scenarios,
    check_store,
    read_store,
)
from agentci_core.cli.status_checks.workflow import check_workflow
from agentci_core.engine.interrupt import run_until_interrupted
from agentci_core.model.config import Baselines, Config
from agentci_core.model.suite import Suite
from agentci_core.suite.config import CONFIG_NAMES
from agentci_core.suite.load import load_config, load_suite
from agentci_core.suite.overrides import from_flags
from agentci_core.suite.readers.source import shown
from agentci_core.support.errors import AgentCIError, InputError
from agentci_core.support.text import inert
from agentci_core.support.units import count

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red", "skipped": None}
_INDENT = " " * 20


@click.command("status")
@config_options
def command(config_file: Path | None, settings: Sequence[str]) -> int:
    """Check the set-up, and say how to fix each fault. It runs no trial and calls no model. Exits with 2 on a fault."""
    report = _Report()
    run_until_interrupted(_examine(report, config_file, settings))
    click.echo(f"\n{count(report.levels['fault'], 'fault')}, {count(report.levels['warning'], 'warning')}.")
    return InputError.exit_code if report.levels["fault"] else 0


class _Report:
    def __init__(self) -> None:
        self.levels: Counter[str] = Counter()

    def say(self, part: str, finding: Finding) -> None:
        self.levels[finding.level] += 1
        text = inert(f"{finding.text}\nFix: {finding.fix}" if finding.fix else finding.text)
        level = click.style(f"{finding.level:9}", fg=_COLOURS[finding.level])
        click.echo(f"{level}{part:11}" + text.replace("\n", f"\n{_INDENT}"))

    async def check(self, part: str, findings: AsyncIterator[Finding] | Iterable[Finding]) -> None:
        """A fault ends only its own part."""
        try:
            if isinstance(findings, Iterable):
                for finding in findings:
                    self.say(part, finding)
            else:
                async for finding in findings:
                    self.say(part, finding)
        except AgentCIError as error:
            self.say(part, Finding.of(error))


async def _examine(report: _Report, config_file: Path | None, settings: Sequence[str]) -> None:
    overrides = from_flags(settings=settings)
    try:
        suite = load_config(config_file, overrides)
        if not (suite.config_file or settings):
            raise InputError("There is no .agentci.yml in this folder.", fix="Run `agentci init`.")
    except InputError as error:
        report.say("Config", Finding.of(error))
        for part in ("Scenarios", "Agent", "Judges", "Store", "Baseline"):
            report.say(part, Finding("skipped", "It needs the config."))
        await report.check("Workflow", check_workflow(_stand_in(config_file)))
        return
    report.say("Config", Finding("ok", f"{shown(suite.config_file or suite.root)}, the suite `{suite.name}`"))
    try:
        suite = load_suite(config_file, overrides, needs_agent=False)
    except InputError as error:
        report.say("Scenarios", Finding.of(error))
    else:
        await report.check("Scenarios", check_scenarios(suite))
    await report.check("Agent", check_agent(suite))
    await report.check("Judges", check_judges(suite))
    await report.check("Judges", check_marks(suite))
    baseline = None
    try:
        lookup = read_store(suite)
    except AgentCIError as error:
        report.say("Store", Finding.of(error))
        report.say("Baseline", Finding("skipped", "It needs the store."))
    else:
        await report.check("Store", check_store(suite))
        await report.check("Baseline", check_baseline(suite, lookup))
        baseline = lookup.baseline
    await report.check("Models", check_models(suite, baseline))
    await report.check("Workflow", check_workflow(suite))


def _stand_in(config_file: Path | None) -> Suite:
    """For a config that cannot be read. It asks nothing of the workflow that some config would not."""
    file = (config_file or Path(CONFIG_NAMES[0])).absolute()
    root, config = file.parent.resolve(), Config(baselines=Baselines(store="local"))
    return Suite(name="", config=config, root=root, config_file=root / file.name, cases=[], files=[])
