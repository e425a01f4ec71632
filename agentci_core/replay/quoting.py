"""Finds the words of a prompt that stand in the project's tracked files. Only those may be quoted in a report.

A prompt may come from a vault, or hold a customer's data. It also seldom equals a line of source, since code joins
strings and fills in values. So runs of words are compared, whatever the punctuation between them.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from agentci_core.support.git import GitError, Repo

GAP = "…"
"""Stands for words that no tracked file has."""
_RUN = 3
_WORD = re.compile(r"\w+")
_SOURCE_SYNTAX = re.compile(r"""\\[nrt]|\b[frbu]{1,2}(?=["'])""")
_MOST_BYTES, _LARGEST_FILE = 20_000_000, 1_000_000


class TrackedText:
    """The words of the tracked files, and of the changed ones as they were at the commit `since`."""

    def __init__(self, repo: Repo, since: str) -> None:
        texts, size = [], 0
        for content in _contents(repo, since):
            if len(content) <= _LARGEST_FILE and b"\0" not in content:
                texts.append(" ".join(_WORD.findall(_SOURCE_SYNTAX.sub(" ", content.decode(errors="replace")))))
                if (size := size + len(content)) > _MOST_BYTES:
                    break
        self._text = f" {' | '.join(texts).lower()} "

    def quotable(self, line: str) -> str:
        """Gives the line with `GAP` in place of the words that are in no tracked run of words."""
        words = list(_WORD.finditer(line))
        length, known = min(_RUN, len(words)), set[int]()
        for start in range(len(words) - length + 1):
            if f" {' '.join(word[0] for word in words[start : start + length]).lower()} " in self._text:
                known.update(range(start, start + length))
        hidden = {word.start() for at, word in enumerate(words) if at not in known}
        marked = _WORD.sub(lambda word: "\0" if word.start() in hidden else word[0], line)
        return re.sub(r"\0(?:\W*\0)*", GAP, marked)


def _contents(repo: Repo, since: str) -> Iterator[bytes]:
    """Yields the changed files first, since the limit may not leave room for all."""
    changed = repo.run("diff", "--name-only", "--no-renames", "-z", since, "--").split("\0")
    was_changed = set(changed)
    for name in filter(None, dict.fromkeys([*changed, *repo.run("ls-files", "-z").split("\0")])):
        path = repo.root / name
        with suppress(OSError):  # it was deleted, or is a submodule
            if not path.is_symlink() and path.stat().st_size <= _LARGEST_FILE:
                yield path.read_bytes()
        if name in was_changed:
            with suppress(GitError):  # it is new
                yield repo.run_binary("cat-file", "blob", f"{since}:{name}")
