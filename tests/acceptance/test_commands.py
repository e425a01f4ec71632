"""Which lines are commands, and what they name."""

import pytest

from agentci_core.acceptance.blockers import blockers_of
from agentci_core.acceptance.commands import commands_in, read_request
from agentci_core.acceptance.replies import ShownBlockers, grant
from tests.acceptance.runs import BROKEN, COMMENT, LATER, SHOWN_AT, ask, play
from tests.gate.playing import steady

LINE = "/agentci accept refund intended"


@pytest.mark.parametrize(
    "body",
    [
        "{}",
        "{}  \r\n",
        "Looks right.\r\n{}\r\nThanks",
        "> regressed\n\n{}",
        "```\ncode\n```\n{}",
        "See `x`.\n{}",
        "Use `<pre>`.\n{}",
        "- a point\n{}",
        "{}\n---",
        "{}\n<!-- a template -->",
    ],
)
def test_a_line_of_the_authors_own_counts(body):
    assert commands_in(body.format(LINE)) == [("accept", "refund intended")]


@pytest.mark.parametrize(
    "body",
    [
        "> {}",
        "> The agent said:\n{}",
        "```\n{}\n```",
        "~~~text\n\n{}",
        "````\n```\n{}\n````",
        "```\n``` not the end\n{}\n```",
        "    {}",
        "`{}`",
        "Try `\n{}\n`",
        "Write {}",
        "<!--\n\n{}\n-->",
        "<pre>\n{}\n</pre>",
        "<details><summary>Log</summary>\n\n{}\n</details>",
        "x\u2028{}",
        "Not <del>\n{}\n</del>",
        "> <details>\n\n{}",
        "1. ```\n   {}\n   ```",
        '[a link](x "\n{}\n")',
    ],
)
def test_a_quoted_fenced_or_hidden_line_does_not(body):
    assert commands_in(body.format(LINE)) == []


@pytest.mark.parametrize(
    ("words", "target", "reason"),
    [
        ("refund new policy", "refund", "new policy"),
        ("refund: new policy", "refund", "new policy"),
        ("refund policy is new", "refund policy", "is new"),
        ("`refund` policy is new", "refund", "policy is new"),
        ("refunds new", "refunds", "new"),
        ("suite cheaper model", None, "cheaper model"),
        ('"suite" a scenario', "suite", "a scenario"),
    ],
)
def test_names(words, target, reason):
    assert read_request(words, {"refund", "refund policy", "suite"}) == (target, reason)


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("", "Write `/agentci accept SCENARIO reason`"),
        ("s0", "the reason is missing"),
        ("suite ...", "the reason is missing"),
        ("s00 intended", "Did you mean `s0`?"),
        ("greeting intended", "Use one of: s0, suite."),
    ],
)
def test_a_mistake_accepts_nothing_and_is_explained(words, reply):
    acceptances, text = ask(play(BROKEN, *steady(3)), words)

    assert (acceptances, reply in text) == ([], True), text


def test_a_report_that_was_not_yet_on_show_cannot_be_accepted():
    acceptances, text = grant("s0 intended", COMMENT, [ShownBlockers(blockers_of(play(BROKEN)), LATER)])

    assert (acceptances, "newer than your comment" in text) == ([], True)


def ask_in_a_monorepo(words):
    blockers = blockers_of(play(BROKEN))
    suites = [blockers.model_copy(update={"suite": name}) for name in ("agents/sales", "help", "help desk", "suite")]
    return grant(words, COMMENT, [ShownBlockers(each, SHOWN_AT) for each in suites])


@pytest.mark.parametrize(
    ("words", "suite", "target"),
    [
        ("--in agents/sales s0 intended", "agents/sales", "s0"),
        ("--in=agents/sales suite intended", "agents/sales", None),
        ("--in  `help`: s0 intended", "help", "s0"),
        ("--in help desk s0 intended", "help desk", "s0"),
        ("--in suite suite intended", "suite", None),
    ],
)
def test_a_command_can_name_one_suite(words, suite, target):
    [acceptance], _ = ask_in_a_monorepo(words)

    assert (acceptance.seen.suite, acceptance.target, acceptance.reason) == (suite, target, "intended")


def test_a_reason_that_starts_with_a_suites_name_is_only_a_reason_and_the_reply_shows_how_to_name_one():
    acceptances, text = ask_in_a_monorepo("suite help is slower")

    assert [acceptance.reason for acceptance in acceptances] == ["help is slower"] * 4
    assert "That covers 4 suites" in text and "`/agentci accept --in NAME`" in text


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("--in", "`/agentci accept --in NAME`"),
        ("s0 --in help intended", "`/agentci accept --in NAME`"),
        ("--in help", "Write `/agentci accept SCENARIO reason`"),
        ("--in help s0", "the reason is missing"),
        ("--in agent/sales s0 intended", "Did you mean `agents/sales`?"),
        ("--in s0 intended", "`s0` is not a suite whose report shows a failure. Use one of: agents/sales, help,"),
    ],
)
def test_a_mistake_in_naming_a_suite_accepts_nothing_in_any(words, reply):
    acceptances, text = ask_in_a_monorepo(words)

    assert (acceptances, reply in text) == ([], True), text
