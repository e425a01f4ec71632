"""Assesses one scenario: gives its status so far, and the trials that could change it.

Start at `_assess_scores`, which applies the rules in order of precedence.
"""

from dataclasses import replace
from enum import Enum, auto
from math import ceil
from typing import NamedTuple

from agentci_core.gate.samples import NO_SAMPLES, Samples, ScenarioState, TrialRequest, mean, unmatched
from agentci_core.gate.scenario_comparison import (
    RETEST_TRIALS,
    MeasureDrop,
    consistently_worse,
    find_drops,
    in_deep_doubt,
    in_doubt,
    not_recovered,
    proved_with_pairs,
    trials_wanted,
)
from agentci_core.gate.side_by_side import DropCause, crash_alike, scenario_cause
from agentci_core.gate.thresholds import Thresholds
from agentci_core.model.config import Policy
from agentci_core.model.scenario import PASS
from agentci_core.model.verdict import Status

_BEFORE_PAIRS = 8
"""An unproved drop must last through this many trials of the head before the base commit is run for it."""
_RELIABLE = 0.8
"""The pass rate from which a scenario counts as reliable."""
_OTHER_JUDGE = "a fallback judge scored it lower than the baseline's judges did, so the scores cannot be compared"
_NOTABLE_P = 0.85
"""An unproved drop with a p-value up to this is reported as a suspect. The p-values are very conservative."""
_NEW_TRIALS = 10
"""A new scenario must pass once in this many trials."""
_CRASH_TRIALS = 4
"""This many repeats show that a new crash is no accident."""
_COLLAPSED = (
    "the baseline has too few trials to prove that. Add `--against REF`, or raise `baselines.min_samples` and record "
    "it again"
)
_AS_THE_BASE = "later it was not clearly worse than the base commit beside it"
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
    """The base may have used the head's code. Its passes still enlarge a reference, but its failures excuse nothing."""


class Assessment(NamedTuple):
    """The gate's current view of one scenario."""

    status: Status
    """The status that the scenario gets if no more trials are run."""
    wants: TrialRequest | None = None
    """The trials that could change the status, if any could."""
    reference: Samples = NO_SAMPLES
    """The trials that the head was compared with."""
    drop: MeasureDrop | None = None
    """The measure that dropped, if one did."""
    remark: str = ""
    """What the finding's reason says after its figures."""
    waived: bool = False
    """Whether it is no worse than someone accepted. It then gets no more trials, and does not settle the verdict."""
    by_base: bool = False
    """Whether it is excused by the base's paired trials, and not by the reference."""


def replay_settles(scenario: ScenarioState, policy: Policy) -> bool:
    """Says whether it is enough that the change does not touch the scenario.

    It is not if the pool's failures may not be excused. A replay never blocks, so live trials must then decide.
    """
    pool = scenario.pool
    if scenario.marked or not pool.failures:
        return True
    if policy.fail_on == "absolute" or scenario.blocks_only:
        return pool.passes * policy.must_pass.of >= pool.size * policy.must_pass.runs
    return bool(pool.passes) or not scenario.critical


def assess_scenario(
    scenario: ScenarioState, thresholds: Thresholds, base: BaseUse, *, suite_drifted: bool = False
) -> Assessment:
    """Assesses the scenario by its scores, then allows for new crashes, cached answers and unscored trials."""
    if scenario.replayed:
        failing = scenario.marked or (scenario.pool and not scenario.pool.passes)
        return Assessment(Status.KNOWN_FAILING if failing else Status.PASSED, reference=scenario.pool)
    head, thresholds = scenario.head, thresholds.of(scenario)
    if scenario.base_spoiled or (base is BaseUse.UNPROVEN and scenario.base.failures):
        base = BaseUse.NEVER
    assessment = _assess_scores(scenario, thresholds, base, suite_drifted)
    if head.crashes and assessment.reference and assessment.status in (Status.KNOWN_FAILING, Status.SUSPECT):
        assessment = (
            assessment if assessment.wants or assessment.by_base else _new_crash(scenario, assessment, thresholds, base)
        )
    if assessment.wants and assessment.wants.side == "head" and head.ended:
        assessment = assessment._replace(wants=None)
    if head.cached and not (assessment.drop or head.failures):  # only the suite test asked for that repeat
        return assessment
    may_be_a_bug = head.cached and not (head.called_model or assessment.status.fails)
    if may_be_a_bug and base is not BaseUse.NEVER and not (scenario.base or scenario.base.ended):
        # One base trial shows whether the scenario still calls a model without the change.
        return Assessment(Status.SUSPECT, TrialRequest(scenario, "base", 1), assessment.reference)
    if head.unscored and not assessment.status.fails:
        return assessment._replace(status=Status.UNSCORED, remark=head.unscored)
    if head.by_fallback and assessment.reference and not (assessment.status.fails or assessment.wants):
        before = assessment.reference.measures
        if any(thresholds.matters(mean(before[name]) - value) for name, value in head.by_fallback):
            return assessment._replace(status=Status.UNSCORED, drop=None, remark=_OTHER_JUDGE)
    return assessment


def _assess_scores(scenario: ScenarioState, thresholds: Thresholds, base: BaseUse, suite_drifted: bool) -> Assessment:
    """Compares the scores with the reference. The first rule that applies gives the result."""
    head, policy = scenario.head, thresholds.policy
    reference, lacking = _choose_reference(scenario, thresholds, base)

    # Rules that need no comparison.
    if scenario.critical and head.failures and not scenario.marked:
        return Assessment(Status.FAILED, reference=reference, remark="it is critical, so one failure blocks")
    if head.size < policy.num_runs:
        return Assessment(Status.UNSCORED, TrialRequest(scenario, "head", policy.num_runs, repeat=False), reference)
    if scenario.marked:
        status = Status.KNOWN_FAILING if head.failures else Status.PASSED
        return Assessment(status, remark=f"it is marked as known to fail: {scenario.marked}")
    if scenario.blocked_before is not None and head.size < (total := min(RETEST_TRIALS, policy.max_runs)):
        return Assessment(Status.SUSPECT, TrialRequest(scenario, "head", total), reference)
    if head.failures:
        has_excuse = lacking or (reference and not (scenario.blocks_only and base is BaseUse.NEVER))
        inexcusable = policy.fail_on == "absolute" or not has_excuse
        if inexcusable and (assessment := _without_excuse(scenario, reference, thresholds)):
            return assessment
        if assessment := _added_or_edited(scenario, thresholds, base):
            return assessment

    # Complete the reference, and look for drops.
    if lacking > scenario.base.size and (total := _reference_wanted(scenario, reference, lacking, thresholds, base)):
        return Assessment(Status.SUSPECT, TrialRequest(scenario, "base", total), reference)
    if not reference.size:
        return Assessment(Status.PASSED)
    if head.failed_on_fallback and reference.passes:
        return Assessment(Status.UNSCORED, None, reference, remark=_OTHER_JUDGE)
    found = find_drops(scenario, reference, thresholds) if head.failures or scenario.graded else []
    if not found:
        return Assessment(_no_worse(scenario, reference, thresholds), reference=reference)

    # A proved drop blocks, unless the base commit shares it.
    proof = _proof(scenario, reference, found, thresholds)
    if proof and (proof.wants or base is BaseUse.NEVER):
        return proof
    if proof:  # even if the base is the reference already, it has to be tried beside the head
        return _beside_the_base(scenario, reference, found, thresholds, base, proof, suite_drifted)
    if suite_drifted and scenario.stored and base is not BaseUse.NEVER:  # stored trials say little about today
        if any(drop.measure.graded or (in_doubt(drop) and 2 * drop.size >= mean(drop.before)) for drop in found):
            assessment = _beside_the_base(scenario, reference, found, thresholds, base, None, suite_drifted)
            if assessment.wants or assessment.by_base or assessment.status.fails:
                return assessment
        if not any(drop.measure.graded for drop in found):
            return Assessment(Status.SUSPECT, None, reference, found[0])

    # An unproved drop gets more trials for as long as they could prove it: first of the head, and then of both sides.
    if total := trials_wanted(found, thresholds):
        return Assessment(Status.SUSPECT, TrialRequest(scenario, "head", total), reference, found[0])
    if base is not BaseUse.NEVER and any(_worth_pairs(drop, thresholds) for drop in found):
        if head.size < (total := min(2 * head.size, _BEFORE_PAIRS, policy.max_runs)):
            return Assessment(Status.SUSPECT, TrialRequest(scenario, "head", total), reference, found[0])
        return _beside_the_base(scenario, reference, found, thresholds, base, None, suite_drifted)
    return _unproved(scenario, reference, found, thresholds)


def _choose_reference(scenario: ScenarioState, thresholds: Thresholds, base: BaseUse) -> tuple[Samples, int]:
    """Builds the reference from the stored trials, and from the base's where those are too few or outdated.

    Also returns how many base trials it needs to prove a complete break.
    """
    stored = scenario.stored
    if base is BaseUse.NEVER:
        return stored, 0
    tests = thresholds.tests(scenario.measures)
    wanted = max(tests.baseline_size, tests.provable_from)
    lacking = max(0, wanted - stored.size)
    if scenario.outdated and scenario.head.failures and not (stored.passes or scenario.base.failures or lacking):
        # It never passed in the baseline. If the base now always does, the base is the reference.
        return NO_SAMPLES.joined(scenario.base, wanted), wanted
    return stored.joined(scenario.base, lacking), lacking


def _worth_pairs(drop: MeasureDrop, thresholds: Thresholds) -> bool:
    """Says whether an unproved drop is in enough doubt to grow both sides."""
    lasted = len(drop.now) >= thresholds.policy.max_runs
    # A small pool with no failure cannot prove a partial drop, however often the head is run. Not so for a push,
    # which would pay again each time for a scenario that was lucky at the accepted level.
    is_small = all(drop.before) and len(drop.before) < _BEFORE_PAIRS and not thresholds.for_push
    needs_base = is_small and 2 * sum(drop.now) <= len(drop.now)
    is_in_doubt = in_deep_doubt(drop) or (needs_base and in_doubt(drop))
    return not drop.measure.graded and is_in_doubt and (lasted or mean(drop.before) >= _RELIABLE)


def _proof(
    scenario: ScenarioState, reference: Samples, found: list[MeasureDrop], thresholds: Thresholds
) -> Assessment | None:
    """Returns `regressed` if a drop is proved, or if it blocked an earlier run and is still there.

    The second case may first ask for more trials. Returns None if neither holds.
    """
    if drop := next((drop for drop in found if thresholds.proves(drop.measure, drop.before, drop.now)), None):
        return _regressed(scenario, reference, drop)
    if scenario.head.size < (most := thresholds.policy.max_runs):
        drop = not_recovered(scenario, found, thresholds, share=0.25)
        return drop and Assessment(Status.SUSPECT, TrialRequest(scenario, "head", most), reference, drop)
    drop = not_recovered(scenario, found, thresholds, share=0.5)
    return drop and Assessment(Status.REGRESSED, None, reference, drop, "it blocked before, and has not recovered")


def _regressed(scenario: ScenarioState, reference: Samples, drop: MeasureDrop) -> Assessment:
    return Assessment(Status.REGRESSED, None, reference, drop, _BELOW_LEVEL if scenario.below_level else "")


def _beside_the_base(
    scenario: ScenarioState,
    reference: Samples,
    found: list[MeasureDrop],
    thresholds: Thresholds,
    base: BaseUse,
    proof: Assessment | None,
    suite_drifted: bool,
) -> Assessment:
    """Runs the head beside the base before the change is blamed. Without `proof`, the pairs must also give that."""
    cause = scenario_cause(scenario, found, thresholds, proved=bool(proof), suite_drifted=suite_drifted)
    if isinstance(cause, TrialRequest):
        return Assessment(Status.REGRESSED if proof else Status.SUSPECT, cause, reference)
    if cause is DropCause.DRIFT and base is not BaseUse.UNPROVEN:
        drifted = scenario.stored and not scenario.below_level
        return Assessment(Status.DRIFTED if drifted else Status.KNOWN_FAILING, None, reference, found[0], by_base=True)
    if cause is DropCause.TRANSIENT:
        return Assessment(Status.SUSPECT, None, reference, found[0], _AS_THE_BASE)
    if proof:
        return proof
    for drop in found if cause is DropCause.CHANGE else ():
        if grown := proved_with_pairs(scenario, drop, thresholds):
            return _regressed(scenario, reference.joined(scenario.paired_base), grown)
    return _unproved(scenario, reference, found, thresholds)


def _added_or_edited(scenario: ScenarioState, thresholds: Thresholds, base: BaseUse) -> Assessment | None:
    """Assesses a failing scenario that the change adds or edits. Returns None if the ordinary rules should go on.

    The base commit was never meant to pass it, so a failure there is no excuse. An edited scenario is compared with its
    earlier version, and a new one must pass at least once.
    """
    head, most = scenario.head, thresholds.policy.max_runs
    if earlier := scenario.earlier:
        found = find_drops(replace(scenario, measures={}), earlier, thresholds)
        if found and (proof := _proof(scenario, earlier, found, thresholds)):
            return proof._replace(remark=f"those were trials of its version before the edit. {_MARK}")
        total = trials_wanted(found, thresholds)
        return Assessment(Status.SUSPECT, TrialRequest(scenario, "head", total), earlier, found[0]) if total else None
    if not scenario.new or base is BaseUse.NEVER:
        return None
    trials = max(min(_NEW_TRIALS, most), thresholds.policy.num_runs) if scenario.blocked_before is None else most
    if head.passes >= (1 if scenario.blocked_before is None else ceil(most / 4)):
        return None
    if head.size < trials:
        return Assessment(Status.SUSPECT, TrialRequest(scenario, "head", min(2 * head.size, trials)))
    return Assessment(
        Status.FAILED, remark=f"this change adds or edits it, so it must pass even if the base commit fails it. {_MARK}"
    )


def _without_excuse(scenario: ScenarioState, reference: Samples, thresholds: Thresholds) -> Assessment | None:
    """Assesses a failure that neither a baseline nor the base commit may excuse. Returns None if it passes anyway."""
    if thresholds.policy.fail_on == "absolute":
        return _must_pass(scenario, reference, thresholds, "`fail_on` is absolute")
    if scenario.adopted and not scenario.head.crashed:
        return Assessment(
            Status.KNOWN_FAILING, remark="this change adds the suite, and the base commit could not be compared"
        )
    if scenario.missing_baseline and not scenario.adopted:
        return Assessment(
            Status.UNSCORED,
            remark=f"a trial failed, and there is no baseline to show if that is new. {scenario.missing_baseline}",
        )
    if scenario.blocks_only:
        why = f"the baseline cannot excuse it, since {scenario.blocks_only}. Record a new one on the default branch"
        return _must_pass(scenario, reference, thresholds, why)
    return _must_pass(scenario, reference, thresholds, "no comparable baseline shows that it failed before")


def _must_pass(scenario: ScenarioState, reference: Samples, thresholds: Thresholds, remark: str) -> Assessment | None:
    """Applies the `must_pass` rule of k passes in n trials. Returns None if the scenario meets it."""
    head, policy = scenario.head, thresholds.policy
    retested = 0 if scenario.blocked_before is None else RETEST_TRIALS
    trials = min(max(policy.must_pass.of, policy.num_runs, retested), policy.max_runs)
    needed = ceil(trials * policy.must_pass.runs / policy.must_pass.of)
    passes = int(sum(head.measures[PASS][:trials]))
    failures = min(head.size, trials) - passes
    if failures > trials - needed:
        return Assessment(Status.FAILED, reference=reference, remark=remark)
    if passes >= needed:
        return None
    decisive = min(needed - passes, trials - needed + 1 - failures)
    return Assessment(Status.UNSCORED, TrialRequest(scenario, "head", head.size + decisive), reference)


def _new_crash(scenario: ScenarioState, assessment: Assessment, thresholds: Thresholds, base: BaseUse) -> Assessment:
    """Blocks a scenario that was failing already, if every trial now crashes in a way that the reference never did."""
    head, reference = scenario.head, assessment.reference
    if unmatched(head.crashes, reference.crashes) < head.size:
        return assessment
    if head.size < (total := min(thresholds.policy.num_runs + _CRASH_TRIALS, thresholds.policy.max_runs)):
        return Assessment(Status.SUSPECT, TrialRequest(scenario, "head", min(2 * head.size, total)), reference)
    if base in (BaseUse.ON_DOUBT, BaseUse.ALWAYS):
        today = scenario.paired_base
        if not (today or today.ended):
            return Assessment(Status.REGRESSED, TrialRequest(scenario, "both", 2), reference)
        if today.crashes and crash_alike(head, today):
            return Assessment(
                Status.KNOWN_FAILING, None, reference, remark="the base commit crashes in the same way", by_base=True
            )
    if reference.crashed and not reference.crashes:
        why = "it crashes, and the baseline is too old to say if that is the same crash. Run `agentci baseline record`"
        return Assessment(Status.UNSCORED, reference=reference, remark=f"{why} on the default branch")
    return Assessment(Status.REGRESSED, reference=reference, remark="it now crashes in a way that it did not before")


def _reference_wanted(
    scenario: ScenarioState, reference: Samples, lacking: int, thresholds: Thresholds, base: BaseUse
) -> int:
    """Returns how many base trials should make up for a missing or small baseline, or 0 for no more."""
    head, done = scenario.head, scenario.base.size
    if not reference:
        could_have_fallen = head.failures or any(
            thresholds.matters(1 - mean(head.measures[n])) for n in scenario.graded
        )
        return min(thresholds.policy.num_runs, lacking) if could_have_fallen or base is BaseUse.ALWAYS else 0
    if find_drops(scenario, reference, thresholds):
        return lacking
    # One failure of the base may be a fluke, and must not excuse a broken head.
    return done + 1 if head.failures and reference.failures == 1 else 0


def _unproved(
    scenario: ScenarioState, reference: Samples, found: list[MeasureDrop], thresholds: Thresholds
) -> Assessment:
    """Assesses a drop that more trials would not prove.

    If every new trial is worse than every old one, the scenario is unscored: the run must not be green merely because
    the samples are small.
    """
    must_pass = thresholds.policy.must_pass
    for drop in found:
        if thresholds.matters(drop.gap()):
            return Assessment(Status.UNSCORED, None, reference, drop, _too_few_trials(scenario, reference, thresholds))
    for drop in found:
        if not scenario.paired_base and thresholds.has_collapsed(drop.measure, drop.before, drop.now):
            return Assessment(Status.UNSCORED, None, reference, drop, _COLLAPSED)
    for drop in found:
        newly_failing = min(drop.before) == 1 and mean(drop.now) < must_pass.runs / must_pass.of
        if (
            drop.p_value <= _NOTABLE_P
            or consistently_worse(drop, thresholds)
            or (newly_failing and not drop.measure.graded)
        ):
            return Assessment(Status.SUSPECT, None, reference, drop)
    return Assessment(_no_worse(scenario, reference, thresholds), None, reference, found[0])


def _too_few_trials(scenario: ScenarioState, reference: Samples, thresholds: Thresholds) -> str:
    """Says which setting kept a complete break from being proved."""
    needed = thresholds.tests(scenario.measures).provable_from
    if reference.size >= needed:
        return "too few trials to tell. Raise `max_runs`"
    return (
        f"the baseline has too few trials to tell. Run `agentci baseline record` on the default branch, with "
        f"`baselines.min_samples` at least {needed}, or add `--against REF`"
    )


def _no_worse(scenario: ScenarioState, reference: Samples, thresholds: Thresholds) -> Status:
    """Chooses between passed, known failing and improved, for a scenario that has not dropped."""
    head = scenario.head
    if head.failures:
        excused = reference.failures and not (scenario.blocks_only and scenario.stored.failures)
        return Status.KNOWN_FAILING if excused else Status.PASSED
    gains = (min(head.measures[name]) - max(reference.measures[name]) for name in scenario.graded)
    if not reference.passes or (not head.stand_in and any(map(thresholds.matters, gains))):
        return Status.IMPROVED
    return Status.PASSED
