"""Builds an experiment's result from its sessions' trials and the planner's findings."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from math import sqrt

from agentci_core.engine.experiment.no_effect import no_effect_warning
from agentci_core.engine.rounds import planned_trials
from agentci_core.engine.session import Session
from agentci_core.gate.experiment import ExperimentPlanner, Standing
from agentci_core.gate.intervals import interval_of_mean
from agentci_core.gate.samples import mean
from agentci_core.gate.suite_finding import measure_load
from agentci_core.model.experiment import (
    Disagreement,
    Ending,
    Experiment,
    GridCell,
    GridRow,
    ShownAnswer,
    VariantResult,
)
from agentci_core.model.run import ScenarioInfo
from agentci_core.model.trial import Trial
from agentci_core.redaction import excerpt
from agentci_core.report.failure import causes_of
from agentci_core.suite.variants import VariantSuite
from agentci_core.support.units import count, listed

_LONGEST_TEXT = 2000


def experiment_result(
    experiment_id: str,
    variants: Sequence[VariantSuite],
    sessions: Sequence[Session],
    planner: ExperimentPlanner,
    margin: float,
    ending: Ending,
    unmentioned: Collection[str],
) -> Experiment:
    first = sessions[0]
    results = [_variant_result(variants[0], first, Standing("reference", True))]
    differences: list[Disagreement] = []
    for at, (variant, session) in enumerate(zip(variants[1:], sessions[1:], strict=True), 1):
        result = _variant_result(variant, session, planner.standing(at))
        same_models = result.models if result.models == results[0].models else None
        same_answers = _answer_alike(first, session)
        warning = no_effect_warning(
            variant, variants[0], unmentioned, same_models=same_models, same_answers=same_answers
        )
        results.append(result.model_copy(update={"warning": warning}))
        differences += filter(None, (_disagreement(info, variant.name, first, session) for info in first.infos))
    differences.sort(key=lambda each: (not each.critical, -abs(each.passed - each.reference_passed) / sqrt(each.pairs)))
    notes = [note for variant, session in zip(variants, sessions, strict=True) for note in _notes(variant, session)]
    if skipped := list(first.header.skipped):
        notes.append(f"Skipped, and so not compared: {listed(skipped)}.")
    return Experiment(
        **first.header.model_dump(include={"suite", "started_at", "commit", "dirty"}),
        experiment_id=experiment_id,
        margin=margin,
        ending=ending,
        duration_s=time.monotonic() - first.started,
        spent_usd=sum(result.spent_usd for result in results),
        notes=list(dict.fromkeys(notes)),
        variants=results,
        differences=differences,
        scenarios=[_grid_row(info, sessions) for info in first.infos],
    )


def _trials(session: Session, info: ScenarioInfo) -> Sequence[Trial]:
    return session.log.trials.get((info.scenario_id, "head"), ())


def _variant_result(variant: VariantSuite, session: Session, standing: Standing) -> VariantResult:
    """Averages within each scenario first, so that one with more trials counts no more than the others."""
    rates, scores = list[float](), list[float]()
    trials = unscored = 0
    models: set[str] = set()
    for own in (_trials(session, info) for info in session.infos):
        trials += sum(not trial.cut_by_budget for trial in own)
        unscored += sum(trial.score is None and not trial.cut_by_budget for trial in own)
        models.update(model for trial in own for model in trial.models)
        if not (planned := [trial for trial in own if not trial.repeat and trial.score is not None]):
            continue
        rates.append(mean([float(bool(trial.passed)) for trial in planned]))
        scores.append(mean([trial.score or 0 for trial in planned]))
    load = measure_load(_priced_alike(session))
    return VariantResult(
        name=variant.name,
        finding=standing.finding,
        pass_rate=mean(rates) if rates else None,
        pass_rate_interval=interval_of_mean(rates) if rates else None,
        score=mean(scores) if scores else None,
        score_interval=interval_of_mean(scores) if scores else None,
        difference=standing.difference,
        difference_interval=standing.interval,
        cost_usd=load["cost_per_trial_usd"],
        latency_p50_ms=load["latency_p50_ms"],
        latency_p95_ms=load["latency_p95_ms"],
        trials=trials,
        unscored=unscored,
        uncompared=standing.uncompared,
        spent_usd=session.ledger.usage().cost_usd,
        models=sorted(models),
        settings=variant.settings,
        log=session.log.path.relative_to(session.suite.root).as_posix(),
    )


def _priced_alike(session: Session) -> Iterator[Trial]:
    """Yields the first round's answers at uncached prices. A crash is cheap, and one variant warms another's cache."""
    for trial in planned_trials(session.log.trials):
        if trial.outcome == "answered":
            yield trial.model_copy(update={"cost_usd": trial.uncached_usd})


def _pairs(info: ScenarioInfo, first: Session, session: Session) -> list[tuple[Trial, Trial]]:
    """Lists the scored trials that ran side by side, each with the reference's first."""
    theirs = {trial.index: trial for trial in _trials(first, info) if trial.score is not None}
    own = (trial for trial in _trials(session, info) if trial.score is not None)
    return [(theirs[trial.index], trial) for trial in own if trial.index in theirs]


def _answer_alike(first: Session, session: Session) -> bool:
    """Whether the two never differed in an answer, its tool calls or its cost. Empty answers show nothing."""
    has_answer = False
    for theirs, own in (pair for info in first.infos for pair in _pairs(info, first, session)):
        if any(getattr(theirs, name) != getattr(own, name) for name in ("output", "tool_calls", "passed", "cost_usd")):
            return False
        has_answer |= bool(own.output)
    return has_answer


def _disagreement(info: ScenarioInfo, name: str, first: Session, session: Session) -> Disagreement | None:
    pairs = _pairs(info, first, session)
    their_passes, passes = (sum(bool(pair[side].passed) for pair in pairs) for side in (0, 1))
    if passes == their_passes:
        return None
    is_ahead = passes > their_passes
    theirs, own = next(pair for pair in pairs if pair[1].passed is is_ahead and pair[0].passed is not is_ahead)
    return Disagreement(
        scenario_id=info.scenario_id,
        variant=name,
        input=excerpt(info.input, _LONGEST_TEXT),
        critical=info.critical,
        pairs=len(pairs),
        passed=passes,
        reference_passed=their_passes,
        answer=_shown(own),
        reference_answer=_shown(theirs),
    )


def _shown(trial: Trial) -> ShownAnswer:
    passed = None if trial.score is None else trial.passed
    return ShownAnswer(output=excerpt(trial.output, _LONGEST_TEXT), passed=passed, causes=causes_of(trial, None))


def _grid_row(info: ScenarioInfo, sessions: Sequence[Session]) -> GridRow:
    cells = []
    for trials in (_trials(session, info) for session in sessions):
        scored = [trial for trial in trials if trial.score is not None]
        example = min(scored or trials, key=lambda trial: bool(trial.passed), default=None)
        passed = sum(bool(trial.passed) for trial in scored)
        cells.append(GridCell(passed=passed, trials=len(scored), answer=example and _shown(example)))
    return GridRow(scenario_id=info.scenario_id, input=excerpt(info.input, _LONGEST_TEXT), cells=cells)


def _notes(variant: VariantSuite, session: Session) -> Iterator[str]:
    """Yields the session's own notes, and the most common reasons for crashes and for unscored trials."""
    yield from session.run_fields([], None)["notes"]
    unscored, crashes = Counter[str](), Counter[str]()
    for trial in (trial for info in session.infos for trial in _trials(session, info)):
        if trial.unscored_reason and not trial.cut_by_budget:
            unscored[excerpt(trial.unscored_reason, 300)] += 1
        elif trial.outcome == "crashed":
            crashes[excerpt(trial.error or "", 300)] += 1
    for reasons, what in ((unscored, "could not be scored, which is no failure"), (crashes, "crashed, and so failed")):
        if reasons:
            yield f"{count(reasons.total(), 'trial')} of `{variant.name}` {what}: {reasons.most_common(1)[0][0]}"
