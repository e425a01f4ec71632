"""Compares one scenario's new trials with its reference: proved worse, worth more trials, or neither.

A partial fall is not proved in every run. Once it has been, the scenario stays blocked until a full set of trials
shows that it has won back half of what it lost.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle, islice
from typing import NamedTuple

from agentci_core.gate.samples import Samples, Subject, Values, mean
from agentci_core.gate.thresholds import Measure, Standard

FEWEST_TRIALS = 10
_SMALLEST_LOSS = 0.3  # of a pass rate. Less was noise beside the measure that blocked


class Fall(NamedTuple):
    """A measure whose mean is at least `min_effect` below the reference's."""

    measure: Measure
    before: Values
    now: Values
    p_value: float

    @property
    def size(self) -> float:
        return mean(self.before) - mean(self.now)

    def gap(self, spared: int = 0) -> float:
        """How far the best new value lies below the worst old one, leaving out the `spared` worst."""
        return sorted(self.before)[spared] - max(self.now)


def falls(subject: Subject, reference: Samples, standard: Standard) -> list[Fall]:
    """The best proved first."""
    found = []
    for measure in standard.tests(subject.measures).measures:
        before, now = reference.measures[measure.name], subject.head.measures[measure.name]
        if standard.matters(mean(before) - mean(now)):
            found.append(Fall(measure, before, now, standard.p_value(measure, before, now)))
    return sorted(found, key=lambda fall: fall.p_value)


def unbroken(fall: Fall, standard: Standard) -> bool:
    """Whether every new trial is clearly worse than four fifths of the old ones."""
    return standard.matters(fall.gap(spared=len(fall.before) // 5))


def trials_wanted(found: list[Fall], standard: Standard) -> int:
    """How many head trials to have in all, or 0 for no more. Stopping early never raises a false alarm."""
    return min((total for fall in found if (total := _next_total(fall, standard)) > len(fall.now)), default=0)


@lru_cache(maxsize=4096)
def _next_total(fall: Fall, standard: Standard) -> int:
    done, most = len(fall.now), standard.policy.max_runs
    if done >= most:
        return done
    # Suppose that it goes on a little worse than it has so far.
    future = fall.now + tuple(islice(cycle((min(fall.now),) * 2 + fall.now), most - done))

    def proved_by(count: int) -> bool:
        return standard.sequential_p_value(fall.measure, fall.before, future[:count]) <= standard.scenario_level

    if proved_by(most) or unbroken(fall, standard):
        doubled = min(2 * done, most)  # few rounds for a real break, few wasted trials for a fluke
        return next((count for count in range(done + 1, doubled) if proved_by(count)), doubled)
    if not fall.measure.graded and min(fall.before) == 1:
        return min(max(done, standard.policy.must_pass.of), most)  # enough to tell a slip from a suspect
    return done


def not_recovered(subject: Subject, found: Sequence[Fall], standard: Standard, *, share: float) -> Fall | None:
    """Finds a measure that is still down by at least `share` of what it had lost when the scenario blocked."""
    for fall in found:
        if (then := (subject.blocked_before or {}).get(fall.measure.name)) is not None:
            lost = mean(fall.before) - then
            really_lost = standard.matters(lost) if fall.measure.graded else lost >= _SMALLEST_LOSS
            if really_lost and fall.size >= share * lost:
                return fall
    return None
