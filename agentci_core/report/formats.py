"""One run, in any format. Each renderer is imported only when it is asked for."""

import re

from agentci_core.errors import InputError
from agentci_core.model.base import Record
from agentci_core.model.run import Run
from agentci_core.report.text import CONTROL

FORMATS = ("rich", "json", "markdown", "junit", "html")
# GitHub refuses a comment of more than 65,536 characters.
_COMMENT_BYTES = 65_000


def render(run: Run, format: str, *, terminal: bool = False) -> str:
    """The whole report, with its last line end."""
    match format:
        case "rich":
            from agentci_core.report.terminal import render_terminal

            return render_terminal(run, terminal=terminal)
        case "json":
            return render_json(run)
        case "markdown":
            from agentci_core.report.markdown import render_markdown

            return render_markdown(run, max_bytes=_COMMENT_BYTES)
        case "junit":
            from agentci_core.report.junit import render_junit

            return render_junit(run)
        case "html":
            from agentci_core.report.html.report import render_html

            return render_html(run)
    raise InputError(f"{format!r} is not a report format.", fix=f"Use one of {', '.join(FORMATS)}.")


def render_json(record: Record) -> str:
    """JSON's own escapes make it safe in a log, and it decodes to the same text. No line starts inside a string."""
    text = record.model_dump_json(indent=2)
    if not text.isascii() or "\x7f" in text:
        text = CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return re.sub(r"#(?=[^ -~\n]*#[^ -~\n]*\[)", r"\\u0023", text) + "\n"
