"""Matches a config's path patterns against file names, which need not exist on disk."""

import posixpath
from collections.abc import Iterable, Sequence

import bracex
from wcmatch import glob

MAX_ALTERNATIVES = 1000
_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.NEGATE | glob.NEGATEALL | glob.FORCEUNIX


def has_too_many_alternatives(pattern: str) -> bool:
    """Checks whether the braces in a pattern expand to more than `MAX_ALTERNATIVES` patterns."""
    try:
        bracex.expand(pattern, keep_escapes=True, limit=MAX_ALTERNATIVES)
    except (bracex.ExpansionLimitException, RecursionError):
        return True
    return False


def matching(paths: Sequence[str], folder: str, names: Iterable[str]) -> set[str]:
    """Returns the `names` that the patterns in `paths` match.

    The patterns are relative to `folder`. The folder and the names are both absolute, or both relative to the same
    place. If a pattern is too large to expand, every name matches, since one run too many is the safe mistake.
    """
    patterns = []
    for path in paths:
        sign = "!" if path.startswith("!") else ""
        pattern = posixpath.normpath(f"{glob.escape(folder, unix=True)}/{path.removeprefix(sign)}")
        # A folder stands for all that is in it, and a submodule, which git names like a file, for a folder.
        patterns += [sign + pattern, sign + f"{pattern}/**".removeprefix("./")]
    found = [name + end for name in names for end in ("", "/")]
    if not any(map(has_too_many_alternatives, paths)):
        found = glob.globfilter(found, patterns, flags=_FLAGS, limit=0)
    return {name.removesuffix("/") for name in found}
