"""Measures what blocks a run, so that a later run can be compared with it."""

import hashlib
from itertools import islice
from math import sqrt
from statistics import pstdev

from agentci_core.gate.samples import Samples, Values, mean
from agentci_core.model.acceptance import MOST_RETESTED, Blocked, Blocker, Blockers, Level, MeanChange, is_acceptable
from agentci_core.model.config import Limits
from agentci_core.model.run import Run, ScenarioInfo, ScenarioResult
from agentci_core.model.scenario import PASS
from agentci_core.model.verdict import Status, Verdict

_MOST_EXCUSED = 200  # ids, which a comment must have room for

_CATEGORY_NOISE = 0.4
"""The share by which a category's drop may differ between two runs. It is proved on a few trials."""

PASS_RATE, MEAN_SCORE = "the pass rate", "the mean score"
"""The keys of `Blockers.fall`."""


def can_be_accepted(run: Run) -> bool:
    """Checks whether the run blocks for something that a person may accept."""
    return is_acceptable(run.verdict, excuses_too_much=bool(run.overall.excused))


def blocked_by(run: Run) -> Blocked | None:
    """Returns what later runs of the same change must retest in full, or None if this run is not red."""
    if run.verdict is not Verdict.FAIL or run.kind != "eval":
        return None
    scenarios, fingerprints = {}, {}
    for result in islice((result for result in run.scenarios if result.status.fails), MOST_RETESTED):
        columns = head_samples(result).measures
        names = dict.fromkeys([PASS, result.measure or PASS])
        scenarios[result.scenario_id] = {name: round(mean(columns[name]), 2) for name in names}
        fingerprints[result.scenario_id] = result.fingerprint
    return Blocked(
        suite=run.suite,
        commit=run.commit,
        scenarios=scenarios,
        fingerprints=fingerprints,
        fall=run.overall.status is Status.REGRESSED and not run.overall.only_categories,
        categories=list(run.overall.categories)[:MOST_RETESTED],
    )


def blockers_of(run: Run) -> Blockers:
    """Returns what a reader of this run's report may accept. Failing scenarios come before suspects."""
    if not can_be_accepted(run):
        return Blockers(suite=run.suite)
    fell = run.overall.status is Status.REGRESSED
    results = [result for result in run.scenarios if result.status.fails]
    results += [result for result in run.scenarios if fell and result.status is Status.SUSPECT]
    scenarios = {
        result.scenario_id: Blocker(
            definition=definition_digest(result),
            levels={name: level(values) for name, values in samples.measures.items()},
            critical=result.critical,
            proved=result.status.fails,
        )
        for result in results
        if (samples := head_samples(result)) and not samples.unscored
    }
    limits = over_limits(run) if run.overall.status.fails else {}
    return Blockers(
        suite=run.suite,
        scenarios=scenarios,
        fall=changes(run) if fell else None,
        limits=limits,
        excused=run.overall.excused[:_MOST_EXCUSED],
        excused_count=len(run.overall.excused),
    )


def definition_digest(info: ScenarioInfo) -> str:
    """Returns a digest of a scenario and its judges. An acceptance holds only while this stays the same."""
    meaning = (info.fingerprint, info.judges, info.user_model, sorted(info.measures))
    return hashlib.sha256(repr(meaning).encode()).hexdigest()[:16]


def head_samples(result: ScenarioResult) -> Samples:
    return Samples.of_trials(result.trials, result.measures)


def level(values: Values) -> Level:
    """Summarises one measure's values, rounded so that they take little room in a comment."""
    centre = mean(values)
    squares = sum((value - centre) ** 2 for value in values)
    return Level(mean=round(centre, 4), trials=len(values), squares=round(squares, 4))


def changes(run: Run) -> dict[str, MeanChange]:
    """Returns how far the suite's pass rate and mean score moved from the baseline, each with its noise."""
    found, overall = {}, run.overall
    if overall.change is not None and overall.interval:
        low, high = overall.interval
        found[PASS_RATE] = MeanChange(size=overall.change, noise=(high - low) / 2)
    for name, category in overall.categories.items():
        size = category.now - category.before
        found[f"the category {name}"] = MeanChange(size=size, noise=_CATEGORY_NOISE * abs(size))
    if deltas := [r.delta for r in run.scenarios if r.delta is not None and any(r.measures.values())]:
        found[MEAN_SCORE] = MeanChange(size=mean(deltas), noise=2 * pstdev(deltas) / sqrt(len(deltas)))
    return found


def limited_figures(run: Run) -> dict[str, float | None]:
    """Returns the run's figure for each limit that is set. It is None if it could not be measured."""
    limits = Limits.model_validate(run.policy.get("limits", {}))
    return {key: getattr(run.overall, key) for key in limits.ceilings}


def over_limits(run: Run) -> dict[str, float]:
    """Returns the figures that exceed their limits."""
    limits = Limits.model_validate(run.policy.get("limits", {}))
    over = [key for key, figure in limited_figures(run).items() if figure is not None and figure > getattr(limits, key)]
    return {key: getattr(run.overall, key) for key in (*over, *run.overall.over_ratios)}
