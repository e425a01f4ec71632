"""How often a push to the default branch exits with 1, and what it spends, on recorded trials of real agents.

    python -m benchmarks.pushes FOLDER [--histories 100]

FOLDER holds the CSV files that docs/internals/error-rates.md describes. Each history is a first recording and then several
pushes, so that a level that was lucky, or a fall that was found in error, is paid for on every later push.
"""

import argparse
import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from agentci_core.gate.accepted_level import BELOW, Outcome, Standing
from agentci_core.gate.pooling import Pooling
from agentci_core.gate.samples import Samples, Subject, Values, mean
from agentci_core.gate.scenario_rules import BaseUse
from agentci_core.model.config import Policy
from benchmarks.recorded import TAU_BENCH, TERMINAL_BENCH, pass_fail_agents
from benchmarks.simulation import CHECK, Agent, baseline, play, trial

POOL = 5
PUSHES = 10


@dataclass
class Track:
    """One scenario on the default branch."""

    level: Values
    rate: float
    """The true rate at the level's commit."""
    later: Values = ()
    below: bool = False
    with_suite: bool = False


@dataclass
class History:
    red: list[bool] = field(default_factory=list)
    runs: list[float] = field(default_factory=list)


def _samples(values: Values) -> Samples:
    return Samples.of_trials([trial("", "head", value) for value in values], [CHECK])


async def _push(tracks: Sequence[Track], head: Agent, random: Random, history: History, *, run_base: bool) -> None:
    standings = {
        Subject(str(at), {CHECK: False}, _samples(t.level)): Standing(
            POOL - 1, _samples(t.later), t.below, t.with_suite
        )
        for at, t in enumerate(tracks)
    }
    pooling = Pooling(standings, Policy())
    if run_base:
        pooling.check.bases |= dict.fromkeys(standings, BaseUse.ON_DOUBT)
    trials = await play(pooling, {"head": head, "base": Agent([track.rate for track in tracks])}, random)
    for track, rate, (subject, span) in zip(tracks, head.rates, pooling.joining.items(), strict=True):
        outcome, new = pooling.outcome(subject), subject.head.measures[CHECK][span.start : span.stop]
        track.below, track.with_suite = outcome in BELOW, pooling.is_below_with_suite(subject)
        if outcome is Outcome.GAINED:
            track.level, track.rate, track.later = new, rate, ()
        elif (kept := pooling.kept(subject)) is not None:
            track.later = (track.later[-kept:] if kept else ()) + new
    history.red.append(any(track.below for track in tracks))
    history.runs.append(sum(map(len, trials.values())) / len(tracks))


def simulate(
    agent: Agent, at_push: Callable[[int], Agent], histories: int, *, run_base: bool, lucky: bool = False
) -> list[History]:
    """`at_push` gives the agent of each push, counted from 1. With `lucky`, the first recording passed every trial."""

    async def one(random: Random) -> History:
        first = [(1.0,) * POOL if lucky else samples.measures[CHECK] for samples in baseline(agent, random, POOL)]
        tracks, history = list(map(Track, first, agent.rates)), History()
        for number in range(1, PUSHES + 1):
            await _push(tracks, at_push(number), random, history, run_base=run_base)
        return history

    random = Random(0)
    return [asyncio.run(one(random)) for _ in range(histories)]


def _figures(agent: Agent, histories: int, *, run_base: bool) -> Iterator[tuple[str, str]]:
    def changing(at_push: Callable[[int], Agent]) -> list[History]:
        return simulate(agent, at_push, histories, run_base=run_base)

    unchanged = changing(lambda _: agent)
    yield "unchanged: exits with 1", f"{mean([mean([*map(float, each.red)]) for each in unchanged]):.1%}"
    yield "unchanged: runs a scenario", f"{mean([mean(each.runs) for each in unchanged]):.2f}"
    flaky = Agent([0.6, *[1.0] * 9])
    lucky = simulate(flaky, lambda _: flaky, histories, run_base=run_base, lucky=True)
    yield (
        "one of ten is at 60% and passed 5 of 5: its runs, from the sixth push on",
        (f"{mean([mean(each.runs[POOL:]) for each in lucky]) * len(flaky) - 9:.2f}"),
    )
    changes: dict[str, Agent] = {
        "one broken": agent.with_rate(agent.a_reliable_scenario(Random(0)), 0),
        "10 points lower": agent.lower_by(10),
    }
    for title, worse in changes.items():
        found = changing(lambda number, worse=worse: worse if number <= 3 else agent)  # type: ignore[misc]
        shares = [mean([float(each.red[at]) for each in found]) for at in (0, 2, 3)]
        yield (
            f"{title}: red at the first push, at the third, and once it is undone",
            ", ".join(f"{share:.0%}" for share in shares),
        )
    eroding = changing(lambda number: agent.lower_by(2 * number))
    lost = [2.0 * (each.red.index(True) + 1 if any(each.red) else PUSHES) for each in eroding]
    yield "2 points lower with each push: points lost before it is red", f"{mean(lost):.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--histories", type=int, default=100, help=f"of {PUSHES} pushes each, for each cell")
    options = parser.parse_args()
    agents = [pass_fail_agents(options.folder)[name] for name in (TERMINAL_BENCH, TAU_BENCH)]
    for run_base in (True, False):
        print(f"\n| {'With' if run_base else 'Without'} the level's commit | Terminal-Bench | {TAU_BENCH} |")
        print("| --- | --- | --- |")
        for cells in zip(*(_figures(agent, options.histories, run_base=run_base) for agent in agents), strict=True):
            print(f"| {cells[0][0]} | {' | '.join(figure for _, figure in cells)} |", flush=True)


if __name__ == "__main__":
    main()
