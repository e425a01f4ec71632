"""Filters a suite by `--only` and `--tag`."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from agentci_core.model.suite import Suite
from agentci_core.suite.suggest import suggest
from agentci_core.support.errors import InputError


def select(suite: Suite, only: Sequence[str], tags: Sequence[str]) -> Suite:
    """Keeps the scenarios that match one of `only`, by id or wildcard, and have one of `tags`.

    A value that matches nothing is an error, so that a typo cannot skip scenarios unnoticed.
    """
    every = cases = [*suite.cases, *suite.skipped]
    if only:
        ids = {case.scenario.scenario_id for case in every}
        wanted = {scenario_id for pattern in only for scenario_id in _matches(pattern, ids)}
        cases = [case for case in cases if case.scenario.scenario_id in wanted]
    if tags:
        known = {tag for case in every for tag in case.scenario.tags}
        for tag in tags:
            if tag not in known:
                fix = suggest(tag, known) if known else "Give some scenarios `tags`."
                raise InputError(f"No scenario has the tag `{tag}`.", fix=fix, file="--tag")
        cases = [case for case in cases if any(tag in case.scenario.tags for tag in tags)]
        if not cases:
            raise InputError("No scenario matches both --only and --tag.", fix="Drop one of the two filters.")
    run, skipped = [c for c in cases if not c.scenario.skip], [c for c in cases if c.scenario.skip]
    if not run:
        raise InputError("Every scenario that was chosen has `skip`.", fix="Remove that key to run one.")
    return replace(suite, cases=run, skipped=skipped, filtered=suite.filtered or len(run) < len(suite.cases))


def _matches(pattern: str, ids: set[str]) -> list[str]:
    matches = [pattern] if pattern in ids else [name for name in ids if fnmatchcase(name, pattern)]
    if not matches:
        raise InputError(f"No scenario matches `{pattern}`.", fix=suggest(pattern, ids), file="--only")
    return matches
