"""A drop in one category is proved by its own test, named, retested and accepted."""

import pytest

from agentci_core.model.acceptance import Blocked
from tests.gate.playing import Played, Script

PATTERNS = [([0, 0, 1] * 20)[at % 3 :] for at in range(10)]


def suite(billing, base=None, size=200):
    first = [Script([1] * 5, head, base and base(head), more={"category": "billing"}) for head in billing]
    others = [Script([1] * 5, [1], [1], more={"category": f"area {at // 10}"}) for at in range(size - len(first))]
    return [*first, *others]


@pytest.mark.parametrize("base", [None, lambda _: [1]], ids=["no base", "a healthy base"])
def test_a_category_that_falls_in_part_is_red_and_named(base):
    played = Played(*suite(PATTERNS, base))

    assert (played.verdict, list(played.overall.categories), played.overall.only_categories) == (
        "fail",
        ["billing"],
        True,
    )
    assert played.overall.reason.startswith("in the category billing, the pass rate fell from 100% to ")
    assert played.count(199) == 1, "the other categories are not repeated"


def test_the_same_scenarios_without_a_category_cost_more_or_pass():
    scripts = [Script(each.stored, each.head) for each in suite(PATTERNS, size=500)]

    assert Played(*scripts).overall.categories == {}
    assert Played(*suite(PATTERNS, size=500)).verdict == "fail"


def test_a_category_in_which_the_base_is_as_bad_does_not_block():
    played = Played(*suite(PATTERNS, lambda head: head))

    assert (played.verdict, played.overall.categories) == ("pass", {})


def test_a_drop_of_everything_names_no_category():
    played = Played(*[Script([1] * 5, PATTERNS[at % 3], more={"category": f"area {at // 9}"}) for at in range(45)])

    assert (played.overall.status, played.overall.categories) == ("regressed", {})


def test_a_category_that_blocked_before_is_not_cleared_by_a_lucky_first_round():
    lucky = suite([[1, *pattern] for pattern in PATTERNS])

    assert Played(*lucky).verdict == "pass"
    assert list(Played(*lucky, blocked=Blocked(suite="", categories=["billing"])).overall.categories) == ["billing"]
