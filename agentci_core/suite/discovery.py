"""Finds the files that `scenarios_path` names, and picks the reader for each."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NoReturn

from agentci_core.model.scenario import BUILTIN
from agentci_core.model.suite import Suite
from agentci_core.suite.builtin import builtin_name, builtin_sets, controls_for
from agentci_core.suite.readers.json_text import read_json_items, read_json_lines
from agentci_core.suite.readers.source import LocatedValue, SourceLocation, display_path, matching_names, read_text
from agentci_core.suite.readers.yaml_text import read_yaml_items


def _read_csv(text: str, file: str) -> Iterable[LocatedValue]:
    from agentci_core.suite.readers.csv_text import read_csv  # only a sheet pays for the import

    return read_csv(text, file)


_READERS: dict[str, Callable[[str, str], Iterable[LocatedValue]]] = {
    ".json": read_json_items,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".yaml": read_yaml_items,
    ".yml": read_yaml_items,
    ".csv": _read_csv,
    ".tsv": _read_csv,
}
_ENDINGS = ", ".join(_READERS)


def read_scenarios(path: Path) -> Iterable[LocatedValue]:
    """Reads a file's items, unvalidated, in the format that its extension names."""
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise SourceLocation(display_path(path)).error(
            "is in no format that scenarios are read from.", f"Save it as {_ENDINGS}."
        )
    return reader(read_text(path), builtin_name(path) or display_path(path))


def find_files(suite: Suite, settings: LocatedValue) -> list[Path]:
    """Lists each scenario file once, in the order of the patterns and then of the names."""
    found: dict[str, Path] = {}
    excluded = {os.path.realpath(suite.config_file)} if suite.config_file else set()
    for index, pattern in enumerate(suite.config.scenarios_path):
        files = expand(name := pattern.removeprefix("!"), suite.root)
        if name.startswith(BUILTIN) and not files:
            why = f"There are no built-in scenarios named `{name}`."
            raise settings.error(("scenarios_path", index), why, f"Use one of: {', '.join(sorted(builtin_sets()))}.")
        if pattern.startswith("!"):
            excluded.update(os.path.realpath(file) for file in files)
            continue
        if not files:
            path = suite.root / pattern
            why = f"holds no {_ENDINGS} file" if os.path.isdir(path) else "matches no file"  # noqa: PTH112
            fix = "Check the path. In a config it is relative to the config's folder."
            raise settings.error(("scenarios_path", index), f"`{display_path(path)}` {why}.", fix)
        for file in files:
            found.setdefault(os.path.realpath(file), Path(os.path.normpath(file)))
    kept = [file for real, file in found.items() if real not in excluded]
    return kept + [file for file in controls_for(kept) if file not in kept and str(file) not in excluded]


def expand(pattern: str, root: Path) -> list[Path]:
    """Lists the scenario files of one pattern: a file, a folder, a glob or a `builtin:` name."""
    if pattern.startswith(BUILTIN):
        return builtin_sets().get(pattern, [])
    if os.path.exists(path := root / pattern):  # noqa: PTH110 - Path.exists raises on a name that is too long
        return list(_walk(path)) if path.is_dir() else [path]
    matches = sorted(root / name for name in matching_names(pattern, root))
    return [file for match in matches for file in (_walk(match) if match.is_dir() else filter(_is_wanted, [match]))]


def _walk(top: Path) -> Iterator[Path]:
    """Yields the scenario files under a folder, skipping hidden folders, installed packages and symlink loops."""
    seen: set[Path] = set()
    for name, folders, files in os.walk(top, onerror=_refuse, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen or "pyvenv.cfg" in files:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "node_modules")
        yield from filter(_is_wanted, (folder / file for file in sorted(files)))


def _is_wanted(file: Path) -> bool:
    # Excel keeps a `~$` file beside each one that is open.
    return file.suffix.lower() in _READERS and not file.name.startswith((".", "~$"))


def _refuse(error: OSError) -> NoReturn:
    raise SourceLocation(display_path(Path(error.filename))).error(
        f"cannot be read: {error.strerror}.", "Check its permissions."
    )
