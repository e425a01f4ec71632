"""The suite as a whole against its reference: today alone, and together with the runs before."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import sqrt
from typing import NamedTuple

from agentci_core.gate.samples import Request, Samples, Subject, mean
from agentci_core.gate.suite_rules import SMALLEST_DROP
from agentci_core.gate.suite_test import Look, Pair
from agentci_core.gate.thresholds import Standard
from agentci_core.model.acceptance import Change
from agentci_core.model.drift import Kind, SuiteDrift
from agentci_core.model.scenario import ANSWERED, PASS

KINDS: tuple[Kind, ...] = ("pass rate", "graded scores")
WINDOWS = (0, 5, 20)
"""How many trials of earlier runs a look adds to today's. They are paid for, and they are what shows a slow creep."""
_EXTRA_TRIALS = (0, 2, 7)
_TO_RECOVER = (*_EXTRA_TRIALS, 14)
_GO_ON_ABOVE = (1.6, 2.1)  # today's z. Giving up costs little: tomorrow's run has these trials too
_LOOK_SHARE = 0.16  # the looks share most of their trials, so this is measured and no union bound
_AGREES = 1.0
_DOUBT = 2.0
_AS_GOOD = 0.75
_CLEAR = 3.5


class Sides(NamedTuple):
    subject: Subject
    before: Samples
    now: Samples


class Proof(NamedTuple):
    kind: Kind
    window: int
    rounds: int
    look: Look


class Outcome(NamedTuple):
    wants: list[Request]
    rounds: int
    proof: Proof | None = None
    doubtful: bool = False
    """Whether the trials look too low to join the reference."""


def pair_of(kind: Kind, before: Samples, now: Samples, graded: Sequence[str] | None = None) -> Pair | None:
    if graded is None:  # of a scenario that the suite no longer has
        graded = [name for name in before.measures if name not in (PASS, ANSWERED)]
    if kind == "pass rate":
        # In order, so that the many scenarios with the same counts are worked out once.
        return _pass_pair(before.passes, before.size, now.passes, now.size, not graded)
    old, new = (tuple([side.measures[name] for name in graded]) for side in (before, now))
    return Pair(old, new) if graded else None


@lru_cache(maxsize=65536)
def _pass_pair(passed: int, before: int, passes: int, now: int, only_if_it_passed: bool) -> Pair:
    old, new = ((0.0,) * (size - ones) + (1.0,) * ones for ones, size in ((passed, before), (passes, now)))
    return Pair((old,), (new,), only_if_it_passed and passed > 0)


def _pairs(kind: Kind, sides: Iterable[Sides]) -> list[Pair]:
    if kind == "graded scores":
        sides = (side for side in sides if side.subject.graded)
    return [pair for subject, before, now in sides if (pair := pair_of(kind, before, now, subject.graded))]


def look_at(kind: Kind, sides: Iterable[Sides], standard: Standard) -> Look:
    min_effect = standard.policy.baselines.min_effect
    return Look(_pairs(kind, filter(_can_fall, sides)), graded=kind == "graded scores", min_effect=min_effect)


def _can_fall(side: Sides) -> bool:
    return bool(side.before.passes or side.subject.graded)


def is_proved(look: Look, standard: Standard) -> bool:
    return look.z > 2 and standard.matters(look.total_drop) and look.p_value <= standard.suite_level * _LOOK_SHARE


@lru_cache(maxsize=65536)
def _figures(pair: Pair) -> tuple[float, float, float]:
    """The old mean, the drop and its variance."""
    old, new = ([mean(trial) for trial in zip(*side, strict=True)] for side in (pair.before, pair.now))
    middle = mean(old + new)
    spread = sum((value - middle) ** 2 for value in old + new) / (len(old) + len(new) - 1)
    return mean(old), pair.drop, spread * (1 / len(old) + 1 / len(new))


def change_of(kind: Kind, sides: Iterable[Sides]) -> tuple[float, Change] | None:
    """The reference's mean, and the change from it."""
    if not (figures := list(map(_figures, _pairs(kind, sides)))):
        return None
    before, drop, variance = map(sum, zip(*figures, strict=True))
    return before / len(figures), Change(size=-drop / len(figures), noise=sqrt(variance) / len(figures))


def with_window(subject: Subject, recent: Samples, window: int, rounds: int) -> Sides:
    today = subject.head.first(rounds)
    return Sides(subject, subject.stored, recent.newest(window).joined(today) if window and recent.size else today)


def _ladder(standard: Standard, extras: Sequence[int] = _EXTRA_TRIALS) -> list[int]:
    policy = standard.policy
    return sorted({min(policy.num_runs + extra, policy.max_runs) for extra in extras})


def seek_fall(members: dict[Subject, Samples], standard: Standard) -> Outcome:
    """`members` have their planned trials, and come with their recent ones."""
    ladder = _ladder(standard)
    longest = max((recent.size for recent in members.values()), default=0)
    windows = [window for window, shorter in zip(WINDOWS, (-1, *WINDOWS), strict=False) if shorter < longest]
    repeated = [subject for subject in members if subject.stored.passes or subject.graded]
    kinds = KINDS if any(subject.graded for subject in members) else KINDS[:1]
    for step, rounds in enumerate(ladder):
        if wants := [Request(subject, "head", rounds) for subject in repeated if subject.head.size < rounds]:
            return Outcome(wants, ladder[max(0, step - 1)])
        promising = doubtful = False
        for window in windows:
            sides = [with_window(subject, recent, window, rounds) for subject, recent in members.items()]
            if not window:
                today = {kind: look_at(kind, sides, standard) for kind in kinds}
            for kind in kinds:
                look = look_at(kind, sides, standard) if window else today[kind]
                if look.z < _GO_ON_ABOVE[0] or not _is_large(kind, sides):
                    continue
                doubtful = doubtful or look.z >= _DOUBT
                if is_proved(look, standard):
                    if today[kind].z >= _AGREES:  # else the fall may be over
                        return Outcome([], rounds, Proof(kind, window, rounds, look), doubtful)
                    promising = promising or not step
                elif not window and step < len(_GO_ON_ABOVE):
                    broad = len(look.drops) == 1 or standard.matters(look.total_drop - max(look.drops))
                    promising = promising or (broad and look.z >= _GO_ON_ABOVE[step])
        if not promising:
            break
    return Outcome([], rounds, doubtful=doubtful)


def _is_large(kind: Kind, sides: Sequence[Sides]) -> bool:
    """The test weighs scenarios unequally and leaves some out, so the plain mean must have fallen too."""
    found = change_of(kind, sides)
    return found is not None and -found[1].size >= SMALLEST_DROP


def looks_worse(sides: Sequence[Sides], standard: Standard) -> bool:
    looks = ((kind, look_at(kind, sides, standard)) for kind in KINDS)
    return any(look.z >= _DOUBT and _is_large(kind, sides) for kind, look in looks)


def seek_recovery(drift: SuiteDrift, members: Sequence[Subject], standard: Standard) -> tuple[list[Request], bool]:
    """Not to find the fall again is no recovery: fresh trials must be at the reference, and enough to have shown it."""
    members = [subject for subject in members if subject.graded or drift.kind == "pass rate"]
    if drift.lost or not members:
        return [], False
    for rounds in _ladder(standard, _TO_RECOVER):
        if wants := [Request(subject, "head", rounds) for subject in members if subject.head.size < rounds]:
            return wants, False
        found = change_of(drift.kind, [Sides(s, s.stored, s.head.first(rounds)) for s in members])
        assert found
        drop, noise = -found[1].size, found[1].noise
        if drop > min(drift.size / 3, max(_AS_GOOD * noise, SMALLEST_DROP / 2)):
            return [], False
        if rounds > standard.policy.num_runs and drift.size / 2 - drop >= _CLEAR * noise:  # nor half of it
            break
    return [], True
