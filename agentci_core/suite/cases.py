"""From a scenario as it is written to a case of the suite."""

import json
import re
from typing import Any

from agentci_core.errors import InputError
from agentci_core.model.scenario import Case, Scenario, Turn
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt
from agentci_core.suite.checks import CheckParser, Checks, tests_content
from agentci_core.suite.fingerprint import digest, fingerprint
from agentci_core.suite.misplaced import refuse_misplaced
from agentci_core.suite.mocks import refuse_undelivered_mocks
from agentci_core.suite.readers.columns import ASKING_FIELDS, field_named
from agentci_core.suite.readers.csv_text import split_tags
from agentci_core.suite.readers.source import Written
from agentci_core.suite.turns import refuse_unplayable, written_turns
from agentci_core.suite.validation import describe, validate

_SHORTHANDS = ("input", "difficulty")
_IMPLIED = "expected_tool_calls"
_UNNAMED = "\0"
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
