"""Which lines are commands, and what they name."""

import pytest

from agentci_core.acceptance.blockers import blockers_of
from agentci_core.acceptance.commands import commands_in, read_request
from agentci_core.acceptance.replies import ShownBlockers, grant
from tests.acceptance.runs import BROKEN, COMMENT, LATER, ask, play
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
