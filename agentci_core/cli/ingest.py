"""`agentci ingest`: turns trace exports into scenarios."""

from collections.abc import Sequence
from pathlib import Path

import click

from agentci_core.authoring.ingest import ingest
from agentci_core.authoring.traces.containers import FORMATS
from agentci_core.cli.options import config_options, load_settings
from agentci_core.cli.writing import mode_of, say, say_next, say_what_is_unredacted, say_written
from agentci_core.redaction import excerpt
from agentci_core.suite.readers.source import MAX_FILE_MIB
from agentci_core.support.errors import InputError
from agentci_core.support.units import count


@click.command("ingest")
@click.argument("files", nargs=-1, required=True, type=Path, metavar="FILE...")
@click.option(
    "--output",
    "-o",
    type=Path,
    metavar="FILE",
    help="Add the scenarios to this .yml, .json or .jsonl file. The default is ingested.yml among the suite's "
    "scenarios, or in .agentci/drafts if names cannot be redacted.",
)
@click.option("--append", is_flag=True, help="Add the scenarios that the output file lacks. This is the default.")
@click.option("--replace", is_flag=True, help="Overwrite the output file.")
@click.option("--format", type=click.Choice(list(FORMATS)), help="Read this format only. By default it is detected.")
@click.option("--max", "most", type=click.IntRange(1), metavar="N", help="Keep a varied sample of at most N calls.")
@click.option("--redact/--no-redact", default=True, help="Replace secrets and personal data. On by default.")
@click.option("--failures", is_flag=True, help="Take the traces as examples of what went wrong, and expect none of it.")
@config_options
def command(
    files: Sequence[Path],
    output: Path | None,
    append: bool,
    replace: bool,
    format: str | None,
    most: int | None,
    redact: bool,
    failures: bool,
    config_file: Path | None,
    settings: Sequence[str],
) -> int:
    """Turn exported traces into scenarios.

    Each call of the agent in the traces becomes one scenario, unless the suite has it already.
    """
    mode = mode_of(append or not replace, replace)
    suite = load_settings(config_file, settings)
    result = ingest(files, suite, output=output, mode=mode, format=format, most=most, redact=redact, failures=failures)

    for line in result.omitted.lines():
        say(f"Skipped {excerpt(line, 400)}.")
    if not result.usable:
        raise InputError(
            "No scenario can be made of these files, for the reasons above.",
            fix=f"Export whole traces with their message content, in one of: {', '.join(FORMATS)}.",
        )
    if not result.written:
        say("There is nothing new.")
        return 0
    say_written(result.written, result.file)
    say_what_is_unredacted(by_default=not output, redact=redact)
    if result.weak:
        weak, failing = count(result.weak, "scenario"), "the same or an empty one" if failures else "an empty one"
        say(f"In {weak}, any answer but {failing} passes. Add checks, or set `judges.models`.")
    if result.file.stat().st_size > MAX_FILE_MIB * 2**20:
        say(f"`agentci eval` reads no file over {MAX_FILE_MIB} MiB. Pass --replace and --max for a sample.")
    say_next(result.file, suite, config_file, settings)
    return 0
