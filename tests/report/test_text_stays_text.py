"""Whatever an agent, a judge or a scenario's author writes, each format shows it and does nothing else."""

import json
import re
import subprocess
import unicodedata
from html.parser import HTMLParser
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agentci_core import redaction
from agentci_core.model.trial import CriterionScore, Score, ToolCall
from agentci_core.model.usage import ModelUsage, Usage
from agentci_core.model.verdict import SuiteFinding, Tally
from agentci_core.report.escaping import cell, prose
from agentci_core.report.failure import describe
from agentci_core.report.formats import FORMATS, render
from agentci_core.support.text import inert, one_line, shell_command
from tests.report.samples import origin, result, run, trial

PIECES = [
    *"\n\r\t `\\|*_~#<>[]()!&:$@-+=.'\"1a\x00\x1b\x7f\x85\x9b\xa0\xad\u200b\u200d\u2028\u202e\u2066\ufffe日",
    *("::", "::error::x", "##[", "##[error]x", "\x1b[31m", "@octocat", "#123", "GH-1", "a/b#1", "4be91c07", ":tada:"),
    *("https://example.com", "www.example.com", "a@example.com", "![a](b)", "[a](b)", "[^1]", "[a]: b", "$x$"),
    *("<img src=x>", "</details>", "</code>", "<!-- agentci -->", "]]>", "&#64;a", "&lt;", "\\|", "```", "`" * 90),
    *("\n\n", "---", "1. ", "- [ ] ", "> ", "    ", "[!NOTE]"),
]
hostile = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=10).map("".join)
thorough = settings(derandomize=True, deadline=None, database=None, max_examples=200)
LIVE = re.compile(r"@\w|#\d|GH-\d|://|www\.|:tada:|\$x\$|\b4be91c07\b")


def run_saying(text):
    criteria = [CriterionScore(name=text, score=0, reason=text)]
    scores = [Score(name=text, value=0, passed=False, reason=text, criteria=found) for found in ([], criteria)]
    answer = trial(text, False, output=text, scores=scores, tool_calls=[ToolCall(name=text)])
    fields = {"input": f"x{text}", "reason": text, "file": text, "baseline_output": text, "baseline_tools": []}
    return run(
        result(text, "regressed", trials=[answer], **fields),
        result(text, "failed", trials=[trial(text, False, error=f"{text}x\n{text}x")], **fields),
        result(text, "unscored", **fields),
        result(text, "known_failing", **fields),
        suite=text,
        run_id=text,
        judges=[text],
        notes=[f"x{text}x"],
        compared_with=origin(days=30),
        command=["agentci", "eval", "--config", text],
        overall=SuiteFinding(
            status="regressed", reason=text, advice=f"x{text}", flakiest={text: Tally(passed=1, trials=2)}
        ),
        usage=Usage(unpriced=[text], models={text: ModelUsage()}),
    )


class Page(HTMLParser):
    """Markdown as GitHub's parser reads it, with raw HTML let through so that any would show."""

    def __init__(self, markdown):
        super().__init__()
        self.structure, self.text, self.outside_code, self._in_code = [], "", "", False
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options))

    def handle_starttag(self, tag, attrs):
        self._in_code |= tag == "code"
        if tag not in ("code", "br"):
            self.structure.append(tag)

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"
        self.outside_code += " "
        if tag not in ("code", "br"):
            self.structure.append(f"/{tag}")

    def handle_data(self, data):
        self.text += data
        self.outside_code += " " if self._in_code else data


def assert_safe_in_a_log(text):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", text)
    seen = "".join(char for char in text if unicodedata.category(char) != "Cf")
    assert "##[" not in seen
    assert not any(line.lstrip().startswith("::") for line in seen.splitlines())


@thorough
@given(hostile)
@example(":")
@example("word " * 21 + "::error::wrapped")
@pytest.mark.heavy
def test_no_format_can_command_a_log_or_a_terminal(text):
    said = run_saying(text)

    for format in FORMATS:
        assert_safe_in_a_log(render(said, format))
    assert_safe_in_a_log(re.sub(r"\x1b\[[012]m|\x1b\[3[123]m", "", render(said, "rich", terminal=True)))
    assert_safe_in_a_log(describe(said, said.scenarios[0]))
    assert json.loads(render(said, "json"))["scenarios"][0]["trials"][0]["output"] == text
    assert len(ElementTree.fromstring(render(said, "junit").encode()).findall("*/testcase")) == 5


@thorough
@given(hostile)
@pytest.mark.heavy
def test_markdown_keeps_its_structure_and_has_no_mention_link_or_marker(text):
    markdown = render(run_saying(text), "markdown")
    page = Page(markdown)

    assert page.structure == Page(render(run_saying("plain"), "markdown")).structure
    assert not LIVE.search(page.outside_code)
    assert "<!--" not in markdown


@thorough
@given(hostile)
def test_escaping_loses_no_character(text):
    line = redaction.redact_for_sharing(one_line(text))

    def letters(shown):
        return re.sub(r"[\s`ˋ]", "", shown)

    assert letters(Page(prose(line)).text) == letters(Page(f"| {cell(line)} |\n| - |").text) == letters(line)


def test_the_command_gives_a_shell_the_exact_id():
    ids = [piece.replace("\0", "") + " it's" for piece in PIECES]
    script = shell_command(["printf", r"%s\0", *ids])

    assert subprocess.check_output(["bash", "-c", script]).decode().split("\0")[:-1] == ids
    assert inert(script) == script


def test_ordinary_text_is_left_as_it_is():
    text = "std::vector, ## Title, 日本語, 👩‍💻, می‌خواهم\n\tindented"

    assert inert(text) == text
    assert inert("half \ud83d") == r"half \ud83d"


@pytest.mark.parametrize("format", ["rich", "markdown", "junit"])
def test_a_secret_is_masked_even_where_text_is_cut(format):
    redaction.declare_secret(secret := "sk-reports-0123456789")

    for padding in (0, 50, 90, 290, 390, 490, 590):
        assert "sk-rep" not in render(run_saying("x" * padding + secret), format)
