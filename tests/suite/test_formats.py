import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentci_core.suite.readers.json_text import read_json_items
from agentci_core.suite.readers.source import MAX_FILE_MIB
from tests.helpers.loading import SCENARIO

A = '{"scenario_id":"a", "input":"Café, please", "tags":["x", "y"], "checks":[{"type": "contains", "value": "007"}]}'
B = '{"scenario_id": "b", "input": "Two\\nlines", "critical": true, "checks": [{"type": "latency", "max_ms": 50}]}'
YAML = """\
# A comment
- scenario_id: a
  input: Café, please
  tags: [x, y]
  checks: [{type: contains, value: 007}]

- scenario_id: b
  input: |-
    Two
    lines
  critical: yes
  checks:
    - type: latency
      max_ms: 50
"""
HEADER = "scenario_id,input,tags,critical,contains,max_latency_ms\n"
ROWS = 'a,"Café, please","x, y",,007,\nb,"Two\nlines",,TRUE,,50\n'
SEMICOLONS = 'a;Café, please;x, y;;007;\nb;"Two\nlines";;yes;;50\n'


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("s.json", f"[\n{A},\n\n{B}\n]", [2, 4]),
        ("s.json", f"[{A},{B}]", [1, 1]),
        ("s.jsonl", f"{A}\n\n{B}\n", [1, 3]),
        ("s.jsonl", f"[{A},\n{B}]", [1, 2]),
        ("s.yaml", YAML, [2, 7]),
        ("s.yml", f"{A}\n---\n{B}\n---\n", [1, 3]),
        ("s.csv", HEADER + ROWS, [2, 3]),
        ("s.csv", f"Our scenarios\n\n{HEADER},,,,,\n{ROWS}\n{HEADER}", [5, 6]),
        ("s.csv", f"sep=;\n ID ;Input;TAGS;Critical;Contains 1;Max latency ms;Notes;;\n{SEMICOLONS}", [3, 4]),
        ("s.tsv", HEADER.replace(",", "\t") + SEMICOLONS.replace(";", "\t"), [2, 3]),
    ],
)
def test_every_format_gives_the_same_scenarios_each_with_its_line(loader, name, text, lines, save):
    clean = loader.suite(f"[{A},{B}]", name="clean.json").cases

    cases = loader.suite(save(text), name=name).cases

    assert [(case.scenario, case.fingerprint) for case in cases] == [(c.scenario, c.fingerprint) for c in clean]
    assert [(case.file, case.line) for case in cases] == [(name, line) for line in lines]


@pytest.mark.parametrize("word", ["no", "On", "True", "1.10", "007", "42", "1e3", "12:30", "0x1F", "2024-01-05"])
def test_a_bare_yaml_word_stays_as_typed_where_text_is_meant(loader, word):
    scenario = loader.scenario(f"""
        scenario_id: {word}
        tags: [{word}]
        conversation: [{{role: user, content: {word}}}]
        expected: {word}
        checks:
          - {{type: contains, value: {word}}}
          - {{type: contains, any: [{word}]}}
        """)

    first, second = scenario.checks
    assert {scenario.scenario_id, *scenario.tags, scenario.prompt, scenario.expected, first.value, *second.any} == {
        word
    }


@pytest.mark.parametrize("name", ["s.json", "s.yaml"])
def test_numbers_that_are_equal_keep_their_own_spelling_as_text(loader, name):
    text = '{"input": 2.50, "checks": [{"type": "contains", "value": 1.10}, {"type": "contains", "value": 1.1}]}'

    scenario = loader.scenario(text, name=name)

    assert [scenario.prompt, *(check.value for check in scenario.checks)] == ["2.50", "1.10", "1.1"]


def test_free_form_yaml_has_only_the_types_of_json(loader):
    context = "{country: no, zip: 00501, day: 2024-01-05, sha: 12e45, n: 3, x: -0.5, ok: true, none: ~, 7: !!str 7}"

    scenario = loader.scenario(f"input: Hi\nrubric: Polite\ncontext: {context}")

    texts = {"country": "no", "zip": "00501", "day": "2024-01-05", "sha": "12e45", "7": "7"}
    assert scenario.context == texts | {"n": 3, "x": -0.5, "ok": True, "none": None}


def test_yaml_aliases_and_merges_work_and_a_repair_does_not_leak_through_them(loader):
    first, second = loader.suite("""
        - &first {input: One, context: {sizes: &sizes [1, 2]}, tags: *sizes, rubric: Polite}
        - {<<: *first, input: Two}
        """).cases

    assert (second.scenario.prompt, second.scenario.rubric) == ("Two", first.scenario.rubric)
    assert (second.scenario.tags, second.scenario.context) == (["1", "2"], {"sizes": [1, 2]})


def test_many_scenarios_can_share_data_that_is_mostly_keys(loader):
    stock = ", ".join(f"items_left_in_warehouse_{number}: 1" for number in range(300))
    others = "".join(f"- {{<<: *first, input: Hi {number}}}\n" for number in range(400))

    suite = loader.suite(f"- &first {{input: Hi, rubric: Polite, context: {{{stock}}}}}\n{others}")

    assert [len(case.scenario.context) for case in suite.cases] == [300] * 401


def test_csv_has_plain_columns_for_common_checks_and_json_cells_for_the_rest(loader):
    cells = {
        "input": "Hi",
        "contains": "a, b",
        "Contains": "c",
        "not contains": "d",
        "exact": "e",
        "regex": "f+",
        "tool_called": "g",
        "tool_not_called": "h",
        "status_code": "200",
        "max_cost_usd": "0.5",
        "checks": '[{"type": "json_path", "path": "$.id"}]',
        "expected_tool_calls": '[{"name": "g"}]',
        "rubric": "Is polite",
        "context": '{"n": 1}',
        "Context.orderId": "042",
        "# owner": "ignored",
    }
    row = ",".join('"' + cell.replace('"', '""') + '"' for cell in cells.values())

    scenario = loader.scenario(f"{','.join(cells)}\n{row}", name="s.csv")

    assert list(scenario.measures) == [
        *('contains "a, b"', 'contains "c"', 'not contains "d"', "exact", "regex /f+/", "tool_called g"),
        *("tool_not_called h", "status_code 200", "cost", "json_path $.id", "expected_tool_calls", "rubric"),
    ]
    assert scenario.context == {"n": 1, "orderId": "042"}
    assert scenario.rubric.criteria[0].description == "Is polite"


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
ALIAS_TOWER = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(70))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "s.json",
            f'[{A},\n{{"input": "Hi", "checks": [\n{{"type": "latency",\n"max_ms": 0}}]}}]',
            "4: `max_ms` cannot",
        ),
        ("s.json", f'[{A},\n{{"context": {{"a": 1,\n"a": 2}}, oops', "3: The key `a` is given twice, first on line 2"),
        ("s.json", f"[{A},\n]", "2: This is not valid JSON"),
        ("s.json", f"[{A}\n{B}]", "2: This is not valid JSON: Expecting ','"),
        ("s.json", f"[{A},\n", "2: The JSON is empty or ends too early"),
        ("s.json", f"{A}\n{B}", "2: More text follows"),
        ("s.json", '{"input": NaN}', "1: This is not valid JSON: NaN"),
        ("s.json", '{"input": "\\ud83d"}', "1: A `\\ud...` escape here is half"),
        ("s.json", f'{{"scenarios": [{A}]}}', "1: Unknown key `scenarios`"),
        ("s.json", '["Hi"]', '1: A scenario cannot be "Hi"'),
        ("s.json", f"```json\n{A}\n```", "1: The file is wrapped in a Markdown code fence"),
        ("s.json", "[" * 80 + "]" * 80, "1: This is nested deeper than the limit of 64"),
        ("s.json", "[" * 500_000, "1: This is nested deeper than the limit of 64"),
        ("s.jsonl", f"{A}\n{{'input': 1}}", "2: This is not valid JSON"),
        ("s.yaml", "input: a\ninput: b", "2: The key `input` is given twice"),
        ("s.yaml", "tags: [é]\ninput: Où est order #42?", "2: YAML cuts this text off"),
        ("s.yaml", "tags: []\ninput: Note: this", "2: This is not valid YAML"),
        ("s.yaml", "input: {{question}}", "1: A key must be text"),
        ("s.yaml", "input: !!python/name:os.getcwd", "1: The YAML tag"),
        ("s.yaml", "tags: []\ninput: \x1b[0m", "2: YAML does not allow the control character U+001B"),
        ("s.yaml", "context: &a {a: *a}", "1: The alias `*a` has no finished anchor"),
        ("s.yaml", "[" * 500_000, "1: This is nested deeper than the limit of 64"),
        ("s.yaml", ALIAS_BOMB, "7: Aliases expand this file past the limit"),
        ("s.yaml", ALIAS_TOWER, "64: This is nested deeper"),
        ("s.csv", "input,contians\nHi,a", "1: Unknown column `contians`.\n  Fix: Did you mean `contains`?"),
        ("s.csv", "input,Input\nHi,a", "1: The column `input` is given twice"),
        ("s.csv", "Hi,a\nHo,b", "1: No column has a known name. The first row holds `Hi`, `a`."),
        ("s.csv", "input,contains\nHi, you,a", "2: Cell 3, 'a', is under no column name"),
        ("s.csv", 'input,contains\nHi,a\n"Ho,b\nHa,c', "3: The quotes in this row are wrong"),
        ("s.csv", "input,contains,Owner\nHi, you,a,", "2: This row has more cells than the header, and a comma"),
        ("s.csv", "input;max_latency_ms\nHi;1.500", "2: The point in `max_latency_ms`, 1.500, may be"),
        ("s.csv", "input,checks\nHi,contains a", "2: The `checks` cell must hold JSON"),
        ("s.csv", "input;max_cost_usd\nHi;0,5", '2: `max_usd` cannot be "0,5"'),
        ("s.csv", "input,contains\nCafé,a".encode("cp1252"), "2: The file is not UTF-8"),
        ("s.csv", "input,contains\nHi,a".encode("utf-16"), "1: The file is not UTF-8"),
        ("s.xlsx", b"PK", " is in no format that scenarios are read from"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_damaged_file_gets_a_message_with_line_and_cause(loader, name, content, message):
    assert loader.error(content, name=name).startswith(f"{name}:{message}")


def test_a_file_over_the_size_limit_is_refused_unread(loader):
    with loader.write("big.json", "").open("wb") as file:
        file.truncate(MAX_FILE_MIB * 2**20 + 1)

    assert "larger than the limit of 256 MiB" in loader.error(scenarios_path="big.json")


def test_a_cell_may_be_longer_than_the_csv_modules_own_limit(loader):
    assert len(loader.scenario(f"input,contains\n{'a' * 200_000},a", name="s.csv").prompt) == 200_000


def test_null_means_absent_as_data_frames_export_it(loader):
    nulls = dict.fromkeys(["description", "tags", "context", "critical", "conversation", "rubric", "difficulty"])

    assert loader.scenario(SCENARIO | nulls, name="s.json") == loader.scenario(SCENARIO)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.text(max_size=3), parts, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60, deadline=None, database=None)
@given(st.lists(JSON, max_size=4), st.sampled_from([None, 0, 2, "\t"]))
def test_a_json_list_read_item_by_item_is_what_the_json_module_reads(items, indent):
    read = list(read_json_items(json.dumps(items, indent=indent), "s.json"))

    assert [written.value for written in read] == items
    for written in read:
        for key in written.value if isinstance(written.value, dict) else ():
            assert json.loads(written.locate((key,)).spelling) == written.value[key]
