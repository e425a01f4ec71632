"""Converts a promptfoo config into one scenario for each prompt, test and combination of variables."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agentci_core.authoring.importers.common import input_fields, message_key
from agentci_core.authoring.importers.conversion import Check, Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import TABLES, each, get, has, holding, mapping, read_items, text
from agentci_core.authoring.importers.promptfoo.assertions import Assertions
from agentci_core.authoring.importers.promptfoo.cases import CaseFinder, Test
from agentci_core.authoring.importers.promptfoo.prompts import Prompt, read_prompts
from agentci_core.authoring.importers.promptfoo.references import FILE, References
from agentci_core.authoring.importers.promptfoo.sheets import read_sheet
from agentci_core.authoring.importers.promptfoo.templates import as_text, names_in, printed_names
from agentci_core.authoring.importers.right_answers import may_name_reference, names_reference
from agentci_core.authoring.scenario_file import Draft
from agentci_core.suite.readers.source import LocatedValue, SourceLocation, display_path

_CONFIG_KEYS = ("prompts", "providers", "targets", "tests", "defaultTest", "scenarios", "redteam")
_TEST_KEYS = {"description", "vars", "assert", "options", "metadata", "threshold", "prompts", "provider", "providers"}
_TEST_KEYS |= {"providerOutput", "assertScoringFunction", "id"}
_MISPLACED = ("assert", "asserts", "assertions")
_FOR_ASSERTIONS = re.compile(r"(?i)expected.*|rubric|checks|assert(s|ions)?")
_LABEL = re.compile(r"(?i)label|answer|category|class|intent|target|output")
_SEES_VARIABLES = re.compile(
    r"file://|\b(https?|wss?|websocket|exec|python|golang|ruby|webhook|browser)\b|\.(py|.?js)\b"
)
_NOT_RUN = {
    "redteam": "Its tests are made up at run time. Import the file that `promptfoo redteam generate` writes.",
    "extensions": "Hooks are code, which is never run. They may have changed tests or results.",
}


def convert(conversion: Conversion, path: Path) -> None:
    items = read_sheet(path, ()) if path.suffix.lower() in TABLES else read_items(path)
    if len(items) == 1 and has(items[0], *_CONFIG_KEYS) and not has(items[0], "vars", "assert"):
        config = items[0]
    else:
        config = SourceLocation(display_path(path)).holding({"tests": f"{FILE}{path.absolute()}"})
    _Suite(conversion, config, References(conversion, config, path.parent)).convert()


@dataclass
class _Thread:
    """Tests that continue one conversation."""

    source: LocatedValue
    draft: Draft


class _Suite:
    def __init__(self, conversion: Conversion, config: LocatedValue, references: References) -> None:
        self._conversion, self._config, self._references = conversion, config, references
        self._prompts = read_prompts(conversion, references, config)
        self._in_prompts = names_in([prompt.template for prompt in self._prompts])
        self._tests = CaseFinder(conversion, references, self._in_prompts)
        providers = [get(config, key).value for key in ("providers", "targets")]
        self._passes_variables = bool(_SEES_VARIABLES.search(str(providers)))
        self._threads: dict[tuple[int, str], _Thread] = {}

    def convert(self) -> None:
        conversion, default = self._conversion, holding(self._config, None)
        if self._prompts and self._passes_variables:
            conversion.note("A provider is code or a service, so the agent gets the variables in `context` too.")
        for key, why in _NOT_RUN.items():
            if (given := get(self._config, key)).value:
                conversion.refuse(given, key, why)
        self._refuse_strays(self._config, [key for key in _MISPLACED if has(self._config, key)])
        with conversion.attempt(get(self._config, "defaultTest"), "defaultTest"):
            default = self._default()
        for test in self._tests.find(self._config, default):
            with conversion.attempt(test.source, "test"):
                self._convert(test)
        for thread in self._threads.values():
            with conversion.attempt(thread.source, "conversation"):
                conversion.add(thread.source, thread.draft)

    def _default(self) -> LocatedValue:
        default = self._references.follow(get(self._config, "defaultTest"))
        for key in ("transform", "postprocess"):
            if (transform := get(default, "options", key)).value:
                why = "It is code, which is never run. The checks hold only for an agent that ends with this step."
                self._conversion.refuse(transform, f"{key} of every answer", why)
        return default

    def _refuse_strays(self, owner: LocatedValue, keys: list[str]) -> None:
        for key in keys:
            self._conversion.refuse(owner.part(key), f"key {key}", "promptfoo ignores it here, so it checked nothing.")

    def _convert(self, test: Test) -> None:
        for layer in test.layers:
            self._refuse_strays(layer, [key for key in mapping(layer) if key not in _TEST_KEYS])
            self._refuse_strays(given := get(layer, "vars"), [key for key in _MISPLACED if has(given, key)])
        try:
            if test.setting("providerOutput").value is not None:
                raise UnconvertibleError("It checks a stored `providerOutput`, and calls no agent.")
            if test.merged("options").get("transformVars"):
                raise UnconvertibleError("Its variables come from `transformVars`, which is code.")
            combinations = self._tests.variables(test)
        except UnconvertibleError as error:
            raise UnconvertibleError(f"{error} Its assertions are left out with it.") from None
        if test.merged("options").get("storeOutputAs"):
            why = "Scenarios are independent, so the variable is empty in later tests. Use `turns`."
            self._conversion.refuse(test.source, "storeOutputAs", why)
        for variables in combinations:
            checks, assertions = self._checks(test, variables)
            context, references = self._split(variables, checks, assertions.used)
            expected = assertions.reference or next(map(as_text, references.values()), None)
            demands = {"expected": expected, "checks": checks}
            for number, prompt in self._prompts_of(test):
                self._add(test, variables, context, demands, number, prompt)

    def _prompts_of(self, test: Test) -> list[tuple[int, Prompt | None]]:
        if not self._prompts:
            return [(0, None)]
        wanted = [text(name) for name in each(test.setting("prompts"))] or ["*"]
        chosen: list[tuple[int, Prompt | None]] = [
            (number, prompt)
            for number, prompt in enumerate(self._prompts, 1)
            if any(fnmatchcase(own, p) or own.startswith(f"{p}:") for p in wanted for own in (prompt.label, prompt.id))
        ]
        if not chosen:
            raise UnconvertibleError("Its `prompts` name none that could be read.")
        return chosen

    def _checks(self, test: Test, variables: dict[str, Any]) -> tuple[list[Check], Assertions]:
        options, obstacle = test.merged("options"), None
        if any(get(layer, "options", key).value for layer in test.layers[1:] for key in ("transform", "postprocess")):
            obstacle = "It checks what the test's `transform` gives, which is code."
        if test.setting("assertScoringFunction").value:
            obstacle = "The test's `assertScoringFunction` decides what it counts for, and that is code."
        assertions = Assertions(self._conversion, self._references, variables, options, obstacle)
        layers = test.layers[1:] if options.get("disableDefaultAsserts") else test.layers
        converted = [one for layer in layers for one in assertions.convert(get(layer, "assert"))]
        return assertions.combine(converted, test.setting("threshold")), assertions

    def _split(self, variables: dict[str, Any], checks: list[Check], asserted: set[str]) -> tuple[Draft, Draft]:
        """Returns the variables that the agent may get in `context`, and those that hold the reference answer."""
        question = message_key(variables)
        unasked = [name for name in variables if name not in self._in_prompts and name != question]
        references = {name: variables[name] for name in filter(names_reference, unasked)}
        references |= {name: variables[name] for name in filter(may_name_reference, unasked)}
        wanted = [check["value"] for check in checks if "value" in check]
        hidden = {name for name in variables if _FOR_ASSERTIONS.fullmatch(name) or names_reference(name)}
        for name in unasked:
            is_for_a_check = _LABEL.fullmatch(name) or (name in asserted and bool(question or self._prompts))
            if name in references or (is_for_a_check and as_text(variables[name]) in map(as_text, wanted)):
                hidden.add(name)
        for name in sorted(hidden) if self._passes_variables or not self._prompts else ():
            self._conversion.withhold(name)
        return {name: value for name, value in variables.items() if name not in hidden}, references

    def _add(
        self, test: Test, variables: dict[str, Any], context: Draft, demands: Draft, number: int, prompt: Prompt | None
    ) -> None:
        """Adds the scenario for one prompt, or one more turn if the prompt continues a conversation."""
        metadata, options = test.merged("metadata"), test.merged("options")
        description = next(filter(None, (text(get(layer, "description")) for layer in test.layers[:0:-1])), "")
        tags = [text(tag) for tag in each(holding(test.source, metadata.get("tags")))]
        tags += [f"prompt:{prompt.label or number}"] if prompt and self._prompts[1:] else []
        labels = {"description": description, "category": as_text(metadata.get("category")), "tags": tags}
        if prompt is None:
            self._conversion.add(test.source, labels | input_fields(context or None) | demands, words=description)
            return
        messages = prompt.messages(variables, as_text(options.get("prefix")), as_text(options.get("suffix")))
        for name in sorted(printed_names(prompt.template) - {*variables, "_conversation"}):
            self._conversion.note(f"Some test has no `{name}`, so its prompt has a gap there, as in promptfoo.")
        shared = {"context": context if self._passes_variables else None}
        if not prompt.remembers:
            used = (as_text(value) for name, value in variables.items() if name in self._in_prompts)
            said = max((value for value in used if not value.startswith("{")), key=len, default="")
            words = description or as_text(variables.get(message_key(variables) or "")) or said
            self._conversion.add(test.source, labels | input_fields(messages) | shared | demands, words=words)
            return
        if messages[-1]["role"] != "user" or not isinstance(messages[-1].get("content"), str):
            raise UnconvertibleError("Its prompt uses `_conversation`, and does not end with a text from the user.")
        key = (number, as_text(metadata.get("conversationId")) or test.group)
        opening = labels | {"conversation": messages[:-1], "turns": []} | shared
        thread = self._threads.setdefault(key, _Thread(test.source, opening))
        thread.draft["turns"].append({"input": messages[-1]["content"]} | demands)
