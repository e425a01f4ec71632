"""Decides whether a change triggers a suite, so that a change that cannot affect it costs no trials.

The rule is `_is_triggered`. It needs the files that the suite itself names, and there are two ways to find them. The
Action has loaded the suite from a checkout, so `triggered` is exact. The App has only GitHub's API, so
`may_be_triggered` searches the files' text and says yes when in doubt, which leaves the decision to the Action.
"""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TypeVar

from agentci_core.github.repository import CommitTree, TreeTooLarge
from agentci_core.model.base import Settings
from agentci_core.model.config import Config
from agentci_core.model.suite import Suite
from agentci_core.suite.paths import matching
from agentci_core.suite.readers.yaml_text import read_yaml
from agentci_core.suite.validation import validate
from agentci_core.support.errors import InputError

S = TypeVar("S", bound=Settings)

_DATA_FILE = re.compile(r"(?i)\.(jsonl?|ndjson|ya?ml|csv|tsv)$")
_MOST_READS = 100
_LARGEST_READ = 1_000_000


class _Unsure(Exception):
    """The API does not show enough to decide."""


def _is_triggered(config: Config, folder: str, changed: Collection[str], own_file_changed: Callable[[], bool]) -> bool:
    """Applies the rule. `folder` holds the config, and it and `changed` are relative to the repository."""
    paths = config.triggers.paths
    return paths is None or bool(matching(paths, folder, changed)) or own_file_changed()


def triggered(suite: Suite, root: Path, changed: Collection[str], also: Iterable[str] = ()) -> bool:
    """Checks whether the `changed` files trigger a suite in the checkout at `root`. `also` adds to its own files."""
    folder = os.path.relpath(suite.root, root)
    return _is_triggered(
        suite.config, folder, changed, lambda: not own_files(suite, root).union(also).isdisjoint(changed)
    )


def own_files(suite: Suite, root: Path) -> set[str]:
    """Returns the files that the suite names, and the targets of those that are links, relative to `root`."""
    return {os.path.relpath(path, root) for file in suite.named_files for path in (file, os.path.realpath(file))}


def not_triggered(suite: Suite) -> str:
    """Says why the suite is skipped."""
    paths = ", ".join(suite.config.triggers.paths or [])
    return f"No changed file is the suite's own or matches triggers.paths ({paths})."


def may_be_triggered(base: CommitTree, config_file: str, changed: Collection[str]) -> bool:
    """Checks a suite of the base commit without a checkout. It returns False only where `triggered` would too."""
    if config_file in changed:
        return True
    folder = posixpath.dirname(config_file) or "."
    try:
        text = _read(base, config_file)
        config = parse_settings(Config, text, config_file)
        return _is_triggered(
            config, folder, changed, lambda: _names_a_changed_file(base, config, folder, text, changed)
        )
    except (InputError, TreeTooLarge, _Unsure):
        return True


def parse_settings(model: type[S], text: str, file: str) -> S:
    """Parses and validates the text of a YAML file that was fetched from GitHub."""
    documents = read_yaml(text, file)
    if len(documents) != 1 or not isinstance(documents[0].value, dict):
        raise InputError("This must be one YAML mapping.", file=file)
    return validate(model, documents[0])


def _names_a_changed_file(base: CommitTree, config: Config, folder: str, text: str, changed: Collection[str]) -> bool:
    """Searches the config's `text`, the scenario files and the data files that those name for a changed file's path."""
    patterns = [path for path in config.scenarios_path if not path.startswith("!")]
    if matching(patterns, folder, changed):
        return True
    candidates = {name for name in base.files if _DATA_FILE.search(name) or base.is_link(name)}
    own = matching(patterns, folder, candidates)
    if patterns and not own:
        raise _Unsure  # the scenarios lie behind a link, or under a name that only the loader understands
    to_search, read = [(folder, text)], set[str]()
    while to_search:
        its_folder, text = to_search.pop()
        if _named_in(text, {folder, its_folder}, changed):
            return True
        own |= _named_in(text, {folder, its_folder}, candidates)
        to_search += [(posixpath.dirname(name) or ".", _read(base, name)) for name in own - read]
        read |= own
    return False


def _read(tree: CommitTree, path: str) -> str:
    entry = tree.files.get(path)
    if entry is None or tree.is_link(path) or entry["size"] > _LARGEST_READ or tree.reads >= _MOST_READS:
        raise _Unsure
    return tree.read(path)


def _named_in(text: str, folders: set[str], names: Iterable[str]) -> set[str]:
    """Returns the files whose path from one of `folders` is in the text, or may be there in escaped form."""
    paths = ((name, posixpath.relpath(f"/{name}", f"/{folder}")) for name in names for folder in folders)
    return {name for name, path in paths if path in text or (not path.isascii() and "\\" in text)}
