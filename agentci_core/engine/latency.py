"""Confirms failed `latency` checks with nothing else running, since AgentCI's parallel trials slow an agent down."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping

from agentci_core.engine.rounds import Attempt
from agentci_core.model.config import Config
from agentci_core.model.scenario import Scenario, turn_measure
from agentci_core.model.trial import Answer, Score, Trial

_ENOUGH = 10  # trials in a row that are as slow alone, and so show that the load is not the cause
_AS_SLOW = 0.8

TimeAgain = Callable[[Attempt], Awaitable[tuple[Answer, list[Score]]]]


def too_slow(scenario: Scenario, scores: list[Score]) -> bool:
    """Says whether one of the scenario's `latency` checks failed."""
    failed = {score.name for score in scores if score.passed is False}
    return bool(failed) and not failed.isdisjoint(latency_checks(scenario))


def warm_up_for(scenario: Scenario, scenarios: Iterable[Scenario], config: Config) -> Scenario | None:
    """Picks a scenario that warms a new process up before this one is timed in it.

    A repeat gets a new process, whose first call also pays for lazy imports and connections, unlike most of the
    baseline's trials. The input must differ, or the timed answer could come from a cache.
    """
    reuses_processes = (config.agent_entry and not config.isolate) or (config.agent_http and config.agent_http.start)
    others = (other for other in scenarios if other.opening != scenario.opening)
    return next(others, None) if reuses_processes else None


async def timed_alone(
    slow: Mapping[Attempt, Trial], scenarios: Mapping[str, Scenario], time_again: TimeAgain
) -> dict[Attempt, tuple[float, list[Score]]]:
    """Runs slow trials again one at a time, and gives each one's new latency with the scores of its latency checks.

    The other scores are not taken, or a slow trial would get a second chance at those checks too.
    """
    timings, as_slow = {}, 0
    for attempt, trial in sorted(slow.items(), key=lambda item: item[1].latency_ms):
        scenario = scenarios[attempt.scenario_id]
        if as_slow >= _ENOUGH and not scenario.critical:
            continue
        answer, scores = await time_again(attempt)
        from_a_cache = trial.model_calls and answer.model_calls == 0
        if answer.outcome == "answered" and not from_a_cache:
            names = set(latency_checks(scenario))
            timings[attempt] = answer.latency_ms, [score for score in scores if score.name in names]
            as_slow = (
                as_slow + 1 if too_slow(scenario, scores) and answer.latency_ms >= _AS_SLOW * trial.latency_ms else 0
            )
    return timings


def latency_checks(scenario: Scenario) -> Iterator[str]:
    """Yields the names of the scores of a scenario's `latency` checks."""
    yield from (check.name for check in scenario.checks if check.type == "latency")
    for number, turn in enumerate(scenario.turns, 1):
        yield from (turn_measure(number, check.name) for check in turn.checks if check.type == "latency")
