"""Renders a run in any format. Each renderer is imported only when it is used, to keep start-up fast."""

from collections.abc import Iterable, Iterator

from agentci_core.model.base import Record
from agentci_core.model.run import Run
from agentci_core.support.errors import InputError
from agentci_core.support.text import inert_json

FORMATS = ("rich", "json", "markdown", "junit", "html")
# GitHub refuses a comment of more than 65,536 characters.
_COMMENT_BYTES = 65_000


def render(run: Run, format: str, *, terminal: bool = False) -> str:
    """Returns the whole report, which ends with a line end."""
    return "".join(pieces(run, format, terminal=terminal))


def pieces(run: Run, format: str, *, terminal: bool = False, verbose: bool = False) -> Iterable[str]:
    """Returns the report in pieces, since one that has every trial can be larger than memory."""
    match format:
        case "rich":
            from agentci_core.report.terminal import render_terminal

            return [render_terminal(run, terminal=terminal, verbose=verbose)]
        case "json":
            # A shard's file is uploaded as an artifact, so personal data is masked in it.
            return shared_json_pieces(run) if run.shard else _json_pieces(run)
        case "markdown":
            from agentci_core.report.markdown import render_markdown

            return [render_markdown(run, max_bytes=_COMMENT_BYTES)]
        case "junit":
            from agentci_core.report.junit import render_junit

            return [render_junit(run)]
        case "html":
            from agentci_core.report.html.page import html_pieces

            return html_pieces(run)
    raise InputError(f"{format!r} is not a report format.", fix=f"Use one of {', '.join(FORMATS)}.")


def shared_json_pieces(run: Run) -> Iterator[str]:
    """Renders the JSON report with personal data masked."""
    from agentci_core.redaction.stored import redact_stored_pieces

    return map(inert_json, redact_stored_pieces(_json_pieces(run)))


def _json_pieces(run: Run) -> Iterator[str]:
    """Yields the indented JSON report one scenario at a time."""
    start, empty, end = render_json(run.model_copy(update={"scenarios": []})).partition('\n  "scenarios": [')
    yield start + empty
    for at, result in enumerate(run.scenarios):
        yield ("," if at else "") + f"\n{render_json(result)[:-1]}".replace("\n", "\n    ")
    yield "\n  " + end if run.scenarios else end


def render_json(record: Record) -> str:
    return inert_json(record.model_dump_json(indent=2)) + "\n"
