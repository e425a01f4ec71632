"""Baselines in the repository itself, under one ref for each suite.

The ref names a commit with no parent, which holds the newest baselines. So a fetch is bounded without `--depth`,
which would make a full clone shallow. A save replaces that commit only if nobody else has, and else starts again.
"""

import os
import random
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from agentci_core.baselines.keys import entry_name, read_entry
from agentci_core.model.baseline import Baseline
from agentci_core.storage.documents import suite_key
from agentci_core.support.errors import EvaluationError
from agentci_core.support.git import GitError, Repo

KEPT = 50
KEPT_BYTES = 50_000_000
GITHUB_FILE_BYTES = 100 * 2**20
_ATTEMPTS = 60
_STALLS = 3
_PAUSE_S = 0.15
_FETCHED = "refs/agentci/fetched/"
_ABANDONED_S = 3600
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "AgentCI"), ("EMAIL", "agentci@invalid"))
}
# These switch off whatever the user's own settings would add to a fetch or a push.
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "remote.origin.mirror=false")
_FETCH = (
    "fetch -q --no-tags --no-prune --no-filter --no-write-fetch-head --no-auto-gc --recurse-submodules=no --refmap="
)
_PUSH = "push -q --no-follow-tags --no-signed --recurse-submodules=no"
_LISTED = re.compile(r"100644 blob (\w+) +(\d+)\t(\d+)-([\w-]+\.json)")


@dataclass(frozen=True)
class _Entry:
    blob: str
    size: int
    number: int
    name: str

    @property
    def path(self) -> str:
        return f"{self.number:08}-{self.name}"


class GitStore:
    def __init__(self, repo: Repo) -> None:
        self._repo = replace(repo, env={**repo.env, **_IDENTITY})
        self.has_origin = "origin" in repo.run("remote").split()

    def save(self, baseline: Baseline) -> None:
        from agentci_core.redaction.stored import redact_stored  # a run that only reads does not pay for the import

        suite, content = baseline.suite, redact_stored(baseline.to_json()).decode()
        blob = self._git("hash-object", "-w", "--stdin", stdin=content)
        tip, stalls = self._tip(suite), 0
        for _ in range(_ATTEMPTS):
            entries = self._entries(suite, tip)
            number = entries[0].number + 1 if entries else 1
            new = _Entry(blob, len(content.encode()), number, entry_name(baseline.commit))
            try:
                return self._swap(suite, tip, self._commit([new, *(e for e in entries if e.name != new.name)]))
            except GitError as error:
                refusal = error.why
            time.sleep(random.uniform(0, _PAUSE_S))
            # Git words a lost race in many ways. It was one if the ref has moved, or is about to.
            previous, tip = tip, self._tip(suite)
            stalls = stalls + 1 if tip == previous else 0
            if stalls == _STALLS:
                break
        fix = "Allow pushes to refs/agentci/ on origin. In a workflow, give the job `permissions: contents: write`."
        if new.size > GITHUB_FILE_BYTES:
            fix = f"It has {new.size / 2**20:.0f} MiB, and GitHub takes 100. Set baselines.store to s3://BUCKET/PREFIX."
        raise EvaluationError(
            f"The baseline could not be saved to {_ref(suite)}: {refusal}",
            fix=fix if self.has_origin else "Make the .git folder writable, or free some disk space.",
        )

    def find(self, suite: str, commits: Sequence[str]) -> Baseline | None:
        entries = {entry.name: entry for entry in self._entries(suite, self._tip(suite))}
        entry = next((entries[name] for name in map(entry_name, commits) if name in entries), None)
        return self._read(suite, entry) if entry else None

    def latest(self, suite: str) -> Baseline | None:
        entries = self._entries(suite, self._tip(suite))
        return self._read(suite, entries[0]) if entries else None

    def history(self, suite: str) -> dict[str, Callable[[], Baseline]]:
        """Gives a function that reads each kept baseline, by its blob and newest first."""
        return {entry.blob: partial(self._read, suite, entry) for entry in self._entries(suite, self._tip(suite))}

    def _tip(self, suite: str) -> str | None:
        """Gives the commit that the suite's ref names now, on origin if there is one."""
        ref = _ref(suite)
        if not self.has_origin:
            if self._git("for-each-ref", ref) or (self._repo.root / self._git("rev-parse", "--git-path", ref)).exists():
                return self._git("rev-parse", "--verify", ref)
            return None
        # A name of its own, so that two commands in one clone never wait for each other's lock.
        fetched = f"{_FETCHED}{int(time.time())}-{os.urandom(8).hex()}"
        try:
            if not self._fetch(ref, fetched):
                return None
        except GitError as error:
            fix = "Check that `git fetch origin` works here. In a workflow, the job needs `contents: read`."
            raise EvaluationError(f"The baselines could not be fetched from origin: {error.why}", fix=fix) from error
        try:
            return self._git("rev-parse", "--verify", fetched)
        finally:
            self._git("update-ref", "-d", fetched)
            self._sweep_fetched()

    def _sweep_fetched(self) -> None:
        """Removes the refs of commands that were killed in mid-fetch."""
        for ref in self._git("for-each-ref", "--format=%(refname)", _FETCHED).split():
            made = re.fullmatch(rf"{_FETCHED}(\d+)-\w+", ref)
            if not made or int(made[1]) < time.time() - _ABANDONED_S:
                with suppress(GitError):  # another command is at it
                    self._git("update-ref", "-d", ref)

    def _fetch(self, ref: str, to: str) -> bool:
        """Fetches a ref. Returns False if origin has no such ref."""
        fetch = partial(self._git, *_FETCH.split(), "origin", f"{ref}:{to}")
        try:
            fetch()
        except GitError as error:
            if f"couldn't find remote ref {ref}" not in error.why:
                raise
            if not self._is_listed(ref):
                return False
            fetch()
        return True

    def _is_listed(self, ref: str) -> bool:
        """Says whether origin lists the ref.

        Git takes a proxy's page, or an empty reply, for a repository with no refs. So a ref counts as missing only if
        one and the same reply has a branch and lacks it.
        """
        listed = self._git("ls-remote", "origin", ref, "refs/heads/*").split()
        if not listed and self._git("ls-remote", "--get-url", "origin").startswith("http"):
            raise EvaluationError(
                "The baselines could not be fetched from origin: it lists no branch at all.",
                fix="Check that `git ls-remote origin` reaches the repository. If that really is empty, push to it.",
            )
        return ref in listed

    def _entries(self, suite: str, tip: str | None) -> list[_Entry]:
        """Lists the baselines in a commit, newest first."""
        entries = []
        for line in self._git("ls-tree", "--long", tip).splitlines() if tip else ():
            if not (match := _LISTED.fullmatch(line)):
                raise EvaluationError("This ref holds more than baselines.", file=_ref(suite), fix=self._reset(suite))
            entries.append(_Entry(match[1], int(match[2]), int(match[3]), match[4]))
        return sorted(entries, key=lambda entry: -entry.number)

    def _commit(self, entries: list[_Entry]) -> str:
        kept = entries[:KEPT]
        while len(kept) > 1 and sum(entry.size for entry in kept) > KEPT_BYTES:
            kept.pop()
        tree = self._git("mktree", "-z", stdin="".join(f"100644 blob {entry.blob}\t{entry.path}\0" for entry in kept))
        return self._git("commit-tree", "--no-gpg-sign", "-m", "AgentCI baselines", tree)

    def _swap(self, suite: str, old: str | None, new: str) -> None:
        """Moves the ref to `new`, but only if it is still at `old`."""
        ref = _ref(suite)
        if self.has_origin:
            self._git(*_PUSH.split(), f"--force-with-lease={ref}:{old or ''}", "origin", f"{new}:{ref}")
        else:
            self._git("update-ref", ref, new, old or "")

    def _read(self, suite: str, entry: _Entry) -> Baseline:
        content = self._git("cat-file", "blob", entry.blob)
        return read_entry(content, suite, entry.name, where=f"{_ref(suite)}:{entry.path}", fix=self._reset(suite))

    def _reset(self, suite: str) -> str:
        delete = "git push origin --delete" if self.has_origin else "git update-ref -d"
        return f"Delete this suite's baselines with `{delete} {_ref(suite)}`, then record a new one."

    def _git(self, *arguments: str, stdin: str = "") -> str:
        try:
            return self._repo.run(*_SETTINGS, *arguments, stdin=stdin)
        except GitError as error:
            raise GitError(error.why.replace("git -c", f"git {arguments[0]}", 1)) from error


def _ref(suite: str) -> str:
    return f"refs/agentci/baselines/{suite_key(suite)}"
