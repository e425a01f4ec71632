"""`agentci ingest`"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from agentci_core.authoring.drafts import ANSWERS_AT_ALL
from agentci_core.authoring.scenario_file import Draft, ScenarioFile, default_file, ids_beside
from agentci_core.authoring.traces.containers import FORMATS
from agentci_core.authoring.traces.exports import read_exports
from agentci_core.authoring.traces.omissions import Omissions
from agentci_core.authoring.traces.scenarios import scenario_of
from agentci_core.cli.options import config_options, load_settings
from agentci_core.cli.writing import default_for_real_data, mode_of, say, say_next, say_what_is_unredacted, say_written
from agentci_core.redaction import excerpt
from agentci_core.redaction.names import load_analyzer
from agentci_core.suite.readers.source import MAX_FILE_MIB
from agentci_core.support.errors import InputError
from agentci_core.support.units import count

_MOST_IN_YAML = 1000
"""Nobody reads more than that, and JSON Lines is many times faster to write and to load."""


@click.command("ingest")
@click.argument("files", nargs=-1, required=True, type=Path, metavar="FILE...")
@click.option("--output", "-o", type=Path, metavar="FILE", help="A .yml, .json or .jsonl file to add scenarios to.")
@click.option("--append", is_flag=True, help="Add the scenarios that the file lacks. This is the default.")
@click.option("--replace", is_flag=True, help="Overwrite that file.")
@click.option("--format", type=click.Choice(list(FORMATS)), help="Read this format only. By default it is detected.")
@click.option("--max", "most", type=click.IntRange(1), metavar="N", help="Pick a varied sample of N invocations.")
@click.option("--redact/--no-redact", default=True, help="Replace secrets and personal data. On by default.")
@config_options
def command(
    files: Sequence[Path],
    output: Path | None,
    append: bool,
    replace: bool,
    format: str | None,
    most: int | None,
    redact: bool,
    config_file: Path | None,
    settings: Sequence[str],
) -> int:
    """Turn trace exports into scenarios."""
    mode = mode_of(append or not replace, replace)
    suite = load_settings(config_file, settings)
    first = output or default_for_real_data(suite, "ingested.yml", redact=redact)
    targets = [output] if output else [first, first.with_suffix(".jsonl")]
    joins = not output or output == default_file(suite, "ingested.yml")
    if replace:
        targets = [path for path in targets if path.exists()][-1:] or targets
    opened = [ScenarioFile(path, mode, [*files, suite.config_file]) for path in targets]
    known = {id for file in opened for id in file.ids}
    known |= ids_beside(targets, suite, joins=joins, inputs=files)
    if redact:
        load_analyzer()  # before the export is read, which may take minutes
    omitted, weak = Omissions(), 0

    with read_exports(files, omitted, format=format, most=most, known=known) as found:

        def drafts() -> Iterator[Draft]:
            nonlocal weak
            for invocation in found.invocations:
                draft = scenario_of(invocation, suite.config, omitted, redact=redact)
                weak += ANSWERS_AT_ALL in draft.get("checks", ()) and "expected_tool_calls" not in draft
                yield draft

        file = opened[-1] if found.count > _MOST_IN_YAML else opened[0]
        if found.count:
            file.write(drafts())

    for line in omitted.lines():
        say(f"Skipped {excerpt(line, 400)}.")
    if not found.usable:
        raise InputError(
            "No scenario can be made of these files, for the reasons above.",
            fix=f"Export whole traces with their message content, in one of: {', '.join(FORMATS)}.",
        )
    if not found.count:
        say("There is nothing new.")
        return 0
    say_written(found.count, file.path)
    say_what_is_unredacted(by_default=not output, redact=redact)
    if weak:
        say(f"In {count(weak, 'scenario')}, any answer but an empty one passes. Add checks, or set `judges.models`.")
    if file.path.stat().st_size > MAX_FILE_MIB * 2**20:
        say(f"`agentci eval` reads no file over {MAX_FILE_MIB} MiB. Pass --replace and --max for a sample.")
    say_next(file.path, suite, config_file, settings)
    return 0
