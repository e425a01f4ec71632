"""The ruling on the suite as a whole: a group-sequential test that stops as soon as nothing looks wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf

from agentci_core.gate.evidence import EPSILON
from agentci_core.gate.look import Look, Pair
from agentci_core.gate.samples import NO_SAMPLES, Request, Samples, Subject
from agentci_core.gate.standard import Standard
from agentci_core.model.scenario import PASS
from agentci_core.model.verdict import Status

# The z that each look must show for the next round to be worth paying for. Giving up early can only miss a fall.
GO_ON_ABOVE = (0.9, 1.3, 1.6, 1.8, 1.9)
SMALLEST_DROP = 0.02  # of the mean: a few flaky scenarios in a thousand are no reason to run them all again
_EARLY_SHARE = 0.03  # of the level, for each look but the last (Haybittle and Peto)
_GRADED_SHARE = 0.35
_DRIFT_LEVEL = 0.1
_BLAME_LEVEL = 0.02


@dataclass(frozen=True)
class SuiteRuling:
    status: Status
    """What stands if no more trials are run."""
    rounds: int = 0
    """How many trials of each scenario the last look used."""
    members: Sequence[Subject] = ()
    look: Look | None = None
    wants: list[Request] = field(default_factory=list)


def look_sizes(standard: Standard) -> range:
    first = standard.policy.num_runs
    return range(first, min(first + len(GO_ON_ABOVE), standard.policy.max_runs) + 1)


def look_level(standard: Standard, rounds: int, *, graded: bool, any_graded: bool) -> float:
    sizes = look_sizes(standard)
    of_kind = _GRADED_SHARE if graded else 1 - _GRADED_SHARE if any_graded else 1
    of_look = _EARLY_SHARE if rounds < sizes[-1] else 1 - _EARLY_SHARE * (len(sizes) - 1)
    return standard.suite_level * of_kind * of_look


class SuiteTest:
    def __init__(self, standard: Standard, go_on_above: Sequence[float] = GO_ON_ABOVE) -> None:
        self._standard = standard
        self._go_on_above = go_on_above
        self._looks: dict[tuple[int, tuple[Subject, ...]], list[Look]] = {}

    def rule(self, subjects: Sequence[Subject], *, base: bool) -> SuiteRuling:
        """`subjects` have their first trials, all scored."""
        compared = [subject for subject in subjects if subject.stored.size or (base and not subject.base_spoiled)]
        members = list(filter(_can_fall, compared))
        first = self._standard.policy.num_runs
        gained = sum(sum(s.head.measures[PASS][:first]) for s in compared if s.head.passes and not _can_fall(s)) / first
        any_graded = any(subject.graded for subject in members)
        ruling = SuiteRuling(Status.PASSED)
        for step, rounds in enumerate(look_sizes(self._standard) if members else ()):
            base_wants = [Request(s, "base", rounds) for s in members if not s.stored.size and s.base.size < rounds]
            wants = [Request(s, "head", rounds) for s in members if s.head.size < rounds]
            if wants or (base_wants and step):
                return replace(ruling, wants=wants + base_wants)
            ready = tuple([s for s in members if s.stored.size or s.base.size >= rounds])
            if (rounds, ready) not in self._looks:  # a scenario's first trials never change
                sides = [(subject, _old(subject, rounds), subject.head) for subject in ready]
                self._looks[rounds, ready] = [self._look(sides, rounds, graded) for graded in (False, True)]
            looks = self._looks[rounds, ready]
            # The test weighs scenarios unequally, so the plain total must have fallen too.
            worse = [look for look in looks if self._standard.matters(look.total_drop - (0 if look.graded else gained))]
            ruling = SuiteRuling(Status.PASSED, rounds, members, max(worse or looks[:1], key=lambda x: x.z))
            promising = any(self._is_promising(look, step) for look in worse)
            if base_wants:  # so far the base has run only where the head looked bad, which is no fair sample
                return replace(ruling, wants=base_wants if promising else [])
            for look in worse:
                level = look_level(self._standard, rounds, graded=look.graded, any_graded=any_graded)
                if look.z > 0.5 and look.p_value <= level:
                    ruling = replace(ruling, status=Status.REGRESSED, look=look)
                    return self._blame(ruling, look, members) if base else ruling
            if not promising:
                break
        return ruling

    def _look(self, sides: Sequence[tuple[Subject, Samples, Samples]], rounds: int, graded: bool) -> Look:
        pairs = tuple(
            Pair(
                tuple([old.measures[name] for name in names]),
                tuple([new.measures[name][:rounds] for name in names]),
                old_has_a_pass=old is subject.stored and not subject.graded,
            )
            for subject, old, new in sides
            if (names := subject.graded if graded else [PASS])
        )
        return Look(pairs, graded=graded, min_effect=self._standard.policy.baselines.min_effect)

    def _is_promising(self, look: Look, step: int) -> bool:
        # One scenario's fall is pursued in that scenario alone.
        broad = len(look.drops) == 1 or look.total_drop - max(look.drops) > EPSILON
        large = look.total_drop >= SMALLEST_DROP * len(look.drops)
        return broad and large and look.z >= (*self._go_on_above, inf)[step]

    def _blame(self, ruling: SuiteRuling, look: Look, members: Sequence[Subject]) -> SuiteRuling:
        """Drifted, if the base has fallen from the stored baseline too and the head is no worse than it."""
        rounds, stored = ruling.rounds, [subject for subject in members if subject.stored]
        if wants := [Request(s, "base", rounds) for s in stored if len(s.base) < rounds and not s.base_spoiled]:
            return replace(ruling, wants=wants)
        today = {subject: _answers_today(subject, rounds) for subject in members}
        drift = self._look([(s, s.stored, today[s]) for s in stored], rounds, look.graded)
        change = self._look([(s, today[s], s.head) for s in members], rounds, look.graded)
        fell = drift.p_value <= _DRIFT_LEVEL and drift.total_drop >= look.total_drop / 2
        return replace(ruling, status=Status.DRIFTED) if fell and change.p_value > _BLAME_LEVEL else ruling


def _can_fall(subject: Subject) -> bool:
    """A scenario that never passed cannot, so later rounds leave it out."""
    return bool(subject.graded or subject.stored.passes or not subject.stored.size)


def _old(subject: Subject, rounds: int) -> Samples:
    return subject.stored or NO_SAMPLES.joined(subject.base, rounds)


def _answers_today(subject: Subject, rounds: int) -> Samples:
    """The base's trials; where either side crashed, full marks, which excuse nothing."""
    if subject.base_spoiled or subject.head.crashed:
        return Samples(dict.fromkeys(subject.head.measures, (1.0,) * rounds))
    return NO_SAMPLES.joined(subject.base, rounds)
