"""Whether what blocks now is no worse than what was accepted, give or take noise."""

from collections.abc import Iterable, Mapping, Sequence
from math import sqrt
from typing import NamedTuple

from agentci_core.acceptance.blockers import level
from agentci_core.gate.samples import Samples
from agentci_core.gate.suite_rules import SMALLEST_DROP
from agentci_core.gate.thresholds import Standard
from agentci_core.model.acceptance import Acceptance, Blocker, Change, Level
from agentci_core.model.scenario import PASS

_Z = 2.33  # one-sided 1%
_NEVER_NOISE = 0.5  # a further drop of more than this is not excused by having few trials
_SHOWS_SPREAD = 3  # trials
_OVER_FIGURE = 1.25


class Cover(NamedTuple):
    acceptance: Acceptance
    shortfall: str = ""
    """Why it does not cover the run. Empty if it does."""
    unsure: bool = False
    """Whether more trials could show the shortfall to be noise."""


def cover_scenario(
    acceptances: Iterable[Acceptance], name: str, head: Samples, graded: Mapping[str, bool], standard: Standard
) -> Cover:
    """By the newest of those that go furthest. There is at least one, and all are of the scenario as now defined."""
    covers = []
    for acceptance in acceptances:
        if head.unscored or not head:
            covers.append(Cover(acceptance, "part of it could not be evaluated"))
        else:
            covers.append(Cover(acceptance, *_worse(acceptance.seen.scenarios[name], head, graded, standard)))
    return min(reversed(covers), key=lambda cover: (bool(cover.shortfall), not cover.unsure))


def _worse(seen: Blocker, head: Samples, graded: Mapping[str, bool], standard: Standard) -> tuple[str, bool]:
    """Each check counts by itself, or a second broken one would hide behind the one that was accepted."""
    doubt = ""
    can_grow = head.size < standard.policy.max_runs
    for name, then in sorted(seen.levels.items(), key=lambda item: item[0] == PASS):
        now, is_graded = level(head.measures[name]), graded.get(name, False)
        drop = then.mean - now.mean
        words = f"{'the pass rate' if name == PASS else name} was {then.mean:.2f} then, and is {now.mean:.2f} now"
        if seen.critical and not is_graded and then.mean == 1 > now.mean:
            return words, False
        if not standard.matters(drop):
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
    """The standard error of the difference, if nothing has changed."""
    trials = then.trials + now.trials
    rate = (then.mean * then.trials + now.mean * now.trials) / trials
    variance = (then.squares + now.squares) / max(1, trials - 2) if graded else rate * (1 - rate)
    return sqrt(variance * (1 / then.trials + 1 / now.trials))


def cover_fall(acceptance: Acceptance, changes: Mapping[str, Change]) -> Cover:
    assert acceptance.seen.fall is not None
    for name, now in changes.items():
        then = acceptance.seen.fall.get(name, Change(size=0, noise=0))
        if min(then.size, 0) - now.size > max(SMALLEST_DROP, then.noise, now.noise):
            return Cover(acceptance, f"{name} changed by {then.size:+.2f} then, and by {now.size:+.2f} now")
    return Cover(acceptance)


def cover_limit(acceptance: Acceptance, key: str, now: float) -> Cover:
    then = acceptance.seen.limits[key]
    return Cover(acceptance, f"{key} was {then:.6g} then, and is {now:.6g} now" if now > then * _OVER_FIGURE else "")


def cover_excuses(acceptance: Acceptance, excused: Sequence[str]) -> Cover:
    """A tenth more may be excused than was accepted, since a flaky scenario is excused only in some runs."""
    seen, named = acceptance.seen, set(acceptance.seen.excused)
    further = sum(name not in named for name in excused) - (seen.excused_count - len(named))
    return Cover(acceptance, f"{further:,} more are excused now" if further > seen.excused_count // 10 else "")
