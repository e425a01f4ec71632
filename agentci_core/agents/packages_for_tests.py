"""Finds the lists in which a Python project keeps the packages that only its tests need."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

_FOR_TESTS = re.compile(r"(?i)pytest|deepeval|ragas|pydantic.evals|openevals|agentevals|autoevals")
_NAMED_FOR_TESTS = re.compile(r"(?i)(^|[^a-z])(dev|test(s|ing)?|evals?)($|[^a-z])")


class ListsForTests(NamedTuple):
    extras: list[str]
    groups: list[str]
    files: list[str]
    """Requirements files other than the main one, relative to the project's folder."""

    @classmethod
    def of(cls, folder: Path, pyproject: Mapping[str, Any]) -> "ListsForTests":
        others = {*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt")} - {
            folder / "requirements.txt"
        }
        return cls(
            for_tests(table(table(pyproject, "project"), "optional-dependencies")),
            for_tests(table(pyproject, "dependency-groups")),
            for_tests(
                {file.relative_to(folder).as_posix(): text_of(file) for file in sorted(others) if file.is_file()}
            ),
        )


def for_tests(lists: Mapping[str, object]) -> list[str]:
    """Picks the lists of packages that are for tests, by their names or by what they hold."""
    return [
        name for name, packages in lists.items() if _NAMED_FOR_TESTS.search(name) or _FOR_TESTS.search(str(packages))
    ]


def flags(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


def table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := parent.get(key), dict) else {}


def text_of(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
