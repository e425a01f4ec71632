"""GitHub's test merge of a pull request."""

from typing import Any
from urllib.parse import quote

from agentci_core.github.rest import Rest


def merge_of(rest: Rest, pull: dict[str, Any], head_sha: str, base_branch: str) -> tuple[str, str] | None:
    """The commit, and the base that it was really made on. None while it is an earlier head's, or an earlier base's."""
    if pull["mergeable"] and (commit := pull["merge_commit_sha"]):
        parents = [parent["sha"] for parent in rest.get(f"/git/commits/{commit}")["parents"]]
        if parents[1:] == [head_sha]:
            comparison = f"/compare/{parents[0]}...{quote(base_branch, safe='')}"
            if parents[0] == pull["base"]["sha"] or not rest.get(comparison, per_page=1)["behind_by"]:
                return commit, parents[0]
    return None
