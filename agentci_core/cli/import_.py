"""`agentci import`: converts a dataset or another tool's suite."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from agentci_core.authoring.importers.conversion import holds_secret
from agentci_core.authoring.importers.dataset import parse_columns
from agentci_core.authoring.importers.formats import FORMATS, convert
from agentci_core.authoring.scenario_file import ScenarioFile, ids_in_other_files
from agentci_core.cli.options import load_settings
from agentci_core.cli.writing import ANY_AGENT, mode_of, say, say_next
from agentci_core.suite.config import CONFIG_NAMES
from agentci_core.suite.readers.source import display_path
from agentci_core.support.errors import InputError
from agentci_core.support.units import count, listed


@click.command("import")
@click.argument("source", type=Path, metavar="FILE")
@click.option(
    "--output", "-o", type=Path, required=True, metavar="FILE", help="Write to this .json, .jsonl or .yml file."
)
@click.option(
    "--format", "name", type=click.Choice(list(FORMATS)), help="The format of FILE. By default it is detected."
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=NAME",
    help="Read the dataset's column NAME as the scenario's FIELD. May be repeated. Several `input` columns are joined.",
)
@click.option("--rubric", metavar="TEXT", help="A rubric for the tests that are left with nothing to check.")
@click.option("--append", is_flag=True, help="Add the scenarios whose ids the output file does not have.")
@click.option("--replace", is_flag=True, help="Overwrite the output file.")
def command(
    source: Path,
    output: Path,
    name: str | None,
    columns: Sequence[str],
    rubric: str | None,
    append: bool,
    replace: bool,
) -> int:
    """Convert a dataset or another tool's suite into scenarios.

    Lists whatever could not be converted, and then exits with 1.
    """
    mode = mode_of(append, replace)
    name, conversion = convert(source, name, rubric=rubric, chosen=parse_columns(columns))
    file = ScenarioFile(output, mode, conversion.files)
    with suppress(InputError):  # an import needs no suite, and `eval` will say what is wrong with this one
        conversion.avoid(ids_in_other_files([output], load_settings(None, ()), inputs=conversion.files) - file.ids)
    new = [draft for scenario_id, draft in conversion.drafts.items() if scenario_id not in file.ids]
    if new:
        file.write(new)

    for note in conversion.notes:
        say(f"Note: {note}")
    if conversion.problems:
        problems = sorted(conversion.problems, key=lambda problem: (problem.place.file, problem.place.line or 0))
        say("\n  ".join([f"Not converted ({len(problems):,}):", *map(str, problems)]))
    if conversion.unchecked:
        say("To keep the tests that have nothing to check, give them one with --rubric TEXT.")
    if known := len(conversion.drafts) - len(new):
        say(f"Left as they are: {count(known, 'scenario')} that {display_path(output)} has already.")
    if new:
        say(f"Wrote {count(len(new), 'scenario')} from {name} to {display_path(output)}.")
        if risky := [draft["scenario_id"] for draft in new if holds_secret(draft)]:
            say(f"What looks like a secret is in {listed(risky)}. Take it out before you commit the file.")
        has_config = any(Path(each).exists() for each in CONFIG_NAMES)
        say_next(output, None, agent=conversion.agent or (None if has_config else ANY_AGENT))
    else:
        say("Nothing was written.")
    return 1 if conversion.problems else 0
