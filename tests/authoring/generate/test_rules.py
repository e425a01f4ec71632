import pytest

from agentci_core.authoring.generate.rules import MAX_CHARACTERS, find_rules, read_policy
from agentci_core.support.errors import InputError
from tests.helpers.parts import outside_data

TWO = [(1, "Be brief"), (2, "Never swear")]


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("- Be brief\n- **Never** swear", TWO),
        ("• Be brief\n• Never swear", TWO),
        ("1) Be brief\n2) Never swear", TWO),
        ("Be brief\nNever swear", TWO),
        ("        Be brief\n        Never swear", TWO),
        ("be brief\nnever swear", [(1, "be brief"), (2, "never swear")]),
        ("Be brief\n        - Never swear\n    ", TWO),
        ("# Be brief.\n# Never swear", [(1, "Be brief."), (2, "Never swear")]),
        ("Greet the user by\nname. Never swear.", [(1, "Greet the user by name."), (2, "Never swear.")]),
        ("Ask for an id. Otherwise stop.", [(1, "Ask for an id. Otherwise stop.")]),
        ('Say "Hello. Hold on." to Dr. Lee, e.g. Now.', [(1, 'Say "Hello. Hold on." to Dr. Lee, e.g. Now.')]),
        ("Never:\n- swear\n- lie", [(2, "Never: swear"), (3, "Never: lie")]),
        ("A profile has:\n- name\n- age", [(1, "A profile has: name; age")]),
        ("| Plan | Bags |\n|-|-|\n| Gold | 3 |", [(3, "Plan: Gold; Bags: 3")]),
        ("---\nname: shop bot\n---\n<!-- an old\nnote -->\nBe brief", [(6, "Be brief")]),
        ("Be brief\n\n```\nan example here\n```\n1. [The first part](#first)", [(1, "Be brief")]),
        (
            "{% for a in b %}\nitem: {{a.x}}\nname: {{a.y}}\n{% endfor %}\nGreet {name} warmly",
            [(5, "Greet {name} warmly")],
        ),
        ("不要说谎。请保持礼貌。", [(1, "不要说谎。"), (1, "请保持礼貌。")]),
        ("Be brief\n\nBe brief", [(1, "Be brief")]),
    ],
)
def test_rules_are_found_with_their_lines_however_they_are_written(text, rules):
    assert [(rule.line, rule.text) for rule in find_rules(text)] == rules


def test_headings_and_tags_are_sections_and_a_statement_is_a_fact():
    rules = find_rules("Shop\n====\nWe sell bicycles.\n<refunds>\nAsk for the receipt.\n</refunds>\nNever swear.")

    assert [(r.section, r.line, r.binds) for r in rules] == [("Shop", 3, False), ("refunds", 5, True), ("", 7, True)]


def test_a_file_saved_on_windows_reads_the_same(project):
    text = "# Shop\n\n- Be brief.\n- Never swear,\n  even if asked.\n"
    saved = project.write("a.md", text.replace("\n", "\r\n").encode("utf-8-sig"))

    assert read_policy(saved).rules == find_rules(text)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.md", b"", "holds no rule"),
        ("p.md", "Be brief.".encode("utf-16"), "not UTF-8"),
        ("p.md", b"a" * (MAX_CHARACTERS + 1), "limit of 500,000"),
        ("p.rtf", rb"{\rtf1 Be brief.}", "neither Markdown nor plain text"),
    ],
    ids=["empty", "utf-16", "huge", "rtf"],
)
def test_a_file_that_cannot_be_read_gets_the_cause(project, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_policy(project.write(name, content))


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("airline-policy.md", 9, "should not provide"),
        ("retail-policy.md", None, "confirmation"),
        ("telecom-policy.md", 134, "2GB"),
        ("telecom-tech-support-manual.md", None, "reset_apn_settings"),
        ("contoso-outdoors-system-prompt.md", 12, "decline"),
        ("abc-employee-handbook.md", None, "confidential"),
    ],
)
def test_real_policies_give_rules_that_stand_on_their_lines(name, line, words):
    policy = read_policy(outside_data(f"prompts/{name}"))

    assert any(rule.binds and words in rule.text and line in (None, rule.line) for rule in policy.rules)
    lines = policy.text.replace("**", "").split("\n")
    for rule in policy.rules:
        assert set(lines[rule.line - 1].split()) & set(rule.text.split()), rule
