"""The runner's two channels: commands in the log, and files."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agentci_core.github.annotations import Level
from agentci_core.redaction import excerpt, redact_for_sharing
from agentci_core.report.text import inert

_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotate(level: Level, title: str, message: str, file: str | None = None, line: int | None = None) -> None:
    title, message = redact_for_sharing(title), redact_for_sharing(message)
    values = {"file": file, "line": file and line, "title": inert(excerpt(title, 250))}
    properties = ",".join(f"{key}={str(value).translate(_PROPERTY)}" for key, value in values.items() if value)
    print(f"::{level} {properties}::{inert(excerpt(message, 4000)).translate(_MESSAGE)}", flush=True)


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Nothing that an agent, a build or a judge prints meanwhile is obeyed."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{token}::", flush=True)


def set_outputs(file: str | None, outputs: Mapping[str, object]) -> None:
    end = secrets.token_hex(16)
    append(
        file, "".join(f"{name}<<{end}\n{'' if value is None else value}\n{end}\n" for name, value in outputs.items())
    )


def append(file: str | None, text: str) -> None:
    if file:
        with Path(file).open("a", encoding="utf-8", errors="replace") as stream:
            stream.write(text)
