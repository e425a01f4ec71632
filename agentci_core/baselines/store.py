"""Defines what a store of baselines does, and opens the one that a config names."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agentci_core.baselines.git_store import GitStore
from agentci_core.baselines.local_store import LocalStore
from agentci_core.model.baseline import Baseline
from agentci_core.support.errors import InputError
from agentci_core.support.git import Repo

if TYPE_CHECKING:
    from agentci_core.runs.remote import KeptRuns


class BaselineStore(Protocol):
    """Keeps one baseline for each suite and commit.

    None means that there is no baseline. A store that cannot tell raises EvaluationError.
    """

    def save(self, baseline: Baseline) -> None:
        """Replaces the baseline of the same suite and commit."""

    def find(self, suite: str, commits: Sequence[str]) -> Baseline | None:
        """Gives the baseline of the first of `commits` that has one."""

    def latest(self, suite: str) -> Baseline | None:
        """Gives the baseline that was saved last."""


def open_store(kind: str, root: Path, repo: Repo | None) -> BaselineStore:
    """Opens a store. `kind` is a value of `baselines.store`."""
    if kind == "local":
        return LocalStore(root)
    if kind != "git":
        return open_remote(kind)[0]
    if repo is None:
        raise InputError(
            f"baselines.store is `git`, but {root} is not in a git repository.",
            fix="Run `git init`, or set baselines.store to `local`.",
        )
    return GitStore(repo)


def open_remote(address: str) -> "tuple[BaselineStore, KeptRuns]":
    """The baselines and the runs in a bucket or behind the App. Nothing of theirs is imported before it is needed."""
    if address.startswith("s3://"):
        from agentci_core.baselines.s3_store import S3Store
        from agentci_core.runs.remote import Workflow
        from agentci_core.runs.s3_runs import S3Runs
        from agentci_core.storage.bucket import Bucket

        bucket = Bucket.at(address)
        return S3Store(bucket), S3Runs(bucket, Workflow.current())

    from agentci_core.baselines.app_store import AppRuns, AppStore
    from agentci_core.storage.app_client import AppClient

    client = AppClient(address)
    return AppStore(client), AppRuns(client)
