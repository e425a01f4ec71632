"""How often the drift watch is wrong, how soon it is right, and what it spends, on recorded trials of real agents.

    python -m benchmarks.drift FOLDER [--months 400] [--tables targets ...]

FOLDER holds the four CSV files that docs/internals/error-rates.md describes. `--months 40` takes about
a minute on two cores.
"""

import argparse
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median_high

from tests.simulation.months import Month, Outcome, simulate
from tests.simulation.recorded import TAU_BENCH, TERMINAL_BENCH, pass_fail_agents, rejudged, varied

SEED = 1
Figure = Callable[[list[Outcome]], str]


@dataclass(frozen=True)
class Cell:
    month: Month
    figure: Figure
    share: float = 0.25
    """Of `--months`."""
    follow: bool = False


Row = list[str | Cell]


def _how_soon(days: list[float | None]) -> str:
    known = [day for day in days if day is not None]
    return f"{len(known) / max(1, len(days)):.0%}" + (f" (day {median_high(known):.0f})" if known else "")


def false_alarms(months: list[Outcome]) -> str:
    return f"{fmean(month.found is not None for month in months):.1%}"


def runs(months: list[Outcome]) -> str:
    return f"{fmean(month.runs for month in months):.2f}, then {later_runs(months)}"


def later_runs(months: list[Outcome]) -> str:
    return f"{fmean(month.later_runs for month in months):.2f}"


def found(months: list[Outcome]) -> str:
    return _how_soon([month.found for month in months])


def closed(months: list[Outcome]) -> str:
    return _how_soon([month.closed for month in months if month.found])


def range_holds(months: list[Outcome]) -> str:
    spare = [month.spare for month in months if month.found]
    return f"{fmean(each >= 0 for each in spare):.0%} ({median_high(spare)} too many)"


def guessed(months: list[Outcome]) -> str:
    return f"{fmean(month.guessed for month in months if month.found):.0%}"


def _both(folder: Path) -> list[Month]:
    return [Month(pass_fail_agents(folder)[name]) for name in (TERMINAL_BENCH, TAU_BENCH)]


def _goals(month: Month, share: float) -> list[Cell]:
    falls = [Cell(replace(month, story=story), found, share / 4) for story in ("creep", "sudden")]
    return [Cell(month, false_alarms, share), Cell(month, runs, share), *falls]


GOALS = ["Unchanged: false alarm in a month", "Runs a scenario", "Creep: found", "Sudden: found"]


def targets(folder: Path) -> Iterator[Row]:
    yield ["Agent", *GOALS]
    for name, month in zip(("Terminal-Bench", TAU_BENCH), _both(folder), strict=True):
        yield [name, *_goals(month, 1)]


def noise(folder: Path) -> Iterator[Row]:
    months = [_moody(month) for month in _both(folder)]
    yield ["Each run up to a fifth worse", "Terminal-Bench", TAU_BENCH]
    yield ["unchanged: false alarm in a month", *(Cell(month, false_alarms, 1) for month in months)]
    yield ["unchanged: runs a scenario", *(Cell(month, runs, 1) for month in months)]
    drifting = (replace(month, story="sudden", begins=21, days=7) for month in months)
    yield ["10 points at once, after 20 runs: found within 7 days", *(Cell(month, found, 1) for month in drifting)]


def agents(folder: Path) -> Iterator[Row]:
    yield ["Terminal-Bench agent", *GOALS]
    for name, agent in pass_fail_agents(folder).items():
        if name not in (TERMINAL_BENCH, TAU_BENCH):
            yield [name, *_goals(Month(agent), 0.25)]


def flaky(folder: Path) -> Iterator[Row]:
    yield ["Rates pulled into 0.1 to 0.9", *GOALS]
    for name, month in zip(("Terminal-Bench", TAU_BENCH), _both(folder), strict=True):
        yield [name, *_goals(replace(month, agent=month.agent.flaky()), 0.75)]


def stories(folder: Path) -> Iterator[Row]:
    def row(title: str, figure: Figure, share: float = 0.25, follow: bool = False, **changes: object) -> Row:
        return [title, *(Cell(replace(month, **changes), figure, share, follow) for month in _both(folder))]  # type: ignore[arg-type]

    yield ["Story", "Terminal-Bench", TAU_BENCH]
    yield row("one scenario breaks: found", found, 0.1, story="one broken")
    yield row("5 points at once: found", found, story="sudden", points=5)
    yield row("creep from the watch's first day: found", found, story="creep", begins=1)
    yield row("10 points before the watch's first day: found", found, story="sudden", begins=1)
    yield row("creep: the commits include its first", range_holds, story="creep")
    yield row("sudden: the commits include it", range_holds, story="sudden")
    yield row("sudden: the likely commits begin with it", guessed, story="sudden")
    yield row("10 points, then mended: closed", closed, follow=True, story="recovers")
    yield row("10 points, never mended: closed in a month", closed, follow=True, story="sudden")
    yield row("the same: runs a scenario meanwhile", later_runs, follow=True, story="sudden")
    yield row("20 points, half mended: closed in a month", closed, 0.1, follow=True, story="half recovers", points=20)


def _moody(month: Month) -> Month:
    return replace(month, agent=replace(month.agent, mood=0.2))


def elsewhere(folder: Path) -> Iterator[Row]:
    _, tau = _both(folder)
    yield ["Unchanged agent", *GOALS[:2]]
    for title, month, share in (
        ("tau-bench, suite of 5", replace(tau, size=5), 1),
        ("tau-bench, suite of 20", replace(tau, size=20), 1),
        ("tau-bench, suite of 300", replace(tau, size=300), 0.25),
        ("tau-bench, four runs a day", replace(tau, runs_a_day=4), 0.25),
        ("graded, a noisy judge, suite of 20", Month(rejudged(folder), size=20), 1.25),
        ("graded, noisy answers, suite of 20", Month(varied(folder), size=20), 1.25),
    ):
        yield [title, Cell(month, false_alarms, share), Cell(month, runs, share)]


TABLES = {table.__name__: table for table in (targets, noise, agents, flaky, stories, elsewhere)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--months", type=int, default=400, help="for a false alarm in `targets`; the rest get fewer")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        futures: dict[str, Future[list[Outcome]]] = {}

        def outcomes(cell: Cell) -> Future[list[Outcome]]:
            if (key := repr((cell.month, cell.share, cell.follow))) not in futures:
                times = max(2, round(options.months * cell.share))
                futures[key] = pool.submit(simulate, cell.month, times, SEED, follow=cell.follow)
            return futures[key]

        for name in options.tables:
            rows = list(TABLES[name](options.folder))
            for cell in (entry for row in rows for entry in row if isinstance(entry, Cell)):
                outcomes(cell)
            rows.insert(1, ["---"] * len(rows[0]))
            print(f"\n{name}\n")
            for row in rows:
                texts = [e if isinstance(e, str) else e.figure(outcomes(e).result()) for e in row]
                print("|", " | ".join(texts), "|", flush=True)


if __name__ == "__main__":
    main()
