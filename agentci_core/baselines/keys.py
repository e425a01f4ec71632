"""Names a baseline within its suite's folder, and checks one that was read. Every store does both alike."""

import re

from agentci_core.model.baseline import Baseline
from agentci_core.storage.documents import Unreadable, parse_document, suite_key
from agentci_core.support.errors import EvaluationError


def entry_name(commit: str | None) -> str:
    """Gives the file name of a commit's baseline."""
    if commit is None:
        return "no-commit.json"
    # A commit may come from a run file that someone edited.
    return f"{commit if re.fullmatch('[0-9a-f]{1,64}', commit) else suite_key(commit)}.json"


def parse_baseline(content: str | bytes) -> Baseline:
    """Reads a baseline from its JSON. Raises Unreadable."""
    baseline = parse_document(Baseline, content)
    for scenario_id, pool in baseline.scenarios.items():
        if len({len(pool.runs), len(pool.passed), len(pool.score), *map(len, pool.measures.values())}) > 1:
            raise Unreadable(f"the columns of {scenario_id!r} differ in length")
    return baseline


def read_entry(content: str | bytes, suite: str, name: str, *, where: object, fix: str) -> Baseline:
    """Reads a stored baseline, and checks that it is the one that was asked for. `where` and `fix` go into errors."""
    try:
        baseline = parse_baseline(content)
        if (baseline.suite, entry_name(baseline.commit)) != (suite, name):
            raise Unreadable("it belongs to another suite or commit")
    except Unreadable as error:
        raise EvaluationError(f"This baseline cannot be read: {error}.", file=where, fix=error.fix or fix) from None
    return baseline
