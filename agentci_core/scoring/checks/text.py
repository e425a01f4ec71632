"""Checks on the answer as text."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, ValidationInfo, field_validator, model_validator

from agentci_core.llm.thinking import names_tag
from agentci_core.model.scenario import Scenario
from agentci_core.scoring.checks.base import (
    Evidence,
    LocalCheck,
    MatchingCheck,
    Observation,
    Scope,
    UnscoredError,
    never_fails,
    quote,
)
from agentci_core.scoring.checks.reading import fold_case, has_typography, plain, prose, unescaped, with_escapes_decoded
from agentci_core.support.errors import InvalidValueError, MissingInput
from agentci_core.support.patterns import TooSlowError, search

_CURLY_APOSTROPHE = r"(?<=\w)’(?=\w)"
_NAMES_CODE_POINTS = r"\\[xuUNr]|\\[pP]\{?\^?(?:[PZC]|ASCII|Dash|Quot)|\[:\^?ascii:|[ !]-~"


def _comparable(text: str, ignore_case: bool) -> str:
    return plain(fold_case(text) if ignore_case else text)


def _searched(evidence: Evidence, wanted: Iterable[str]) -> str:
    """Gives the answer. A check that looks for a thinking tag also gets the thinking, or it could never find one."""
    answer = evidence.answer
    if answer.thinking and any(map(names_tag, wanted)):
        return f"{answer.thinking}\n{answer.output}"
    return unescaped(answer.output)


def _require_readable(check: LocalCheck, output: str, wanted: Iterable[str]) -> None:
    """Keeps a negated check from passing where the text that it forbids may have been lost in decoding."""
    if check.negate and "\ufffd" in output and not "".join(wanted).isascii():
        raise UnscoredError("Parts of the answer could not be decoded. Make the agent write UTF-8.")


def _listed(texts: list[str]) -> str:
    return ", ".join(quote(text, 40) for text in texts[:5]) + (f" and {len(texts) - 5} more" if texts[5:] else "")


class Exact(LocalCheck):
    """Passes when the answer is exactly `value`, apart from the white space around it."""

    type: Literal["exact"] = "exact"
    value: str | None = None
    """The text. By default the scenario's `expected`."""
    ignore_case: bool = False
    """Whether upper and lower case count as the same."""

    def lacks(self, scenario: Scenario) -> MissingInput | None:
        if self.value is None and scenario.expected is None:
            return MissingInput("exact has no text to compare with", "Give it `value`, or the scenario `expected`.")
        return None

    async def observe(self, evidence: Evidence) -> Observation:
        wanted = ((evidence.scenario.expected or "") if self.value is None else self.value).strip()
        output = _searched(evidence, [wanted]).strip()
        if _comparable(output, self.ignore_case).strip() == _comparable(unescaped(wanted), self.ignore_case):
            return Observation(True, f"The answer is {quote(output)}")
        _require_readable(self, output, [wanted])
        return Observation(False, f"The answer is {quote(output)}, not {quote(wanted)}")


class Contains(LocalCheck):
    """Passes when the answer contains `value`, or `any` of several texts, or `all` of them."""

    type: Literal["contains"] = "contains"
    value: str | None = None
    """One text that must appear."""
    any: list[str] | None = None
    """Texts of which at least one must appear."""
    all: list[str] | None = None
    """Texts that must all appear."""
    ignore_case: bool = False
    """Whether upper and lower case count as the same."""

    @field_validator("value", mode="before")
    @classmethod
    def _is_one_text(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise InvalidValueError("is a list, which could mean two things.", fix="Use `any` or `all` in its place.")
        return value

    @field_validator("value", "any", "all")
    @classmethod
    def _is_not_empty(cls, value: str | list[str] | None) -> str | list[str] | None:
        if value in ("", []) or (isinstance(value, list) and "" in value):
            raise never_fails("is empty or holds an empty text", "Say what to look for.")
        return value

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if [self.value, self.any, self.all].count(None) != 2:
            raise InvalidValueError(
                "check needs exactly one of `value`, `any` and `all`.", fix="Give one, such as `value: hi`."
            )
        return self

    @property
    def texts(self) -> list[str]:
        return self.any or self.all or [self.value or ""]

    def scope(self) -> Scope | None:
        return "every" if self.negate else "any"

    def label(self) -> str:
        return f"contains {'any of ' if self.any else 'all of ' if self.all else ''}{_listed(self.texts)}"

    async def observe(self, evidence: Evidence) -> Observation:
        output, written = _searched(evidence, self.texts), evidence.answer.output
        found = self._find({output, written, prose(written) if "\\" in written else written})
        missing = [text for text in self.texts if text not in found]
        if not missing or (found and self.any):
            return Observation(True, f"The answer contains {_listed(found) if missing else self._all_listed}")
        _require_readable(self, output, missing)
        return Observation(False, f"The answer does not contain {'any of ' if missing[1:] else ''}{_listed(missing)}")

    @cached_property
    def _all_listed(self) -> str:
        return _listed(self.texts)

    @cached_property
    def _sought(self) -> list[tuple[str, str | None]]:
        """Each text with its comparable form. A typographic mark on its own has none, and means only itself."""
        marks = {text for text in self.texts if has_typography(text) and not any(map(str.isalnum, text))}
        return [(text, None if text in marks else _comparable(text, self.ignore_case)) for text in self.texts]

    def _find(self, readings: Collection[str]) -> list[str]:
        """Lists the texts that one of the readings holds."""
        comparable = [_comparable(reading, self.ignore_case) for reading in readings]
        return [
            text
            for text, form in self._sought
            if (any(text in each for each in readings) if form is None else any(form in each for each in comparable))
        ]


class Number(LocalCheck):
    """Passes when the answer states the number `value`, to within `tolerance`."""

    type: Literal["number"] = "number"
    value: int | float | None = None
    """The number. By default the one in the scenario's `expected`."""
    tolerance: NonNegativeFloat = 0
    """The largest absolute difference that passes."""
    decimal_mark: Literal[".", ","] = "."
    """How to read an ambiguous number such as 1,234."""

    @field_validator("value", mode="before")
    @classmethod
    def _is_a_number(cls, value: Any) -> Any:
        if isinstance(value, bool):
            raise InvalidValueError("is not a number.", fix="Write it like `value: 5`.")
        return value

    def lacks(self, scenario: Scenario) -> MissingInput | None:
        if len(self._wanted(scenario)) == 1:
            return None
        return MissingInput(
            "number has no number to look for", "Give it `value`, or the scenario an `expected` with one number."
        )

    def scope(self) -> Scope | None:
        return "every" if self.negate else "any"

    def label(self) -> str:
        return "number" if self.value is None else f"number {self.value}"

    async def observe(self, evidence: Evidence) -> Observation:
        from agentci_core.scoring.checks.numbers import ARITHMETIC, numbers_in

        [wanted], tolerance = self._wanted(evidence.scenario), Decimal(str(self.tolerance))
        others: dict[Decimal, None] = {}
        for number in numbers_in(evidence.answer.output, self.decimal_mark):
            if ARITHMETIC.subtract(number, wanted).copy_abs() <= tolerance:
                return Observation(True, f"The answer holds the number {_written(number)}")
            others[number] = None
        shown = ", ".join(map(_written, islice(others, 5))) + (
            f" and {len(others) - 5} more" if len(others) > 5 else ""
        )
        near = f"a number within {self.tolerance:g} of" if tolerance else "the number"
        return Observation(False, f"The answer does not hold {near} {_written(wanted)}; it holds {shown or 'none'}")

    def _wanted(self, scenario: Scenario) -> list[Decimal]:
        from agentci_core.scoring.checks.numbers import numbers_in

        if self.value is None:
            return list(set(numbers_in(scenario.expected or "", self.decimal_mark)))
        return [Decimal(str(self.value))]


def _written(number: Decimal) -> str:
    return f"{float(number):.15g}"


class Regex(MatchingCheck):
    """Passes when `pattern` matches somewhere in the answer."""

    type: Literal["regex"] = "regex"
    flags: str = ""
    """Any of the letters `i`, `m`, `s` and `x`."""
    pattern: str
    """A pattern in the syntax of the `regex` package."""

    @field_validator("flags")
    @classmethod
    def _are_known(cls, flags: str) -> str:
        if not set(flags) <= set("imsx"):
            raise InvalidValueError("holds an unknown flag.", fix="Use the letters i, m, s and x, as in `flags: is`.")
        return "".join(sorted(set(flags)))

    @field_validator("pattern")
    @classmethod
    def _can_fail(cls, pattern: str, info: ValidationInfo) -> str:
        if "\b" in pattern:
            raise InvalidValueError(
                r'holds a backspace, which is what "\b" means in double quotes.', fix=r'Write "\\b".'
            )
        if _matches_everything(pattern, info.data.get("flags", "")):
            raise never_fails("matches every text", "Make it require at least one character.")
        return pattern

    def scope(self) -> Scope | None:
        return "every" if self.negate else "any"

    def label(self) -> str:
        return f"regex /{self.pattern}/{self.flags}"

    def match(self, evidence: Evidence) -> Observation:
        output = _searched(evidence, [self.pattern])
        pattern = unicodedata.normalize("NFC", re.sub(_CURLY_APOSTROPHE, "'", self.pattern))
        is_about_typography = has_typography(pattern) or re.search(_NAMES_CODE_POINTS, pattern)
        for reading in dict.fromkeys([output, with_escapes_decoded(output)]):
            text = unicodedata.normalize("NFC", reading) if is_about_typography else plain(reading)
            if (match := search(pattern, text, self.flags)) is not None:
                return Observation(True, f"The answer matches /{self.pattern}/ with {quote(match[0])}")
        _require_readable(self, output, [pattern])
        return Observation(False, f"The answer does not match /{self.pattern}/")


def _matches_everything(pattern: str, flags: str) -> bool:
    """Tells whether no answer could fail the pattern.

    What matches the empty text matches any text, unless it looks around or is anchored at both ends.
    """
    try:
        if not search(pattern, "", flags):
            return False
    except TooSlowError:
        raise InvalidValueError(
            "finds no end even on an empty text.", fix="Let it match something before it recurs."
        ) from None
    if re.fullmatch(r"\^\[\\[sS]\\[sS]\]\*\$", pattern) or (pattern == "^.*$" and {"s", "m"} & set(flags)):
        return True
    looks_around = re.search(r"\(\?<?[=!]|\(\*|\\[bB]", pattern)
    return not (looks_around or (re.search(r"\^|\\A", pattern) and re.search(r"\$|\\[zZ]", pattern)))
