"""Checks whether what blocks now is no worse than what was accepted, allowing for noise."""

from collections.abc import Iterable, Mapping, Sequence
from math import sqrt
from typing import NamedTuple

from agentci_core.acceptance.blockers import level
from agentci_core.gate.samples import Samples
from agentci_core.gate.suite_rules import SMALLEST_DROP
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.acceptance import Acceptance, Blocker, Level, MeanChange
from agentci_core.model.scenario import PASS

_Z = 2.33  # one-sided 1%
_NEVER_NOISE = 0.5  # a further drop of more than this is not excused by having few trials
_SHOWS_SPREAD = 3  # trials
_OVER_FIGURE = 1.25


class Cover(NamedTuple):
    """The result of comparing part of a run with one acceptance."""

    acceptance: Acceptance
    shortfall: str = ""
    """Why it does not cover the run. Empty if it does."""
    unsure: bool = False
    """Whether more trials could show the shortfall to be noise."""


def cover_scenario(
    acceptances: Iterable[Acceptance], name: str, head: Samples, graded: Mapping[str, bool], thresholds: Thresholds
) -> Cover:
    """Compares a scenario's trials with its acceptances, and returns the newest of those that cover it best.

    There must be at least one acceptance, and all must be of the scenario as it is now defined.
    """
    covers = []
    for acceptance in acceptances:
        if head.unscored or not head:
            covers.append(Cover(acceptance, "part of it could not be evaluated"))
        else:
            covers.append(Cover(acceptance, *_worse(acceptance.seen.scenarios[name], head, graded, thresholds)))
    return min(reversed(covers), key=lambda cover: (bool(cover.shortfall), not cover.unsure))


def _worse(seen: Blocker, head: Samples, graded: Mapping[str, bool], thresholds: Thresholds) -> tuple[str, bool]:
    """Says how the scenario is worse than was accepted, if it is, and whether more trials could show that to be noise.

    Each check is compared by itself, or a second broken check would hide behind the one that was accepted.
    """
    doubt = ""
    can_grow = head.size < thresholds.policy.max_runs
    for name, then in sorted(seen.levels.items(), key=lambda item: item[0] == PASS):
        now, is_graded = level(head.measures[name]), graded.get(name, False)
        drop = then.mean - now.mean
        words = f"{'the pass rate' if name == PASS else name} was {then.mean:.2f} then, and is {now.mean:.2f} now"
        if seen.critical and not is_graded and then.mean == 1 > now.mean:
            return words, False
        if not thresholds.matters(drop):
            continue
        too_early = is_graded and can_grow and now.trials < _SHOWS_SPREAD
        if not too_early and drop > _Z * _error(then, now, graded=is_graded):
            return words, False
        if can_grow:
            doubt = doubt or words
        elif drop > _NEVER_NOISE:
            return words, False
    return doubt, bool(doubt)


def _error(then: Level, now: Level, *, graded: bool) -> float:
    """Returns the standard error of the difference between two means, assuming that nothing has changed."""
    trials = then.trials + now.trials
    rate = (then.mean * then.trials + now.mean * now.trials) / trials
    variance = (then.squares + now.squares) / max(1, trials - 2) if graded else rate * (1 - rate)
    return sqrt(variance * (1 / then.trials + 1 / now.trials))


def cover_fall(acceptance: Acceptance, changes: Mapping[str, MeanChange]) -> Cover:
    """Checks that the suite has not fallen further than was accepted, by more than noise."""
    assert acceptance.seen.fall is not None
    for name, now in changes.items():
        then = acceptance.seen.fall.get(name, MeanChange(size=0, noise=0))
        if min(then.size, 0) - now.size > max(SMALLEST_DROP, then.noise, now.noise):
            return Cover(acceptance, f"{name} changed by {then.size:+.2f} then, and by {now.size:+.2f} now")
    return Cover(acceptance)


def cover_limit(acceptance: Acceptance, key: str, now: float) -> Cover:
    """Checks that a latency or a cost is at most a quarter above the figure that was accepted."""
    then = acceptance.seen.limits[key]
    return Cover(acceptance, f"{key} was {then:.6g} then, and is {now:.6g} now" if now > then * _OVER_FIGURE else "")


def cover_excuses(acceptance: Acceptance, excused: Sequence[str]) -> Cover:
    """Checks that the excused scenarios are those that were accepted.

    A tenth more is allowed, since a flaky scenario is excused only in some runs.
    """
    seen, named = acceptance.seen, set(acceptance.seen.excused)
    further = sum(name not in named for name in excused) - (seen.excused_count - len(named))
    return Cover(acceptance, f"{further:,} more are excused now" if further > seen.excused_count // 10 else "")
