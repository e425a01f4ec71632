"""Reads a config's prompts, and renders each with a test's variables."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agentci_core.authoring.importers.common import is_conversation
from agentci_core.authoring.importers.conversion import Conversion, UnconvertibleError
from agentci_core.authoring.importers.documents import TABLES, each, get, has, holding, read_rows, text
from agentci_core.authoring.importers.promptfoo.references import DATA, References, is_code, is_file
from agentci_core.authoring.importers.promptfoo.templates import map_texts, names_in, render
from agentci_core.suite.readers.json_text import read_json
from agentci_core.suite.readers.source import LocatedValue, read_text
from agentci_core.suite.readers.yaml_text import read_yaml
from agentci_core.support.errors import InputError

_LOCATION = re.compile(r"(exec:|(portkey|langfuse|helicone)://).*|[^\s{]+\.[a-z][a-z0-9]{1,4}(:[\w.]+)?|[^\s{]+/\*+")


@dataclass(frozen=True)
class Prompt:
    template: Any
    """A text, or a list of messages."""
    label: str = ""
    id: str = ""

    @property
    def remembers(self) -> bool:
        """Whether it uses `_conversation`, which makes its tests the turns of one conversation."""
        return "_conversation" in names_in(self.template)

    def messages(self, variables: dict[str, Any], prefix: str, suffix: str) -> list[dict[str, Any]]:
        rendered = render(self.template, variables)
        if isinstance(rendered, str):
            rendered = _as_messages(f"{prefix}{rendered}{suffix}")
        elif prefix or suffix:
            raise UnconvertibleError("A `prefix` or `suffix` cannot go around messages.")
        if is_conversation(rendered):
            return list(rendered)
        content = rendered if isinstance(rendered, str) else json.dumps(rendered, ensure_ascii=False)
        return [{"role": "user", "content": content}]


def read_prompts(conversion: Conversion, references: References, config: LocatedValue) -> list[Prompt]:
    """Reads the prompts that are text. Code that builds a prompt is treated as part of the agent."""
    given = get(config, "prompts")
    if isinstance(given.value, dict) and not has(given, "id", "raw"):
        entries = [holding(given.part(name), {"id": name, "label": label}) for name, label in given.value.items()]
    else:
        entries = each(given)
    prompts, code = [], []
    for entry in entries:
        with conversion.attempt(entry, "prompt"):
            keys = entry if isinstance(entry.value, dict) else holding(entry, {"raw": entry.value})
            name, label = text(get(keys, "id")), text(get(keys, "label"))
            raw = text(get(keys, "raw")) or name
            if not (is_file(raw) or _LOCATION.fullmatch(raw)):
                prompts.append(Prompt(_parsed(raw), label, name))
            elif is_code(raw):
                code.append(entry)
            else:
                templates = (each for path in references.paths(raw) for each in _read(path, references))
                prompts += [Prompt(template, label, name) for template in templates]
    for entry in code:
        if prompts:
            conversion.refuse(entry, "prompt", "It is code, which is never run. The other prompts have the tests.")
        else:
            conversion.note("The prompts are code, which is never run. The agent gets their variables in `context`.")
    return prompts


def _read(path: Path, references: References) -> list[Any]:
    ending, content = path.suffix.lower(), read_text(path)
    if ending in TABLES:
        rows = read_rows(path, lambda title: "prompt" if title.lower() == "prompt" else None)
        return [_parsed(row.value["prompt"]) for row in rows]
    if ending in DATA:
        with suppress(InputError):  # a template need not be valid until it is rendered
            data = references.content(str(path.absolute())).value
            return [map_texts(data, lambda part: references.content(part).value if is_file(part) else part)]
    separator = {".txt": r"(?m)^[ \t]*---[ \t]*$", ".jsonl": r"\n"}.get(ending)
    parts = [part.strip() for part in re.split(separator, content)] if separator else [content]
    return [_parsed(part) for part in parts if part]


def _parsed(template: str) -> Any:
    """Parses a JSON template, so that its strings are rendered one by one and a quote in a variable cannot break it."""
    with suppress(InputError):
        if template.lstrip().startswith(("[", "{")):
            return read_json(template, "").value
    return template


def _as_messages(rendered: str) -> Any:
    if rendered.lstrip().startswith("- role:"):
        return read_yaml(rendered, "")[0].value
    return read_json(rendered, "").value if re.match(r'\s*\[\s*\{\s*"(role|content)"', rendered) else rendered
