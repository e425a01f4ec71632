"""Finds the suite as the base commit has it, wherever the change has moved it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

from agentci_core.model.suite import Suite
from agentci_core.model.tests import UNLISTED
from agentci_core.suite.config import CONFIG_NAMES
from agentci_core.suite.load import load_config, load_suite
from agentci_core.support.errors import InputError


class BaseSuite(NamedTuple):
    """The suite at the base commit, as far as it could be loaded."""

    suite: Suite | None
    """None if its config is missing or broken. It has no cases if they are broken, or are tests, which only
    their runner could list."""
    problem: str = ""
    """Why all or part of it cannot be read."""

    @property
    def absent(self) -> bool:
        """Whether the base has no such suite, so that the change adds it."""
        return self.suite is None and not self.problem


def find_base_suite(
    head: Suite,
    root: Path,
    tree: Path,
    changed: Sequence[str],
    moved_from: str | None = None,
    overrides: Mapping[str, Any] = {},
) -> BaseSuite:
    """Loads the base commit's version of the `head` suite.

    `tree` holds the base commit's files, `root` holds the head's, and `changed` lists the files that differ. A broken
    base raises no error, since it must not block the change that fixes it.
    """
    if head.config_file is None:
        return _from_flags(tree / os.path.relpath(head.root, root), overrides)
    path = Path(moved_from or os.path.relpath(head.config_file, root))
    places = [path, *(path.with_name(name) for name in CONFIG_NAMES if path.name in CONFIG_NAMES)]
    in_place = [tree / place for place in places if (tree / place).is_file()]
    file = in_place[0] if in_place else _find_moved_config(head, root, tree, changed)
    if file is None:
        return BaseSuite(None)
    try:
        settings = load_config(file, overrides)
    except InputError as error:
        return BaseSuite(None, error.why)
    try:
        return BaseSuite(load_suite(file, overrides, tests=UNLISTED))
    except InputError as error:
        return BaseSuite(settings, error.why)


def _from_flags(folder: Path, overrides: Mapping[str, Any]) -> BaseSuite:
    """Loads a suite that has no config file, by giving the same flags in the base's tree."""
    try:
        with chdir(folder):
            return BaseSuite(load_suite(None, overrides, needs_agent=False, tests=UNLISTED))
    except (InputError, OSError):
        return BaseSuite(None)


def _find_moved_config(head: Suite, root: Path, tree: Path, changed: Sequence[str]) -> Path | None:
    """Finds a base config with the suite's name, or a deleted one that shared a scenario's id or content with it."""
    deleted = [tree / name for name in changed if name.endswith((".yml", ".yaml")) and not (root / name).exists()]
    known = _identities(head)
    for file in (*deleted, *sorted(tree.rglob("*agentci*.y*ml"))):
        try:
            suite = load_suite(file, tests=UNLISTED)
        except InputError:
            continue
        if suite.name == head.name or (file in deleted and known & _identities(suite)):
            return file
    return None


def _identities(suite: Suite) -> set[str]:
    return {key for case in suite.cases for key in (case.scenario.scenario_id, case.fingerprint)}
