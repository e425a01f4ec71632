"""Saves a suite's new baseline so that it replaces neither another config's nor a commit's own."""

from datetime import UTC, datetime

from agentci_core.baselines.configs import config_name, is_beside_default_config, is_from_another_config, qualified_name
from agentci_core.baselines.local_store import LocalStore, files_changed_since
from agentci_core.baselines.store import BaselineStore
from agentci_core.model.baseline import Baseline
from agentci_core.model.suite import Suite
from agentci_core.support.git import Repo


def save_baseline(
    store: BaselineStore,
    suite: Suite,
    baseline: Baseline,
    recordings: bytes | None = None,
    *,
    previous: Baseline | None,
    repo: Repo | None = None,
) -> list[str]:
    """Saves a baseline and its recordings under its suite's name in the store, and returns the store's notes.

    `previous` is the baseline that it builds on. `repo` is the developer's clone, which may have changes.
    """
    changed = []
    if repo and baseline.commit and baseline.dirty and isinstance(store, LocalStore):
        changed = files_changed_since(repo, baseline.commit)
    fields = {
        "suite": _name_in_store(store, suite, previous),
        "config": config_name(suite),
        "named": suite.config.name is not None,
        "changed_files": changed,
        "saved_at": datetime.now(UTC),
    }
    return store.save(baseline.model_copy(update=fields), recordings)


def _name_in_store(store: BaselineStore, suite: Suite, previous: Baseline | None) -> str:
    if suite.config.name:
        return suite.name
    if previous and previous.config == config_name(suite) and previous.suite in (suite.name, qualified_name(suite)):
        return previous.suite
    latest = store.latest(suite.name)
    if latest and latest.config == config_name(suite):
        return suite.name
    taken = is_beside_default_config(suite) or (latest and is_from_another_config(latest, suite))
    return qualified_name(suite) if taken or (latest and store.latest(qualified_name(suite))) else suite.name
