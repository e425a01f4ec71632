"""Refuses scenarios that are well formed but would not test what their author meant."""

import os
from pathlib import Path
from typing import Any

from agentci_core.model.config import Config, FunctionName
from agentci_core.model.scenario import Scenario, Turn
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt
from agentci_core.suite.checks import Checks, tests_content
from agentci_core.suite.mocks import refuse_undelivered_mocks
from agentci_core.suite.readers.columns import INPUT_FIELDS, field_named
from agentci_core.suite.readers.source import Keys, LocatedValue
from agentci_core.suite.suggest import suggest
from agentci_core.suite.validation import dotted
from agentci_core.support.errors import InputError, MissingInput

_CHECK_LISTS = {"checks", "assert", "assertions"}
_RESERVED = _CHECK_LISTS | {"rubric", "expected", "expected_tool_calls", "tool_mocks", "simulated_user"}
_MARKER_KEYS = dict.fromkeys(_CHECK_LISTS, "type") | {"rubric": "criteria"}
_CHECK_THE_PATH = "Check the path. It is relative to the config's folder."
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


class UnreadReferenceError(InputError):
    """A scenario or a turn has `expected`, and any answer would pass its checks."""


def refuse_misplaced(scenario: Scenario, written: LocatedValue) -> None:
    """Refuses a malformed message, and scenario keys that are nested inside what is sent to the agent."""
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


def _refuse_nested(value: Any, written: LocatedValue, keys: Keys) -> None:
    """Refuses checks or a rubric nested in the agent's data.

    At this depth a reserved word may be the agent's own, so it counts only if its value is shaped like ours.
    """
    if not isinstance(value, dict | list):
        return
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        first = part[0] if isinstance(part, list) and part else part
        if key in _MARKER_KEYS and isinstance(first, dict) and _MARKER_KEYS[key] in first:
            raise _misplaced(written, (*keys, key))
        _refuse_nested(part, written, (*keys, key))


def _misplaced(written: LocatedValue, keys: Keys) -> InputError:
    meant = "checks" if keys[-1] in _CHECK_LISTS else keys[-1]
    why = f"`{keys[-1]}` is inside `{dotted(keys[:-1])}`, where it would be sent to the agent and check nothing."
    return written.error(keys, why, f"Move it out to the scenario's `{meant}`. If it is the agent's data, rename it.")


def refuse_unusable_state(suite: Suite, settings: LocatedValue) -> None:
    """Refuses a workspace, a set-up or a context that names nothing, or that the agent could not use."""
    config = suite.config
    if config.agent_context and not config.agent_entry:
        raise settings.error(("agent_context",), "`agent_context` serves only a Python agent.", "Remove it.")
    for key in ("workspace", "setup", "teardown"):
        if (value := getattr(config, key)) and config.agent_model:
            raise settings.error((key,), f"`{key}` has no effect on an agent that is only a model.", "Remove it.")
        if isinstance(value, FunctionName) and not os.path.isfile(suite.root / value.file):  # noqa: PTH113
            raise settings.error((key,), f"`{key}` names {excerpt(value.file)}, which is not a file.", _CHECK_THE_PATH)
    if config.workspace:
        refuse_missing_fixture(suite.root, config.workspace, settings)


def refuse_missing_fixture(root: Path, folder: str, written: LocatedValue) -> None:
    if not os.path.isdir(root / folder):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        why = f"`workspace` names {excerpt(folder)}, which is not a folder."
        raise written.error(("workspace",), why, f"{_CHECK_THE_PATH} Git keeps a folder only if it holds a file.")


def refuse_unrunnable(scenario: Scenario, config: Config, written: LocatedValue) -> None:
    """Refuses a scenario that has no input, has nothing to check, or does not suit the kind of agent."""
    if scenario.http and not config.agent_http:
        why = "`http` changes a request, but the agent is not an HTTP service."
        raise written.error(("http",), why, "Remove it, or set `agent_http`.")
    if config.agent_model and (scenario.workspace or any(check.sees_state for check in scenario.checks)):
        why = "This scenario looks at what the agent did to files, but the agent is only a model."
        raise written.error((), why, "Remove its `workspace` and its `file` and `command` checks.")
    if scenario.tool_mocks is not None:
        refuse_undelivered_mocks(scenario, config, written)
    if not (scenario.conversation or scenario.http or scenario.has_turns):
        raise written.error((), "This scenario has no input.", "Give it `input`, `conversation` or `turns`.")
    if not (scenario.checks or scenario.measures):
        fix = "Give it `checks` or a `rubric`."
        if scenario.expected is not None:
            fix += " `expected` alone is only a reference; the check {type: exact} compares the answer with it."
            fix += " `agentci import` turns a file of questions and answers into judged scenarios."
        raise written.error((), "This scenario has nothing to check, so it could never fail.", fix)


def refuse_unplayable(scenario: Scenario, written: LocatedValue, turn_checks: list[Checks]) -> None:
    """Refuses a multi-turn scenario whose keys contradict each other."""
    user, opening = scenario.simulated_user, scenario.conversation[len(scenario.history) :]
    if scenario.turns and opening:
        why = "The user speaks both in `turns` and just before them, in `input` or `conversation`."
        raise written.error(("turns",), why, "Make that message the first of the `turns`.")
    if opening and (opening[0].model_extra or not isinstance(opening[0].content, str)):
        why = "The message that opens a simulated user's conversation is not plain text."
        raise written.error(("conversation",), why, "Give it only `role` and a text as `content`.")
    if user and user.max_turns <= len(scenario.script):
        why = f"`max_turns` is {user.max_turns}, so the simulated user would never speak."
        raise written.error(("simulated_user",), why, f"Raise it above {len(scenario.script)}.")
    if scenario.http and scenario.http.body is not None:
        why = "`http.body` is sent as written, so every turn would say the same."
        raise written.error(("http", "body"), why, "Put a template in `agent_http.body`.")
    for checks in turn_checks:
        for parsed, source in checks:
            if parsed.check.sees_state:
                why = f"A `{parsed.check.type}` check runs after the last turn, and this one belongs to a turn."
                raise source.error((), why, "Move it to the scenario's `checks`.")
            if getattr(parsed.check, "turn", None):
                why = "`turn` chooses among turns, and this check belongs to one."
                raise source.error(("turn",), why, "Remove it, or move the check to the scenario's `checks`.")


def refuse_dataset_row(written: LocatedValue) -> None:
    """Points to `agentci import` for a row that has its input under another name, such as `question`."""
    for key in written.value:
        if (field := field_named(key)) in INPUT_FIELDS:
            fix = f"Did you mean `{field}`? For a dataset, `agentci import` converts the file and maps its columns."
            raise written.error((key,), f"Unknown key `{excerpt(key, 60)}`.", fix)


def refuse_lacking(checks: Checks, scenario: Scenario, written: LocatedValue) -> None:
    """Refuses a check that needs something the scenario does not have, such as `expected`."""
    for parsed, source in checks:
        if lack := parsed.check.lacks(scenario):
            why, fix = MissingInput.from_text(lack) if isinstance(lack, str) else lack
            raise written.error((), f"{why} (the check at {source.locate(())}).", fix)


def refuse_unread_reference(scenario: Scenario, sources: list[LocatedValue]) -> None:
    """Refuses an `expected` beside which any answer would pass. `sources` has the scenario, then each turn."""
    owners: list[Scenario | Turn] = [scenario, *scenario.turns]
    for owner, source in zip(owners, sources, strict=True):
        readers = owners if owner is scenario else [owner, scenario]
        if (owner.expected or "").strip() and not any(map(tests_content, readers)):
            place = source.locate(("expected",))
            raise UnreadReferenceError(
                "No check reads `expected` or tests what the answer says, so a wrong answer would pass.",
                fix="Add a `rubric`, or a check such as {type: exact} or `contains`. Or remove `expected`.",
                file=place.file,
                line=place.line,
            )
