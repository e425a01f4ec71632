"""Plans one scheduled run: is there drift, and has that which stands gone?"""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from math import sqrt
from statistics import pstdev

from agentci_core.drift import suite_test
from agentci_core.drift.reference import Memory, raised, reference_size
from agentci_core.drift.suite_test import Outcome, Sides
from agentci_core.gate.planner import MOST_CONFIRMED
from agentci_core.gate.samples import Request, Samples, Subject, mean
from agentci_core.gate.scenario_rules import BaseUse, Ruling, rule
from agentci_core.gate.thresholds import Standard
from agentci_core.model.drift import Moment, ScenarioDrift
from agentci_core.model.scenario import ANSWERED
from agentci_core.model.verdict import Status

_RECOVERY_TRIALS = 15
_WHILE_DRIFTED = 3
_LATELY = 3
_DOUBT_LEVEL = 0.02


class Watching:
    """Once it wants no more trials, its public fields say what the run found."""

    def __init__(self, subjects: Sequence[Subject], memory: Memory, standard: Standard, now: Moment) -> None:
        """`subjects` come with the baseline's trials, and `memory` is aligned with them."""
        self.memory = raised(memory, subjects, standard, now)
        self.subjects = [replace(s, stored=self.memory.tracks[s.scenario_id].reference) for s in subjects]
        self.standard, self.now = standard, now
        alarm = self.memory.history.alarm
        self._suite_drift = alarm.suite if alarm else None
        self._drifts = alarm.scenarios if alarm else {}
        policy = standard.policy
        self._lenient = standard
        if policy.fail_on == "absolute":
            lenient = policy.model_copy(update={"fail_on": "regression"})
            self._lenient = Standard(lenient, standard.scenario_level, standard.suite_level)
        self._mended = {
            own: given.stored
            for own, given in zip(self.subjects, subjects, strict=True)
            if own.stored.failures and given.stored.size and not given.stored.failures
            if not self.memory.tracks[own.scenario_id].accepted
        }
        """Flawless baselines of flaky references. They are no proof of a rise, but they can prove a break."""
        self._ruled: dict[Subject, tuple[Samples, Ruling]] = {}
        self._tested: dict[tuple[Subject, ...], Outcome] = {}

        self.rulings: dict[Subject, Ruling] = {}
        self.members: list[Subject] = []
        """Those that the suite's test covers."""
        self.outcome = Outcome([], policy.num_runs)
        self.recovered: set[Subject] = set()
        self.suite_recovered = False
        self.planned = dict.fromkeys(self.subjects, policy.num_runs)
        """How many of each one's trials were asked for whatever they gave."""
        self.growing: list[Subject] = []
        """Those whose planned trials join the reference."""

    @property
    def complete(self) -> bool:
        """Whether every trial has the panel's score. No other run may show a recovery, or be remembered."""
        return not any(subject.head.unscored or subject.head.stand_in for subject in self.subjects)

    @property
    def named(self) -> list[Subject]:
        """The scenarios whose drift this run has proved."""
        return [subject for subject, ruling in self.rulings.items() if ruling.status is Status.REGRESSED]

    def next_trials(self) -> list[Request]:
        self.recovered, self.suite_recovered, self.growing = set(), False, []
        standing = {s: drift for s in self.subjects if (drift := self._drifts.get(s.scenario_id)) and not drift.lost}
        self.rulings = {subject: self._rule(subject) for subject in self.subjects if subject not in standing}
        runs = self.standard.policy.num_runs
        if wants := [Request(s, "head", runs, repeat=False) for s in self.subjects if not (s.head or s.head.ended)]:
            return wants

        wants = self._recovering(standing) if self.complete else []
        self.members = [
            subject
            for subject, ruling in self.rulings.items()
            if subject.stored.size and ruling.status is not Status.REGRESSED
            if not (subject.head.unscored or subject.head.stand_in)
        ]
        broad = self._test_suite()
        # Single scenarios go first: they are cheap, and they may be all that is wrong with the suite.
        return wants + self._suspects() or broad or self._grow()

    def _rule(self, subject: Subject) -> Ruling:
        if (known := self._ruled.get(subject)) and known[0] is subject.head:
            return known[1]
        # `critical` and `absolute` fail a run at once, but only more trials can say whether that is drift.
        strict = subject.critical or self._lenient is not self.standard
        ruling = rule(replace(subject, critical=False) if strict else subject, self._lenient, BaseUse.NEVER)
        if ruling.status is not Status.REGRESSED and subject in self._mended and not subject.head.passes:
            other = rule(replace(subject, critical=False, stored=self._mended[subject]), self._lenient, BaseUse.NEVER)
            ruling = other if other.status is Status.REGRESSED else ruling._replace(wants=ruling.wants or other.wants)
        if ruling.status is Status.UNSCORED and ruling.fall and self._is_thin(subject):
            ruling = ruling._replace(status=Status.SUSPECT, remark="")
        if strict and ruling.status is not Status.REGRESSED:
            other = rule(subject, self.standard, BaseUse.NEVER)
            ruling = other._replace(wants=other.wants or ruling.wants)
        if ruling.wants:  # the loop knows this subject, and not its copies
            ruling = ruling._replace(wants=ruling.wants._replace(subject=subject))
        self._ruled[subject] = subject.head, ruling
        return ruling

    def _is_thin(self, subject: Subject) -> bool:
        """It has no reference yet, or only the few trials on which its level was accepted."""
        track = self.memory.tracks[subject.scenario_id]
        return not subject.stored.size or (track.accepted and subject.stored.size < self._step)

    @property
    def _step(self) -> int:
        return max(self.standard.policy.num_runs, self.standard.policy.baselines.min_samples)

    def _recovering(self, standing: dict[Subject, ScenarioDrift]) -> list[Request]:
        wants, total = [], max(min(_RECOVERY_TRIALS, self.standard.policy.max_runs), self.standard.policy.num_runs)
        for subject, drift in standing.items():
            before, now = subject.stored.measures[drift.measure], subject.head.measures[drift.measure]
            noise = pstdev(before) * sqrt(1 / len(before) + 1 / total)
            allowed = min(drift.size / 2, max(self.standard.policy.baselines.min_effect, noise))
            drop = mean(before) - mean(now)
            if len(now) < total and drop <= drift.size / 2:
                wants.append(Request(subject, "head", min(2 * len(now), total)))
            elif len(now) >= total and drop <= allowed:
                self.recovered.add(subject)
        return wants

    def _test_suite(self) -> list[Request]:
        tracks = self.memory.tracks
        if drift := self._suite_drift:
            as_then = [s for s in self.members if tracks[s.scenario_id].since <= drift.number]
            wants, self.suite_recovered = suite_test.seek_recovery(
                drift, as_then if self.complete else [], self.standard
            )
            if not self.suite_recovered:
                self.outcome = Outcome([], self.standard.policy.num_runs)
                return wants
        key = tuple(self.members)
        known = self._tested.get(key)  # a scenario's first trials never change
        if known is None or (known.wants and all(each.subject.head.size >= each.total for each in known.wants)):
            recent = {s: Samples() if drift else tracks[s.scenario_id].recent for s in self.members}
            known = self._tested[key] = suite_test.seek_fall(recent, self.standard)
        self.outcome = known
        return [each for each in known.wants if each.subject.head.size < each.total]

    def _suspects(self) -> list[Request]:
        wants = {subject: ruling.wants for subject, ruling in self.rulings.items() if ruling.wants}
        still_down = self._suite_drift is not None and not self.suite_recovered
        if not (still_down or self.outcome.proof or len(self.named) >= MOST_CONFIRMED):
            return list(wants.values())
        # The verdict is settled, so only the worst are worth naming.
        compared = [subject for subject in self.rulings if subject.stored.size and subject.head.size]
        worst = set(nlargest(_WHILE_DRIFTED if still_down else MOST_CONFIRMED, compared, key=self._drop_of_late))
        return [each for s, each in wants.items() if s in worst or s.critical or not s.stored.size]

    def _drop_of_late(self, subject: Subject) -> float:
        recent = self.memory.tracks[subject.scenario_id].recent
        late = suite_test.with_window(subject, recent, _LATELY, self.standard.policy.num_runs).now
        return max(mean(column) - mean(late.measures[name]) for name, column in subject.stored.measures.items())

    def _grow(self) -> list[Request]:
        """A few trials a run, so that no one run is dear, and none that look worse: they would hide a drift."""
        if not (self.complete and any(any(s.head.measures[ANSWERED]) for s in self.subjects)):
            return []
        wanted = {s: reference_size(s, len(self.subjects), self.standard) - s.stored.size for s in self.rulings}
        thin = [s for s, ruling in self.rulings.items() if self._is_thin(s) and ruling.status is not Status.REGRESSED]
        calm = not (self._suite_drift or self.outcome.doubtful)
        unsuspected = (s for s in self.members if calm and not _is_doubted(self.rulings[s]))
        short = [s for s in unsuspected if wanted[s] > 0 and not self._is_thin(s)]
        for subject in thin + short:
            self.planned[subject] = max(self.standard.policy.num_runs, min(self._step, wanted[subject]))
        if wants := [Request(s, "head", total, False) for s, total in self.planned.items() if s.head.size < total]:
            return wants
        sides = [Sides(s, s.stored, s.head.first(self.planned[s])) for s in short]
        self.growing = thin + ([] if suite_test.looks_worse(sides, self.standard) else short)
        return []


def _is_doubted(ruling: Ruling) -> bool:
    """Not every suspect: most are lucky references, which only more trials can put right."""
    return ruling.fall is not None and ruling.fall.p_value <= _DOUBT_LEVEL
