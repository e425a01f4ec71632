"""Turns a scenario as it is written into a case of the suite, and finds the mistakes that no unknown key gives away."""

import json
import re
from typing import Any

from agentci_core.model.scenario import Case, Scenario, Turn
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt
from agentci_core.suite.checks import CheckParser, Checks, tests_content
from agentci_core.suite.fingerprint import digest, fingerprint
from agentci_core.suite.mocks import refuse_undelivered_mocks
from agentci_core.suite.readers.columns import ASKING_FIELDS, field_named
from agentci_core.suite.readers.csv_text import split_tags
from agentci_core.suite.readers.source import Keys, Written
from agentci_core.suite.suggest import suggest
from agentci_core.suite.validation import describe, dotted, validate
from agentci_core.support.errors import InputError

_CHECK_LISTS = {"checks", "assert", "assertions"}
_EXAMPLE = "Write what the user says, or {input: what the user says, checks: [...]}."
_SHORTHANDS = ("input", "difficulty")
_IMPLIED = "expected_tool_calls"
_UNNAMED = "\0"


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


def written_turns(scenario: Written) -> list[Written]:
    """Each as a mapping."""
    if "max_turns" in scenario.value:
        raise scenario.error(("max_turns",), "Unknown key `max_turns`.", "Put `max_turns` under `simulated_user`.")
    if (value := scenario.value.get("turns")) is None:
        return []
    if not (isinstance(value, list) and value):
        why = "`turns` is empty." if value == [] else f"`turns` cannot be {describe(value)}."
        raise scenario.error(("turns",), why, "Make it a list of what the user says, one entry for each turn.")
    return [_as_mapping(scenario.part("turns", at)) for at in range(len(value))]


def _as_mapping(turn: Written) -> Written:
    if isinstance(turn.value, str | int | float):
        text = turn.value if isinstance(turn.value, str) else turn.locate(()).spelling or describe(turn.value)
        return Written({"input": text}, turn.line, lambda _: turn.locate(()))
    if not isinstance(turn.value, dict):
        raise turn.error((), f"A turn cannot be {describe(turn.value)}.", _EXAMPLE)
    if turn.value.keys() & {"role", "content", "user", "assistant"}:
        raise turn.error((), "A turn is no message: the agent gives its own replies.", _EXAMPLE)
    return turn


def refuse_unplayable(scenario: Scenario, written: Written, turn_checks: list[Checks]) -> None:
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
            if getattr(parsed.check, "turn", None):
                why = "`turn` chooses among turns, and this check belongs to one."
                raise source.error(("turn",), why, "Remove it, or move the check to the scenario's `checks`.")


_IDENTITY: dict[str, Any] = dict.fromkeys(("conversation", "context", "http"), True) | {
    "turns": {"__all__": {"input"}},
    "simulated_user": {"goal", "persona"},
}


class UnreadReferenceError(InputError):
    """A scenario or a turn has `expected`, and any answer would pass its checks."""


class CaseBuilder:
    def __init__(self, suite: Suite, settings: Written) -> None:
        self.config = suite.config
        self.checks = CheckParser(suite)
        self.suite_checks = self.checks.parse_all(settings)

    def build(self, written: Written, file: str) -> Case:
        if not isinstance(written.value, dict):
            why = f"A scenario cannot be {describe(written.value)}."
            raise written.error((), why, "Write a mapping with `input` and `checks`, or a list of such mappings.")
        if isinstance(written.value.get("scenarios"), list):
            raise written.error(("scenarios",), "Unknown key `scenarios`.", "Put its list at the top of the file.")
        if ASKING_FIELDS.isdisjoint(written.value):
            _refuse_dataset_row(written)
        checks = self._with_implied(self.suite_checks, written)
        unique = self.checks.make_unique(checks)
        fields = _expand_shorthands(written) | {"checks": [parsed.check for parsed in unique]}
        turns = written_turns(written)
        turn_checks = [self._with_implied([], turn) for turn in turns]
        turn_unique = [self.checks.make_unique(own) for own in turn_checks]
        if turns:
            pairs = zip(turns, turn_unique, strict=True)
            fields["turns"] = [turn.value | {"checks": [parsed.check for parsed in own]} for turn, own in pairs]
        scenario = validate(Scenario, Written(fields, written.line, written.locate), also_known=_SHORTHANDS)
        refuse_misplaced(scenario, written)
        self._refuse_unrunnable(scenario, written)
        _refuse_lacking(checks, scenario, written)
        if scenario.has_turns:
            refuse_unplayable(scenario, written, turn_checks)
            for turn, own, place in zip(scenario.turns, turn_checks, turns, strict=True):
                _refuse_lacking(own, turn.within(scenario), place)
        _refuse_unread_reference(scenario, [written, *turns])
        if scenario.scenario_id == _UNNAMED:
            scenario = scenario.model_copy(update={"scenario_id": derive_id(scenario)})
        prints = [[parsed.fingerprint for parsed in own] for own in (unique, *turn_unique)]
        meaning = fingerprint(scenario, prints, self.config.baselines.min_score)
        return Case(scenario, file, written.line, meaning)

    def _with_implied(self, inherited: Checks, owner: Written) -> Checks:
        """All checks of a scenario or a turn."""
        checks = inherited + self.checks.parse_all(owner)
        if owner.value.get(_IMPLIED) is not None and all(parsed.check.type != _IMPLIED for parsed, _ in checks):
            implied = Written({"type": _IMPLIED}, owner.line, owner.part(_IMPLIED).locate)
            checks.append((self.checks.parse(implied), implied))
        return checks

    def _refuse_unrunnable(self, scenario: Scenario, written: Written) -> None:
        if scenario.http and not self.config.agent_http:
            why = "`http` changes a request, but the agent is not an HTTP service."
            raise written.error(("http",), why, "Remove it, or set `agent_http`.")
        if scenario.tool_mocks is not None:
            refuse_undelivered_mocks(scenario, self.config, written)
        if not (scenario.conversation or scenario.http or scenario.has_turns):
            raise written.error((), "This scenario has no input.", "Give it `input`, `conversation` or `turns`.")
        if not (scenario.checks or scenario.measures):
            fix = "Give it `checks` or a `rubric`."
            if scenario.expected is not None:
                fix += " `expected` alone is only a reference; the check {type: exact} compares the answer with it."
                fix += " `agentci import` turns a file of questions and answers into judged scenarios."
            raise written.error((), "This scenario has nothing to check, so it could never fail.", fix)


def _refuse_dataset_row(written: Written) -> None:
    """Points to `agentci import` for a row that has its input under another name, such as `question`."""
    for key in written.value:
        if (field := field_named(key)) in ASKING_FIELDS:
            fix = f"Did you mean `{field}`? For a dataset, `agentci import` converts the file and maps its columns."
            raise written.error((key,), f"Unknown key `{excerpt(key, 60)}`.", fix)


def _refuse_lacking(checks: Checks, scenario: Scenario, written: Written) -> None:
    for parsed, source in checks:
        if lack := parsed.check.lacks(scenario):
            why, _, fix = lack.partition(": ")
            raise written.error((), f"{why} (the check at {source.locate(())}).", f"{fix.capitalize() or 'Add it'}.")


def _refuse_unread_reference(scenario: Scenario, sources: list[Written]) -> None:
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


def _expand_shorthands(written: Written) -> dict[str, Any]:
    fields = {key: value for key, value in written.value.items() if key not in _SHORTHANDS}
    if (text := _text(written, "input")) is not None:
        if fields.get("conversation"):
            raise written.error(("input",), "`input` and `conversation` are both given.", "Keep one of them.")
        fields["conversation"] = [{"role": "user", "content": text}]
    if isinstance(tags := fields.get("tags"), str):
        fields["tags"] = tags = split_tags(tags)
    if difficulty := _text(written, "difficulty"):
        fields["tags"] = [*(tags if isinstance(tags, list) else [tags] if tags else []), f"difficulty:{difficulty}"]
    scenario_id = (_text(written, "scenario_id") or "").strip()
    if not scenario_id.isprintable():
        why = f"The id {excerpt(scenario_id, 60)!r} holds a line break or an invisible character."
        raise written.error(("scenario_id",), why, "Remove it.")
    fields["scenario_id"] = scenario_id or _UNNAMED
    return fields


def _text(written: Written, key: str) -> str | None:
    value = written.value.get(key)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        elsewhere = " Messages go in `conversation`, and other data in `context`." if key == "input" else ""
        raise written.error((key,), f"`{key}` cannot be {describe(value)}.", f"Make it text, in quotes.{elsewhere}")
    return written.locate((key,)).spelling or json.dumps(value)


def derive_id(scenario: Scenario) -> str:
    """From what the agent is asked and not from the position, so that adding a scenario renames no other."""
    asked = scenario.model_dump(include=_IDENTITY, exclude_defaults=True)
    text = scenario.opening or (scenario.http and scenario.http.path) or ""
    words = "-".join(re.findall(r"\w+", excerpt(text).lower())[:5])[:40]
    return f"{words or 'scenario'}-{digest(asked)[:8]}"
