"""Follows `file://` and `$ref` to data on this machine. Code is not run, and an address is not read."""

import os
import re
from pathlib import Path

from agentci_core.authoring.importers.conversion import Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import each, has, holding, read_items
from agentci_core.redaction import excerpt
from agentci_core.suite.readers.json_text import read_json
from agentci_core.suite.readers.source import MAX_DEPTH, LocatedValue, display_path, matching_names, read_text
from agentci_core.suite.readers.yaml_text import read_yaml

FILE = "file://"
DATA = (".json", ".yaml", ".yml")
_CODE = re.compile(r"(?i)^(exec|package|python):|\.(py|[cm]?[jt]s|rb|sh|bash|go|exe|bat|cmd|ps1|pl)(:[\w.]+)?$")


def is_file(value: object) -> bool:
    return isinstance(value, str) and value.startswith(FILE)


def is_code(name: str) -> bool:
    return bool(_CODE.search(name))


class References:
    """Resolves the references of one config, relative to its folder."""

    def __init__(self, conversion: Conversion, config: LocatedValue, folder: Path) -> None:
        self._conversion, self._config, self.folder = conversion, config, folder

    def paths(self, reference: str, folder: Path | None = None) -> list[Path]:
        """Lists the files that a reference matches. Refuses code and addresses."""
        name, folder = reference.removeprefix(FILE), folder or self.folder
        if is_code(name):
            raise UnconvertibleError(f"{excerpt(name)} is code, which is never run.")
        if "://" in name:
            raise UnconvertibleError("It names an address, which is never read. Save the content in a file.")
        is_plain = os.path.isfile(folder / name)  # noqa: PTH113 - Path.is_file raises on a name that is too long
        names = [name] if is_plain else [n for n in matching_names(name, folder) if not (folder / n).is_dir()]
        if not names:
            raise UnconvertibleError(f"{excerpt(display_path(folder / name))} matches no file.")
        return [self._conversion.reading(folder / found) for found in names]

    def content(self, reference: str, folder: Path | None = None) -> LocatedValue:
        """Reads the one file that a reference names, as data if it is JSON or YAML and otherwise as text."""
        path, *more = self.paths(reference, folder)
        if more:
            raise UnconvertibleError(f"{excerpt(reference)} matches several files.")
        text, file = read_text(path), display_path(path)
        if path.suffix.lower() == ".json":
            return read_json(text, file)
        documents = read_yaml(text, file) if path.suffix.lower() in DATA else []
        return documents[0] if documents else holding(self._config, text.strip())

    def follow(self, written: LocatedValue, folder: Path | None = None) -> LocatedValue:
        """Follows references until it reaches a plain value."""
        for _ in range(MAX_DEPTH):
            if is_file(written.value):
                written = self.content(written.value, folder)
            elif has(written, "$ref"):
                written = self._pointed_at(written, folder)
            else:
                return written
        raise UnconvertibleError("Its references go round in a circle.")

    def items(self, written: LocatedValue) -> list[LocatedValue]:
        """Returns a list's items, with each reference to a file of items replaced by those items."""
        found = []
        for item in each(written):
            if is_file(item.value):
                found += [part for path in self.paths(item.value) for part in read_items(path)]
            else:
                found += each(self.follow(item))
        return [self.follow(item) for item in found]

    def _pointed_at(self, written: LocatedValue, folder: Path | None) -> LocatedValue:
        file, _, pointer = str(written.value["$ref"]).partition("#")
        target = self.content(file, folder) if file else self._config
        for step in filter(None, pointer.split("/")):
            key = step.replace("~1", "/").replace("~0", "~")
            if isinstance(target.value, list) and key.isdecimal() and int(key) < len(target.value):
                target = target.part(int(key))
            elif has(target, key):
                target = target.part(key)
            else:
                raise UnconvertibleError(f"`$ref` points at {excerpt(pointer)}, which does not exist.")
        beside = {key: part for key, part in written.value.items() if key != "$ref"}
        return holding(written, target.value | beside) if beside and isinstance(target.value, dict) else target
