"""A config's path patterns, against the names of files that need not be on disk."""

import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress

from wcmatch import _wcparse, glob

_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.NEGATE | glob.NEGATEALL | glob.FORCEUNIX


def matching(paths: Sequence[str], folder: str, names: Iterable[str]) -> set[str]:
    """`paths` are relative to `folder`. That and `names` are both absolute, or both relative to one folder."""
    patterns = []
    for path in paths:
        sign = "!" if path.startswith("!") else ""
        pattern = posixpath.normpath(f"{glob.escape(folder, unix=True)}/{path.removeprefix(sign)}")
        # A folder stands for all that is in it, and a submodule, which git names like a file, for a folder.
        patterns += [sign + pattern, sign + f"{pattern}/**".removeprefix("./")]
    found = [name + end for name in names for end in ("", "/")]
    with suppress(_wcparse.PatternLimitException):  # then any change counts: a run too many is the safe mistake
        found = glob.globfilter(found, patterns, flags=_FLAGS)
    return {name.removesuffix("/") for name in found}
