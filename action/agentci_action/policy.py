"""Keeps a pull request from loosening its own gate: the policy comes from the base, and other changes are listed."""

from typing import Any

from agentci_core.engine.change import TRAFFIC_KEYS, keep_traffic_keys
from agentci_core.model.config import Policy
from agentci_core.model.suite import Suite
from agentci_core.support.units import listed


def overrides(base: Suite, head: Suite) -> dict[str, Any]:
    """Returns the config keys that come from the base.

    The name is one of them, since a renamed suite has no baseline.
    """
    traffic = keep_traffic_keys(head.config, base.config).model_dump(include=set(TRAFFIC_KEYS))
    return base.config.model_dump(include=set(Policy.model_fields)) | {"name": base.name} | traffic


def config_changes(head: Suite, base: Suite) -> list[str]:
    """Returns notes on how the config changed. `head` is the suite as the change wrote it."""
    before, after = (
        _flat(suite.config.model_dump(exclude={"prices"}) | {"name": suite.name}) for suite in (base, head)
    )
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    used = _flat(overrides(base, head))
    held = [key for key in changed if key in used and used[key] == before.get(key)]
    applied = dict.fromkeys(key.partition(".")[0] for key in changed if key not in held)
    values = [f"{key} ({before[key]} to {after[key]})" for key in held]
    old, new = base.config.prices, head.config.prices
    values += [f"the price of {model}" for model in old if old[model] != new.get(model)]
    notes = []
    if values:
        notes.append(f"Policy comes from the base commit, so these changes apply only once merged: {listed(values)}.")
    if applied:
        notes.append(f"This change alters how it is itself evaluated, and the run used its {listed(list(applied))}.")
    if added := [model for model in new if model not in old]:
        notes.append(f"This change adds a price for {listed(added)}. Until merged, it counts only if none is known.")
    return notes


def _flat(values: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= {f"{key}.{inner}": item for inner, item in value.items()} if isinstance(value, dict) else {key: value}
    return flat
