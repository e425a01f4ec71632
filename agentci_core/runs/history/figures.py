"""What trends and rankings need of a run: figures for the suite, each category and each scenario."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from agentci_core.baselines.building import judging_cost_per_trial
from agentci_core.gate.intervals import wilson
from agentci_core.model.run import Run, ScenarioResult

Scope = Literal["suite", "category", "scenario"]


class Figure(NamedTuple):
    scope: Scope
    name: str
    scenarios: int
    trials: int
    """Those that were scored."""
    passed: int
    score: float
    low: float
    high: float
    cost_usd: float | None
    latency_ms: float
    """This and the cost are a trial's. Each scenario counts once, however often it was repeated."""


class _Part(NamedTuple):
    figure: Figure
    planned: Sequence[float]
    """The scores of the trials that every scenario got, whatever its first gave."""


def figures_of(run: Run) -> Iterator[Figure]:
    judging = judging_cost_per_trial(run)
    categories: dict[str, list[_Part]] = {}
    for result in run.scenarios:
        if part := _part(result, judging):
            yield part.figure
            categories.setdefault(result.category, []).append(part)
    if run.filtered:
        return
    yield from (_together("category", name, parts) for name, parts in categories.items() if name)
    if everything := [part for parts in categories.values() for part in parts]:
        yield _together("suite", "", everything)


def interval(mean: float, size: float) -> tuple[float, float]:
    """Wilson's 95% interval with the continuity correction (Newcombe, 1998, method 4).

    No score between 0 and 1 varies more than a coin with the same mean, so it errs wide for graded scores, and for
    scenarios of unlike difficulty. Unlike Student's, it does not shrink to nothing when a few trials agree.
    """
    return wilson(max(0.0, mean - 0.5 / size), size)[0], wilson(min(1.0, mean + 0.5 / size), size)[1]


def _part(result: ScenarioResult, judging: float) -> _Part | None:
    trials = result.trials
    if not (scores := [trial.score for trial in trials if trial.score is not None]):
        return None
    costs = [trial.cost_usd for trial in trials if trial.cost_usd is not None]
    if judging and (result.judges or result.user_model):
        costs += [judging for trial in trials if trial.outcome == "answered"]
    size = len(scores)
    score = sum(scores) / size if result.score is None else result.score
    passed = sum([trial.passed is True for trial in trials])
    latency = sum([trial.latency_ms for trial in trials]) / len(trials)
    cost = sum(costs) / len(trials) if costs else None
    figure = Figure("scenario", result.scenario_id, 1, size, passed, score, *interval(score, size), cost, latency)
    return _Part(figure, [trial.score for trial in trials if trial.score is not None and not trial.repeat] or scores)


def _together(scope: Scope, name: str, parts: Sequence[_Part]) -> Figure:
    """Only what failed is repeated, so repeats are no fair sample and must not narrow the interval."""
    count, figures = len(parts), [part.figure for part in parts]
    score = sum(figure.score for figure in figures) / count
    planned = sum(sum(part.planned) / len(part.planned) for part in parts) / count
    low, high = interval(planned, count**2 / sum(1 / len(part.planned) for part in parts))
    costs = [figure.cost_usd for figure in figures if figure.cost_usd is not None]
    return Figure(
        scope,
        name,
        count,
        trials=sum(figure.trials for figure in figures),
        passed=sum(figure.passed for figure in figures),
        score=score,
        low=min(low, score),
        high=max(high, score),
        cost_usd=sum(costs) / count if costs else None,
        latency_ms=sum(figure.latency_ms for figure in figures) / count,
    )
