"""A small, seeded part of benchmarks/drift.py."""

from dataclasses import replace

import pytest

from tests.helpers.parts import outside_data
from tests.simulation.months import Month, simulate
from tests.simulation.recorded import TAU_BENCH, pass_fail_agents

pytestmark = pytest.mark.heavy


@pytest.fixture
def month():
    return Month(pass_fail_agents(outside_data("trials"))[TAU_BENCH])


def test_an_unchanged_agent_has_few_false_alarms_and_costs_little(month):
    months = simulate(month, 80, seed=2)

    assert sum(each.found is not None for each in months) / len(months) < 0.05
    assert sum(each.later_runs for each in months) / len(months) < 1.35


def test_a_creep_is_found_and_its_issue_stays_open(month):
    months = simulate(replace(month, story="creep", days=20), 20, seed=2, follow=True)

    assert sum(each.found is not None and each.spare >= 0 for each in months) >= 18
    assert sum(each.closed is not None for each in months) <= 3


def test_a_mended_agents_issue_closes(month):
    months = simulate(replace(month, story="recovers"), 20, seed=2, follow=True)

    assert sum(each.closed is not None and each.closed <= 10 for each in months) >= 17
