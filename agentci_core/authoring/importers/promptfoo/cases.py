"""Finds a config's tests, and gives each its defaults and variables."""

import json
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from agentci_core.authoring.importers.conversion import Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import TABLES, each, get, has, holding, mapping, read_items, text
from agentci_core.authoring.importers.promptfoo.references import FILE, References, is_file
from agentci_core.authoring.importers.promptfoo.sheets import read_sheet
from agentci_core.authoring.importers.promptfoo.templates import names_in, render
from agentci_core.suite.readers.source import LocatedValue, read_text

MAX_COMBINATIONS = 10_000
_PASSES = 5


@dataclass(frozen=True)
class Test:
    """One promptfoo test, with the defaults that it inherits."""

    layers: list[LocatedValue]
    """`defaultTest`, a scenario's `config` if there is one, and the test itself."""
    folder: Path
    group: str = ""
    """The conversation that it is part of unless it names one."""

    @property
    def source(self) -> LocatedValue:
        return next((layer for layer in reversed(self.layers) if layer.value), self.layers[-1])

    def setting(self, key: str) -> LocatedValue:
        """Returns a key's value from the last layer that sets it."""
        given = [get(layer, key) for layer in self.layers]
        return next((one for one in reversed(given) if one.value is not None), given[-1])

    def merged(self, key: str) -> dict[str, Any]:
        """Merges the mappings under a key, with later layers winning."""
        return {name: part for layer in self.layers for name, part in mapping(get(layer, key)).items()}


@dataclass
class CaseFinder:
    """Finds the tests in a config and in the files that it names."""

    conversion: Conversion
    references: References
    columns: Collection[str]
    """The variables that the prompts use."""

    def find(self, config: LocatedValue, default: LocatedValue) -> Iterator[Test]:
        tests, scenarios = get(config, "tests"), get(config, "scenarios")
        for test, folder in self._read(tests):
            yield Test([default, test], folder)
        for entry in each(scenarios):
            with self.conversion.attempt(entry, "scenario"):
                yield from [test for one in self.references.items(entry) for test in self._of_scenario(one, default)]
        if not (tests.value or scenarios.value) and default.value:
            yield Test([default, holding(config, None)], self.references.folder)

    def _of_scenario(self, scenario: LocatedValue, default: LocatedValue) -> Iterator[Test]:
        given = get(scenario, "tests")
        tests = list(self._read(given)) if given.value else [(given, self.references.folder)]
        for data in [data for data, _ in self._read(get(scenario, "config"))] or [holding(scenario, None)]:
            yield from (Test([default, data, test], folder, str(id(data.value))) for test, folder in tests)

    def _read(self, tests: LocatedValue) -> Iterator[tuple[LocatedValue, Path]]:
        for entry in each(tests):
            found = []
            with self.conversion.attempt(entry, "tests"):
                if isinstance(entry.value, str) or has(entry, "path"):
                    name = entry.value if isinstance(entry.value, str) else text(get(entry, "path"))
                    found = [(t, path.parent) for path in self.references.paths(name) for t in self._in_file(path)]
                else:
                    found = [(test, self.references.folder) for test in self.references.items(entry)]
            yield from found

    def _in_file(self, path: Path) -> list[LocatedValue]:
        if path.suffix.lower() in TABLES:
            return read_sheet(path, self.columns)
        # A line of plain data is a test's variables.
        return [
            t if has(t, "vars", "assert", "description") else holding(t, {"vars": t.value}) for t in read_items(path)
        ]

    def variables(self, test: Test) -> list[dict[str, Any]]:
        """Returns the test's variables, once for each combination of the values of its lists."""
        given: dict[str, Any] = {}
        for layer in test.layers:
            folder = test.folder if layer is test.layers[-1] else None
            for part in each(get(layer, "vars")):
                file = self.references.content(part.value, folder) if isinstance(part.value, str) else part
                given |= mapping(self.references.follow(file))
        expands = not test.merged("options").get("disableVarExpansion")
        choices = [self._choices(value) if expands else [value] for value in given.values()]
        if math.prod(map(len, choices)) > MAX_COMBINATIONS:
            raise UnconvertibleError(f"Its lists give more than the limit of {MAX_COMBINATIONS:,} combinations.")
        return [_resolved(dict(zip(given, map(self._loaded, values), strict=True))) for values in product(*choices)]

    def _choices(self, value: Any) -> list[Any]:
        if is_file(value):
            return [f"{FILE}{path.absolute()}" for path in self.references.paths(value)]
        return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]

    def _loaded(self, value: Any) -> Any:
        if isinstance(value, str) and value.startswith("package:"):
            raise UnconvertibleError("A variable comes from code, which is never run.")
        if not is_file(value):
            return value.removesuffix("\n") if isinstance(value, str) else value
        if value.endswith((".yaml", ".yml")):
            return json.dumps(self.references.content(value).value, ensure_ascii=False, separators=(",", ":"))
        if value.lower().endswith(".pdf"):
            raise UnconvertibleError("A variable is a PDF, whose text is not extracted.")
        return read_text(self.references.paths(value)[0]).strip()


def _resolved(variables: dict[str, Any]) -> dict[str, Any]:
    """Renders the variables that use other variables. Braces around any other word are left as text."""
    for _ in range(_PASSES):
        for name, value in variables.items():
            if isinstance(value, str) and names_in(value) & ({*variables, "env"} - {name}):
                variables[name] = render(value, variables)
    return variables
