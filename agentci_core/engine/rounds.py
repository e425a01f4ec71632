"""Runs rounds of trials until the planner wants no more."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any, Protocol

from agentci_core.gate.samples import Samples, ScenarioState, TrialRequest
from agentci_core.model.config import Policy
from agentci_core.model.trial import Side, Trial

_SIDES: tuple[Side, ...] = ("head", "base")


@dataclass(frozen=True, slots=True)
class Attempt:
    """Names one trial that is to be run. The fields mean what they do in `Trial`."""

    scenario_id: str
    side: Side
    index: int
    repeat: bool
    paired: bool = False

    @property
    def key(self) -> tuple[str, Side, int]:
        """What identifies the trial within its run."""
        return self.scenario_id, self.side, self.index

    @property
    def fields(self) -> dict[str, Any]:
        """The values that the finished `Trial` takes over."""
        return {
            "scenario_id": self.scenario_id,
            "side": self.side,
            "index": self.index,
            "repeat": self.repeat,
            "paired": self.paired,
        }


class Planner(Protocol):
    """Says which trials to run next, from the samples that `run_rounds` has put into its scenarios."""

    @property
    def scenarios(self) -> Sequence[ScenarioState]: ...

    def next_trials(self) -> list[TrialRequest]: ...


Trials = Mapping[tuple[str, Side], Sequence[Trial]]
"""A run's trials so far, by scenario and side."""
RunRound = Callable[[list[Attempt]], Awaitable[None]]
"""Runs the attempts, and adds each finished trial to the run's. It leaves out those of a base that cannot be run."""


async def run_rounds(
    planner: Planner, run_round: RunRound, trials: Trials, first_index: Mapping[str, int] | None = None
) -> None:
    """Runs what the planner asks for, and shows it the results, until it asks for nothing.

    A round ends before the next is planned, so the order in which trials finish never changes the verdict.
    """
    subjects = {scenario.scenario_id: scenario for scenario in planner.scenarios}  # a request may hold a copy
    first = True
    while requests := planner.next_trials():
        attempts = _attempts_for(requests, trials, first_index or {})
        assert attempts or first, "the gate asked for trials that it already has"  # replays may have gone live
        await run_round(attempts)
        first = False
        for scenario, asked in ((subjects[each.scenario.scenario_id], each.side) for each in requests):
            for side in _SIDES if asked == "both" else (asked,):
                _update_samples(scenario, side, asked == "both", trials)
                if side == "base" and scenario.head.cached:  # the base's trial may have shown that there is no cache
                    _update_samples(scenario, "head", False, trials)


def planned_trials(trials: Trials) -> Iterator[Trial]:
    """Yields the head's trials that are no repeats, which are the fair sample of the suite."""
    return (trial for key in trials if key[1] == "head" for trial in trials[key] if not trial.repeat)


def trials_for_limits(trials: Trials, scenarios: Iterable[ScenarioState], policy: Policy) -> Iterator[Trial]:
    """Yields the trials whose latency and cost stand for the suite's, each scenario with its usual weight."""
    for scenario in scenarios:
        name, runs = scenario.scenario_id, scenario.num_runs or policy.num_runs
        if scenario.replayed:
            yield from [trials[name, "replay"][0]] * runs
        else:
            yield from islice((trial for trial in trials.get((name, "head"), ()) if not trial.repeat), runs)


def _attempts_for(requests: Iterable[TrialRequest], trials: Trials, first_index: Mapping[str, int]) -> list[Attempt]:
    """Lists the trials that the requests still lack. The two trials of a pair are next to each other."""
    attempts: list[Attempt] = []
    for scenario, side, total, repeat in requests:
        name, paired = scenario.scenario_id, side == "both"
        by_side = []
        for each in _SIDES if side == "both" else (side,):
            done = trials.get((name, each), ())
            start = first_index.get(name, 0) + len(done)
            lacking = total - sum(trial.paired == paired for trial in done)
            by_side.append([Attempt(name, each, start + at, repeat, paired) for at in range(lacking)])
        attempts += filter(None, chain.from_iterable(zip_longest(*by_side))) if paired else by_side[0]
    return attempts


def _update_samples(scenario: ScenarioState, side: Side, paired: bool, trials: Trials) -> None:
    if not (alike := [trial for trial in trials.get((scenario.scenario_id, side), ()) if trial.paired == paired]):
        return
    # If the base has to ask its model today and the head never does, that is the change's doing.
    calls_model = scenario.calls_model and not (side == "head" and scenario.base.called_model)
    samples = Samples.of_trials(alike, scenario.measures, calls_model=calls_model)
    setattr(scenario, f"paired_{side}" if paired else side, samples)
