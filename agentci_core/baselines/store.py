"""Defines what a store of baselines does, and opens the one that a config names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from agentci_core.baselines.git_store import GitStore
from agentci_core.baselines.local_store import LocalStore
from agentci_core.model.baseline import Baseline
from agentci_core.support.errors import InputError
from agentci_core.support.git import Repo


class BaselineStore(Protocol):
    """Keeps one baseline for each suite and commit.

    None means that there is no baseline. A store that cannot tell raises EvaluationError.
    """

    def save(self, baseline: Baseline, recordings: bytes | None = None) -> list[str]:
        """Replaces the baseline of the same suite and commit. Returns notes on what went wrong with recordings.

        `recordings` is the file that `baseline.replay` names. Without it, the one that the store has is kept.
        """

    def recordings(self, suite: str, digest: str) -> bytes | None:
        """Gives a file of recordings, unchecked. Read it through `replay_file.read`."""

    def find(self, suite: str, commits: Sequence[str]) -> Baseline | None:
        """Gives the baseline of the first of `commits` that has one."""

    def latest(self, suite: str) -> Baseline | None:
        """Gives the baseline that was saved last."""


def open_store(kind: str, root: Path, repo: Repo | None) -> BaselineStore:
    """Opens a store. `kind` is a value of `baselines.store`."""
    if kind == "local":
        return LocalStore(root)
    if kind != "git":
        return open_remote_store(kind)
    if repo is None:
        raise InputError(
            f"baselines.store is `git`, but {root} is not in a git repository.",
            fix="Run `git init`, or set baselines.store to `local`.",
        )
    return GitStore(repo)


def open_remote_store(address: str) -> BaselineStore:
    """Opens the baselines in a bucket or behind the App. Their clients are imported only here, since that is slow."""
    if address.startswith("s3://"):
        from agentci_core.baselines.s3_store import S3Store
        from agentci_core.storage.bucket import Bucket

        return S3Store(Bucket.at(address))

    from agentci_core.baselines.app_store import AppStore
    from agentci_core.storage.app_client import AppClient

    return AppStore(AppClient(address))
