import pytest

from agentci_core.support.errors import InputError

CHECKED = {"assert": [{"type": "contains", "value": "x"}]}
SHEET = 'city,__expected,__expected2\nOslo,"icontains-any: fjord,ski",not-contains:lava\n"Rome, Italy",Note: warm,\n'


def inputs(result):
    return [scenario.prompt for scenario in result.scenarios]


def test_prompts_tests_and_list_variables_multiply(imported):
    config = """
        prompts: [file://prompts.txt]
        defaultTest:
          vars: {tone: dry, city: nowhere}
          assert: [{$ref: '#/assertionTemplates/short'}]
        assertionTemplates:
          short: {type: not-contains, value: sorry}
        tests:
          - vars: {city: [Oslo, Rome], expected: "It is {{city}}"}
            metadata: {category: geo, tags: [smoke]}
            assert: [{type: contains, value: '{{city}}'}]
    """
    result = imported({"p.yaml": config, "prompts.txt": "Where is {{city}}?\n---\nBe {{tone | upper}}: {{city}}\n"})
    assert inputs(result) == ["Where is Oslo?", "Be DRY: Oslo", "Where is Rome?", "Be DRY: Rome"]
    assert {key: part for key, part in result.drafts[3].items() if key != "scenario_id"} == {
        "category": "geo",
        "tags": ["smoke", "prompt:2"],
        "input": "Be DRY: Rome",
        "expected": "It is Rome",
        "checks": [{"type": "contains", "value": "sorry", "negate": True}, {"type": "contains", "value": "Rome"}],
    }


def test_scenarios_join_each_config_with_each_test(imported):
    scenario = {
        "config": [{"vars": {"to": "French", "want": "oui"}}, {"vars": {"to": "German", "want": "ja"}, **CHECKED}],
        "tests": [{"vars": {"word": "yes"}, "assert": [{"type": "equals", "value": "{{want}}"}]}],
    }
    result = imported({"p.yaml": {"prompts": "{{word}} in {{to}}", "scenarios": ["file://s.yaml"]}, "s.yaml": scenario})
    assert inputs(result) == ["yes in French", "yes in German"]
    assert [[check["value"] for check in draft["checks"]] for draft in result.drafts] == [["oui"], ["x", "ja"]]


def test_files_are_followed_and_problems_are_placed_in_them(imported):
    config = """
        prompts: ['{{q}}']
        defaultTest: file://default.yaml
        tests:
          - file://tests/*.yaml
          - lines.jsonl
          - https://example.invalid/sheet
          - file://make.py:tests
          - file://missing.csv
    """
    result = imported(
        {
            "p.yaml": config,
            "default.yaml": "assert:\n  - {type: contains, value: 'file://want.txt'}\n  - {type: ruby}",
            "want.txt": "wanted\n",
            "tests/a.yaml": "- vars: vars.yml\n- vars: {q: 'file://want.txt'}",
            "tests/vars.yml": "q: from a file",
            "lines.jsonl": '{"q": "plain"}\n\n{"vars": {"q": "line"}, "assert": [{"type": "bleu"}]}',
            "make.py": "open('ran', 'w')",
        }
    )
    assert inputs(result) == ["from a file", "wanted", "plain", "line"]
    assert result.passes("wanted")
    assert result.listed == [
        "default.yaml:3 assertion ruby",
        "lines.jsonl:3 assertion bleu",
        *(f"p.yaml:{line} tests" for line in (7, 8, 9)),
    ]


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET,
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        "My tests\n\n" + SHEET.replace("city,__expected,", "City,__Expected,") + ",,\n\n",
        "city;__expected;__expected2\nOslo;icontains-any: fjord,ski;not-contains:lava\nRome, Italy;Note: warm\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(imported, sheet):
    result = imported({"p.yaml": {"prompts": ["In {{city}}"], "tests": "file://t.csv"}, "t.csv": sheet.encode()})
    assert inputs(result) == ["In Oslo", "In Rome, Italy"]
    assert [result.passes(answer) for answer in ("Ski", "Ski on lava", "sea")] == [True, False, False]
    assert result.drafts[1]["checks"] == [{"type": "exact", "value": "Note: warm"}]


def test_a_sheets_special_columns(imported):
    sheet = """\
        q,__expected1,__config:__expected1:threshold,__description,__prefix,__metadata:tags[]
        a,similar:x,,First,Say,"one, two"
        b,similar(0.6):x
        c,latency,50
        d,grade:Is kind
        e,fn:output.length
    """
    result = imported({"p.yaml": {"prompts": ["{{q}}"], "tests": "t.csv"}, "t.csv": sheet})
    assert [list(draft["checks"][0].values())[-1] for draft in result.drafts] == [0.8, 0.6, 50, "Is kind"]
    assert [result.drafts[0][key] for key in ("description", "input", "tags")] == ["First", "Say a", ["one", "two"]]
    assert result.listed == ["t.csv:6 assertion javascript", "t.csv:6 test"]


def test_a_sheet_of_variables_alone_needs_no_known_column(imported):
    config = {"prompts": ["build.py:prompt"], "defaultTest": CHECKED, "tests": "t.csv"}
    result = imported({"p.yaml": config, "t.csv": "question;plan\nWhy?;free\n"})
    assert (inputs(result), result.drafts[0]["context"]) == (["Why?"], {"question": "Why?", "plan": "free"})


def test_a_cell_under_no_column_is_refused(imported):
    with pytest.raises(InputError, match=r"t\.csv:2: .*no column name"):
        imported({"t.csv": "q,__expected\nHi,contains-any:a,b\n"})


def test_code_gets_the_variables_but_not_the_right_answer(imported):
    variables = {"text": "Hi", "language": "x", "label": "x", "ground_truth": "Hello", "expected_tone": "warm"}
    config = {"prompts": ["Say {{text}}"], "tests": [{"vars": variables, **CHECKED}]}
    assert "context" not in imported({"p.yaml": config | {"providers": ["openai:gpt-4o"]}}).drafts[0]
    [draft] = imported({"p.yaml": config | {"providers": ["file://agent.py"]}}).drafts
    assert (draft["context"], draft["expected"]) == ({"text": "Hi", "language": "x"}, "Hello")


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("chat.json", '[{"role": "system", "content": "file://system.txt"}, {"role": "user", "content": "{{q}}"}]'),
        ("chat.json", '[{"role": "system", "content": "Be brief"}, {"role": "user", "content": {{ q | dump }}}]'),
        ("chat.yaml", "- {role: system, content: Be brief}\n- {role: user, content: '{{q}}'}"),
    ],
)
def test_a_chat_prompt_survives_quotes_in_a_variable(imported, name, prompt):
    config = {"prompts": [f"file://{name}"], "tests": [{"vars": {"q": 'Say "hi"\nnow'}, **CHECKED}]}
    [draft] = imported({"p.yaml": config, name: prompt, "system.txt": "Be brief"}).drafts
    assert [message["content"] for message in draft["conversation"]] == ["Be brief", 'Say "hi"\nnow']


def test_tests_that_share_a_conversation_become_turns(imported):
    prompt = """[{"role": "system", "content": "Be brief"},
        {% for turn in _conversation %}{"role": "assistant", "content": "{{ turn.output }}"},{% endfor %}
        {"role": "user", "content": "{{ q }}"}]"""
    tests = [{"vars": {"q": q}, "metadata": {"conversationId": q[0]}, **CHECKED} for q in ("a1", "b1", "a2")]
    result = imported({"p.yaml": {"prompts": [prompt], "tests": tests}})
    assert [scenario.script for scenario in result.scenarios] == [["a1", "a2"], ["b1"]]
    assert [message.text for message in result.scenarios[0].history] == ["Be brief"]


@pytest.mark.parametrize(
    ("template", "rendered"),
    [
        ("{{ yes }} {{ numbers }} {{ numbers.length }} {{ nothing.deep }}.", "true 1,2 2 ."),
        ("{{ (json | load).items }} {{ order.items }} {{ numbers | dump }}", "a b [1,2]"),
        ("{{ numbers | join('--') | replace('-', '+', 1) }} {{ [order] | join(',', 'items') }}", "1+-2 b"),
        ("{{ numbers | dump(1000000000) | length }}", "28"),
        ("{% for n in numbers %}{{ loop.index }}:{{ n }}{% if not loop.last %} {% endif %}{% endfor %}", "1:1 2:2"),
        ("{{ json.__class__ }}{{ json['__class__'] }}{{ self._TemplateReference__context }}.", "."),
        ("{{ json.toUpperCase() }}", None),
        ("{{ env.HOME }}", None),
        ("{% include 'p.yaml' %}", None),
        ("{{ json | attr('upper') }}", None),
        ("{{ 'a' * 99999999999 }}", None),
        ("{{ 9 ** 99999999999 }}", None),
    ],
)
def test_a_template_sees_its_variables_and_nothing_else(imported, template, rendered):
    variables = {"yes": True, "numbers": [1, 2], "json": '{"items": "a"}', "order": {"items": "b"}}
    result = imported({"p.yaml": {"prompts": [template], "tests": [{"vars": variables, **CHECKED}]}})
    assert inputs(result) == ([rendered] if rendered else [])
    assert ["cannot be rendered" in problem.why for problem in result.problems] == ([] if rendered else [True])


def test_an_assert_that_promptfoo_would_ignore_is_listed(imported):
    config = """\
        prompts: ['{{q}}']
        extensions: [file://hooks.js]
        defaultTest: {options: {transform: output.trim()}}
        tests:
          - vars:
              q: a
              assert: [{type: contains, value: x}]
          - vars: {q: b}
            assertions: [{type: contains, value: x}]
            assert: [{type: contains, value: y}]
          - {vars: {q: c}, providerOutput: x, assert: [{type: contains, value: x}]}
    """
    result = imported({"p.yaml": config})
    assert inputs(result) == ["b"]
    expected = ["2 extensions", "3 transform of every answer", "7 key assert", "5 test", "9 key assertions", "11 test"]
    assert result.listed == [f"p.yaml:{each}" for each in expected]


def test_a_test_can_choose_prompts_and_decline_defaults(imported):
    test = {"vars": {"q": ["a", "b"]}, "prompts": ["Lo*"], "assert": [{"type": "equals", "value": "y"}]}
    test["options"] = {"disableDefaultAsserts": True, "disableVarExpansion": True}
    prompts = [{"raw": "{{q}}", "label": "Short"}, {"raw": "Well, {{q}}", "label": "Long"}]
    result = imported({"p.yaml": {"prompts": prompts, "defaultTest": CHECKED, "tests": [test]}})
    assert (inputs(result), result.drafts[0]["tags"], result.passes("y")) == (["Well, a,b"], ["prompt:Long"], True)


def test_a_variable_that_a_test_lacks_is_pointed_out(imported):
    result = imported({"p.yaml": {"prompts": ["Say {{ word }}!"], "tests": [{"vars": {"wrod": "a"}, **CHECKED}]}})
    assert (inputs(result), ["`word`" in note for note in result.notes]) == (["Say !"], [True])


def test_too_many_combinations_are_refused_at_once(imported):
    test = {"vars": {name: list("0123456789") for name in "abcdefghijkl"}, **CHECKED}
    assert "10,000 combinations" in imported({"p.yaml": {"tests": [test]}}).problems[0].why


def test_ids_outlast_new_tests_a_new_order_and_other_assertions(imported):
    def ids(*questions, value="x"):
        tests = [{"vars": {"q": q}, "assert": [{"type": "contains", "value": value}]} for q in questions]
        return [draft["scenario_id"] for draft in imported({"p.yaml": {"prompts": ["{{q}}"], "tests": tests}}).drafts]

    first, second = ids("Where is it?", "Why?")
    assert first.startswith("where-is-it-")
    assert ids("New", "Why?", "Where is it?", value="y")[1:] == [second, first]
    assert len(set(ids("Why?", "Why?", "Why?"))) == 3
