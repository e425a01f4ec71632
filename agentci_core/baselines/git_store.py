"""Baselines in the repository itself, under one ref for each suite.

The ref names a commit with no parent, which holds the newest baselines. So a fetch is bounded without `--depth`,
which would make a full clone shallow. A save replaces that commit only if nobody else has, and else starts again.

Each file of recordings has a ref and a parentless commit of its own, so that a run fetches only the one that it needs.
The message of the baselines' commit says which baseline uses which, since older releases allow no other file in it.
"""

import os
import random
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from agentci_core.baselines import replay_file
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
_FIXED_DATE = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")
# These switch off whatever the user's own settings would add to a fetch or a push.
_SETTINGS = ("-c", f"core.hooksPath={os.devnull}", "-c", "remote.origin.mirror=false")
_FETCH = (
    "fetch -q --no-tags --no-prune --no-filter --no-write-fetch-head --no-auto-gc --recurse-submodules=no --refmap="
)
_PUSH = "push -q --no-follow-tags --no-signed --recurse-submodules=no"
_LISTED = re.compile(r"100644 blob (\w+) +(\d+)\t(\d+)-([\w-]+\.json)")
_USES = re.compile(rf"^(\w+) uses ({replay_file.DIGEST}) of (\d+) bytes$", re.MULTILINE)
_RECORDINGS = "recordings"


@dataclass(frozen=True)
class _Entry:
    blob: str
    size: int
    number: int
    name: str
    recordings: str | None = None
    """The digest of its recordings, while they are kept."""
    recordings_size: int = 0

    @property
    def path(self) -> str:
        return f"{self.number:08}-{self.name}"


@dataclass(frozen=True)
class _RecordingsRef:
    name: str
    commit: str
    written_at: int


class GitStore:
    def __init__(self, repo: Repo) -> None:
        self._repo = replace(repo, env={**repo.env, **_IDENTITY})
        self.has_origin = "origin" in repo.run("remote").split()

    def save(self, baseline: Baseline, recordings: bytes | None = None) -> list[str]:
        from agentci_core.redaction.stored import redact_stored  # a run that only reads does not pay for the import

        baseline, notes = replay_file.write(baseline, recordings, self._put_recordings)
        uses = (replay_file.digest_of(baseline), baseline.replay.size) if baseline.replay else (None, 0)
        suite, content = baseline.suite, redact_stored(baseline.to_json()).decode()
        blob = self._git("hash-object", "-w", "--stdin", stdin=content)
        tip, stalls = self._tip(suite), 0
        for _ in range(_ATTEMPTS):
            entries = self._with_recordings(self._entries(suite, tip), tip)
            number = entries[0].number + 1 if entries else 1
            new = _Entry(blob, len(content.encode()), number, entry_name(baseline.commit), *uses)
            kept = _within_bounds([new, *(entry for entry in entries if entry.name != new.name)])
            try:
                self._swap(_ref(suite), tip, self._commit_baselines(kept))
                return notes + self._remove_unused(suite, entries, kept)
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

    def recordings(self, suite: str, digest: str) -> bytes | None:
        ref = self._recordings_refs(suite).get(digest)
        if not (commit := self._commit_at(ref.name) if ref else None):
            return None
        if int(self._git("cat-file", "-s", f"{commit}:{_RECORDINGS}")) > replay_file.MAX_BYTES:
            return None
        return self._repo.run_binary("cat-file", "blob", f"{commit}:{_RECORDINGS}")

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

    def _put_recordings(self, suite: str, digest: str, content: bytes) -> None:
        blob = self._repo.run_binary("hash-object", "-w", "--stdin", stdin=content).decode().strip()
        # With a fixed date the same file gives the same commit, so a listing shows whether it is there and intact.
        commit = self._commit({_RECORDINGS: blob}, "AgentCI recordings", env=_FIXED_DATE)
        found = self._recordings_refs(suite).get(digest)
        if not found:
            self._swap(f"{_recordings_folder(suite)}{int(time.time())}-{digest}", None, commit)
        elif found.commit != commit:  # it was damaged
            self._swap(found.name, found.commit, commit)

    def _recordings_refs(self, suite: str) -> dict[str, _RecordingsRef]:
        """Lists the files of recordings, by digest."""
        folder = _recordings_folder(suite)
        if self.has_origin:
            listing = self._git("ls-remote", "origin", f"{folder}*")
        else:
            listing = self._git("for-each-ref", "--format=%(objectname)%09%(refname)", folder)
        found = re.findall(rf"^(\w+)\t({folder}(\d+)-({replay_file.DIGEST}))$", listing, re.MULTILINE)
        return {digest: _RecordingsRef(name, commit, int(at)) for commit, name, at, digest in found}

    def _with_recordings(self, entries: list[_Entry], tip: str | None) -> list[_Entry]:
        """Adds to each entry what the commit's message says of its recordings."""
        lines = _USES.findall(self._git("cat-file", "commit", tip)) if tip else []
        uses = {blob: (digest, int(size)) for blob, digest, size in lines}
        return [_Entry(e.blob, e.size, e.number, e.name, *uses.get(e.blob, (None, 0))) for e in entries]

    def _remove_unused(self, suite: str, old: list[_Entry], new: list[_Entry]) -> list[str]:
        before, after = (replay_file.kept(entry.recordings for entry in entries) for entries in (old, new))
        if not (before or after):
            return []
        refs = cache(partial(self._recordings_refs, suite))
        return replay_file.remove_unused(
            lambda: {digest: ref.written_at for digest, ref in refs().items()},
            lambda digest: self._delete(refs()[digest].name),
            before=before,
            after=after,
        )

    def _tip(self, suite: str) -> str | None:
        return self._commit_at(_ref(suite))

    def _commit_at(self, ref: str) -> str | None:
        """Gives the commit that a ref names now, on origin if there is one."""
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

    def _commit_baselines(self, entries: list[_Entry]) -> str:
        uses = (f"{e.blob} uses {e.recordings} of {e.recordings_size} bytes" for e in entries if e.recordings)
        return self._commit({entry.path: entry.blob for entry in entries}, "\n".join(["AgentCI baselines\n", *uses]))

    def _commit(self, blobs: dict[str, str], message: str, env: dict[str, str] | None = None) -> str:
        """Makes a commit with no parent, from blobs by path."""
        tree = self._git("mktree", "-z", stdin="".join(f"100644 blob {blob}\t{path}\0" for path, blob in blobs.items()))
        repo = replace(self._repo, env={**self._repo.env, **(env or {})})
        return repo.run("commit-tree", "--no-gpg-sign", "-m", message, tree)

    def _delete(self, ref: str) -> None:
        self._git(*([*_PUSH.split(), "origin", f":{ref}"] if self.has_origin else ["update-ref", "-d", ref]))

    def _swap(self, ref: str, old: str | None, new: str) -> None:
        """Moves the ref to `new`, but only if it is still at `old`."""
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


def _recordings_folder(suite: str) -> str:
    """Gives what the refs of a suite's recordings start with. Each goes on with its time and its digest."""
    return f"refs/agentci/recordings/{suite_key(suite)}/"


def _within_bounds(entries: list[_Entry]) -> list[_Entry]:
    """Picks what fits in KEPT_BYTES: the newest baseline and its recordings, then older baselines, then theirs."""
    newest = entries[0]
    files = {newest.recordings: newest.recordings_size} if newest.recordings else {}
    kept = entries[:KEPT]

    def size() -> int:
        return sum(entry.size for entry in kept) + sum(files.values())

    while len(kept) > 1 and size() > KEPT_BYTES:
        kept.pop()
    sizes = {entry.recordings: entry.recordings_size for entry in kept}
    for digest in replay_file.kept(entry.recordings for entry in kept):
        if size() + sizes[digest] <= KEPT_BYTES:
            files[digest] = sizes[digest]
    return [entry if entry.recordings in files else replace(entry, recordings=None) for entry in kept]
