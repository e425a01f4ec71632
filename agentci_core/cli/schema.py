"""`agentci schema`: prints a JSON Schema."""

import click

from agentci_core.suite.json_schemas import schema_text


@click.command("schema")
@click.argument("kind", type=click.Choice(["config", "scenarios"]))
def command(kind: str) -> None:
    """Print a JSON Schema of the config or scenarios, for an editor."""
    click.echo(schema_text(kind), nl=False)
