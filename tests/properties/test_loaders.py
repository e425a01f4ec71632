import csv
import io
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from agentci_core.authoring.scenario_file import ScenarioFile
from agentci_core.suite.discovery import read_scenarios
from tests.properties.values import data, seeded, texts


@pytest.mark.parametrize("name", ["s.yml", "s.json", "s.jsonl"])
@seeded(40)
@given(st.lists(data, min_size=2, max_size=2))
@example([1e16, {"<<": 1e-7}])
@example([10**90, [1e300, 5e-324]])
@pytest.mark.heavy
def test_what_is_written_and_then_added_to_reads_back_the_same(tmp_path, name, values):
    first, second = ({"input": "Hi", "context": value} for value in values)

    ScenarioFile(tmp_path / name, "replace").write([first])
    ScenarioFile(tmp_path / name, "append").write([second])

    assert json.dumps([each.value for each in read_scenarios(tmp_path / name)]) == json.dumps([first, second])


@seeded(50)
@given(texts, data, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_a_sheet_gives_its_cells_whatever_its_delimiter(tmp_path, text, context, delimiter, encoding):
    text = f"a{text}a".replace("\0", "").replace("\r", "")
    rows = [["input", "context"], [text, json.dumps({"a": context})]]
    csv.writer(sheet := io.StringIO(), delimiter=delimiter).writerows(rows)
    (tmp_path / "s.csv").write_bytes(sheet.getvalue().encode(encoding))

    [row] = read_scenarios(tmp_path / "s.csv")

    assert (row.value["input"], row.value["context"], row.line) == (text, {"a": context}, 2)
