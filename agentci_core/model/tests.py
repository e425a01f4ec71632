"""The tests that a project's own runner has, as a suite with `test_command` holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import JsonValue


@dataclass(frozen=True, kw_only=True)
class ListedTest:
    id: str
    """The runner's own id."""
    file: str = ""
    """Absolute, or empty if the runner does not say."""
    line: int = 0
    source: str = ""
    parameters: JsonValue = None
    tags: Sequence[str] = ()
    expected_failure: str | None = None
    slots: Mapping[str, str] = field(default_factory=dict)
    """What selects it in the command of a runner that reports in JUnit XML."""


@dataclass(frozen=True, kw_only=True)
class Listing:
    tests: Sequence[ListedTest] = ()
    skipped_files: Sequence[str] = ()
    """The ids of the files that skip themselves as a whole, whose tests the runner therefore does not list."""
    first_batch: Any = None
    """The results that came with the list, if the runner can list its tests only by running them."""


UNLISTED = Listing()
"""Loads a suite without starting its runner, and so with no scenarios."""
