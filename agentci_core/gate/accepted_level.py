"""Holds a recording to the accepted level: finds what fell, rose, recovered or was accepted.

A fall needs the proof that would block a pull request, with the level's commit in the place of the base.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from statistics import median

from agentci_core.gate.acceptances import MergedAcceptances
from agentci_core.gate.comparison import falls, trials_wanted
from agentci_core.gate.samples import NO_SAMPLES, Request, Samples, Subject
from agentci_core.gate.scenario_rules import BaseUse, Ruling, rule
from agentci_core.gate.side_by_side import Cause, scenario_cause
from agentci_core.gate.suite_rules import SuiteRuling, SuiteTest
from agentci_core.gate.suite_test import look_at
from agentci_core.gate.thresholds import Standard
from agentci_core.model.verdict import Status

Rounds = Iterator[list[Request]]

# A false gain only renews the level's trials, so a gain needs less proof than a fall.
_SCENARIO_GAIN_LEVEL = 0.02
_SUITE_GAIN_LEVEL = 0.05
_GAIN_GO_ON_ABOVE = (1.2, 1.5, 1.7, 1.8, 1.9, 2.0)
_CLEAR_TRIALS = 3
_MANY_SUSPECTS = 10
_RECOVERED_WITHIN = 0.25  # of a pass rate: one failure in five is no sign that a fall is still there
_RECOVERED_BELOW_Z = 1.645
_NOT_RUN = Samples(ended=True)


class Outcome(Enum):
    STEADY = auto()
    NEW = auto()
    """It has no level yet, or is marked as known to fail."""
    GAINED = auto()
    ACCEPTED = auto()
    RECOVERED = auto()
    FELL = auto()
    """The level's commit ran beside it, and does not share the fall."""
    FELL_FROM_STORED = auto()
    """It is proved worse than the level's stored trials, and that commit could not show why."""
    STILL_BELOW = auto()
    DRIFTED = auto()
    HELD = auto()
    """It took part in a drift of the whole suite."""
    SUSPECT = auto()
    """It looks clearly worse, without proof."""
    UNSCORED = auto()


BELOW = frozenset({Outcome.FELL, Outcome.FELL_FROM_STORED, Outcome.STILL_BELOW})
_UNEXPLAINED = frozenset(
    {Outcome.DRIFTED, Outcome.HELD, Outcome.SUSPECT, Outcome.FELL_FROM_STORED, Outcome.STILL_BELOW}
)


@dataclass(frozen=True, slots=True)
class Standing:
    """Where a scenario stood before this recording. The level's trials are its subject's `stored`."""

    kept: int = 0
    """How many of its pool's trials are recent enough to stay."""
    later: Samples = NO_SAMPLES
    """The pool's trials that are newer than the level's."""
    below: bool = False
    with_suite: bool = False
    """Whether it is below because the suite as a whole fell."""
    edited: bool = False
    """Whether the level's trials are of an earlier version. The level's commit was not meant to pass this one."""


def clearly_below(now: Samples, level: Samples, standard: Standard) -> bool:
    """Whether, in some measure, each of several trials is clearly worse than the level's typical one."""
    return now.size >= _CLEAR_TRIALS and any(
        standard.matters(median(level.measures[name]) - max(values)) for name, values in now.measures.items()
    )


def ask(wanted: Callable[[], list[Request]]) -> Rounds:
    """Yields rounds of requests until none is wanted."""
    while requests := wanted():
        yield requests


class LevelCheck:
    def __init__(
        self, standings: Mapping[Subject, Standing], standard: Standard, carried: MergedAcceptances | None
    ) -> None:
        """`carried` holds the acceptances of the pull requests that were merged since the last baseline."""
        self._standings, self._standard, self._carried = standings, standard, carried
        self._gain_standard = Standard(standard.policy, _SCENARIO_GAIN_LEVEL, _SUITE_GAIN_LEVEL, standard.set_aside)
        self.bases: dict[Subject, BaseUse] = {}
        """How each scenario's level commit may be used. One that is not here cannot be run."""
        self.outcomes: dict[Subject, Outcome] = {}
        """Those that are not here are steady."""
        self.rulings: dict[Subject, Ruling] = {}
        self.suite = SuiteRuling(Status.PASSED)
        self.fell_together: set[Subject] = set()
        """The scenarios that took part in a new fall of the whole suite."""
        self.bad_start = False
        """Whether the first round was clearly worse than the level."""

    def rounds(self, subjects: Sequence[Subject]) -> Rounds:
        """`subjects` have a level, and their planned trials."""
        if self._carried:
            yield from ask(lambda: self._carry_scenarios(subjects))
        suite_accepted = bool(self._carried and self._carried.covers_suite(_scored(subjects)))
        yield from self._check_recovery([s for s in self._open(subjects) if self._standings[s].below])
        members = [s for s in self._open(subjects) if not self._standings[s].below]

        first = SuiteTest(self._standard).assess(members, base=False)
        self.bad_start = first.urgent
        suspects = sum(bool(s.head.failures and s.stored.passes) for s in members) if first.urgent else 0
        # Where most of a large suite fails, one test of the whole is much cheaper than one of each scenario.
        suite_first = not suite_accepted and suspects > max(_MANY_SUSPECTS, len(members) / 2)
        if not suite_first:
            yield from self._check_scenarios(members)
        if suite_accepted:
            self._carry_suite(subjects)
            return
        rest = [subject for subject in members if self.outcomes.get(subject) not in (*BELOW, Outcome.DRIFTED)]
        ruling = yield from self._check_suite(rest if len(rest) > 1 else [])  # one alone has had its test
        if self.suite.status is Status.PASSED:  # else it has not recovered from an earlier fall
            self.suite = ruling
        if ruling.status is Status.DRIFTED:
            yield from self._check_scenarios(ruling.members, suite_drifted=True)
            self.outcomes |= {s: Outcome.HELD for s in ruling.members if s not in self.outcomes}
        elif ruling.status is Status.PASSED:
            yield from self._check_scenarios(members if suite_first else ())
            yield from self._check_suite_gain([s for s in self._open(members) if not self._standings[s].edited])

    def carry_excuses(self) -> None:
        """Lowers the level where an excuse was accepted, unless the level's commit does better today."""
        for subject, outcome in self.outcomes.items():
            if self._carried and outcome in _UNEXPLAINED and self._carried.covers_excuse(subject.scenario_id):
                self.outcomes[subject] = Outcome.ACCEPTED
        if self._carried and self.suite.status.fails and BELOW.isdisjoint(self.outcomes.values()):
            self.suite, self.fell_together = SuiteRuling(Status.PASSED), set()

    def _open(self, subjects: Sequence[Subject]) -> list[Subject]:
        return [subject for subject in _scored(subjects) if subject not in self.outcomes]

    def _carry_scenarios(self, subjects: Sequence[Subject]) -> list[Request]:
        assert self._carried
        wants = []
        for subject in self._open(subjects):
            covered = self._carried.covers(subject, self._standard)
            if isinstance(covered, Request):
                wants.append(covered)
            elif covered:
                self.outcomes[subject] = Outcome.ACCEPTED
        return wants

    def _carry_suite(self, subjects: Sequence[Subject]) -> None:
        """A scenario that fell by itself must have been in the report that was accepted."""
        assert self._carried
        for subject in _scored(subjects):
            by_itself = self.outcomes.get(subject) in (*BELOW, Outcome.SUSPECT, Outcome.DRIFTED)
            by_itself &= not self._standings[subject].with_suite
            if not by_itself or self._carried.covers(subject, self._standard, as_suspect=True) is True:
                self.outcomes[subject] = Outcome.ACCEPTED
        self.suite = SuiteRuling(Status.PASSED)

    def _check_recovery(self, below: Sequence[Subject]) -> Rounds:
        """These have a full pool of new trials, which must show that the fall is gone."""
        together = [subject for subject in below if self._standings[subject].with_suite]
        sides = [(subject, subject.stored, subject.head) for subject in together]
        looks = (look_at(sides, self._standard, graded=graded, selected=True) for graded in (False, True))
        look = next((x for x in looks if self._standard.matters(x.total_drop) and x.z >= _RECOVERED_BELOW_Z), None)
        if look:
            self.suite = SuiteRuling(Status.REGRESSED, min(s.head.size for s in together), together, look)
        else:  # the suite is back, but one of its scenarios may not be
            yield from self._check_scenarios([s for s in together if clearly_below(s.head, s.stored, self._standard)])
        for subject in _scored(below):
            if self.outcomes.get(subject) in (*BELOW, Outcome.DRIFTED):
                continue
            if self._standings[subject].with_suite:
                remains = bool(look)
            else:
                found = falls(subject, subject.stored, self._standard.of(subject))
                remains = any(fall.measure.graded or fall.size > _RECOVERED_WITHIN for fall in found)
            self.outcomes[subject] = Outcome.STILL_BELOW if remains else Outcome.RECOVERED

    def _check_scenarios(self, subjects: Sequence[Subject], *, suite_drifted: bool = False) -> Rounds:
        while True:
            wants = {s: want for s in _scored(subjects) if (want := self._check_scenario(s, suite_drifted))}
            if not wants:
                return
            yield list(wants.values())
            subjects = list(wants)

    def _check_scenario(self, subject: Subject, suite_drifted: bool) -> Request | None:
        """Sets the scenario's outcome, or asks for more trials."""
        if not subject.graded and not (subject.head.failures or subject.stored.failures):
            return None
        base, view = self.bases.get(subject, BaseUse.NEVER), replace(subject, stored=self._reference(subject))
        ruling = rule(view, self._standard, base, suite_drifted=suite_drifted)
        if ruling.wants:
            return ruling.wants
        self.rulings[subject] = ruling
        # Unscored with a fall means that the level is too thin for proof, though every trial is worse than all of it.
        if ruling.status is Status.REGRESSED or (ruling.status is Status.UNSCORED and ruling.fall):
            doubted = base is BaseUse.UNPROVEN and clearly_below(subject.paired_base, subject.stored, self._standard)
            self.outcomes[subject] = Outcome.FELL if _ran_beside(subject) and not doubted else Outcome.FELL_FROM_STORED
        elif ruling.by_base:
            self.outcomes[subject] = Outcome.DRIFTED
        elif clearly_below(subject.head.joined(subject.paired_head), subject.stored, self._standard):
            self.outcomes[subject] = Outcome.SUSPECT
        elif not (ruling.fall or suite_drifted or self._standings[subject].edited):
            return self._check_gain(subject, _mirrored(view), base)
        return None

    def _reference(self, subject: Subject) -> Samples:
        """Adds the later pushes' trials to the level's, unless they have sunk.

        Otherwise a flaky scenario that passed 5 of 5 by luck would be suspected, and repeated, on every push.
        """
        level, later = subject.stored, self._standings[subject].later
        return level if clearly_below(later, level, self._standard) else level.joined(later)

    def _check_gain(self, subject: Subject, mirror: Subject, base: BaseUse) -> Request | None:
        standard = self._gain_standard.of(subject)
        if not (found := falls(mirror, mirror.stored, standard)):
            return None
        if found[0].p_value > standard.scenario_level:
            return Request(subject, "head", total) if (total := trials_wanted(found, standard)) else None
        cause = Cause.CHANGE if base is BaseUse.NEVER else scenario_cause(mirror, found, standard)
        if isinstance(cause, Request):
            return cause
        # If the level's commit does as well today, the level's trials understate it, and are renewed all the same.
        if cause is not Cause.BAD_SPELL:
            self.outcomes[subject] = Outcome.GAINED
        return None

    def _check_suite(self, members: Sequence[Subject]) -> Generator[list[Request], None, SuiteRuling]:
        ruling = yield from self._test_suite(SuiteTest(self._standard), members, mirror=False)
        doubted = ruling.status is Status.DRIFTED and BaseUse.UNPROVEN in map(self.bases.get, ruling.members)
        if ruling.status is Status.REGRESSED or doubted:
            ruling, self.fell_together = replace(ruling, status=Status.REGRESSED), set(ruling.members)
            for subject in ruling.members:
                verified = _ran_beside(subject) and not doubted
                self.outcomes[subject] = Outcome.FELL if verified else Outcome.FELL_FROM_STORED
        return ruling

    def _check_suite_gain(self, members: Sequence[Subject]) -> Rounds:
        if sum(bool(subject.graded or subject.stored.failures) for subject in members) < 2:
            return
        ruling = yield from self._test_suite(SuiteTest(self._gain_standard, _GAIN_GO_ON_ABOVE), members, mirror=True)
        if ruling.status is not Status.PASSED:
            self.outcomes |= dict.fromkeys(ruling.members, Outcome.GAINED)

    def _test_suite(
        self, test: SuiteTest, members: Sequence[Subject], *, mirror: bool
    ) -> Generator[list[Request], None, SuiteRuling]:
        views = {subject: replace(subject) for subject in members}
        if mirror:
            for view in views.values():
                view.stored = view.stored.mirrored()
        while True:
            scored = _scored(members)
            for subject in scored:  # the test remembers its looks by subject, so each view is updated in place
                view, now = views[subject], _mirrored(subject) if mirror else subject
                view.head, view.paired_head = now.head, now.paired_head
                view.paired_base = now.paired_base if subject in self.bases else _NOT_RUN
            ruling = test.assess([views[subject] for subject in scored], base=bool(self.bases))
            if not ruling.wants:
                took_part = set(ruling.members)
                return replace(ruling, members=[subject for subject in scored if views[subject] in took_part])
            yield ruling.wants


def _scored(subjects: Sequence[Subject]) -> list[Subject]:
    return [subject for subject in subjects if not subject.head.unscored]


def _ran_beside(subject: Subject) -> bool:
    return bool(subject.paired_base) and not (subject.paired_base.unscored or subject.paired_head.unscored)


def _mirrored(subject: Subject) -> Subject:
    """Turns a rise into a fall, so that the same tests find it."""

    def mirror(samples: Samples) -> Samples:
        return samples if not samples else replace(samples.mirrored(), unscored=samples.unscored, ended=samples.ended)

    sides = ("stored", "head", "paired_head", "paired_base")
    stored, head, paired_head, paired_base = (mirror(getattr(subject, side)) for side in sides)
    return replace(subject, stored=stored, head=head, paired_head=paired_head, paired_base=paired_base)
