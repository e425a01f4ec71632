"""Markdown and the terminal have their properties in tests/report/test_text_stays_text.py."""

import csv
import io
import json
import re
from contextlib import redirect_stdout
from html.parser import HTMLParser
from urllib.parse import unquote
from xml.etree import ElementTree

from agentci_action.runner_output import annotate, set_outputs
from hypothesis import given

from agentci_core.report.formats import render
from agentci_core.runs.history.export import as_csv
from agentci_core.support.text import inert
from tests.properties.values import seeded, texts
from tests.report.test_text_stays_text import run_saying


@seeded(100)
@given(texts)
def test_an_annotation_is_one_command_whose_parts_decode_to_the_text(text):
    with redirect_stdout(io.StringIO()) as log:
        annotate("error", f"t{text}", text, f"f{text}", 3)

    properties, message = re.fullmatch(r"::error ([^:\r\n]*)::([^\r\n]*)\n", log.getvalue()).groups()

    decoded = {key: unquote(value) for key, _, value in (each.partition("=") for each in properties.split(","))}
    assert decoded == {"file": f"f{text}", "line": "3", "title": inert(f"t{text}")}
    assert unquote(message) == inert(text)


@seeded(40)
@given(texts)
def test_an_output_cannot_set_another(tmp_path, text):
    (file := tmp_path / "outputs").write_bytes(b"")

    set_outputs(str(file), {"a": f"{text}\nverdict=pass\nEOF", "b": 1})

    found = re.findall(r"(?s)(\w+)<<(\w+)\n(.*?)\n\2\n", file.read_bytes().decode())
    assert [(name, value) for name, _, value in found] == [("a", f"{text}\nverdict=pass\nEOF"), ("b", "1")]


@seeded(150)
@given(texts)
def test_a_csv_cell_stays_one_cell_and_is_no_formula_under_any_delimiter(text):
    sheet = "".join(as_csv([{"input": text, "output": "end"}], ["input", "output"]))

    [_, [cell, last]] = csv.reader(io.StringIO(sheet, newline=""))

    assert (cell.replace("'", ""), last) == (inert(text).replace("'", ""), "end")
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(sheet, newline=""), delimiter=delimiter)
        assert not [cell for row in rows for cell in row if cell.lstrip(" ").startswith(tuple("=+-@"))]


class Elements(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts += [text] if text.strip() else []


@seeded(30)
@given(texts)
def test_a_page_has_the_same_elements_whatever_it_says_and_its_data_is_whole(text):
    page, plain = (Elements(render(run_saying(each), "html")) for each in (text, "plain"))

    assert page.tags == plain.tags
    assert "<" not in page.texts[-1]
    assert json.loads(page.texts[-1].split("\n")[1])["baseline_output"] == text


@seeded(40)
@given(texts)
def test_junit_has_the_same_elements_whatever_it_says(text):
    said, plain = (ElementTree.fromstring(render(run_saying(each), "junit").encode()) for each in (f"a{text}", "a"))

    assert [(each.tag, each.keys()) for each in said.iter()] == [(each.tag, each.keys()) for each in plain.iter()]
