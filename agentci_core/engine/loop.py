"""Runs what the gate asks for, round after round."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from agentci_core.gate.samples import Request, Samples, Subject
from agentci_core.model.shelf import Kept, fetch
from agentci_core.model.trial import Side, Trial


@dataclass(frozen=True, slots=True)
class Attempt:
    """One trial to run."""

    scenario_id: str
    side: Side
    index: int
    repeat: bool

    @property
    def fields(self) -> dict[str, Any]:
        return {"scenario_id": self.scenario_id, "side": self.side, "index": self.index, "repeat": self.repeat}


class Planner(Protocol):
    @property
    def subjects(self) -> Sequence[Subject]: ...

    def next_trials(self) -> list[Request]: ...


RunRound = Callable[[list[Attempt]], Awaitable[Iterable[Kept]]]
Trials = dict[tuple[str, Side], list[Kept]]


def attempts_for(requests: Iterable[Request], trials: Trials, first_index: Mapping[str, int]) -> list[Attempt]:
    attempts = []
    for request in requests:
        name = request.subject.scenario_id
        start, done = first_index.get(name, 0), len(trials.get((name, request.side), ()))
        attempts += [Attempt(name, request.side, start + at, request.repeat) for at in range(done, request.total)]
    return attempts


async def run_until_settled(
    planner: Planner, run_round: RunRound, first_index: Mapping[str, int] | None = None
) -> Trials:
    """A round ends before the next is planned, so the order in which trials finish never sways the verdict."""
    subjects = {subject.scenario_id: subject for subject in planner.subjects}
    trials: Trials = {}
    while requests := planner.next_trials():
        attempts = attempts_for(requests, trials, first_index or {})
        assert attempts, "the gate asked for trials that it already has"
        finished = sorted(await run_round(attempts), key=lambda trial: trial.index)
        for trial in finished:
            trials.setdefault((trial.scenario_id, trial.side), []).append(trial)
        for name, side in dict.fromkeys((trial.scenario_id, trial.side) for trial in finished):
            setattr(subjects[name], side, Samples.of_trials(map(fetch, trials[name, side]), subjects[name].measures))
    return trials


def planned_trials(trials: Trials) -> Iterator[Trial]:
    """The head's trials that are no repeats."""
    head = (kept for (_, side), some in trials.items() if side == "head" for kept in some)
    return (fetch(kept) for kept in head if not kept.repeat)
