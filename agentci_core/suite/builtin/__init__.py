"""Holds the scenarios that ship with AgentCI.

The file `SET/A.B.yml` belongs to `builtin:SET`, `builtin:SET/A` and `builtin:SET/B`.
"""

from functools import cache
from pathlib import Path

from agentci_core.model.scenario import BUILTIN

_FOLDER = Path(__file__).resolve().parent


@cache
def builtin_sets() -> dict[str, list[Path]]:
    """Maps each `builtin:` name to its files."""
    sets: dict[str, list[Path]] = {}
    for file in sorted(_FOLDER.glob("*/*.yml")):
        whole = BUILTIN + file.parent.name
        for name in (whole, *(f"{whole}/{part}" for part in file.stem.split("."))):
            sets.setdefault(name, []).append(file)
    return sets


def controls_for(files: list[Path]) -> list[Path]:
    """Returns the control scenarios that must run with `files`, since a broken agent could pass those alone."""
    control = _FOLDER / "safety" / "control.yml"
    return [control] if any(file.parent == control.parent for file in files) else []


def builtin_name(file: Path) -> str | None:
    """Returns a built-in file's name, which is the same wherever AgentCI is installed, or None for a user's file."""
    return f"{BUILTIN}{file.parent.name}/{file.name}" if file.parent.parent == _FOLDER else None
