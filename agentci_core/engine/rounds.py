"""Runs what the gate asks for, round after round."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, Protocol

from agentci_core.gate.samples import Request, Samples, Subject
from agentci_core.model.shelf import Kept, fetch
from agentci_core.model.trial import Side, Trial

_SIDES: tuple[Side, ...] = ("head", "base")


@dataclass(frozen=True, slots=True)
class Attempt:
    """One trial to run."""

    scenario_id: str
    side: Side
    index: int
    repeat: bool
    paired: bool = False

    @property
    def fields(self) -> dict[str, Any]:
        return {
            "scenario_id": self.scenario_id,
            "side": self.side,
            "index": self.index,
            "repeat": self.repeat,
            "paired": self.paired,
        }


class Planner(Protocol):
    @property
    def subjects(self) -> Sequence[Subject]: ...

    def next_trials(self) -> list[Request]: ...


RunRound = Callable[[list[Attempt]], Awaitable[Sequence[Kept]]]
Trials = dict[tuple[str, Side], list[Kept]]


def attempts_for(requests: Iterable[Request], trials: Trials, first_index: Mapping[str, int]) -> list[Attempt]:
    """Lists the trials that the requests still lack. The two trials of a pair are next to each other."""
    attempts: list[Attempt] = []
    for subject, side, total, repeat in requests:
        name, paired = subject.scenario_id, side == "both"
        by_side = []
        for each in _SIDES if side == "both" else (side,):
            done = trials.get((name, each), ())
            start = first_index.get(name, 0) + len(done)
            lacking = total - sum(trial.paired == paired for trial in done)
            by_side.append([Attempt(name, each, start + at, repeat, paired) for at in range(lacking)])
        attempts += filter(None, chain.from_iterable(zip_longest(*by_side))) if paired else by_side[0]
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
        for name, side, paired in dict.fromkeys((trial.scenario_id, trial.side, trial.paired) for trial in finished):
            _update(subject := subjects[name], side, paired, trials)
            if side == "base" and subject.head.cached:  # the base's trial may have shown that there is no cache
                _update(subject, "head", False, trials)
    return trials


def _update(subject: Subject, side: Side, paired: bool, trials: Trials) -> None:
    alike = (fetch(kept) for kept in trials[subject.scenario_id, side] if kept.paired == paired)
    # If the base has to ask its model today and the head never does, that is the change's doing.
    calls_model = subject.calls_model and not (side == "head" and subject.base.called_model)
    samples = Samples.of_trials(alike, subject.measures, calls_model=calls_model)
    setattr(subject, f"paired_{side}" if paired else side, samples)


def planned_trials(trials: Trials) -> Iterator[Trial]:
    """The head's trials that are no repeats."""
    head = (kept for (_, side), some in trials.items() if side == "head" for kept in some)
    return (fetch(kept) for kept in head if not kept.repeat)
