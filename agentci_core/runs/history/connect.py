"""The catalog that a suite's settings call for."""

import os

from agentci_core.baselines.store import open_store
from agentci_core.model.suite import Suite
from agentci_core.runs.history.catalog import Catalog
from agentci_core.runs.history.index import Index
from agentci_core.runs.history.local_logs import LocalLogs
from agentci_core.runs.history.source import Source
from agentci_core.support.errors import InputError
from agentci_core.support.git import Repo


def open_catalog(suite: Suite) -> Catalog:
    """It has no runs before its first `refresh`."""
    name = store_name(suite)
    store: Source | None = None
    if name == "git":
        from agentci_core.runs.history.git_baselines import GitBaselines

        open_store(name, suite.root, repo := Repo.find(suite.root))  # refuses a folder outside git
        assert repo
        store = GitBaselines(repo, suite.name)
    elif name != "local":
        from agentci_core.runs.history.shared_runs import SharedRuns

        store = SharedRuns(name)
    local = LocalLogs(suite.root)
    worth_a_file = store or local.folder.exists()
    return Catalog(local, store, name, Index(suite.root if worth_a_file else None, f"{name} {suite.name}"))


def store_name(suite: Suite) -> str:
    """A value of `baselines.store`, by which this machine can read what the team keeps."""
    baselines = suite.config.baselines
    if baselines.store is None:
        return "git" if _action_runs(suite) else "local"
    if not baselines.store.startswith("http"):
        return baselines.store
    if baselines.app_bucket:
        return baselines.app_bucket
    if "ACTIONS_ID_TOKEN_REQUEST_URL" in os.environ:
        return baselines.store
    raise InputError(
        "The App answers only to workflow runs. From here its runs are read in its bucket, with your AWS credentials.",
        fix="Set baselines.app_bucket to the stack's output `Baselines` with the repository's id added "
        "(`gh api 'repos/{owner}/{repo}' --jq .id`). For this machine's runs alone, add `--set baselines.store=local`.",
    )


def _action_runs(suite: Suite) -> bool:
    """With no store set, the Action keeps its baselines in git."""
    if not ((repo := Repo.find(suite.root)) and (repo.root / ".github" / "workflows").is_dir()):
        return False
    from agentci_core.authoring.init.workflows import find_steps

    return bool(find_steps(repo.root)[0])
