"""Which suites a change is dispatched for."""

import json

import pytest

from tests.app.stack import CONFIG, FILES

LIST = ".github/agentci-suites.yml"
SALES, SUPPORT = "sales/.agentci.yml", "support/.agentci.yml"
NARROW = CONFIG + "triggers: {paths: ['src/**', '../prompts', '!src/**/*.md']}\n"
MONOREPO = {
    SALES: NARROW + "name: sales",
    "sales/scenarios.yml": "- checks: [{type: json_schema, file: schemas/order.json}, {type: python, file: polite.py}]",
    "sales/schemas/order.json": '{"$ref": "item.json"}',
    "sales/schemas/item.json": "{}",
    SUPPORT: NARROW,
    "support/scenarios.yml": "- input: hi",
    "sales/src/tools.py": "def tool(): ...",
}


def dispatched(stack, base, changes):
    stack.land(base)
    check = stack.open(changes)
    return json.loads(stack.runs[0]["inputs"]["suites"]) if stack.runs else check["conclusion"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"README.md": "new", "sales/src/notes.md": "new", "sales/other.py": "new", "agent.py": "new"}, "skipped"),
        ({"sales/src/deep/x.py": "new"}, [SALES]),
        ({"prompts/tone.txt": "new"}, [SALES, SUPPORT]),
        ({"sales/src/tools.py": None, "attic/tools.py": "def tool(): ..."}, [SALES]),
        ({"support/agent.py": "new"}, [SUPPORT]),
        ({"support/scenarios.yml": None}, [SUPPORT]),
        ({"sales/polite.py": "new"}, [SALES]),
        ({"sales/schemas/item.json": "new"}, [SALES]),
        ({SUPPORT: CONFIG + "triggers: {paths: [nothing]}"}, [SUPPORT]),
        ({SUPPORT: None}, [SUPPORT]),
        ({SUPPORT: None, "help/.agentci.yml": NARROW}, ["help/.agentci.yml"]),
        ({SUPPORT: None, "support/old.yml": NARROW}, [SUPPORT]),
        ({"new/fast.agentci.yaml": "new"}, ["new/fast.agentci.yaml"]),
        ({LIST: f"suites: [{SALES}]", "support/src/x.py": "new"}, [SUPPORT]),
        ({f"docs/{n}.md": str(n) for n in range(299)}, "skipped"),
        ({f"docs/{n}.md": str(n) for n in range(300)} | {"z/.agentci.yml": "new"}, [SALES, SUPPORT, "z/.agentci.yml"]),
    ],
)
@pytest.mark.heavy
def test_the_base_says_which_suites_a_change_triggers(stack, changes, expected):
    assert dispatched(stack, MONOREPO, changes) == expected


@pytest.mark.parametrize(
    "base",
    [
        {".agentci.yml": "triggers: [not, a, mapping"},
        {".agentci.yml": NARROW + "a_key_of_a_newer_version: 1"},
        {".agentci.yml": ("elsewhere.yml",)},
        {".agentci.yml": NARROW, "agent.py": ("README.md",)},
        {".agentci.yml": NARROW, "scenarios.yml": "#" * 1_000_001},
    ],
)
def test_where_the_app_cannot_be_sure_the_run_decides(stack, base):
    assert dispatched(stack, FILES | base, {"README.md": "new"}) == [".agentci.yml"]


def test_a_list_of_suites_replaces_the_search_which_a_huge_repository_needs(stack):
    stack.github.truncated = True
    assert dispatched(stack, MONOREPO, {"prompts/x": "new"}) == "failure"
    assert "agentci-suites.yml" in stack.checks[0]["output"]["summary"]

    assert dispatched(stack, MONOREPO | {LIST: f"suites: [./{SALES}]"}, {"prompts/x": "new"}) == [SALES]


@pytest.mark.parametrize("base", [{"README.md": "Shop"}, FILES | {LIST: "suites: []"}, FILES | {LIST: ""}])
def test_no_suite_is_no_pass(stack, base):
    assert dispatched(stack, base, {"README.md": "new"}) == "failure"
