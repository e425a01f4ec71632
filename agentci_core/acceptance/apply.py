"""Decides a finished run under some acceptances. The Action and the App both get their verdict here."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from agentci_core.acceptance.blockers import changes, head_samples, load, over_limits
from agentci_core.acceptance.coverage import Cover, cover_excuses, cover_fall, cover_limit, cover_scenario
from agentci_core.acceptance.waivers import Waivers
from agentci_core.gate.decision import cannot_pass, decide_again
from agentci_core.gate.thresholds import Standard
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.config import Policy
from agentci_core.model.run import NoteKind, Run, ScenarioResult
from agentci_core.model.verdict import Accepted, Status, SuiteFinding, Verdict
from agentci_core.redaction import excerpt

F = TypeVar("F", ScenarioResult, SuiteFinding)
_LONGEST_REASON = 500
_LEFT_OPEN = "The gate stopped once this run was red. What it left open needs more trials before it can pass."


class Redecided(NamedTuple):
    run: Run
    needs_trials: bool = False
    """Whether all that keeps it from a verdict is what the gate left open. The run does not pass then."""


def accept(run: Run, acceptances: Sequence[Acceptance]) -> Redecided:
    """Under `acceptances` alone, oldest first: those that the run was decided under before count for nothing."""
    acceptances = [acceptance for acceptance in acceptances if acceptance.seen.suite == run.suite]
    touched = run.overall.accepted or any(result.accepted for result in run.scenarios)
    if not (acceptances or touched) or run.policy.get("fail_on") == "never":
        return Redecided(run)
    policy, results = Policy.model_validate(run.policy), [_restored(result) for result in run.scenarios]
    standard, waivers = Standard.for_suite(policy, len(results)), Waivers.of(acceptances, results)

    covers = {
        name: cover_scenario(waivers.scenarios[name], name, head_samples(result), result.measures, standard)
        for result in results
        if (name := result.scenario_id) in waivers.scenarios
        and (result.status.fails or (result.status is Status.SUSPECT and result.unconfirmed))
    }
    failing = [result.scenario_id for result in results if result.status.fails]
    explained = all(name in covers and not covers[name].shortfall and waivers.sets_apart(name) for name in failing)
    overall, suite_is_open = _whole(run, acceptances, [covers[name] for name in failing] if explained else [])
    results = [
        _marked(result, [cover], result.status if cover.shortfall else Status.ACCEPTED)
        if (cover := covers.get(result.scenario_id))
        else result
        for result in results
    ]

    unsure = {name for name in failing if name in covers and covers[name].unsure}
    settled_red = any(result.status.fails and result.scenario_id not in unsure for result in results)
    settled_red |= overall.status.fails and not suite_is_open
    unconfirmed = any(result.unconfirmed and result.status is not Status.ACCEPTED for result in results)
    needs_trials = not settled_red and bool(unsure or unconfirmed or suite_is_open)
    run = run.without_notes(NoteKind.NEEDS_TRIALS).model_copy(update={"overall": overall, "scenarios": results})
    run = decide_again(run, policy)
    if needs_trials and run.verdict is not Verdict.FAIL:
        run = cannot_pass(run, _LEFT_OPEN, NoteKind.NEEDS_TRIALS)
    return Redecided(run, needs_trials)


def _whole(run: Run, acceptances: Sequence[Acceptance], failing: list[Cover]) -> tuple[SuiteFinding, bool]:
    """The suite's finding, and whether its test is still open. `failing` is empty unless all of them are accepted."""
    overall = _restored(run.overall)
    fell, covers, blocking = overall.status is Status.REGRESSED, [], []
    fall = _best([cover_fall(each, changes(run)) for each in acceptances if each.seen.fall is not None])
    fall_is_covered = fall is not None and not fall.shortfall
    is_open = overall.unconfirmed and not fall_is_covered and overall.rest is not Status.PASSED
    if fell and failing and overall.rest is Status.PASSED and not fall_is_covered:
        covers += failing
    elif fell:
        covers += [fall] if fall else []
        blocking += [] if fall_is_covered else [Status.REGRESSED]
        is_open = bool(failing) and not fall_is_covered and overall.rest is not Status.REGRESSED
    for key, figure in over_limits(run).items():
        cover = _best([cover_limit(each, key, figure) for each in acceptances if key in each.seen.limits])
        covers += [cover] if cover else []
        if cover is None or cover.shortfall:
            blocking, is_open = [*blocking, Status.FAILED], False
    if not (overall.status.fails or overall.excused):
        return overall, is_open
    unchecked = [Status.UNSCORED] if None in load(run).values() else []
    if overall.excused:
        cover = _best([cover_excuses(each, overall.excused) for each in acceptances if each.seen.excused])
        covers += [cover] if cover else []
        unchecked += [Status.UNSCORED] if cover is None or cover.shortfall else []
    return _marked(overall, covers, (*blocking, *unchecked, Status.ACCEPTED)[0]), is_open


def _best(covers: list[Cover]) -> Cover | None:
    return min(reversed(covers), key=lambda cover: bool(cover.shortfall), default=None)


def _marked(finding: F, covers: Sequence[Cover], status: Status) -> F:
    accepted = [
        Accepted(
            by=each.by, reason=excerpt(each.reason, _LONGEST_REASON), instead_of=finding.status, shortfall=shortfall
        )
        for each, shortfall, _ in covers
    ]
    return finding.model_copy(update={"status": status, "accepted": list(dict.fromkeys(accepted))})


def _restored(finding: F) -> F:
    if not finding.accepted:
        return finding
    return finding.model_copy(update={"status": finding.accepted[0].instead_of, "accepted": []})
