"""How often an experiment names a false winner or finds a worse variant, and what it spends, on recorded agents.

    python -m benchmarks.experiment FOLDER [--experiments 2000] [--seed 0]

FOLDER holds the CSV files that docs/internals/error-rates.md describes. The experiments go through the product's own
planner with its defaults. docs/internals/experiments.md explains the columns.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean

import numpy as np

from tests.simulation.experiments import play_many
from tests.simulation.recorded import pass_fail_agents
from tests.simulation.simulator import Agent

VARIANTS, POINTS, POWER = 4, 10, 0.9
_DUNNETT = 2.349
"""The two-sided 5% point for three comparisons with one control."""
_DRAWS = 20_000
_RECORDED = (
    "| Agent | Pass rate | False winner | Worse one found | Found if it is the first | Fixed design "
    "| Trials to find it | Trials to the end |"
)
_HARDER = "| Suite | Variants | Margin | False winner | Worse by the margin, called no worse | Trials a scenario |"


def smallest_fixed_design(agent: Agent, worse: Agent) -> int:
    """Returns the trials of the smallest design that finds the worse variant as often, at the same false alarms.

    It gives every variant the same number of trials of every scenario, and applies the Cochran-Mantel-Haenszel test.
    """
    random = np.random.default_rng(0)
    for runs in count(1):
        first, other = (random.binomial(runs, each.rates, (_DRAWS, len(agent))) for each in (agent, worse))
        both = first + other
        variance = (both * (2 * runs - both) / (2 * runs - 1)).sum(axis=1)
        if ((first - other).sum(axis=1) > _DUNNETT * np.sqrt(variance)).mean() >= POWER:
            break
    return VARIANTS * runs * len(agent)


def _recorded(agent: Agent, times: int, seed: int) -> list[float]:
    worse, others = agent.lower_by(POINTS), [agent] * (VARIANTS - 1)
    fixed = smallest_fixed_design(agent, worse)
    equal = play_many([agent, *others], times, seed=seed)
    one_worse = play_many([*others, worse], times, seed=seed)
    first_worse = play_many([worse, *others], times, seed=seed)
    return [
        fmean(agent.rates),
        fmean(each.names_a_winner for each in equal),
        fmean(each.findings[-1] == "worse" for each in one_worse),
        fmean("better" in each.findings for each in first_worse),
        fixed,
        fmean(each.trials_to_find for each in one_worse) / fixed,
        fmean(sum(each.trials) for each in one_worse) / fixed,
    ]


def _row(name: str, figures: list[float]) -> str:
    rate, false, found, found_first, fixed, to_find, to_end = figures
    cells = f"{rate:.0%} | {false:.1%} | {found:.1%} | {found_first:.1%} | {fixed:,.0f} | {to_find:.0%} | {to_end:.0%}"
    return f"| {name} | {cells} |"


def _harder(case: tuple[str, Agent, int, int], times: int, seed: int) -> str:
    name, agent, variants, margin = case
    others = [agent] * (variants - 1)
    equal = play_many([agent, *others], times, margin / 100, seed)
    one_worse = play_many([*others, agent.lower_by(margin)], times, margin / 100, seed)
    false, assured = (
        fmean(each.names_a_winner for each in equal),
        fmean(each.findings[-1] == "no_worse" for each in one_worse),
    )
    runs = fmean(fmean(each.trials) for each in equal) / len(agent)
    return f"| {name} | {variants} | {margin} | {false:.1%} | {assured:.1%} | {runs:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--experiments", type=int, default=2000, help="for each cell")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    agents = pass_fail_agents(options.folder)
    coins = {size: Agent([0.5] * size) for size in (20, 100)}
    harder = [
        ("20 scenarios that always pass", Agent([1.0] * 20), 2, 10),
        ("20 scenarios at 90%", Agent([0.9] * 20), 2, 10),
        ("20 scenarios at 50%", coins[20], 4, 10),
        ("100 scenarios at 50%", coins[100], 2, 10),
        ("100 scenarios at 50%", coins[100], 4, 10),
        ("100 scenarios at 90%", Agent([0.9] * 100), 2, 5),
    ]
    settings = {"times": options.experiments, "seed": options.seed}
    with ProcessPoolExecutor() as pool:
        print(_RECORDED, "| --- " * 8 + "|", sep="\n")
        rows = []
        for name, figures in zip(agents, pool.map(partial(_recorded, **settings), agents.values()), strict=True):
            rows.append(figures)
            print(_row(name, figures), flush=True)
        print(_row("Mean", [fmean(column) for column in zip(*rows, strict=True)]))
        print("", _HARDER, "| --- " * 6 + "|", *pool.map(partial(_harder, **settings), harder), sep="\n")


if __name__ == "__main__":
    main()
