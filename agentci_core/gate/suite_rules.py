"""The ruling on the suite as a whole: a group-sequential test that stops as soon as nothing looks wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from agentci_core.gate.evidence import EPSILON
from agentci_core.gate.samples import Request, Samples, Subject
from agentci_core.gate.side_by_side import Cause, suite_cause
from agentci_core.gate.suite_test import Look, look_at
from agentci_core.gate.thresholds import Standard
from agentci_core.model.scenario import PASS
from agentci_core.model.verdict import Status

# The z that each look must show for the next round to be worth paying for. Giving up early can only miss a fall.
GO_ON_ABOVE = (0.9, 1.25, 1.5, 1.7, 1.85, 1.95, 2.0, 2.05, 2.1, 2.15, 2.2)
SMALLEST_DROP = 0.02  # of the mean: a few flaky scenarios in a thousand are no reason to run them all again
_EARLY_SHARE = 0.015  # of the level, for each look but the last (Haybittle and Peto)
_GRADED_SHARE = 0.35
_RETEST_LEVEL = 0.02
_CLOSING_ROUNDS = (1, 2, 3)
_RECOVERY_LEVEL = 0.001


@dataclass(frozen=True)
class SuiteRuling:
    status: Status
    """What stands if no more trials are run."""
    rounds: int = 0
    """How many trials of each scenario the last look used, counting `num_runs` for the first round."""
    members: Sequence[Subject] = ()
    look: Look | None = None
    wants: list[Request] = field(default_factory=list)
    urgent: bool = False
    """Whether its trials come before those of single scenarios, since the first round shows a clear fall."""


def look_sizes(standard: Standard, looks: int = len(GO_ON_ABOVE) + 1) -> range:
    """How many trials of each scenario count as proof at each look. A first round that is set aside is a look too."""
    first, aside = standard.policy.num_runs, standard.set_aside
    return range(first, min(first + looks - 1 - bool(aside), standard.policy.max_runs - aside) + 1)


def look_level(standard: Standard, sizes: range, size: int, *, graded: bool, any_graded: bool) -> float:
    of_kind = _GRADED_SHARE if graded else 1 - _GRADED_SHARE if any_graded else 1
    of_look = _EARLY_SHARE if size < sizes[-1] else 1 - _EARLY_SHARE * (len(sizes) - 1)
    return standard.suite_level * of_kind * of_look


class SuiteTest:
    def __init__(
        self, standard: Standard, go_on_above: Sequence[float] = GO_ON_ABOVE, *, fell_before: bool = False
    ) -> None:
        """With `fell_before`, the suite blocked this pull request already, and the test does not give up early."""
        self._standard, self._go_on_above, self._fell_before = standard, go_on_above, fell_before
        self._sizes = look_sizes(standard, len(go_on_above) + 1)
        self._looks: dict[tuple[int, bool, bool, tuple[Subject, ...]], list[Look]] = {}

    def assess(self, subjects: Sequence[Subject], *, base: bool, base_excuses: bool = True) -> SuiteRuling:
        """`subjects` have their first trials, all scored. With `base`, the base commit may be run."""
        trusted, aside = base and base_excuses, self._standard.set_aside
        stored = {subject: _stored(subject, trusted) for subject in subjects}
        compared = [subject for subject in subjects if stored[subject].size or (trusted and not subject.base_spoiled)]
        members = [subject for subject in compared if _can_fall(subject, stored[subject])]
        gained = sum(self._first_rate(s) for s in compared if s.head.passes and not _can_fall(s, stored[s]))
        any_graded = any(subject.graded for subject in members)
        ruling = SuiteRuling(Status.PASSED)
        for step, size in enumerate([*([0] if aside else []), *self._sizes] if members else ()):
            rounds = aside + size
            base_wants = [Request(s, "base", rounds) for s in members if not stored[s].size and s.base.size < rounds]
            wants = [Request(s, "head", total) for s in members if s.head.size < (total := self._total(s, size))]
            if wants or (base_wants and step):
                return replace(ruling, wants=wants + base_wants)
            references = {s: stored[s] or s.base.first(rounds) for s in members if stored[s] or s.base.size >= rounds}
            looks = self._looks_at(references, size, trusted, later=False)
            # The test weighs scenarios unequally, so the plain total must have fallen too.
            worse = [look for look in looks if self._standard.matters(look.total_drop - (0 if look.graded else gained))]
            ruling = SuiteRuling(Status.PASSED, rounds, members, max(worse or looks[:1], key=lambda look: look.z))
            clear = [look for look in worse if self._is_proof(look, size or self._sizes[0], any_graded)]
            promising = bool(clear) or any(self._is_promising(look, step) for look in worse)
            if base_wants:  # so far the base has run only where the head looked bad, which is no fair sample
                return replace(ruling, wants=base_wants if promising else [])
            if size and worse:
                later = [self._looks_at(references, size, trusted, later=True)[look.graded] for look in worse]
                if proof := next((look for look in later if self._is_proof(look, size, any_graded)), None):
                    ruling = replace(ruling, status=Status.REGRESSED, look=proof)
                    return self._blame(ruling, proof, references, trusted) if base else ruling
                if aside and size >= 3 and max(look.z for look in later) <= 0:  # only the first round was bad
                    break
            if not (promising or (self._fell_before and size < 3)):
                break
            ruling = replace(ruling, urgent=bool(clear) and not size)
        return ruling

    def rule_out_transient(self, ruling: SuiteRuling) -> SuiteRuling:
        """Asks for up to three more rounds before a fall blocks with no base beside it and no scenario to blame.

        A bad spell can outlast the first round. If these trials are clearly better than those that proved the fall,
        it has passed.
        """
        assert ruling.look
        standard, size = self._standard, ruling.rounds - self._standard.set_aside
        for extra in _CLOSING_ROUNDS if standard.set_aside else ():
            if ruling.rounds + extra > standard.policy.max_runs:
                break
            totals = {subject: self._total(subject, size + extra) for subject in ruling.members}
            if wants := [Request(s, "head", total) for s, total in totals.items() if s.head.size < total]:
                return replace(ruling, wants=wants)
            later = {s: s.head.first(total).after(standard.of(s).set_aside) for s, total in totals.items()}
            sides = [(subject, trials.after(size), trials.first(size)) for subject, trials in later.items()]
            recovery = look_at(sides, standard, graded=ruling.look.graded)
            if recovery.p_value <= _RECOVERY_LEVEL and recovery.total_drop >= 0.75 * ruling.look.total_drop:
                return replace(ruling, status=Status.PASSED)
            if recovery.total_drop < 0.75 * ruling.look.total_drop:
                break
        return ruling

    def _first_rate(self, subject: Subject) -> float:
        planned = self._standard.of(subject).policy.num_runs
        return sum(subject.head.measures[PASS][:planned]) / planned

    def _total(self, subject: Subject, size: int) -> int:
        """How many trials the scenario needs in all, for a look that counts `size` of them."""
        own = self._standard.of(subject)
        return own.set_aside + size if own.set_aside else own.policy.num_runs + size - self._sizes[0]

    def _looks_at(self, references: Mapping[Subject, Samples], size: int, trusted: bool, *, later: bool) -> list[Look]:
        """One look at passes and one at graded scores. With `later`, the first round is left out."""
        later = later and bool(self._standard.set_aside)
        key = (size, later, trusted, tuple(references))
        if key not in self._looks:  # a scenario's first trials never change
            sides = []
            for subject, reference in references.items():
                head = subject.head.first(self._total(subject, size))
                sides.append((subject, reference, head.after(self._standard.of(subject).set_aside) if later else head))
            self._looks[key] = [look_at(sides, self._standard, graded=kind, selected=True) for kind in (False, True)]
        return self._looks[key]

    def _is_proof(self, look: Look, size: int, any_graded: bool) -> bool:
        level = look_level(self._standard, self._sizes, size, graded=look.graded, any_graded=any_graded)
        if self._fell_before and size == self._sizes[-1]:
            level = max(level, _RETEST_LEVEL)
        return self._standard.matters(look.total_drop) and look.z > 0.5 and look.p_value <= level

    def _is_promising(self, look: Look, step: int) -> bool:
        # One scenario's fall is pursued in that scenario alone.
        broad = len(look.drops) == 1 or look.total_drop - max(look.drops) > EPSILON
        large = look.total_drop >= SMALLEST_DROP * len(look.drops)
        needed = 0.5 if self._fell_before else self._go_on_above[min(step, len(self._go_on_above) - 1)]
        return broad and large and look.z >= needed

    def _blame(
        self, ruling: SuiteRuling, fall: Look, references: Mapping[Subject, Samples], trusted: bool
    ) -> SuiteRuling:
        if not any(subject.stored for subject in references):  # the base was the reference, and ran beside the head
            return ruling
        cause = suite_cause(references, fall, self._standard)
        if isinstance(cause, list):
            return replace(ruling, wants=cause)
        if cause is Cause.BAD_SPELL:
            return replace(ruling, status=Status.PASSED)
        return replace(ruling, status=Status.DRIFTED) if cause is Cause.DRIFT and trusted else ruling


def _stored(subject: Subject, trusted_base: bool) -> Samples:
    """The stored trials that the suite is held to.

    After a fall that nobody accepted, that is the accepted level. With a base at hand, single scenarios are held to
    the level, and the suite only to where the default branch is now, so that the change is not blamed for the fall.
    """
    return (trusted_base and subject.since_fall) or subject.stored or subject.earlier


def _can_fall(subject: Subject, stored: Samples) -> bool:
    """A scenario that never passed cannot, so later rounds leave it out."""
    return bool((subject.graded and not subject.earlier) or stored.passes or not stored.size)
