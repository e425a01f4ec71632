import random

import pytest

from agentci_core.runs.history.figures import figures_of, interval
from tests.runs.history.stored import outcomes, sample


@pytest.mark.parametrize(
    ("passes", "trials", "ends"), [(81, 263, (0.2535, 0.3682)), (0, 20, (0, 0.2005)), (1, 29, (0.0018, 0.1963))]
)
def test_the_interval_is_the_published_one(passes, trials, ends):
    assert interval(passes / trials, trials) == pytest.approx(ends, abs=1e-4)


@pytest.mark.parametrize("rates", [[0.1], [0.5], [0.9], [0.5] * 8, [0.97] * 8, [1, 1, 1, 0.8, 0.5, 0]])
def test_the_true_score_is_inside_19_times_in_20_though_only_failures_are_repeated(rates):
    chance, repeats = random.Random(0), 200

    def played(rate):
        marks = ""
        while "1" not in marks and len(marks) < 7:
            marks += str(int(chance.random() < rate))
        return marks

    inside = 0
    for _ in range(repeats):
        figures = [*figures_of(sample(1, *(outcomes(str(n), played(rate)) for n, rate in enumerate(rates))))]
        figure = figures[0] if len(rates) == 1 else figures[-1]
        inside += figure.low <= sum(rates) / len(rates) <= figure.high
    assert inside / repeats >= 0.95
