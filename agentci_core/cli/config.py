"""`agentci config`: prints the resolved settings."""

from pathlib import Path

import click

from agentci_core.cli.options import config_options
from agentci_core.suite.config import read_config
from agentci_core.suite.explain import explain
from agentci_core.suite.overrides import from_flags
from agentci_core.support.text import inert

_WIDEST_COLUMN = 60


@click.command("config")
@config_options
def command(config_file: Path | None, settings: tuple[str, ...]) -> None:
    """Print each setting and where it comes from."""
    rows = [
        (f"{key}: {value}", source)
        for key, value, source in explain(*read_config(config_file, from_flags(settings=settings)))
    ]
    width = min(max(len(setting) for setting, _ in rows), _WIDEST_COLUMN)
    for setting, source in rows:
        click.echo(inert(f"{setting:{width}}  # {source}"))
