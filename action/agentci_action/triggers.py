"""Whether a change can matter to a suite."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from agentci_action.git_history import DEPTH
from agentci_core.model.baseline import BaselineOrigin
from agentci_core.model.suite import Suite
from agentci_core.suite.paths import matching


def own_files(suite: Suite, root: Path) -> set[str]:
    """The files that the suite names, relative to the repository's `root`."""
    return {relative(path, root) for file in suite.named_files for path in (file, Path(os.path.realpath(file)))}


def triggered(suite: Suite, root: Path, changed: Sequence[str], also: Iterable[str] = ()) -> bool:
    """Whether any `changed` file is the suite's own, is in `also`, or matches `triggers.paths`."""
    paths = suite.config.triggers.paths
    if paths is None or not own_files(suite, root).union(also).isdisjoint(changed):
        return True
    return bool(matching(paths, relative(suite.root, root), changed))


def not_triggered(suite: Suite) -> str:
    paths = ", ".join(suite.config.triggers.paths or [])
    return f"No changed file is the suite's own or matches triggers.paths ({paths})."


def needs_renewal(origin: BaselineOrigin, max_age_days: float, now: datetime) -> bool:
    """Whether a baseline is halfway to being too old, or too far back, for a pull request to use."""
    if origin.commits_behind is None:
        return True
    return origin.commits_behind >= DEPTH // 2 or now - origin.recorded_at >= timedelta(days=max_age_days / 2)


def relative(path: Path, root: Path) -> str:
    return os.path.relpath(path, root).replace(os.sep, "/")
