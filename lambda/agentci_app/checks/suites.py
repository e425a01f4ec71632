"""Finds a repository's suites, and those that a change may affect, without running any of its code."""

import posixpath
import re

from pydantic import Field

from agentci_core.github.repository import CommitTree, TreeTooLarge, blob_text
from agentci_core.github.rest import Rest
from agentci_core.github.triggers import may_be_triggered, parse_settings
from agentci_core.model.base import Settings
from agentci_core.support.errors import InputError

LIST = ".github/agentci-suites.yml"
_CONFIG = re.compile(r"\.agentci\.ya?ml$")
_MOST_CHANGES = 300
"""Where GitHub cuts a comparison short."""
_MOST_SUITES = 256
"""The size of a job matrix."""


class _Listing(Settings):
    suites: list[str] = Field(min_length=1)


class CommitDiff:
    """The difference between a base commit and the commit under test."""

    def __init__(self, rest: Rest, base: str, commit: str) -> None:
        self._rest, self._base, self._commit = rest, base, commit
        self._files = rest.get(f"/compare/{base}...{commit}", per_page=1)["files"]
        self._all_known = len(self._files) < _MOST_CHANGES
        renamed = [file for file in self._files if file["status"] == "renamed"]
        self._renamed = {file["previous_filename"]: file["filename"] for file in renamed}
        self._base_tree = CommitTree(rest, base)
        self._changed = {file["filename"] for file in self._files} | self._renamed.keys()

    def suites(self) -> list[str]:
        """Lists the base's config files and those that the change adds.

        Deleting a config thus does not remove its gate.
        """
        if listing := self._rest.find(f"/contents/{LIST}", ref=self._base):
            found = list(map(posixpath.normpath, parse_settings(_Listing, blob_text(listing), LIST).suites))
            found = [self._renamed.get(config, config) for config in found]
        else:
            # Under a name that is no config's, it has been deleted.
            renamed = {old: new for old, new in self._renamed.items() if _CONFIG.search(new)}
            found = [renamed.get(config, config) for config in _configs_in(self._base_tree)]
            added = [file["filename"] for file in self._files if file["status"] != "removed"]
            found += (
                filter(_CONFIG.search, added) if self._all_known else _configs_in(CommitTree(self._rest, self._commit))
            )
        suites = sorted(set(found))
        if not 0 < len(suites) <= _MOST_SUITES:
            fix = f"Add .agentci.yml, or list up to {_MOST_SUITES} config files under `suites` in {LIST}."
            raise InputError(f"This repository has {len(suites)} suites.", fix=fix)
        return suites

    def moved_from(self, configs: list[str]) -> dict[str, str]:
        """Returns the base's path for each of `configs` that the change renames."""
        return {new: old for old, new in self._renamed.items() if new in configs}

    def may_affect(self, config_file: str) -> bool:
        """Checks whether a suite needs a run. In doubt it does, which costs only a minute of a runner."""
        return not self._all_known or may_be_triggered(self._base_tree, config_file, self._changed)


def _configs_in(tree: CommitTree) -> list[str]:
    try:
        return list(filter(_CONFIG.search, tree.files))
    except TreeTooLarge:
        fix = f"List their config files under `suites` in {LIST}."
        raise InputError("This repository has too many files for the App to find its suites.", fix=fix) from None
