"""Finds the local baseline of the branch that is checked out, also after an amend or a rebase."""

from collections.abc import Sequence
from datetime import datetime

from agentci_core.git import GitError, Repo
from agentci_core.model.baseline import Baseline
from agentci_core.store.local_store import LocalStore


def find_on_branch(store: LocalStore, name: str, ancestry: Sequence[str], repo: Repo | None) -> Baseline | None:
    """Without `repo` there are no branches: the folder is outside git, or the store was committed with the code."""
    nearest = store.find(name, ancestry)
    is_heads = bool(nearest and nearest.commit == ancestry[0])
    commits, found = ancestry[:1] if is_heads else ancestry, [nearest]
    if repo and not is_heads and store.folder(name).exists():
        ancestors = set(ancestry)
        rewritten = [commit for commit in _earlier_tips(repo) if commit not in ancestors]
        commits = [*ancestry[:1], *rewritten, *ancestry[1:]]
        found.append(store.find(name, rewritten))
    uncommitted = store.find(name, commits, uncommitted=True)
    if uncommitted and not (repo and _was_discarded(uncommitted, repo)):
        found.append(uncommitted)
    if newest := max(filter(None, found), key=_saved_at, default=None):
        return newest
    latest = store.latest(name)
    # One without a commit was recorded before the first, and one that git tracks came with this branch's files.
    is_own = latest and (not repo or latest.commit is None or repo.run("ls-files", "--", str(store.folder(name))))
    return latest if is_own else None


def files_changed_since(repo: Repo, commit: str) -> list[str]:
    """The tracked files that differ between `commit` and the working tree."""
    names = repo.run("--no-optional-locks", "diff", "--name-only", "--no-renames", "--no-relative", "-z", commit, "--")
    # A name that is not UTF-8 could not be stored.
    return [name.encode(errors="replace").decode() for name in names.split("\0") if name]


def _earlier_tips(repo: Repo) -> list[str]:
    """The commits that the current branch has pointed to, newest first. A detached HEAD has none."""
    branch = repo.run("branch", "--show-current")
    try:
        return repo.run("rev-list", "--walk-reflogs", f"refs/heads/{branch}", "--").split() if branch else []
    except GitError:  # the branch has no commit yet
        return []


def _was_discarded(baseline: Baseline, repo: Repo) -> bool:
    """Whether every file that was changed for this recording is back as its commit has it."""
    if not (baseline.commit and repo.commit(baseline.commit)):
        return True
    return set(baseline.changed_files).isdisjoint(files_changed_since(repo, baseline.commit))


def _saved_at(baseline: Baseline) -> datetime:
    return baseline.saved_at or baseline.recorded_at
