"""Parses checks as they are written into checks that are ready to run, with the files that they refer to."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from agentci_core.model.scenario import ANSWERED, PASS, RUBRIC, Check, Scenario, Turn
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt
from agentci_core.scoring.checks import registry
from agentci_core.suite.fingerprint import check_fingerprint
from agentci_core.suite.readers.json_text import read_json
from agentci_core.suite.readers.source import LocatedValue, display_path, read_text, require_readable
from agentci_core.suite.readers.yaml_text import read_yaml
from agentci_core.suite.suggest import suggest
from agentci_core.suite.validation import describe, validate
from agentci_core.support.errors import InvalidValueError


class SuiteFiles:
    """Finds and reads the files that checks name, and remembers them. Implements `scoring.checks.base.Files`."""

    def __init__(self, suite: Suite) -> None:
        self.root = suite.root
        self.used: dict[Path, None] = {}
        config = suite.config
        self._agent_words = [config.agent_entry or "", *config.agent_program]

    def find(self, name: str) -> Path:
        path = Path(os.path.normpath(self.root / name))
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            fix = "Check the path. It is relative to the config's folder."
            raise InvalidValueError(f"names {excerpt(display_path(path))}, which is not a file.", fix=fix)
        require_readable(path)
        self.used[path] = None
        return path

    def read_data(self, path: Path) -> Any:
        if path.suffix.lower() == ".json":
            return read_json(read_text(path), display_path(path)).value
        return next((document.value for document in read_yaml(read_text(path), display_path(path))), None)

    def is_agent(self, path: Path) -> bool:
        module = f".{'.'.join(path.with_suffix('').parts)}".removesuffix(".__init__")
        return any(
            os.path.realpath(self.root / word) == str(path.resolve()) or module.endswith(f".{word.partition(':')[0]}")
            for word in self._agent_words
        )


_RESERVED_NAMES = (RUBRIC, PASS, ANSWERED)
_LONGEST_NAME = 60
_CONTENT_CHECKS = ("exact", "contains", "regex", "number", "json_schema", "json_path")
_JUDGED_WITHOUT_ANSWER = ("context_precision", "argument_accuracy")


class Parsed(NamedTuple):
    """A validated check, with its final name."""

    check: Check
    fingerprint: str
    named_by_user: bool


Checks = list[tuple[Parsed, LocatedValue]]
"""Parsed checks, each with the place where it was written."""


class CheckParser:
    """Parses and names the checks of one suite."""

    def __init__(self, suite: Suite) -> None:
        self.files = SuiteFiles(suite)
        self._min_score = suite.config.baselines.min_score
        # Suites repeat their checks, and a schema or a Python file is slow to examine.
        self._parsed: dict[str, Parsed] = {}

    def parse_all(self, owner: LocatedValue) -> Checks:
        """Parses what is under the `checks` key of a scenario, a turn or the config."""
        if (value := owner.value.get("checks")) is None:
            return []
        is_list = isinstance(value, list)
        parts = [owner.part("checks", i) for i in range(len(value))] if is_list else [owner.part("checks")]
        return [(self.parse(part), part) for part in parts]

    def parse(self, written: LocatedValue) -> Parsed:
        """Validates one check, and gives it a default name if it has none."""
        if parsed := self._parsed.get(repr(written.value)):
            return parsed
        check = validate(_check_class(written), written, context=self.files)
        name = " ".join(check.name.split())
        if name.lower() in _RESERVED_NAMES or re.match(r"turn \d+: ", name):
            raise written.error(("name",), f"The name `{check.name}` is kept for AgentCI's own score.", "Rename it.")
        label = " ".join(excerpt(f"{'not ' if check.negate else ''}{check.label()}", _LONGEST_NAME).split())
        parsed = self._named(check, name or label, bool(name))
        self._parsed[repr(written.value)] = parsed
        return parsed

    def make_unique(self, checks: Checks) -> list[Parsed]:
        """Numbers checks that have the same default name. Reordering the checks does not change the numbers."""
        result = [parsed for parsed, _ in checks]
        if len({parsed.check.name for parsed in result}) == len(result):
            return result
        taken: dict[str, LocatedValue] = {}
        numbers: Counter[str] = Counter()
        for index in sorted(range(len(result)), key=lambda i: (not result[i].named_by_user, result[i].fingerprint)):
            (check, _, named_by_user), written = checks[index]
            name = check.name
            if name in taken and named_by_user:
                why = f"The name `{name}` is also that of the check at {taken[name].locate(())}."
                raise written.error(("name",), why, "Give each check of a scenario its own name.")
            while name in taken:
                numbers[check.name] += 1
                name = f"{check.name} ({numbers[check.name] + 1})"
            taken[name] = written
            result[index] = self._named(check, name, named_by_user)
        return result

    def _named(self, check: Check, name: str, by_user: bool) -> Parsed:
        check = check.model_copy(update={"name": name})
        return Parsed(check, check_fingerprint(check, self._min_score), by_user)


def tests_content(owner: Scenario | Turn) -> bool:
    """Tells whether a rubric or a check reads `expected`, or requires something of what the answer says."""
    return owner.rubric is not None or any(map(_tests_content, owner.checks))


def _tests_content(check: Check) -> bool:
    if check.type in _CONTENT_CHECKS:  # to forbid one text says nothing about the right one
        return not check.negate or (check.type in ("exact", "number") and getattr(check, "value", None) is None)
    if check.judged:
        return check.type not in _JUDGED_WITHOUT_ANSWER
    is_plugin = not type(check).__module__.startswith("agentci_core.")
    return is_plugin or check.type == "python"


def _check_class(written: LocatedValue) -> type[Check]:
    """Looks up the class that the check's `type` names."""
    example = "Write it like {type: contains, value: refund}."
    if not isinstance(written.value, dict):
        raise written.error((), f"A check cannot be {describe(written.value)}.", example)
    if not isinstance(name := written.value.get("type"), str):
        raise written.error((), "This check has no `type`.", example)
    try:
        kind = registry.find(name)
    except registry.PluginError as error:
        raise written.error(("type",), str(error), "Repair or upgrade that package.") from error
    if kind is None:
        names = registry.names()
        plain = name.replace("-", "_").removeprefix("not_")
        negated = name.startswith("not") and plain in names
        fix = f"Use `{plain}` with `negate: true`." if negated else suggest(name, names)
        raise written.error(("type",), f"Unknown check type `{excerpt(name, 60)}`.", fix)
    return kind
