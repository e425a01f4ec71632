"""The manual's fenced examples, and `covers`, by which a test takes one on."""

import json
import re
from dataclasses import dataclass
from functools import cache

import pytest
import yaml
from markdown_it import MarkdownIt

from agentci_core.model.config import Config
from tests.helpers.parts import ROOT

DOCS = [file.relative_to(ROOT).as_posix() for file in sorted(ROOT.glob("docs/**/*.md"))]
PAGES = ["README.md", "CHANGELOG.md", "examples/README.md", *DOCS]
JOB_KEYS = {"if", "steps", "strategy", "permissions", "runs-on", "needs", "env", "environment"}
CLAIMED = set()


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def spans(page, kind):
    """Lists the inline tokens of one type, each with the line at which its paragraph or row starts."""
    return [(block.map[0] + 1, span) for block in tokens(page) for span in block.children or () if span.type == kind]


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def data(self):
        return json.loads(self.text) if self.language == "json" else yaml.safe_load(self.text)

    @property
    def kind(self):
        """Names the general test that can exercise this example, if there is one."""
        if self.language != "yaml":
            return {"sh": "commands", "csv": "scenarios"}.get(self.language)
        if self.text.startswith("# .gitlab-ci.yml"):
            return "gitlab"
        match self.data:
            case [{"uses": _} | {"run": _}, *_] | {"jobs": _} | {True: _}:  # YAML reads `on` as true
                return "workflow"
            case dict(keys) if keys.keys() <= JOB_KEYS:
                return "workflow"
            case list():
                return "scenarios"
            case dict(keys) if keys.keys() & Config.model_fields.keys():
                return "config"
        return None

    def assert_in(self, output):
        """Asserts that the example's lines are in `output`, in order. `...` matches anything; spacing is ignored."""
        remaining = iter([" ".join(line.split()) for line in output.splitlines()])
        for line in (" ".join(each.split()) for each in self.text.splitlines()):
            if line not in ("", "...") and not line.startswith("$ "):
                pattern = re.compile(".*".join(map(re.escape, line.split("..."))))
                assert any(map(pattern.fullmatch, remaining)), f"{self} shows `{line}`, but the output is:\n{output}"


EXAMPLES = [
    Example(page, token.map[0] + 1, token.info.strip(), token.content)
    for page in PAGES
    for token in tokens(page)
    if token.type in ("fence", "code_block")
]


def of_kind(*kinds):
    return [example for example in EXAMPLES if example.kind in kinds]


@dataclass(frozen=True)
class _Gone:
    """Stands in for an example that was not found, so that only its own test fails, and not the collection."""

    why: str

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        pytest.fail(self.why)


def claim(page, start):
    """Returns the one example of `page` (under docs/, or a path) that starts with `start`, and marks it as tested."""
    page = page if page in PAGES else f"docs/{page}"
    matches = [each for each in EXAMPLES if each.page == page and each.text.lstrip().startswith(start)]
    CLAIMED.update(matches)
    return matches[0] if len(matches) == 1 else _Gone(f"{len(matches)} examples in {page} start with {start!r}")


def covers(page, **starts):
    """Claims examples for a test, which gets them by these names."""
    return pytest.mark.parametrize(list(starts), [[claim(page, start) for start in starts.values()]], ids=[page])
