"""Keeps a pull request from loosening its own gate: what blocks comes from the base, and the rest is listed."""

from typing import Any

from agentci_core.model.config import Policy
from agentci_core.model.suite import Suite
from agentci_core.report.units import listed


def overrides(base: Suite) -> dict[str, Any]:
    """The name too, since under another one the suite would have no baseline."""
    return base.config.model_dump(include=set(Policy.model_fields)) | {"name": base.name}


def config_changes(head: Suite, base: Suite) -> list[str]:
    """`head` is the suite as the change wrote it."""
    before, after = (_flat(suite.config.model_dump() | {"name": suite.name}) for suite in (base, head))
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    held = [key for key in changed if key.partition(".")[0] in overrides(base)]
    applied = dict.fromkeys(key.partition(".")[0] for key in changed if key not in held)
    notes = []
    if held:
        values = [f"{key} ({before[key]} to {after[key]})" for key in held]
        notes.append(f"Policy comes from the base commit, so these changes apply only once merged: {listed(values)}.")
    if applied:
        notes.append(f"This change alters how it is itself evaluated, and the run used its {listed(list(applied))}.")
    return notes


def _flat(values: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= {f"{key}.{inner}": item for inner, item in value.items()} if isinstance(value, dict) else {key: value}
    return flat
