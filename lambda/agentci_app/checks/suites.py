"""Which suites a repository has, and which a change may affect, read from the base commit without running anything."""

import base64
import posixpath
import re
from functools import cached_property
from typing import Any, TypeVar

from pydantic import Field

from agentci_core.github.rest import Rest
from agentci_core.model.base import Settings
from agentci_core.model.config import Config
from agentci_core.suite.paths import matching
from agentci_core.suite.readers.yaml_text import read_yaml
from agentci_core.suite.validation import validate
from agentci_core.support.errors import InputError

LIST = ".github/agentci-suites.yml"
_CONFIG = re.compile(r"\.agentci\.ya?ml$")
_DATA = re.compile(r"(?i)\.(jsonl?|ndjson|ya?ml|csv|tsv)$")
_MOST_CHANGES = 300
"""Where GitHub cuts a comparison short."""
_MOST_SUITES = 256
"""The size of a job matrix."""
_MOST_READS = 100
_LARGEST_READ = 1_000_000
_LINKS = ("120000", "160000")
S = TypeVar("S", bound=Settings)


class _Listing(Settings):
    suites: list[str] = Field(min_length=1)


class _Unsure(Exception):
    """The run, which has the files, has to decide."""


class Change:
    def __init__(self, rest: Rest, base: str, commit: str) -> None:
        self._rest, self._base, self._commit = rest, base, commit
        self._files = rest.get(f"/compare/{base}...{commit}", per_page=1)["files"]
        self._all_known = len(self._files) < _MOST_CHANGES
        renamed = [file for file in self._files if file["status"] == "renamed"]
        self._renamed = {file["previous_filename"]: file["filename"] for file in renamed}
        self._reads = 0
        self._changed = {file["filename"] for file in self._files} | self._renamed.keys()

    def suites(self) -> list[str]:
        """The base's, so that deleting a config does not open the gate, and those that the change adds."""
        if listing := self._rest.find(f"/contents/{LIST}", ref=self._base):
            found = list(map(posixpath.normpath, _parse(_Listing, _text(listing), LIST).suites))
            found = [self._renamed.get(config, config) for config in found]
        else:
            # Under a name that is no config's, it has been deleted.
            renamed = {old: new for old, new in self._renamed.items() if _CONFIG.search(new)}
            found = [renamed.get(config, config) for config in filter(_CONFIG.search, self._base_tree)]
            added = [file["filename"] for file in self._files if file["status"] != "removed"]
            found += filter(_CONFIG.search, added if self._all_known else self._fetch_tree(self._commit))
        suites = sorted(set(found))
        if not 0 < len(suites) <= _MOST_SUITES:
            fix = f"Add .agentci.yml, or list up to {_MOST_SUITES} config files under `suites` in {LIST}."
            raise InputError(f"This repository has {len(suites)} suites.", fix=fix)
        return suites

    def moved_from(self, configs: list[str]) -> dict[str, str]:
        return {new: old for old, new in self._renamed.items() if new in configs}

    def may_affect(self, config_file: str) -> bool:
        """False only where the Action would skip too. If in doubt the run decides, at the cost of a runner's minute."""
        if not self._all_known or config_file in self._changed:
            return True
        try:
            text = self._read(config_file)
            config, folder = _parse(Config, text, config_file), posixpath.dirname(config_file) or "."
            if config.triggers.paths is None or matching(config.triggers.paths, folder, self._changed):
                return True
            return self._changes_own_files(config, folder, text)
        except (InputError, _Unsure):
            return True

    def _changes_own_files(self, config: Config, folder: str, text: str) -> bool:
        """Its scenario files, and any file whose path is written in one of its own: agent, prompt, schema or check."""
        patterns = [path for path in config.scenarios_path if not path.startswith("!")]
        if matching(patterns, folder, self._changed):
            return True
        tree = self._base_tree
        candidates = {name for name, entry in tree.items() if _DATA.search(name) or entry["mode"] in _LINKS}
        own = matching(patterns, folder, candidates)
        if patterns and not own:
            raise _Unsure  # they lie behind a link, or under a name that only the loader understands
        texts, read = [(folder, text)], set[str]()
        while texts:
            place, text = texts.pop()
            if _named(text, {folder, place}, self._changed):
                return True
            own |= _named(text, {folder, place}, candidates)
            texts += [(posixpath.dirname(name) or ".", self._read(name)) for name in own - read]
            read |= own
        return False

    def _read(self, name: str) -> str:
        entry = self._base_tree.get(name)
        self._reads += 1
        if entry is None or entry["mode"] in _LINKS or entry["size"] > _LARGEST_READ or self._reads > _MOST_READS:
            raise _Unsure
        return _text(self._rest.get(f"/git/blobs/{entry['sha']}"))

    @cached_property
    def _base_tree(self) -> dict[str, Any]:
        return self._fetch_tree(self._base)

    def _fetch_tree(self, commit: str) -> dict[str, Any]:
        tree = self._rest.get(f"/git/trees/{commit}", recursive="1")
        if tree["truncated"]:
            fix = f"List their config files under `suites` in {LIST}."
            raise InputError("This repository has too many files for the App to find its suites.", fix=fix)
        return {entry["path"]: entry for entry in tree["tree"] if entry["type"] != "tree"}


def _named(text: str, folders: set[str], names: set[str]) -> set[str]:
    """A path that JSON or YAML may have written with escapes counts as named."""
    paths = ((name, posixpath.relpath(f"/{name}", f"/{folder}")) for name in names for folder in folders)
    return {name for name, path in paths if path in text or (not path.isascii() and "\\" in text)}


def _text(blob: dict[str, Any]) -> str:
    return base64.b64decode(blob["content"]).decode("utf-8-sig", errors="replace")


def _parse(model: type[S], text: str, file: str) -> S:
    documents = read_yaml(text, file)
    if len(documents) != 1 or not isinstance(documents[0].value, dict):
        raise InputError("This must be one YAML mapping.", file=file)
    return validate(model, documents[0])
