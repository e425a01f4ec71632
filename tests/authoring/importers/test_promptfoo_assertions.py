import json

import pytest

SCHEMA = {"type": "object", "required": ["id"]}
ALWAYS = {"type": "contains", "value": "kept"}


def suite(*assertions, **test):
    return {"p.yaml": {"prompts": ["{{q}}"], "tests": [{"vars": {"q": "Hi", "n": 2}, "assert": assertions, **test}]}}


def contains(value, **more):
    return {"type": "contains", "value": value, **more}


@pytest.mark.parametrize(
    ("kind", "value", "good", "bad"),
    [
        ("contains", "Oslo", ["in Oslo."], ["in oslo"]),
        ("contains", 42.0, ["42!"], ["4.2"]),
        ("contains", "{{q}} {{ n * 2 }}", ["Hi 4"], ["{{q}}"]),
        ("icontains", "Oslo", ["OSLO"], ["Bergen"]),
        ("contains-any", 'red, "green, blue"', ["red", "green, blue"], ["green"]),
        ("contains-all", ["a", 7], ["7a"], ["a", "7"]),
        ("icontains-any", ["a", "b"], ["B"], ["c"]),
        ("icontains-all", r"a\b,c", [r"A\B C"], ["ab c"]),
        ("equals", "Yes", ["Yes"], ["yes", "Yes."]),
        ("equals", "Yes\n", ["Yes\n"], ["Yes"]),
        ("equals", {"a": [1]}, ['{ "a": [1] }'], ['{"a": [true]}', '{"a": [1], "b": 2}', "no JSON"]),
        ("starts-with", "1. (a)", ["1. (a) b"], [" 1. (a)", "1x a"]),
        ("regex", r"^\d+$", ["12"], ["12\n", "١٢"]),
        ("regex", r"\bcaf\b", ["café"], ["cafe"]),
        ("regex", r"^[\w$]+[^]\$x{,2}", ["a$\n$x{,2}"], ["é\n$x{,2}", "a\n$x"]),
        ("regex", r"^[\w-.]@[.-\w]", ["-@-", "a@."], ["a@:"]),
        ("regex", r"(?<w>a|b)\k<w>", ["bb"], ["ab"]),
        ("is-json", None, ["null", "[1]"], ["```json\n{}\n```"]),
        ("is-json", SCHEMA, ['{"id": 1}'], ["{}", "text"]),
        ("is-json", "required: [id]", ['{"id": 1}'], ["{}"]),
        ("is-json", {"items": [{"type": "string"}]}, ['["a", 1]'], ["[1]"]),
        ("contains-json", None, ['So: {"a": [1, {"b": "}\\""}], "c": null} ok', "{ }"], ["{oh no}", '{"a": ', "1"]),
        ("word-count", 2, [" one\ntwo "], ["one", "a b c"]),
        ("word-count", {"min": 2}, ["a b c"], ["abc"]),
        ("word-count", {"max": 1}, ["", "abc"], ["a b"]),
    ],
)
def test_an_assertion_and_its_negation_keep_their_meaning(imported, kind, value, good, bad):
    for prefix in ("", "not-"):
        result = imported(suite({"type": prefix + kind, "value": value}))
        assert result.problems == []
        assert [result.passes(each) for each in good + bad] == [not prefix] * len(good) + [bool(prefix)] * len(bad)


def test_limits_and_tools(imported):
    result = imported(
        suite(
            {"type": "latency", "threshold": 100},
            {"type": "cost", "threshold": 0.01},
            {"type": "not-trajectory:tool-used", "value": ["wipe", "drop"]},
            {"type": "trajectory:tool-sequence", "value": {"steps": ["find", {"name": "pay"}]}},
            {"type": "trajectory:tool-args-match", "value": {"name": "pay", "args": {"id": 1}, "mode": "exact"}},
        )
    )
    find, pay = {"name": "find", "arguments": {}}, {"name": "pay", "arguments": {"id": 1}}
    good = {"latency_ms": 100, "cost_usd": 0.01, "tool_calls": [find, pay]}
    assert result.passes(**good)
    wrong_calls = [[pay, find], [find, pay, find | {"name": "drop"}], [find, pay | {"arguments": {"id": 1, "x": 2}}]]
    for change in [{"latency_ms": 101}, {"cost_usd": 0.02}, *({"tool_calls": calls} for calls in wrong_calls)]:
        assert not result.passes(**good | change), change


@pytest.mark.parametrize(
    ("assertion", "settings"),
    [
        ({"type": "similar"}, {"type": "embedding_similarity", "value": "x", "threshold": 0.75}),
        ({"type": "not-similar"}, {"type": "embedding_similarity", "value": "x", "threshold": 0.25, "negate": True}),
        ({"type": "llm-rubric", "weight": 2}, {"type": "llm_judge", "prompt": "x", "weight": 2}),
        ({"type": "llm-rubric", "threshold": 0.6}, {"type": "llm_judge", "prompt": "x", "threshold": 0.6}),
        ({"type": "g-eval"}, {"type": "llm_judge", "prompt": "x", "threshold": 0.7}),
        ({"type": "not-g-eval"}, {"type": "llm_judge", "prompt": "x", "threshold": 0.300001, "negate": True}),
    ],
)
def test_a_graded_assertion_keeps_its_threshold(imported, assertion, settings):
    assert imported(suite(assertion | {"value": "x"})).drafts[0]["checks"] == [settings]


@pytest.mark.parametrize(
    ("assertion", "why"),
    [
        ({"type": "javascript", "value": "true"}, "never run"),
        ({"type": "not-python", "value": "file://check.py"}, "never run"),
        (contains("file://value.js:make"), "never run"),
        (contains("file://missing.txt"), "matches no file"),
        (contains("{{ missing }}"), "empty"),
        (contains("{{ env.HOME }}"), "environment is not read"),
        (contains("a", transform="output.trim()"), "transform"),
        (contains("a", weight=0), "never fail"),
        (contains(["a", "b"]), "not one text"),
        ({"type": "levenshtein", "value": "a"}, "No check means the same"),
        ({"type": "regex", "value": "(?i)a"}, "JavaScript"),
        ({"type": "regex", "value": r"\p{L}"}, "JavaScript"),
        ({"type": "regex", "value": ".*"}, "every text"),
        ({"type": "similar", "value": ["a", "b"]}, "alternatives"),
        ({"type": "similar", "value": "a", "threshold": 0}, "never fail"),
        ({"type": "contains-json", "value": SCHEMA}, "whole answer"),
        ({"type": "is-json", "value": {"$ref": "p.yaml"}}, "not a file"),
        ({"type": "llm-rubric", "value": "a", "rubricPrompt": "b"}, "rubricPrompt"),
        ({"type": "latency"}, "number"),
        ({"value": "a"}, "no `type`"),
        ({"$ref": "#/nowhere"}, "does not exist"),
        ("contains: a", "mapping"),
    ],
)
def test_what_has_no_equal_is_listed_and_the_rest_is_written(imported, assertion, why):
    result = imported(suite(assertion, ALWAYS))
    assert result.drafts[0]["checks"] == [ALWAYS]
    [problem] = result.problems
    assert why in problem.why


@pytest.mark.parametrize(
    ("members", "threshold", "checks", "listed"),
    [
        ([contains("a"), contains("b")], None, [contains("a"), contains("b")], 0),
        ([contains("a"), contains("b")], 0.6, [contains("a"), contains("b")], 0),
        ([contains("a"), contains("b")], 0.5, [{"type": "contains", "any": ["a", "b"]}], 0),
        ([contains("a"), contains("b"), contains("c")], 0.6, [], 3),
        ([contains("a", weight=3), contains("b")], 0.7, [contains("a", weight=3)], 1),
        ([contains("a"), {"type": "javascript"}], 0.5, [], 2),
        ([contains("a")], 0, [], 1),
        ([{"type": "llm-rubric", "value": "a"}], 0.4, [{"type": "llm_judge", "prompt": "a", "threshold": 0.4}], 0),
    ],
)
def test_a_threshold_on_the_mean_is_kept_or_listed(imported, members, threshold, checks, listed):
    in_a_set = suite({"type": "assert-set", "assert": members, "threshold": threshold})
    for files in (in_a_set, suite(*members, threshold=threshold)):
        result = imported(files, rubric="Otherwise")
        assert (result.drafts[0].get("checks", []), len(result.problems)) == (checks, listed)


@pytest.mark.parametrize("test", [{"options": {"transform": "output[0]"}}, {"assertScoringFunction": "file://a.js"}])
def test_code_between_the_answer_and_the_verdict_takes_the_assertions_with_it(imported, test):
    result = imported(suite(ALWAYS, **test))
    assert (result.drafts, [problem.what for problem in result.problems]) == ([], ["assertion contains", "test"])


def test_the_four_rag_assertions_become_judged_checks(imported):
    kinds = ("answer-relevance", "context-faithfulness", "context-relevance")
    recall = {"type": "context-recall", "value": "{{n}} days"}
    other = {"type": "context-recall", "value": "Another fact"}

    result = imported(suite(*({"type": kind, "threshold": 0.8} for kind in kinds), recall, other))

    [scenario] = result.scenarios
    assert [(check.type, check.threshold) for check in scenario.checks] == [
        ("answer_relevance", 0.8),
        ("faithfulness", 0.8),
        ("context_precision", 0.8),
        ("context_recall", None),
    ]
    assert (scenario.expected, scenario.context) == ("2 days", {})
    assert ["one `expected`" in problem.why for problem in result.problems] == [True]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "nullable": True}, [None, "a"], [1]),
        ({"type": "string", "nullable": True, "enum": ["a"]}, ["a"], [None]),
        (
            {"format": "uri"},
            ["https://a.example/b?c=%20#d", "urn:a:b", "http://[::1]/", 1],
            ["not a link", "a:é", "a:"],
        ),
        ({"format": "time"}, ["23:59:01Z", "08:00:00.5+02:00"], ["after lunch", "08:00:00", "24:00:00Z"]),
        ({"format": "email"}, ["a.b+c@mail.example"], ["a@b", "write to @ann", "a..b@mail.example"]),
        ({"pattern": r"^\d+$"}, ["12"], ["12\n", "١٢"]),
        ({"properties": {"nullable": {"type": "string"}, "format": {"const": {"format": "x"}}}}, [{}], [{"format": 1}]),
        ({"items": [{"$ref": "#/definitions/word", "maxLength": 1}]}, [["a", 1]], [["ab"], [1]]),
    ],
    ids=str,
)
def test_a_schema_means_what_it_means_to_ajv(imported, schema, good, bad):
    whole = {"properties": {"it": schema}, "definitions": {"word": {"type": "string"}}}

    result = imported(suite({"type": "is-json", "value": whole}))

    assert result.problems == []
    verdicts = [result.passes(json.dumps({"it": value})) for value in good + bad]
    assert verdicts == [True] * len(good) + [False] * len(bad)


@pytest.mark.parametrize("part", [{"format": "duration"}, {"format": "date", "formatMinimum": "2020-01-01"}])
def test_what_a_schema_loses_is_listed_and_the_rest_is_checked(imported, part):
    result = imported(suite({"type": "is-json", "value": {"type": "array", "items": part}}))
    assert ["is not checked here" in problem.why for problem in result.problems] == [True]
    assert (result.passes("[]"), result.passes("{}")) == (True, False)
