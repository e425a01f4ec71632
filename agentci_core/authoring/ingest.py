"""Writes scenarios from trace exports, for `agentci ingest`. The `traces` package reads the exports."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from agentci_core.authoring.drafts import ANSWERS_AT_ALL
from agentci_core.authoring.scenario_file import (
    Draft,
    Mode,
    ScenarioFile,
    default_file,
    default_for_real_data,
    ids_in_other_files,
)
from agentci_core.authoring.traces.exports import read_exports
from agentci_core.authoring.traces.omissions import Omissions
from agentci_core.authoring.traces.scenarios import scenario_of
from agentci_core.model.suite import Suite
from agentci_core.redaction.names import load_analyzer

_MOST_IN_YAML = 1000
"""Nobody reads more scenarios than this, and JSON Lines is many times faster to write and to load."""


class Ingested(NamedTuple):
    file: Path
    written: int
    weak: int
    """How many of the written scenarios any answer but an empty one passes."""
    usable: bool
    """Whether the exports held a usable invocation, even one that the suite has already."""
    omitted: Omissions


def ingest(
    files: Sequence[Path],
    suite: Suite,
    *,
    output: Path | None,
    mode: Mode,
    format: str | None,
    most: int | None,
    redact: bool,
    failures: bool = False,
) -> Ingested:
    """Writes a scenario for each invocation that the suite lacks.

    Without `output`, they go to a YAML file, or to a JSON Lines file if there are many.
    """
    first = output or default_for_real_data(suite, "ingested.yml", redact=redact)
    targets = [output] if output else [first, first.with_suffix(".jsonl")]
    joins = not output or output == default_file(suite, "ingested.yml")
    if mode == "replace":
        targets = [path for path in targets if path.exists()][-1:] or targets
    opened = [ScenarioFile(path, mode, [*files, suite.config_file]) for path in targets]
    known = {id for file in opened for id in file.ids}
    known |= ids_in_other_files(targets, suite, joins=joins, inputs=files)
    if redact:
        load_analyzer()  # before the export is read, which may take minutes
    omitted, weak = Omissions(), 0

    with read_exports(files, omitted, format=format, most=most, known=known) as found:

        def drafts() -> Iterator[Draft]:
            nonlocal weak
            for invocation in found.invocations:
                draft = scenario_of(invocation, suite.config, omitted, redact=redact, failure=failures)
                weak += ANSWERS_AT_ALL in draft.get("checks", ()) and "expected_tool_calls" not in draft
                yield draft

        file = opened[-1] if found.count > _MOST_IN_YAML else opened[0]
        if found.count:
            file.write(drafts())
    return Ingested(file.path, found.count, weak, bool(found.usable), omitted)
