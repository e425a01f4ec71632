"""Retests what blocked a pull request before, so that running it again is no second draw.

A partial fall is not proved in every run. Once it has been, the scenario stays blocked until a full set of trials
shows that it has won back half of what it lost.
"""

from collections.abc import Sequence

from agentci_core.gate.comparison import Fall
from agentci_core.gate.samples import Subject, mean
from agentci_core.gate.standard import Standard

FEWEST_TRIALS = 10
_SMALLEST_LOSS = 0.3  # of a pass rate. Less was noise beside the measure that blocked


def not_recovered(subject: Subject, found: Sequence[Fall], standard: Standard, *, share: float) -> Fall | None:
    """Finds a measure that is still down by at least `share` of what it had lost when the scenario blocked."""
    for fall in found:
        if (then := (subject.blocked_before or {}).get(fall.measure.name)) is not None:
            lost = mean(fall.before) - then
            really_lost = standard.matters(lost) if fall.measure.graded else lost >= _SMALLEST_LOSS
            if really_lost and fall.size >= share * lost:
                return fall
    return None
