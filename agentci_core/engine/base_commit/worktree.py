"""Checks a commit's files out into a temporary folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from agentci_core.support.git import Repo
from agentci_core.support.temp_folders import PREFIX, scratch_folder

SUBMODULE, SYMLINK = "160000", "120000"


@contextmanager
def checkout(repo: Repo, commit: str) -> Iterator[Path]:
    """Gives a folder with the commit's files, for as long as the block lasts.

    Unlike `git worktree`, this runs no hook and records nothing in the repository.
    """
    with scratch_folder() as scratch:
        tree = _among_neighbours(repo.root.resolve(), scratch.resolve() / "tree")
        _export(repo, repo.resolve(commit), tree)
        yield tree


def scratch_beside(tree: Path) -> Path:
    """Gives a folder for other files that lasts as long as `tree`."""
    return next(folder for folder in tree.parents if folder.name.startswith(PREFIX))


def _among_neighbours(root: Path, place: Path) -> Path:
    """Repeats the folders above `root` as links. A base that missed its `../data` would excuse anything."""
    for folder in reversed((root, *root.parents)[:-1]):
        place.mkdir()
        with suppress(PermissionError):
            for neighbour in folder.parent.iterdir():
                if neighbour != folder:
                    (place / neighbour.name).symlink_to(neighbour)
        place /= folder.name
    return place


def entries(repo: Repo, commit: str, mode: str) -> dict[str, str]:
    """Lists the paths of one mode in a commit, each with its object."""
    rows = (row.split("\t", 1) for row in repo.run("ls-tree", "-rz", "--full-tree", commit).split("\0") if row)
    return {path: header.split()[2] for header, path in rows if header.startswith(mode)}


def _export(repo: Repo, commit: str, tree: Path) -> None:
    _make_repository(repo, commit, tree)
    # The user's repository does the writing, so that its filters (LFS) and lazily fetched objects work.
    writer = replace(repo, env={**repo.env, "GIT_INDEX_FILE": str(tree / ".git" / "index"), "GIT_WORK_TREE": str(tree)})
    whole = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false")
    writer.run(
        *whole, "-c", "core.hooksPath=/dev/null", "read-tree", "--reset", "-u", "--no-recurse-submodules", commit
    )
    for path, pinned in entries(repo, commit, SUBMODULE).items():
        submodule = replace(repo, root=repo.root / path)
        if (submodule.root / ".git").exists() and submodule.commit(pinned):
            _export(submodule, pinned, tree / path)


def _make_repository(repo: Repo, commit: str, tree: Path) -> None:
    """Makes the checkout a repository, since agents and build tools look for `.git`.

    It drops git's variables first: under a hook's GIT_DIR, `git init` would act on the user's repository instead.
    """
    object_format, common = repo.run("rev-parse", "--show-object-format", "--git-common-dir").splitlines()
    source, own = (repo.root / common).resolve(), tree / ".git"
    for folder in ("refs", "objects/info"):
        (own / folder).mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(bytes(source / "objects") + b"\n")
    (own / "config").write_text(f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {object_format}\n")
    (own / "HEAD").write_text(f"{commit}\n")
    if (source / "shallow").exists():
        shutil.copy(source / "shallow", own)
