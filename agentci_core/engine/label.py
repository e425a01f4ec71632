"""Checks the label that a user gives a run."""

from agentci_core.redaction import redact
from agentci_core.support.errors import InputError
from agentci_core.support.text import CONTROL

_LONGEST = 80


def checked_label(text: str | None) -> str | None:
    """Returns the label as it is stored, with its secrets masked. A blank one is none. Raises InputError."""
    label = redact(text or "").strip()
    if len(label) > _LONGEST:
        raise InputError(f"The label has {len(label)} characters.", fix=f"Shorten it to {_LONGEST} or fewer.")
    if CONTROL.search(label) or "\n" in label or "\t" in label:
        raise InputError("The label has a line break or a control character.", fix="Write it as one line of text.")
    return label or None
