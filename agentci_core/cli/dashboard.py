"""Defines `agentci dashboard`."""

from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.cli.options import config_options, load_settings


@click.command("dashboard")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Listen on this address. Any but loopback needs AGENTCI_DASHBOARD_TOKEN.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8080,
    show_default=True,
    help="Listen on this port. With 0, a free port is picked.",
)
@config_options
def command(host: str, port: int, config_file: Path | None, settings: Sequence[str]) -> None:
    """Show this machine's runs and the store's in a browser, live."""
    from agentci_core.dashboard.server import serve

    serve(load_settings(config_file, settings), host, port, lambda address: click.echo(f"Dashboard: {address}"))
