"""Adds links and placeholders for untracked files to the base's checkout, and points the head's paths at it."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentci_core.engine.base_commit.head import Head, is_python_environment
from agentci_core.engine.base_commit.worktree import SUBMODULE, SYMLINK, entries
from agentci_core.support.git import GitError, Repo

_MOST_PLACEHOLDERS = 100_000
_REMADE_AT_NEED = re.compile(
    r"(^|/)(__pycache__|\.\w+_cache|\.hypothesis|\.tox|\.next|\.turbo|\.gradle|target|[^/]+\.egg-info)/|\.(log|tsbuildinfo)$"
)


def missing_parts(repo: Repo, commit: str, head: Head, tree: Path) -> Iterator[str]:
    """Says what the base's checkout lacks, so that it might fail for no fault of its own."""
    for path in entries(repo, commit, SYMLINK):
        target = Path(os.path.realpath(tree / path))
        leads_nowhere = not target.exists() and not target.is_relative_to(tree) and (head.root / path).exists()
        if target.is_relative_to(head.root) or leads_nowhere:
            yield f"The link {path} leads out of the base's checkout. Make it relative, within the repository."
    for path in entries(repo, commit, SUBMODULE):
        if not (tree / path / ".git").exists() and (path in head.changed or (head.root / path / ".git").exists()):
            yield f"The submodule {path} lacks the base's commit. Run `git -C {path} fetch`."
    # No hook sees an agent ask whether a file exists.
    if gone := next((path for path in sorted(head.changed) if not os.path.lexists(head.root / path)), None):
        with suppress(GitError):  # no match
            found = repo.run("grep", "-lIF", "-e", f"{head.root}/", commit, "--", ":!*.md", ":!*.agentci.y*ml")
            file = found.splitlines()[0].partition(":")[2]
            yield f"{file} names the head's checkout, where {gone} is gone. Use a relative path."


def link_borrowed(head: Head, tree: Path, own_python: Path | None) -> None:
    """Links the head's environments, `.env` files and credentials into the base's checkout."""
    for path in head.borrowed:
        own = own_python and is_python_environment(head.root / path)
        if place := _free_place(tree, path):
            place.symlink_to(own_python.parent.parent if own_python and own else head.root / path)


def add_placeholders(head: Head, tree: Path, untracked_before: Collection[str]) -> tuple[set[Path], str | None]:
    """Adds an empty file for each untracked file of the head's. Returns them, or a doubt if there are too many.

    A base that lacks such a file, as a built index, might answer badly for that reason alone, and so excuse a real
    regression. It cannot have the head's either. A placeholder shows whether it looks for one. What the head's agent
    made during this run needs none, since the base can make its own.
    """

    def was_there(path: str) -> bool:
        folders = [str(folder) for folder in Path(path).parents]
        in_submodule = any(os.path.lexists(tree / folder / ".git") for folder in folders[:-1])  # git lists none there
        return in_submodule or path in untracked_before or any(f"{folder}/" in untracked_before for folder in folders)

    wanted = [path for path in head.untracked if not _REMADE_AT_NEED.search(path) and was_there(path)]
    if len(wanted) > _MOST_PLACEHOLDERS:
        return set(), f"The checkout holds over {_MOST_PLACEHOLDERS:,} files that git does not track. Move them out."
    placeholders = {place for path in wanted if (place := _free_place(tree, path))}
    for placeholder in placeholders:
        placeholder.touch()
        os.utime(placeholder, (0, 0))  # so that a build makes it again, and so that any use shows
    return placeholders, None


def _free_place(tree: Path, path: str) -> Path | None:
    """Makes room for a new file in the base's checkout. Gives None if something is there or a link is in the way."""
    place = tree / path
    if os.path.lexists(place) or place.resolve() != place:
        return None
    with suppress(FileExistsError, NotADirectoryError):
        place.parent.mkdir(parents=True, exist_ok=True)
        return place
    return None


@dataclass(frozen=True)
class Redirect:
    """Rewrites absolute paths to the head's files as the same paths in the base's tree, where it has them."""

    head: Head
    tree: Path
    shares_python: bool

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if not isinstance(value, str):
            return value
        return re.sub(rf"(?<![\w.-]){re.escape(str(self.head.root))}((?:/[^\s:;,'\"]*)?)(?![\w.-])", self._one, value)

    def _one(self, match: re.Match[str]) -> str:
        relative = Path(match[1].lstrip("/"))
        stays = (self.shares_python and self.head.is_borrowed(relative)) or str(relative) in self.head.ignored
        return match[0] if stays or not os.path.lexists(self.tree / relative) else f"{self.tree}{match[1]}"
