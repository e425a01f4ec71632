"""Checks on the answer as text."""

import re
import unicodedata
from typing import Any, Literal, Self

from pydantic import ValidationInfo, field_validator, model_validator

from agentci_core.matching import TooSlowError, search
from agentci_core.model.scenario import Scenario
from agentci_core.scoring.checks.base import Evidence, LocalCheck, MatchingCheck, Observation, Scope, never_fails, quote


def _comparable(text: str, ignore_case: bool) -> str:
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\xa0", " ").replace("\u202f", " ")
    return text.casefold() if ignore_case else text


def _listed(texts: list[str]) -> str:
    return ", ".join(quote(text, 40) for text in texts[:5]) + (f" and {len(texts) - 5} more" if texts[5:] else "")


class Exact(LocalCheck):
    """The answer is `value`, or else the scenario's `expected`, apart from the space around it."""

    type: Literal["exact"] = "exact"
    value: str | None = None
    ignore_case: bool = False

    def lacks(self, scenario: Scenario) -> str | None:
        if self.value is None and scenario.expected is None:
            return "exact has no text to compare with: give it `value`, or the scenario `expected`"
        return None

    async def observe(self, evidence: Evidence) -> Observation:
        wanted = ((evidence.scenario.expected or "") if self.value is None else self.value).strip()
        output = evidence.answer.output.strip()
        if _comparable(output, self.ignore_case) == _comparable(wanted, self.ignore_case):
            return Observation(True, f"The answer is {quote(output)}")
        return Observation(False, f"The answer is {quote(output)}, not {quote(wanted)}")


class Contains(LocalCheck):
    """The answer contains `value`, or `any` of several texts, or `all` of them."""

    type: Literal["contains"] = "contains"
    value: str | None = None
    any: list[str] | None = None
    all: list[str] | None = None
    ignore_case: bool = False

    @field_validator("value", mode="before")
    @classmethod
    def _is_one_text(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError("is a list, which could mean two things. Fix: Use `any` or `all` in its place.")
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
            raise ValueError("check needs exactly one of `value`, `any` and `all`. Fix: Give one, such as `value: hi`.")
        return self

    @property
    def texts(self) -> list[str]:
        return self.any or self.all or [self.value or ""]

    def scope(self) -> Scope | None:
        return "every" if self.negate else "any"

    def label(self) -> str:
        return f"contains {'any of ' if self.any else 'all of ' if self.all else ''}{_listed(self.texts)}"

    async def observe(self, evidence: Evidence) -> Observation:
        output = _comparable(evidence.answer.output, self.ignore_case)
        found = [text for text in self.texts if _comparable(text, self.ignore_case) in output]
        missing = [text for text in self.texts if text not in found]
        if not missing or (found and self.any):
            return Observation(True, f"The answer contains {_listed(found)}")
        return Observation(False, f"The answer does not contain {'any of ' if missing[1:] else ''}{_listed(missing)}")


class Regex(MatchingCheck):
    """`pattern` matches somewhere in the answer."""

    type: Literal["regex"] = "regex"
    flags: str = ""
    pattern: str

    @field_validator("flags")
    @classmethod
    def _are_known(cls, flags: str) -> str:
        if not set(flags) <= set("imsx"):
            raise ValueError("holds an unknown flag. Fix: Use the letters i, m, s and x, as in `flags: is`.")
        return "".join(sorted(set(flags)))

    @field_validator("pattern")
    @classmethod
    def _can_fail(cls, pattern: str, info: ValidationInfo) -> str:
        if "\b" in pattern:
            raise ValueError(r'holds a backspace, which is what "\b" means in double quotes. Fix: Write "\\b".')
        if _matches_everything(pattern, info.data.get("flags", "")):
            raise never_fails("matches every text", "Make it require at least one character.")
        return pattern

    def scope(self) -> Scope | None:
        return "every" if self.negate else "any"

    def label(self) -> str:
        return f"regex /{self.pattern}/{self.flags}"

    def match(self, evidence: Evidence) -> Observation:
        if (match := search(self.pattern, evidence.answer.output, self.flags)) is not None:
            return Observation(True, f"The answer matches /{self.pattern}/ with {quote(match[0])}")
        return Observation(False, f"The answer does not match /{self.pattern}/")


def _matches_everything(pattern: str, flags: str) -> bool:
    """What matches the empty text matches any text, unless it looks around or is anchored at both ends."""
    try:
        if not search(pattern, "", flags):
            return False
    except TooSlowError:
        raise ValueError("finds no end even on an empty text. Fix: Let it match something before it recurs.") from None
    if re.fullmatch(r"\^\[\\[sS]\\[sS]\]\*\$", pattern) or (pattern == "^.*$" and {"s", "m"} & set(flags)):
        return True
    looks_around = re.search(r"\(\?<?[=!]|\(\*|\\[bB]", pattern)
    return not (looks_around or (re.search(r"\^|\\A", pattern) and re.search(r"\$|\\[zZ]", pattern)))
