"""Collects the scenarios of one import, and everything that could not be converted."""

import json
import os
import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from agentci_core.authoring.drafts import AGREES
from agentci_core.authoring.importers.right_answers import as_reference, holds_reference, split_references
from agentci_core.authoring.scenario_file import Draft
from agentci_core.model.config import Config, HttpAgent
from agentci_core.model.suite import Suite
from agentci_core.redaction import excerpt, redact, secrets_by_shape
from agentci_core.suite.cases import CaseBuilder, derive_id
from agentci_core.suite.fingerprint import digest
from agentci_core.suite.mistakes import UnreadReferenceError
from agentci_core.suite.readers.source import LocatedValue, SourceLocation
from agentci_core.support.errors import InputError

Check = dict[str, Any]
"""A check as it will be written to a file."""

_LONGEST_ID = 180
_CHECKING = ("checks", "rubric", "expected_tool_calls")


class UnconvertibleError(Exception):
    """A part of the source has no equivalent here. The message says why, in a sentence."""


class Problem(NamedTuple):
    """A part of the source that was not converted."""

    place: SourceLocation
    what: str
    why: str

    def __str__(self) -> str:
        return f"{self.place}: {self.what}: {self.why}"


class Conversion:
    """The result of an import so far. Every draft in it has been validated by the suite's loader."""

    def __init__(self, rubric: str | None = None) -> None:
        """`rubric` is for the tests that have nothing else to check."""
        self.drafts: dict[str, Draft] = {}
        self.problems: dict[Problem, None] = {}
        self.notes: dict[str, None] = {}
        self.files: set[Path] = set()
        """The files that were read, which the output must not overwrite."""
        self.agent: str | None = None
        """The agent that the source names, as a value for `--agent`."""
        self.unchecked = 0
        self.rubric = rubric
        # No file lies under this root, so no check can depend on one. Any scenario may have `http`.
        config = Config(agent_http=HttpAgent(url="unused"))
        suite = Suite(name="", config=config, root=Path(os.devnull), config_file=None, cases=[], files=[])
        self._builder = CaseBuilder(suite, SourceLocation("").holding({}))

    def reading(self, path: Path) -> Path:
        """Records that a file is read, and returns its path."""
        self.files.add(Path(os.path.realpath(path)))
        return path

    def note(self, note: str) -> None:
        self.notes[note] = None

    def refuse(self, source: LocatedValue, what: str, why: str) -> None:
        """Records that the part `what` of the source was not converted, and why."""
        self.problems[Problem(source.locate(())._replace(spelling=None), excerpt(what, 100), why)] = None

    @contextmanager
    def attempt(self, source: LocatedValue, what: str) -> Iterator[None]:
        """Records a problem at `source` if the block fails, and lets the import continue."""
        try:
            yield
        except UnconvertibleError as error:
            self.refuse(source, what, str(error))
        except InputError as error:
            place = SourceLocation(error.file or "", error.line)
            elsewhere = place.file and place != source.locate(())._replace(spelling=None)
            self.refuse(source, what, f"{place}: {error.why}" if elsewhere else error.why)

    def valid(self, checks: list[Check]) -> list[Check]:
        """Returns the checks, or raises InputError for one that the loader would refuse."""
        for check in checks:
            self._builder.checks.parse(SourceLocation("").holding(check))
        return checks

    def add(self, source: LocatedValue, draft: Draft, *, name: str = "", words: str = "") -> None:
        """Validates a draft and keeps it. Its id is `name`, or else is made of `words` and a hash of its input."""
        draft = _tidy(self._without_references(draft))
        parts = [draft, *(turn for turn in draft.get("turns", ()) if isinstance(turn, dict))]
        if not any(key in part for part in parts for key in _CHECKING):
            if not self.rubric:
                self.unchecked += 1
                raise UnconvertibleError("It has nothing to check, so it could never fail.")
            draft["rubric"] = self.rubric
        try:
            scenario = self._builder.build(SourceLocation("").holding(draft), "").scenario
        except UnreadReferenceError:
            self.note("Where no converted check tests what the answer says, a judge compares it with the reference.")
            for part in filter(lambda part: "expected" in part, parts):
                part["checks"] = [*part.get("checks", ()), *([] if AGREES in part.get("checks", ()) else [AGREES])]
            scenario = self._builder.build(SourceLocation("").holding(draft), "").scenario
        wanted = "".join(filter(str.isprintable, " ".join(name.split())))[:_LONGEST_ID].strip()
        if not wanted:
            start, _, mark = derive_id(scenario).rpartition("-")
            slug = "-".join(re.findall(r"\w+", excerpt(words).lower())[:6])[:50]
            is_secret = any(secrets_by_shape(words or str(draft)))  # an id is shown in every report
            wanted = f"{'test' if is_secret else slug or start}-{mark}"
        self._keep(wanted, draft)

    def withhold(self, name: str) -> None:
        """Notes that an input was kept from the agent because it holds the right answer."""
        self.note(f"`{excerpt(name, 60)}` holds the right answer, so the agent does not get it.")

    def _without_references(self, draft: Draft) -> Draft:
        """Takes the right answer out of the context, where an agent or a bare model could read it."""
        expected = draft.get("expected")
        context, found = split_references(draft.get("context"), partial(holds_reference, expected=expected))
        for name in found:
            self.withhold(name)
        if not (expected or draft.get("turns")):
            expected = next((as_reference(value) for value in found.values() if value is not None), None)
        return draft | {"context": context, "expected": expected} if found else draft

    def avoid(self, taken: Container[str]) -> None:
        """Renames the scenarios that have one of these ids."""
        drafts, self.drafts = self.drafts, {}
        for draft in drafts.values():
            self._keep(draft.pop("scenario_id"), draft, taken)

    def _keep(self, wanted: str, draft: Draft, taken: Container[str] = ()) -> None:
        unique, copies = wanted, 0
        while unique in self.drafts or unique in taken:  # a hash, not a count, so that adding a test renames no other
            unique, copies = f"{wanted}-{digest([draft, copies])[:6]}", copies + 1
        self.drafts[unique] = {"scenario_id": unique, **draft}


def holds_secret(draft: Draft) -> bool:
    """Checks whether a draft holds a known secret, or text that looks like one."""
    text = json.dumps(draft, ensure_ascii=False).replace("\\n", "\n")
    return any(secrets_by_shape(text)) or redact(text) != text


def _tidy(draft: Draft) -> Draft:
    """Drops empty values and repeated checks. An empty `expected_tool_calls` stays, since it forbids every call."""
    tidy = {key: part for key, part in draft.items() if part or (key == "expected_tool_calls" and part == [])}
    if "checks" in tidy:
        tidy["checks"] = list({repr(check): check for check in tidy["checks"]}.values())
    if "turns" in tidy:
        tidy["turns"] = [_tidy(turn) for turn in tidy["turns"]]
    return tidy
