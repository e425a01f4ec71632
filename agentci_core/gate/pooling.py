"""Plans a run on the default branch: which trials to run, and which of them join each scenario's pool."""

from collections.abc import Iterable, Mapping

from agentci_core.gate.acceptances import MergedAcceptances
from agentci_core.gate.accepted_level import BELOW, LevelCheck, Outcome, Rounds, Standing, ask, clearly_below
from agentci_core.gate.comparison import falls
from agentci_core.gate.samples import Request, Subject, mean
from agentci_core.gate.scenario_finding import scenario_finding
from agentci_core.gate.scenario_rules import Ruling
from agentci_core.gate.suite_finding import suite_finding
from agentci_core.gate.suite_rules import SuiteRuling
from agentci_core.gate.thresholds import Standard
from agentci_core.model.config import Limits, Policy
from agentci_core.model.trial import Trial
from agentci_core.model.verdict import Finding, Status, SuiteFinding

_RESTARTS = frozenset({Outcome.GAINED, Outcome.ACCEPTED, Outcome.RECOVERED, Outcome.FELL})
_ADDS = frozenset({Outcome.STEADY, Outcome.NEW})
_REMARKS = {
    Outcome.FELL: "confirmed beside the accepted level's commit",
    Outcome.FELL_FROM_STORED: "compared with the accepted level's stored trials",
    Outcome.STILL_BELOW: "it is still below the accepted level",
}


class Pooling:
    """Unlike the gate, it goes through its steps once, so call `next_trials` once for each round."""

    def __init__(
        self,
        standings: Mapping[Subject, Standing],
        policy: Policy,
        *,
        accept_all: bool = False,
        carried: MergedAcceptances | None = None,
    ) -> None:
        """Each subject's `stored` are the level's trials. With `accept_all`, the new trials become the level."""
        self.subjects, self._standings, self._accept_all = list(standings), standings, accept_all
        only_falls = policy.model_copy(update={"limits": Limits(), "fail_on": "regression"})
        self.standard = Standard.for_suite(only_falls, len(standings))
        self.check = LevelCheck(standings, self.standard, carried)
        self.joining: dict[Subject, range] = {}
        """The positions of the trials that join the pool. Trials asked for because of their results never do."""
        for subject, standing in standings.items():
            afresh = accept_all or standing.below or (carried and carried.concerns(subject.scenario_id))
            lacking = self.pool_size(subject) - (0 if afresh else standing.kept)
            self.joining[subject] = range(max(subject.num_runs or policy.num_runs, lacking))
        self._rounds = self._plan()

    def next_trials(self) -> list[Request]:
        return next(self._rounds, [])

    def pool_size(self, subject: Subject) -> int:
        standard = self.standard.of(subject)
        return max(standard.policy.num_runs, standard.tests(subject.measures).baseline_size)

    def is_edited(self, subject: Subject) -> bool:
        return self._standings[subject].edited

    def outcome(self, subject: Subject) -> Outcome:
        return self.check.outcomes.get(subject, Outcome.STEADY)

    def kept(self, subject: Subject) -> int | None:
        """How many of the pool's trials stay beside those that join. None if the pool stays as it is."""
        outcome = self.outcome(subject)
        return self._standings[subject].kept if outcome in _ADDS else 0 if outcome in _RESTARTS else None

    def findings(self, planned: Iterable[Trial]) -> tuple[list[Finding], SuiteFinding]:
        rulings = {subject: self._ruling(subject) for subject in self.subjects}
        whole = self.check.suite
        if whole.status is Status.PASSED:
            whole = SuiteRuling(Status.PASSED, min(span.stop for span in self.joining.values()), self.subjects)
        overall = suite_finding(rulings, whole, self.standard, planned)
        return [scenario_finding(subject, ruling) for subject, ruling in rulings.items()], overall

    def _plan(self) -> Rounds:
        outcomes = self.check.outcomes
        yield from ask(self._filling)
        outcomes |= {subject: Outcome.NEW for subject in self.subjects if subject.marked or not subject.stored}
        with_level = [subject for subject in self.subjects if subject not in outcomes]
        if self._accept_all:
            outcomes |= dict.fromkeys(with_level, Outcome.ACCEPTED)
        else:
            yield from self.check.rounds(with_level)
            self.check.carry_excuses()
            self._replace_chosen_trials(with_level)
            yield from ask(self._filling)
        for subject in self.subjects:
            self._settle(subject)

    def _filling(self) -> list[Request]:
        return [
            Request(subject, "head", span.stop, repeat=False)
            for subject, span in self.joining.items()
            if subject.head.size < span.stop and not subject.head.unscored
        ]

    def _replace_chosen_trials(self, subjects: Iterable[Subject]) -> None:
        """Plans new trials for the pools whose first ones were singled out for being extreme."""
        for subject in subjects:
            outcome, done = self.outcome(subject), subject.head.size
            if outcome in (Outcome.FELL, Outcome.GAINED):
                self.joining[subject] = range(done, done + self.pool_size(subject))
            elif outcome is Outcome.STEADY and subject.head.failures and (subject.paired_head or self.check.bad_start):
                self.joining[subject] = range(done, done + len(self.joining[subject]))

    def _settle(self, subject: Subject) -> None:
        """Takes back an outcome for which the last trials are missing, or which they contradict."""
        head, span, outcome = subject.head, self.joining[subject], self.outcome(subject)
        # A cached repeat spoils nothing in a scenario that was repeated only with the whole suite.
        if head.size < span.stop or (head.unscored and not (head.cached and not head.failures)):
            unproved = Outcome.FELL_FROM_STORED if outcome is Outcome.FELL else outcome
            self.check.outcomes[subject] = unproved if outcome in BELOW else Outcome.UNSCORED
        elif outcome is Outcome.GAINED and clearly_below(head.after(span.start), subject.stored, self.standard):
            self.check.outcomes[subject] = Outcome.SUSPECT

    def _ruling(self, subject: Subject) -> Ruling:
        head, level, outcome = subject.head, subject.stored, self.outcome(subject)
        if outcome is Outcome.UNSCORED:
            return Ruling(Status.UNSCORED, reference=level, remark=head.unscored or "")
        as_it_is = Ruling(Status.KNOWN_FAILING if head.failures else Status.PASSED, reference=level)
        if outcome in _ADDS or outcome in (Outcome.RECOVERED, Outcome.HELD):
            return as_it_is
        if outcome is Outcome.DRIFTED:
            return self.check.rulings[subject]._replace(status=Status.DRIFTED)
        if outcome is Outcome.GAINED:
            rose = mean(head.scores) > mean(level.scores)  # in a gain of the whole suite, not every scenario does
            return as_it_is._replace(status=Status.IMPROVED) if rose else as_it_is
        fall = next(iter(falls(subject, level, self.standard.of(subject))), None)
        if outcome is Outcome.ACCEPTED:
            return Ruling(Status.ACCEPTED, None, level, fall) if fall else as_it_is
        if outcome is Outcome.SUSPECT:
            return Ruling(Status.SUSPECT, None, level, fall)
        if self.is_below_with_suite(subject) and not clearly_below(head, level, self.standard):
            return Ruling(Status.SUSPECT, None, level, fall) if fall else as_it_is
        return Ruling(Status.REGRESSED, None, level, fall, _REMARKS[outcome])

    def is_below_with_suite(self, subject: Subject) -> bool:
        """Whether it is below the level as part of a fall of the whole suite, new or old."""
        remains = self.outcome(subject) is Outcome.STILL_BELOW and self._standings[subject].with_suite
        return remains or subject in self.check.fell_together
