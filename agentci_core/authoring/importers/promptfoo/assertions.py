"""Converts a test's assertions, with their sets, weights and thresholds."""

from dataclasses import dataclass, field
from typing import Any

from agentci_core.authoring.importers.common import NEVER_FAILS, weighted
from agentci_core.authoring.importers.conversion import Check, Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import each, get, has, holding, number, text
from agentci_core.authoring.importers.promptfoo.assertion_types import CODE, RAG_CHECKS, Assertion, checks_for
from agentci_core.authoring.importers.promptfoo.references import References, is_file
from agentci_core.authoring.importers.promptfoo.templates import names_in, render
from agentci_core.suite.readers.source import LocatedValue

_JUDGED = ("llm_judge", *RAG_CHECKS.values())
_GRADED = (*_JUDGED, "embedding_similarity")
_SET = "assert-set"
_ROUNDING = 1e-9


@dataclass
class _Converted:
    source: LocatedValue
    weight: float
    checks: list[Check]

    @property
    def is_yes_or_no(self) -> bool:
        return self.source.value["type"] != _SET and all(check["type"] not in _GRADED for check in self.checks)


@dataclass
class Assertions:
    """Converts the assertions of one test, for one combination of its variables."""

    conversion: Conversion
    references: References
    variables: dict[str, Any]
    options: dict[str, Any]
    obstacle: str | None
    """Why none of this test's assertions can be converted, if that is so."""
    reference: str | None = None
    """Filled by the conversion: the text that `context-recall` looks for."""
    used: set[str] = field(default_factory=set)
    """Filled by the conversion: the variables that the assertions use."""

    def convert(self, assertions: LocatedValue, *, nested: bool = False) -> list[_Converted]:
        """Converts each assertion.

        One that fails is reported, and stays in the result since its weight still counts.
        """
        found = []
        for entry in each(assertions):
            converted = [_Converted(holding(entry, {"type": ""}), 1, [])]
            with self.conversion.attempt(entry, "assertion"):
                converted = [self._convert(source, nested) for source in self.references.items(entry)]
            found += converted
        return found

    def combine(self, converted: list[_Converted], threshold: LocatedValue) -> list[Check]:
        """Returns the checks that stand for the assertions together.

        With a threshold, promptfoo compares it with the weighted mean of the scores, and ignores which assertions
        passed. Here every check must pass, so an assertion that only adds to the mean is reported and left out.
        """
        if threshold.value is None:
            return [check for one in converted for check in one.checks]
        least, total = number(threshold), sum(one.weight for one in converted)
        if 0 < least <= 1 and (merged := _merged_check(converted, least, total)):
            return [merged]
        why = f"It counts only toward a mean score of {least:g} ({threshold.locate(())}), and each check must pass."
        checks = []
        for one in converted:
            if one.checks and one.is_yes_or_no and (total - one.weight) / total < least - _ROUNDING:
                checks += one.checks  # without it the mean cannot be reached
            elif one.checks:
                self.conversion.refuse(one.source, _named(one.source), why)
        return checks

    def _convert(self, source: LocatedValue, nested: bool) -> _Converted:
        kind, weight, checks = text(get(source, "type")), number(get(source, "weight"), 1), []
        if not kind:
            raise source.error((), "It has no `type`.", "")
        with self.conversion.attempt(source, _named(source)):
            if weight <= 0:
                raise UnconvertibleError(f"Its weight is {weight:g}. {NEVER_FAILS}")
            if kind == _SET and not nested and each(members := get(source, "assert")):
                checks = self.combine(self.convert(members, nested=True), get(source, "threshold"))
            else:
                checks = self.conversion.valid([weighted(check, weight) for check in self._checks(source, kind)])
        return _Converted(source, max(weight, 0), checks)

    def _checks(self, source: LocatedValue, kind: str) -> list[Check]:
        plain = kind.removeprefix("not-")
        if plain in CODE:
            raise UnconvertibleError("It is code, which is never run. A `python` check can take its place.")
        if self.obstacle or has(source, "transform"):
            raise UnconvertibleError(self.obstacle or "It checks what its `transform` gives, which is code.")
        value = get(source, "value")
        self.used |= names_in(value.value)
        parts = [self._rendered(part.value) for part in each(value)]
        value = holding(value, parts if isinstance(value.value, list) else next(iter(parts), None))
        assertion = Assertion(plain, plain != kind, value, get(source, "threshold"))
        checks = checks_for(assertion)
        for loss in assertion.losses:
            self.conversion.refuse(source, f"part of {_named(source)}", f"{loss} The rest of the check is written.")
        if any(check["type"] in _JUDGED for check in checks):
            if own := {"rubricPrompt", "factuality"} & {*source.value, *self.options}:
                raise UnconvertibleError(f"Its grader has its own `{min(own)}`.")
            if has(source, "provider") or "provider" in self.options:
                self.conversion.note("The suite names a grader. Put that model in `judges.models`.")
        if plain == "context-recall":
            if self.reference not in (None, assertion.text) or not assertion.text.strip():
                raise UnconvertibleError("It needs a reference of its own, and a scenario has one `expected`.")
            self.reference = assertion.text
        if plain in RAG_CHECKS and plain.startswith("context-"):
            self.conversion.note(
                "The context checks grade the passages that the agent reports as `retrieved`, and not a `context` "
                "variable or a `contextTransform`. If it reports none, they are unscored."
            )
        return checks

    def _rendered(self, value: Any) -> Any:
        if is_file(value):
            return self.references.content(value).value
        if isinstance(value, str) and value.startswith("package:"):
            raise UnconvertibleError("Its value comes from code, which is never run.")
        return render(value, self.variables) if isinstance(value, str) else value


def _named(source: LocatedValue) -> str:
    return f"assertion {text(get(source, 'type'))}"


def _merged_check(converted: list[_Converted], least: float, total: float) -> Check | None:
    """Expresses a threshold as one check, for a lone graded assertion or for texts of which any one is enough."""
    if not converted or any(len(one.checks) != 1 or one.source.value["type"] == _SET for one in converted):
        return None
    checks = [one.checks[0] for one in converted]
    if len(checks) == 1:
        return None if converted[0].is_yes_or_no else checks[0] | {"threshold": least}
    are_texts = all(check["type"] == "contains" and not check.keys() & {"all", "negate"} for check in checks)
    if not are_texts or len({"ignore_case" in check for check in checks}) > 1:
        return None
    if min(one.weight for one in converted) / total < least - _ROUNDING:
        return None
    texts = [wanted for check in checks for wanted in check.get("any") or [check["value"]]]
    return {"type": "contains", "any": texts} | ({"ignore_case": True} if "ignore_case" in checks[0] else {})
