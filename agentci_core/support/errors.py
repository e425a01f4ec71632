"""Errors that end a command with a message instead of a traceback."""

import errno
from typing import NamedTuple


class AgentCIError(Exception):
    """The base class of expected errors. Its message says where, why and how to fix it."""

    exit_code: int

    def __init__(self, why: str, *, fix: str = "", file: object = None, line: int | None = None) -> None:
        super().__init__(why)
        self.why = why
        self.fix = fix
        self.file = None if file is None else str(file)
        self.line = line

    def __str__(self) -> str:
        where = "".join(f"{part}:" for part in (self.file, self.line) if part)
        message = f"{where} {self.why}" if where else self.why
        return f"{message}\n  Fix: {self.fix}" if self.fix else message


class InputError(AgentCIError):
    """Usage, configuration or input is wrong. That includes an agent that cannot be imported or started."""

    exit_code = 2


class EvaluationError(AgentCIError):
    """Something that the verdict needs is out of reach, such as the baseline store."""

    exit_code = 3


class InvalidValueError(ValueError):
    """Raised by a model's validator. The loader adds the file and line, and puts the key's name before `why`."""

    def __init__(self, why: str, fix: str) -> None:
        super().__init__(why, fix)
        self.why = why
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.why} Fix: {self.fix}"


class MissingInput(NamedTuple):
    """Says what a check needs and its scenario does not give. `Check.lacks` returns it, and the loader reports it."""

    why: str
    """A sentence without its full stop, since the loader adds where the check was written."""
    fix: str

    @classmethod
    def from_text(cls, text: str) -> "MissingInput":
        """Reads the form "cause: fix", which a plugin may return instead."""
        why, _, fix = text.partition(": ")
        return cls(why, f"{fix.capitalize() or 'Add it'}.")


def out_of_resources(error: Exception) -> EvaluationError | None:
    """Turns a lack of disk space or memory into an error with advice, since it is no bug. Gives None for others."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        why = f"{error.filename or 'A file'} cannot be written: {error.strerror}."
        return EvaluationError(why, fix="Make room on that disk.")
    if isinstance(error, MemoryError):
        return EvaluationError("AgentCI ran out of memory.", fix="Give it more, or less input at once.")
    return None
