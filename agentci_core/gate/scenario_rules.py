"""The ruling on one scenario."""

from dataclasses import replace
from enum import Enum, auto
from itertools import cycle, islice
from math import ceil
from typing import NamedTuple

from agentci_core.gate.comparison import FEWEST_TRIALS, Fall, falls, not_recovered, trials_wanted, unbroken
from agentci_core.gate.samples import NO_SAMPLES, Request, Samples, Subject, mean, unmatched
from agentci_core.gate.side_by_side import Cause, crash_alike, scenario_cause
from agentci_core.gate.thresholds import Standard
from agentci_core.model.scenario import PASS
from agentci_core.model.verdict import Status

_SHARPENED = 16  # trials to which a reference may grow, for a reliable scenario that looks broken
_RELIABLE = 0.8
_OTHER_JUDGE = "a fallback judge scored it lower than the baseline's judges did, and only they can say if it fell"
_NOTABLE_P = 0.85
_NEW_TRIALS = 10  # in which a new scenario must pass once
_CRASH_TRIALS = 4  # after the first round, which show that a new crash is no accident
_MARK = "If it is meant to fail for now, give it `known_failing: REASON`"
_BELOW_LEVEL = (
    "the default branch is below its accepted level here too. To accept that, run `agentci baseline record --accept "
    "REASON` on it, or comment `/agentci accept` on the pull request"
)


class BaseUse(Enum):
    """When the base commit may be run."""

    NEVER = auto()
    ON_DOUBT = auto()
    ALWAYS = auto()
    UNPROVEN = auto()
    """It may have used the head's code. Its passes still sharpen a comparison, and its failures excuse nothing."""


class Ruling(NamedTuple):
    status: Status
    """What stands if no more trials are run."""
    wants: Request | None = None
    reference: Samples = NO_SAMPLES
    fall: Fall | None = None
    remark: str = ""
    waived: bool = False
    """Whether it is no worse than someone accepted, so that it settles nothing and gets no more trials."""
    by_base: bool = False
    """Whether it is excused by the base's paired trials, and not by the reference."""


def rule(subject: Subject, standard: Standard, base: BaseUse, *, suite_drifted: bool = False) -> Ruling:
    head, standard = subject.head, standard.of(subject)
    if subject.base_spoiled or (base is BaseUse.UNPROVEN and subject.base.failures):
        base = BaseUse.NEVER
    ruling = _rule(subject, standard, base, suite_drifted)
    if head.crashes and ruling.reference and ruling.status in (Status.KNOWN_FAILING, Status.SUSPECT):
        ruling = ruling if ruling.wants or ruling.by_base else _new_crash(subject, ruling, standard, base)
    if ruling.wants and ruling.wants.side == "head" and head.ended:
        ruling = ruling._replace(wants=None)
    if head.cached and not (ruling.fall or head.failures):  # no suspect: it was repeated only with the whole suite
        return ruling
    may_be_a_bug = head.cached and not (head.called_model or ruling.status.fails)
    if may_be_a_bug and base is not BaseUse.NEVER and not (subject.base or subject.base.ended):
        return Ruling(Status.SUSPECT, Request(subject, "base", 1), ruling.reference)  # does it need its model today?
    if head.unscored and not ruling.status.fails:
        return ruling._replace(status=Status.UNSCORED, remark=head.unscored)
    if head.by_fallback and ruling.reference and not (ruling.status.fails or ruling.wants):
        before = ruling.reference.measures
        if any(standard.matters(mean(before[name]) - value) for name, value in head.by_fallback):
            return ruling._replace(status=Status.UNSCORED, fall=None, remark=_OTHER_JUDGE)
    return ruling


def _rule(subject: Subject, standard: Standard, base: BaseUse, suite_drifted: bool) -> Ruling:
    head, policy = subject.head, standard.policy
    reference, lacking, sharp_size = subject.stored, 0, 0
    if base is not BaseUse.NEVER:
        tests = standard.tests(subject.measures)
        wanted = max(tests.baseline_size, tests.provable_from)
        lacking, sharp_size = max(0, wanted - reference.size), max(_SHARPENED, 2 * wanted)
        reference = subject.stored.joined(subject.base, lacking)
        if subject.stored.size < sharp_size <= subject.stored.size + subject.base.size:
            reference = _with_base_trials(subject, reference)
        if subject.outdated and head.failures and not (subject.stored.passes or subject.base.failures or lacking):
            # It never passed then. If the base now always does, the base is the reference.
            reference, lacking, sharp_size = NO_SAMPLES.joined(subject.base, wanted), wanted, 0

    if subject.critical and head.failures and not subject.marked:
        return Ruling(Status.FAILED, reference=reference, remark="it is critical, so one failure blocks")
    if head.size < policy.num_runs:
        return Ruling(Status.UNSCORED, Request(subject, "head", policy.num_runs, repeat=False), reference)
    if subject.marked:
        status = Status.KNOWN_FAILING if head.failures else Status.PASSED
        return Ruling(status, remark=f"it is marked as known to fail: {subject.marked}")
    if subject.blocked_before is not None and head.size < (total := min(FEWEST_TRIALS, policy.max_runs)):
        return Ruling(Status.SUSPECT, Request(subject, "head", total), reference)
    if head.failures:
        has_excuse = lacking or (reference and not (subject.blocks_only and base is BaseUse.NEVER))
        inexcusable = policy.fail_on == "absolute" or not has_excuse
        if inexcusable and (ruling := _without_excuse(subject, reference, standard)):
            return ruling
        if ruling := _asked_for(subject, standard, base):
            return ruling
    if lacking > subject.base.size and (total := _reference_wanted(subject, reference, lacking, standard, base)):
        return Ruling(Status.SUSPECT, Request(subject, "base", total), reference)
    if not reference.size:
        return Ruling(Status.PASSED)
    if head.failed_on_fallback and reference.passes:
        return Ruling(Status.UNSCORED, None, reference, remark=_OTHER_JUDGE)
    found = falls(subject, reference, standard) if head.failures or subject.graded else []
    if not found:
        return Ruling(_no_worse(subject, reference, standard), reference=reference)
    proof = _proof(subject, reference, found, standard)
    if proof and proof.wants:
        return proof
    # Without a baseline, the base is the reference already. It still has to be tried beside the head.
    ask_base = (proof or (suite_drifted and subject.stored)) and base is not BaseUse.NEVER
    if ask_base and (ruling := _beside_the_base(subject, reference, found, standard, base, proved=bool(proof))):
        return ruling
    if proof:
        return proof
    if total := trials_wanted(found, standard):
        return Ruling(Status.SUSPECT, Request(subject, "head", total), reference, found[0])
    if reference.size < sharp_size and (wants := _sharpening_wanted(subject, found, sharp_size, standard)):
        return Ruling(Status.SUSPECT, wants, reference, found[0])
    return _unproved(subject, reference, found, standard)


def _proof(subject: Subject, reference: Samples, found: list[Fall], standard: Standard) -> Ruling | None:
    """`regressed` if a fall is proved, or blocked before and is still there. The latter may first want more trials."""
    if found[0].p_value <= standard.scenario_level:
        return Ruling(Status.REGRESSED, None, reference, found[0], _BELOW_LEVEL if subject.below_level else "")
    if subject.head.size < (most := standard.policy.max_runs):
        fall = not_recovered(subject, found, standard, share=0.25)
        return fall and Ruling(Status.SUSPECT, Request(subject, "head", most), reference, fall)
    fall = not_recovered(subject, found, standard, share=0.5)
    return fall and Ruling(Status.REGRESSED, None, reference, fall, "it blocked before, and has not recovered")


def _beside_the_base(
    subject: Subject, reference: Samples, found: list[Fall], standard: Standard, base: BaseUse, *, proved: bool
) -> Ruling | None:
    """Tries the head beside the base before the change is blamed. None if that does not clear it."""
    cause = scenario_cause(subject, found, standard)
    if isinstance(cause, Request):
        return Ruling(Status.REGRESSED if proved else Status.SUSPECT, cause, reference)
    if cause is Cause.DRIFT and base is not BaseUse.UNPROVEN:
        drifted = subject.stored and not subject.below_level
        return Ruling(Status.DRIFTED if drifted else Status.KNOWN_FAILING, None, reference, found[0], by_base=True)
    if cause is Cause.BAD_SPELL:
        return Ruling(Status.SUSPECT, None, reference, found[0], "later it did as well as the base commit beside it")
    return None


def _asked_for(subject: Subject, standard: Standard, base: BaseUse) -> Ruling | None:
    """Holds a failing scenario that the change adds or edits to a standard of its own. None if it meets that.

    The base commit was never meant to pass it, so the base's failure is no excuse.
    """
    head, most = subject.head, standard.policy.max_runs
    if earlier := subject.earlier:
        found = falls(replace(subject, measures={}), earlier, standard)
        if found and (proof := _proof(subject, earlier, found, standard)):
            return proof._replace(remark=f"those were trials of its version before the edit. {_MARK}")
        total = trials_wanted(found, standard)
        return Ruling(Status.SUSPECT, Request(subject, "head", total), earlier, found[0]) if total else None
    if not subject.new or base is BaseUse.NEVER:
        return None
    trials = max(min(_NEW_TRIALS, most), standard.policy.num_runs) if subject.blocked_before is None else most
    if head.passes >= (1 if subject.blocked_before is None else ceil(most / 4)):
        return None
    if head.size < trials:
        return Ruling(Status.SUSPECT, Request(subject, "head", min(2 * head.size, trials)))
    return Ruling(Status.FAILED, remark=f"this change asks for it, so the base commit cannot excuse it. {_MARK}")


def _without_excuse(subject: Subject, reference: Samples, standard: Standard) -> Ruling | None:
    """Rules on a failure that neither a baseline nor the base commit may excuse. None if the scenario passes."""
    if standard.policy.fail_on == "absolute":
        return _must_pass(subject, reference, standard, "`fail_on` is absolute")
    if subject.adopted and not subject.head.crashed:
        return Ruling(
            Status.KNOWN_FAILING, remark="this change adds the suite, and the base commit could not be compared"
        )
    if subject.missing_baseline and not subject.adopted:
        return Ruling(
            Status.UNSCORED, remark=f"a trial failed, and nothing can say if that is new. {subject.missing_baseline}"
        )
    if subject.blocks_only:
        why = f"the baseline cannot excuse it, since {subject.blocks_only}. Record a new one on the default branch"
        return _must_pass(subject, reference, standard, why)
    return _must_pass(subject, reference, standard, "no comparable baseline excuses it")


def _must_pass(subject: Subject, reference: Samples, standard: Standard, remark: str) -> Ruling | None:
    """The k-of-n rule. None if the scenario meets it."""
    head, policy = subject.head, standard.policy
    retested = 0 if subject.blocked_before is None else FEWEST_TRIALS
    trials = min(max(policy.must_pass.of, policy.num_runs, retested), policy.max_runs)
    needed = ceil(trials * policy.must_pass.runs / policy.must_pass.of)
    passes = int(sum(head.measures[PASS][:trials]))
    failures = min(head.size, trials) - passes
    if failures > trials - needed:
        return Ruling(Status.FAILED, reference=reference, remark=remark)
    if passes >= needed:
        return None
    decisive = min(needed - passes, trials - needed + 1 - failures)
    return Ruling(Status.UNSCORED, Request(subject, "head", head.size + decisive), reference)


def _new_crash(subject: Subject, ruling: Ruling, standard: Standard, base: BaseUse) -> Ruling:
    """Blocks a scenario that was failing already, if every trial now crashes in a way that the reference never did."""
    head, reference = subject.head, ruling.reference
    if unmatched(head.crashes, reference.crashes) < head.size:
        return ruling
    if head.size < (total := min(standard.policy.num_runs + _CRASH_TRIALS, standard.policy.max_runs)):
        return Ruling(Status.SUSPECT, Request(subject, "head", min(2 * head.size, total)), reference)
    if base in (BaseUse.ON_DOUBT, BaseUse.ALWAYS):
        today = subject.paired_base
        if not (today or today.ended):
            return Ruling(Status.REGRESSED, Request(subject, "both", 2), reference)
        if today.crashes and crash_alike(head, today):
            return Ruling(Status.KNOWN_FAILING, None, reference, remark="the base commit crashes alike", by_base=True)
    if reference.crashed and not reference.crashes:
        why = "it crashes, and the baseline is too old to say if that is the same crash. Run `agentci baseline record`"
        return Ruling(Status.UNSCORED, reference=reference, remark=f"{why} on the default branch")
    return Ruling(Status.REGRESSED, reference=reference, remark="it now crashes in a way that it did not before")


def _reference_wanted(subject: Subject, reference: Samples, lacking: int, standard: Standard, base: BaseUse) -> int:
    """How many base trials should stand in for a missing or thin baseline, or 0 for no more."""
    head, done = subject.head, subject.base.size
    if not reference:
        could_have_fallen = head.failures or any(standard.matters(1 - mean(head.measures[n])) for n in subject.graded)
        return min(standard.policy.num_runs, lacking) if could_have_fallen or base is BaseUse.ALWAYS else 0
    if falls(subject, reference, standard):
        return lacking
    # One failure of the base may be a fluke, and must not excuse a broken head.
    return done + 1 if head.failures and reference.failures == 1 else 0


def _with_base_trials(subject: Subject, reference: Samples) -> Samples:
    """Every base trial joins the pass/fail measures. The test of a graded one needs its reference fixed."""
    grown = subject.stored.joined(subject.base)
    return replace(grown, measures={**grown.measures, **{name: reference.measures[name] for name in subject.graded}})


def _sharpening_wanted(subject: Subject, found: list[Fall], size: int, standard: Standard) -> Request | None:
    """Five baseline trials cannot prove 5 in 5 against 6 in 30. Fifteen can, if the base holds up."""
    hoped = []
    for fall in found:
        if not fall.measure.graded and mean(fall.before) >= _RELIABLE:
            before = tuple(islice(cycle(fall.before), size))
            hoped.append(Fall(fall.measure, before, fall.now, standard.p_value(fall.measure, before, fall.now)))
    if any(fall.p_value <= standard.scenario_level for fall in hoped):
        return Request(subject, "base", size - len(subject.stored))
    total = trials_wanted(hoped, standard)
    return Request(subject, "head", total) if total else None


def _unproved(subject: Subject, reference: Samples, found: list[Fall], standard: Standard) -> Ruling:
    must_pass = standard.policy.must_pass
    for fall in found:
        if standard.matters(fall.gap()):
            return Ruling(Status.UNSCORED, None, reference, fall, _too_thin(subject, reference, standard))
    for fall in found:
        newly_failing = min(fall.before) == 1 and mean(fall.now) < must_pass.runs / must_pass.of
        if fall.p_value <= _NOTABLE_P or unbroken(fall, standard) or (newly_failing and not fall.measure.graded):
            return Ruling(Status.SUSPECT, None, reference, fall)
    return Ruling(_no_worse(subject, reference, standard), None, reference, found[0])


def _too_thin(subject: Subject, reference: Samples, standard: Standard) -> str:
    needed = standard.tests(subject.measures).provable_from
    if reference.size >= needed:
        return "too few trials to tell. Raise `max_runs`"
    return (
        f"the baseline is too thin to tell. Run `agentci baseline record` on the default branch, with "
        f"`baselines.min_samples` at least {needed}, or add `--against REF`"
    )


def _no_worse(subject: Subject, reference: Samples, standard: Standard) -> Status:
    head = subject.head
    if head.failures:
        excused = reference.failures and not (subject.blocks_only and subject.stored.failures)
        return Status.KNOWN_FAILING if excused else Status.PASSED
    gains = (min(head.measures[name]) - max(reference.measures[name]) for name in subject.graded)
    if not reference.passes or (not head.stand_in and any(map(standard.matters, gains))):
        return Status.IMPROVED
    return Status.PASSED
