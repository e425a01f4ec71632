"""Computes the fingerprints that tell whether two versions of a scenario are comparable.

Baselines store these values, so the way they are computed must never change.
"""

import hashlib
import json
from typing import Any

from agentci_core.model.scenario import Check, Scenario, Turn

_ASKED = {"input", "conversation", "context", "expected", "expected_tool_calls", "tool_mocks", "http", "workspace"}
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def digest(value: Any) -> str:
    """Hashes JSON data to 16 hex digits, regardless of the order of keys."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:16]


def check_fingerprint(check: Check, min_score: float) -> str:
    """Hashes the settings that decide a check's result, including its effective threshold."""
    threshold = {"threshold": float(getattr(check, "threshold", None) or min_score)} if check.graded else {}
    return digest(check.meaning() | threshold)


def fingerprint(scenario: Scenario, check_fingerprints: list[list[str]], min_score: float) -> str:
    """Hashes what a scenario asks and checks. `check_fingerprints` has the scenario's own first, then each turn's."""
    own, *of_turns = check_fingerprints
    meaning = _meaning(scenario, own, min_score)
    if scenario.description and scenario.judged:
        meaning["description"] = scenario.description
    if scenario.turns:
        meaning["turns"] = [_meaning(*pair, min_score) for pair in zip(scenario.turns, of_turns, strict=True)]
    if user := scenario.simulated_user:  # its model may be chosen at run time, so baselines store it separately
        meaning["simulated_user"] = user.model_dump(exclude={"model"}, exclude_defaults=True)
    return digest(meaning)


def _meaning(owner: Scenario | Turn, check_fingerprints: list[str], min_score: float) -> dict[str, Any]:
    meaning = owner.model_dump(include=_ASKED, exclude_defaults=True)
    meaning["checks"] = sorted(check_fingerprints)
    if rubric := owner.rubric:
        criteria = {criterion.name: criterion.model_dump(exclude_defaults=True) for criterion in rubric.criteria}
        meaning["rubric"] = {"criteria": criteria, "threshold": float(rubric.passing_threshold or min_score)}
    return meaning
