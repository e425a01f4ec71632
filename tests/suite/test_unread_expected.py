"""An `expected` is refused where a wrong answer would pass beside it."""

import pytest

SUM = {"input": "2+2?", "expected": "4"}
FAST = {"type": "latency", "max_ms": 20_000}
TURN = {"input": "And 3+3?", "expected": "6"}


@pytest.mark.parametrize(
    ("scenario", "config"),
    [
        (SUM, {"checks": [FAST]}),
        (SUM, {"checks": [{"type": "no_pii"}, {"type": "contains", "value": "As an AI", "negate": True}]}),
        (SUM | {"checks": [{"type": "tool_called", "name": "add"}]}, {}),
        (SUM | {"expected_tool_calls": ["add"]}, {}),
        (SUM | {"checks": [{"type": "no_refusal"}, {"type": "argument_accuracy"}]}, {}),
        ({"turns": ["Hi", TURN], "checks": [FAST]}, {}),
        ({"turns": [SUM | {"checks": [{"type": "exact"}]}, TURN]}, {}),
    ],
)
def test_it_is_an_error_beside_checks_that_ignore_the_content(loader, scenario, config):
    assert "No check reads `expected`" in loader.error(scenario, **config)


def test_the_error_points_at_its_line(loader):
    assert loader.error("input: 2+2?\nexpected: '4'\n", checks=[FAST]).startswith("s.yaml:2: ")


@pytest.mark.parametrize(
    ("scenario", "config"),
    [
        (SUM, {"checks": [FAST, {"type": "exact"}]}),
        (SUM | {"checks": [{"type": "exact", "negate": True}]}, {}),
        (SUM | {"checks": [{"type": "contains", "value": "4"}]}, {}),
        (SUM | {"checks": [{"type": "python", "file": "checks.py"}]}, {}),
        (SUM | {"checks": [{"type": "context_recall"}]}, {}),
        (SUM | {"rubric": "Is right"}, {"checks": [FAST]}),
        ({"turns": ["Hi", TURN | {"rubric": "Is right"}]}, {}),
    ],
)
def test_it_may_stand_beside_a_check_of_the_content(loader, scenario, config):
    loader.write("checks.py", "def check(trial): return trial['output'] == trial['expected']")

    loaded = loader.scenario(scenario, **config)

    assert (loaded.expected or loaded.turns[1].expected) in ("4", "6")
