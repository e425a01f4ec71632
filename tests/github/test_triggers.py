"""Which changed files `triggers.paths` matches."""

import pytest

from agentci_core.github.triggers import triggered
from agentci_core.suite.load import load_suite
from tests.action.shop import Shop


@pytest.mark.parametrize(
    ("paths", "changed", "expected"),
    [
        (["src/**"], "app[1]/src/deep/.hidden.py", True),
        (["src/**"], "src/main.py", False),
        (["src"], "app[1]/src/main.py", True),
        (["./src/"], "app[1]/src/main.py", True),
        (["../shared/*.{py,txt}"], "shared/prompt.txt", True),
        (["."], "app[1]/notes.md", True),
        (["."], "other/notes.md", False),
        ([".."], "other/notes.md", True),
        (["vendor/prompts/**"], "app[1]/vendor/prompts", True),
        (["src/**", "!src/**/*.md"], "app[1]/src/README.md", False),
        (["!docs"], "app[1]/docs/guide.md", False),
        (["!docs"], "shared/prompt.txt", True),
        ([], "app[1]/scenarios.jsonl", True),
        (["!**"], "app[1]/.agentci.yml", True),
        (["prompts/**"], "app[1]/agent.py", True),
    ],
)
def test_patterns_are_relative_to_the_config_and_the_suites_own_files_always_count(project, paths, changed, expected):
    Shop(project, "app[1]").config(triggers={"paths": paths})
    suite = load_suite(project.root / "app[1]/.agentci.yml")

    assert triggered(suite, project.root, [changed]) is expected
