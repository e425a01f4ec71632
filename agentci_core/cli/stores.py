"""Baselines and stored runs, as the command line finds them."""

import re
from dataclasses import dataclass, replace

from agentci_core.baselines.configs import shares_scenarios
from agentci_core.baselines.lookup import Lookup, look_up, look_up_commit
from agentci_core.baselines.saving import save_baseline
from agentci_core.baselines.store import BaselineStore, open_remote, open_store
from agentci_core.model.baseline import Baseline
from agentci_core.model.run import Run
from agentci_core.model.suite import Suite
from agentci_core.runs.log import UnknownRun, read_run
from agentci_core.support.errors import EvaluationError, InputError
from agentci_core.support.git import Repo


@dataclass(frozen=True)
class SuiteStore:
    suite: Suite
    repo: Repo | None
    store: BaselineStore

    @classmethod
    def open(cls, suite: Suite) -> "SuiteStore":
        repo = Repo.find(suite.root)
        baselines = suite.config.baselines
        if baselines.address and repo is None and not baselines.use_latest:
            why = f"{baselines.address} keeps baselines by commit, and {suite.root} is not in a git repository."
            raise InputError(why, fix="Run this in a clone, or set baselines.use_latest to take the suite's newest.")
        return cls(suite, repo, open_store(baselines.store_in_cli, suite.root, repo))

    @property
    def is_shared(self) -> bool:
        return self.suite.config.baselines.store_in_cli != "local"

    def nearest(self) -> Lookup:
        """HEAD's baseline or its nearest ancestor's. A local one also survives an amend or a rebase."""
        head = self.repo.commit() if self.repo else None
        ancestry = self.repo.ancestry(head) if self.repo and head else []
        return look_up(self.store, self.suite, ancestry, self.repo)

    def to_record_on(self) -> Lookup:
        """As `nearest`. Where a shallow clone hides every ancestor's baseline, the latest still holds the level."""
        lookup = self.nearest()
        if not (lookup.missing and self.repo and self.repo.is_shallow()):
            return lookup
        config = self.suite.config
        latest = config.model_copy(update={"baselines": config.baselines.model_copy(update={"use_latest": True})})
        found = replace(self, suite=replace(self.suite, config=latest)).nearest()
        # Another repository may keep a suite of the same name in this store.
        return found if found.baseline and shares_scenarios(found.baseline, self.suite) else lookup

    def exactly(self, commit: str) -> Lookup:
        return look_up_commit(self.store, self.suite, commit)

    def reference(self, against: str | None) -> tuple[Lookup, str | None]:
        """What an evaluation is compared with: a baseline, and the commit that `against` names."""
        if against is None:
            return self.nearest(), None
        if self.repo is None:
            why = f"--against needs a git repository, and {self.suite.root} is in none."
            raise InputError(why, fix="Leave it out.")
        commit = self.repo.resolve(against)
        return self.exactly(commit), commit

    def refuse_uncommitted(self) -> None:
        """A shared baseline speaks for its commit, to everyone's pull requests."""
        if self.is_shared and self.repo and self.repo.dirty():
            why = "There are uncommitted changes, and this baseline would replace the commit's own for everyone."
            raise InputError(why, fix="Commit them, or add `--set baselines.store=local`.")

    def save(self, baseline: Baseline, previous: Baseline | None = None) -> None:
        try:
            save_baseline(self.store, self.suite, baseline, previous=previous, repo=self.repo)
        except EvaluationError as error:
            error.fix += f" The trials are not lost: `agentci baseline set {baseline.run_id}` stores them."
            raise


def find_run(suite: Suite, name: str) -> Run:
    """On this machine, or else by its id in the bucket or the App. `last` is always this machine's."""
    try:
        return read_run(suite.root, name)
    except UnknownRun:
        address = suite.config.baselines.app_bucket or suite.config.baselines.address
        if not (address and re.fullmatch(r"\d[\da-f-]*", name)):
            raise
    from agentci_core.runs.remote import read_kept

    return read_kept(open_remote(address)[1], name, address)
