"""`agentci calibrate`: measures judges against labels."""

from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.cli.options import config_options
from agentci_core.diagnostics.calibration import calibrate_judges, load_labels
from agentci_core.redaction import redact
from agentci_core.scoring.calibration.text import describe
from agentci_core.suite.load import load_config
from agentci_core.suite.overrides import from_flags
from agentci_core.support.text import inert

_CRITERION = "The answer does what the user asked, correctly and completely."


@click.command()
@click.argument("file", type=click.Path(path_type=Path), required=False)
@config_options
@click.option(
    "--judge",
    "named",
    multiple=True,
    metavar="MODEL",
    help="Call this judge, in addition to any recorded ratings. May be repeated.",
)
@click.option("--criterion", default=_CRITERION, metavar="TEXT", help="What to judge where an example has no rubric.")
@click.option(
    "--repeats",
    type=click.IntRange(1, 20),
    default=2,
    show_default=True,
    help="How many times each judge scores each output.",
)
@click.option(
    "--scale", type=click.IntRange(1), default=1, show_default=True, help="The top of the scale of the ratings in FILE."
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["rich", "json"]),
    default="rich",
    help="The output's format. The default is `rich`, for a terminal.",
)
@click.option("--no-cache", is_flag=True, help="Neither read nor write the judges' cache.")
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
    """Compare judges with your labels, and say which to keep.

    FILE holds labelled outputs. Without it, the trials that you marked right or wrong in the dashboard are used.
    """
    overrides = from_flags(judges=named, settings=settings)
    suite = load_config(config_file, overrides)
    items, notes = load_labels(file, suite, overrides, criterion=criterion, scale=scale, extra_judges=named)
    result, error = calibrate_judges(suite, items, notes, ask=bool(named), repeats=repeats, use_cache=not no_cache)
    click.echo(redact(result.model_dump_json(indent=2)) if output_format == "json" else inert(describe(result)))
    if error:
        raise error
