"""Mistakes inside the free-form parts of a scenario, where no unknown key gives them away."""

from typing import Any

from agentci_core.errors import InputError
from agentci_core.model.scenario import Scenario
from agentci_core.redaction import excerpt
from agentci_core.suite.readers.source import Keys, Written
from agentci_core.suite.suggest import suggest
from agentci_core.suite.validation import dotted

_CHECK_LISTS = {"checks", "assert", "assertions"}
_RESERVED = _CHECK_LISTS | {"rubric", "expected", "expected_tool_calls", "tool_mocks", "simulated_user"}
_TELLING_KEYS = dict.fromkeys(_CHECK_LISTS, "type") | {"rubric": "criteria"}
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def refuse_misplaced(scenario: Scenario, written: Written) -> None:
    for index, message in enumerate(scenario.conversation):
        keys = ("conversation", index)
        if message.role not in _ROLES:
            why = f"Unknown role `{excerpt(message.role, 60)}`."
            raise written.error((*keys, "role"), why, suggest(message.role, _ROLES))
        for key in (extra := message.model_extra or {}):
            if key in _RESERVED or key in Scenario.model_fields:
                raise _misplaced(written, (*keys, key))
        if message.content is None and not (extra.get("tool_calls") or extra.get("function_call")):
            fix = f"Did you mean `content` for `{excerpt(next(iter(extra)), 60)}`?" if extra else "Add it."
            raise written.error(keys, "This message has no `content`.", fix)
    if scenario.context:
        if reserved := _RESERVED & scenario.context.keys():
            raise _misplaced(written, ("context", min(reserved)))
        _refuse_nested(scenario.context, written, ("context",))
    if scenario.http:
        _refuse_nested(scenario.http.body, written, ("http", "body"))


def _refuse_nested(value: Any, written: Written, keys: Keys) -> None:
    """Deeper down, a reserved word may be the agent's own data, so only what is shaped like ours counts."""
    if not isinstance(value, dict | list):
        return
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        first = part[0] if isinstance(part, list) and part else part
        if key in _TELLING_KEYS and isinstance(first, dict) and _TELLING_KEYS[key] in first:
            raise _misplaced(written, (*keys, key))
        _refuse_nested(part, written, (*keys, key))


def _misplaced(written: Written, keys: Keys) -> InputError:
    meant = "checks" if keys[-1] in _CHECK_LISTS else keys[-1]
    why = f"`{keys[-1]}` is inside `{dotted(keys[:-1])}`, where it would be sent to the agent and check nothing."
    return written.error(keys, why, f"Move it out to the scenario's `{meant}`. If it is the agent's data, rename it.")
