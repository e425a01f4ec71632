"""Reads a repository through the API, with no checkout: who may write, a test merge, and a commit's files."""

import base64
from functools import cached_property
from typing import Any
from urllib.parse import quote

from agentci_core.github.rest import Rest


def can_write(repository: Rest, login: str) -> bool:
    """Checks whether a user has write access. A payload's `author_association` does not say.

    GitHub reports the role `maintain` as `write`, and `triage` as `read`.
    """
    found = repository.find(f"/collaborators/{quote(login, safe='')}/permission")
    return found is not None and found["permission"] in ("admin", "write")


def find_test_merge(rest: Rest, pull: dict[str, Any], head_sha: str, base_branch: str) -> tuple[str, str] | None:
    """Returns GitHub's test merge of a pull request, and the base commit that it was really made on.

    It returns None while GitHub still shows the merge of an earlier head, or into an earlier base branch.
    """
    if pull["mergeable"] and (commit := pull["merge_commit_sha"]):
        parents = [parent["sha"] for parent in rest.get(f"/git/commits/{commit}")["parents"]]
        if parents[1:] == [head_sha]:
            comparison = f"/compare/{parents[0]}...{quote(base_branch, safe='')}"
            if parents[0] == pull["base"]["sha"] or not rest.get(comparison, per_page=1)["behind_by"]:
                return commit, parents[0]
    return None


class TreeTooLarge(Exception):
    """The commit has more files than GitHub lists."""


class CommitTree:
    """The files of one commit. Their list is fetched at its first use."""

    def __init__(self, rest: Rest, commit: str) -> None:
        self._rest = rest
        self._commit = commit
        self.reads = 0
        """How many files have been fetched."""

    @cached_property
    def files(self) -> dict[str, Any]:
        """GitHub's entry for each file, link and submodule, by path. Raises TreeTooLarge."""
        tree = self._rest.get(f"/git/trees/{self._commit}", recursive="1")
        if tree["truncated"]:
            raise TreeTooLarge
        return {entry["path"]: entry for entry in tree["tree"] if entry["type"] != "tree"}

    def is_link(self, path: str) -> bool:
        """Checks whether a path is a symbolic link or a submodule."""
        return self.files[path]["mode"] in ("120000", "160000")

    def read(self, path: str) -> str:
        self.reads += 1
        return blob_text(self._rest.get(f"/git/blobs/{self.files[path]['sha']}"))


def blob_text(blob: dict[str, Any]) -> str:
    """Decodes a file as GitHub's blob and contents routes return it."""
    return base64.b64decode(blob["content"]).decode("utf-8-sig", errors="replace")
