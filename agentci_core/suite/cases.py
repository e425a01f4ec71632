"""Builds a case from a scenario as it is written: expands its short forms, validates it and fingerprints it."""

import json
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agentci_core.model.scenario import Case, Scenario
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt
from agentci_core.suite.checks import CheckParser, Checks
from agentci_core.suite.fingerprint import digest, fingerprint
from agentci_core.suite.mistakes import (
    refuse_dataset_row,
    refuse_lacking,
    refuse_misplaced,
    refuse_missing_fixture,
    refuse_unplayable,
    refuse_unread_reference,
    refuse_unrunnable,
    refuse_unusable_state,
)
from agentci_core.suite.readers.columns import INPUT_FIELDS, split_tags
from agentci_core.suite.readers.source import LocatedValue
from agentci_core.suite.slots import refuse_unfilled_slots
from agentci_core.suite.validation import describe, validate

if TYPE_CHECKING:
    from agentci_core.suite.attachments import Attachments

_EXAMPLE = "Write what the user says, or {input: what the user says, checks: [...]}."
_SHORTHANDS = ("input", "difficulty")
_IMPLIED = "expected_tool_calls"
_UNNAMED = "\0"
_IDENTITY: dict[str, Any] = dict.fromkeys(("conversation", "context", "http", "workspace", "files"), True) | {
    "turns": {"__all__": {"input"}},
    "simulated_user": {"goal", "persona"},
}
"""The fields that a derived id depends on."""


def _written_turns(scenario: LocatedValue) -> list[LocatedValue]:
    """Returns the scenario's turns, each expanded to a mapping."""
    if "max_turns" in scenario.value:
        raise scenario.error(("max_turns",), "Unknown key `max_turns`.", "Put `max_turns` under `simulated_user`.")
    if (value := scenario.value.get("turns")) is None:
        return []
    if not (isinstance(value, list) and value):
        why = "`turns` is empty." if value == [] else f"`turns` cannot be {describe(value)}."
        raise scenario.error(("turns",), why, "Make it a list of what the user says, one entry for each turn.")
    return [_as_mapping(scenario.part("turns", at)) for at in range(len(value))]


def _as_mapping(turn: LocatedValue) -> LocatedValue:
    if isinstance(turn.value, str | int | float):
        text = turn.value if isinstance(turn.value, str) else turn.locate(()).spelling or describe(turn.value)
        return LocatedValue({"input": text}, turn.line, lambda _: turn.locate(()))
    if not isinstance(turn.value, dict):
        raise turn.error((), f"A turn cannot be {describe(turn.value)}.", _EXAMPLE)
    if turn.value.keys() & {"role", "content", "user", "assistant"}:
        raise turn.error((), "A turn is no message: the agent gives its own replies.", _EXAMPLE)
    return turn


class CaseBuilder:
    """Builds the cases of one suite. It adds the config's own checks to each."""

    def __init__(self, suite: Suite, settings: LocatedValue) -> None:
        self.config, self._root = suite.config, suite.root
        refuse_unusable_state(suite, settings)
        self.checks = CheckParser(suite)
        self.suite_checks = self.checks.parse_all(settings)

    @cached_property
    def _attachments(self) -> "Attachments":
        from agentci_core.suite.attachments import Attachments

        return Attachments(self.checks.files, self.config)

    def build(self, written: LocatedValue, file: str) -> Case:
        """Builds the case for one scenario of `file`, or raises InputError."""
        if not isinstance(written.value, dict):
            why = f"A scenario cannot be {describe(written.value)}."
            raise written.error((), why, "Write a mapping with `input` and `checks`, or a list of such mappings.")
        if isinstance(written.value.get("scenarios"), list):
            raise written.error(("scenarios",), "Unknown key `scenarios`.", "Put its list at the top of the file.")
        if INPUT_FIELDS.isdisjoint(written.value):
            refuse_dataset_row(written)
        checks = self._all_checks(self.suite_checks, written)
        unique = self.checks.make_unique(checks)
        fields = _expand_shorthands(written) | {"checks": [parsed.check for parsed in unique]}
        turns = _written_turns(written)
        turn_checks = [self._all_checks([], turn) for turn in turns]
        turn_unique = [self.checks.make_unique(own) for own in turn_checks]
        if turns:
            pairs = zip(turns, turn_unique, strict=True)
            fields["turns"] = [turn.value | {"checks": [parsed.check for parsed in own]} for turn, own in pairs]
        scenario = validate(Scenario, LocatedValue(fields, written.line, written.locate), also_known=_SHORTHANDS)
        refuse_misplaced(scenario, written)
        if scenario.scenario_id == _UNNAMED:
            scenario = scenario.model_copy(update={"scenario_id": derive_id(scenario)})
        if scenario.files:
            scenario = self._attachments.add_to(scenario, written)
        if scenario.workspace:
            refuse_missing_fixture(self._root, scenario.workspace, written)
        elif self.config.workspace:
            scenario = scenario.model_copy(update={"workspace": self.config.workspace})
        refuse_unrunnable(scenario, self.config, written)
        refuse_lacking(checks, scenario, written)
        refuse_unfilled_slots(scenario, self.config, written)
        if scenario.has_turns:
            refuse_unplayable(scenario, written, turn_checks)
            for turn, own, place in zip(scenario.turns, turn_checks, turns, strict=True):
                refuse_lacking(own, turn.within(scenario), place)
        refuse_unread_reference(scenario, [written, *turns])
        check_fingerprints = [[parsed.fingerprint for parsed in own] for own in (unique, *turn_unique)]
        meaning = fingerprint(scenario, check_fingerprints, self.config.baselines.min_score)
        return Case(scenario, file, written.line, meaning)

    def _all_checks(self, inherited: Checks, owner: LocatedValue) -> Checks:
        """Returns the inherited and own checks of a scenario or turn, and one that `expected_tool_calls` implies."""
        checks = inherited + self.checks.parse_all(owner)
        if owner.value.get(_IMPLIED) is not None and all(parsed.check.type != _IMPLIED for parsed, _ in checks):
            implied = LocatedValue({"type": _IMPLIED}, owner.line, owner.part(_IMPLIED).locate)
            checks.append((self.checks.parse(implied), implied))
        return checks


def _expand_shorthands(written: LocatedValue) -> dict[str, Any]:
    """Returns the scenario's fields, with `input` as a conversation and `difficulty` as a tag."""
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


def _text(written: LocatedValue, key: str) -> str | None:
    """Returns a key's value as text. A number keeps the spelling that it was typed with."""
    value = written.value.get(key)
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        elsewhere = " Messages go in `conversation`, and other data in `context`." if key == "input" else ""
        raise written.error((key,), f"`{key}` cannot be {describe(value)}.", f"Make it text, in quotes.{elsewhere}")
    return written.locate((key,)).spelling or json.dumps(value)


def derive_id(scenario: Scenario) -> str:
    """Makes an id from what the agent is asked. It ignores position, so adding a scenario renames no other."""
    asked = scenario.model_dump(include=_IDENTITY, exclude_defaults=True)
    text = scenario.opening or (scenario.http and scenario.http.path) or ""
    words = "-".join(re.findall(r"\w+", excerpt(text).lower())[:5])[:40]
    return f"{words or 'scenario'}-{digest(asked)[:8]}"
