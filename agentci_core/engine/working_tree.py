"""Relates a developer's working tree to its base commit and its branch, for `agentci eval`."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from agentci_core.acceptance.blocked_file import BlockedFile
from agentci_core.engine.change import TRAFFIC_KEYS, Change, change_from_base, keep_critical, keep_traffic_keys
from agentci_core.model.baseline import BaselineOrigin
from agentci_core.model.run import Run
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Verdict
from agentci_core.support.errors import EvaluationError
from agentci_core.support.git import Repo
from agentci_core.support.units import listed


@contextmanager
def changed_since(
    suite: Suite, overrides: Mapping[str, Any], commit: str | None
) -> Iterator[tuple[Suite, Change | None]]:
    """Yields the suite with the critical scenarios and traffic keys of `commit` kept, and how the two suites differ.

    The commit's files last as long as the block, since such a scenario's schema or Python check is read from them.
    """
    repo = Repo.find(suite.root)
    if commit is None or repo is None:
        yield suite, None
        return
    from agentci_core.engine.base_commit import checkout  # a run with no base does not pay for these imports
    from agentci_core.suite.base_suite import find_base_suite

    overrides = dict(overrides)
    if "scenarios_path" in overrides:  # as flags give them, they lead into the working tree
        overrides["scenarios_path"] = suite.config.scenarios_path
    with ExitStack() as cleanup:
        try:
            changed = repo.run("diff", "-z", "--name-only", "--no-renames", "--no-relative", commit, "--").split("\0")
            tree = cleanup.enter_context(checkout(repo, commit))
        except (EvaluationError, OSError) as error:
            change: Change | None = Change(unknown=f"The base commit's scenarios could not be checked out: {error}")
        else:
            base = find_base_suite(suite, repo.root, tree, changed, overrides=overrides)
            change = change_from_base(suite, base)
            if base.suite:
                own, held = suite.config, keep_traffic_keys(suite.config, base.suite.config)
                suite = replace(keep_critical(suite, base.suite), config=held)
                if change and (keys := [key for key in TRAFFIC_KEYS if getattr(own, key) != getattr(held, key)]):
                    note = f"The run used the base commit's {listed(keys)}. Add `--set` to use another value."
                    change = replace(change, notes=[*change.notes, note])
            if not any(case.scenario.critical for case in suite.cases):
                cleanup.close()  # the base's agent gets a checkout of its own, so spare the disk
        yield suite, change


def base_commit(suite: Suite, origin: BaselineOrigin | None, against: str | None) -> str | None:
    """Chooses the older commit that may be run, if any.

    That is `against`, or under `baselines.run_base` the nearer of the baseline's commit and the branch point. A commit
    is never its own base, since every failure would then be excused.
    """
    if against or not suite.config.baselines.run_base:
        return against
    repo = Repo.find(suite.root)
    if repo is None or (head := repo.commit()) is None:
        return None
    candidates = {origin and origin.commit, repo.branch_point()} - (set() if repo.dirty() else {head})
    return next((commit for commit in repo.ancestry(head) if commit in candidates), None)


class BranchBlockers:
    """Remembers what blocked the current feature branch, so that a lucky rerun does not clear it."""

    def __init__(self, suite: Suite, repo: Repo | None, origin: BaselineOrigin | None) -> None:
        branch = repo.feature_branch() if repo else None
        self._file = BlockedFile(suite.root, suite.name, branch, origin.run_id if origin else "") if branch else None
        self.earlier = self._file.read() if self._file else None

    def remember(self, run: Run) -> None:
        if self._file and run.verdict is Verdict.FAIL:
            from agentci_core.acceptance.blockers import blocked_by  # a green run does not pay for the import

            if blocked := blocked_by(run):
                self._file.write(blocked.after(self.earlier))
