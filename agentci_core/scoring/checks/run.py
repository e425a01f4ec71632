"""Scores an answer with the checks that need no model."""

from typing import TYPE_CHECKING

from agentci_core.model.scenario import Check, Scenario, Turn
from agentci_core.model.trial import Answer, Score
from agentci_core.redaction import excerpt
from agentci_core.scoring.checks.base import Evidence, LocalCheck, Scope, UnscoredError
from agentci_core.scoring.turns import at_turn, of_turn
from agentci_core.support.errors import InputError
from agentci_core.support.patterns import TooSlowError

if TYPE_CHECKING:
    from agentci_core.agents.functions import Functions
    from agentci_core.agents.state.trial_state import TrialState

_LONGEST_REASON = 600


async def score_checks(
    scenario: Scenario, answer: Answer, *, functions: "Functions", min_score: float, state: "TrialState | None" = None
) -> list[Score]:
    """Returns a score for each such check of the scenario and of its turns.

    A check that breaks is unscored. Only InputError is raised, when a Python check's file cannot be imported.
    """
    if not answer.transcript:
        evidence = Evidence(scenario, answer, functions, state)
        return [await _score(check, evidence, min_score) for check in _local(scenario.checks)]
    turns = [
        Evidence(at_turn(scenario, answer.transcript, number), exchange.answer, functions, state)
        for number, exchange in enumerate(answer.transcript, 1)
    ]
    scores = []
    for check in _local(scenario.checks):
        if scope := check.turn or check.scope():
            scores.append(await _score_turns(check, scope, turns, min_score))
        else:
            scores.append(await _score(check, Evidence(turns[-1].scenario, answer, functions, state), min_score))
    for number, (turn, evidence) in enumerate(zip(scenario.turns, turns, strict=False), 1):
        own = [*turns[: number - 1], Evidence(turn.within(evidence.scenario), evidence.answer, functions, state)]
        scores += [of_turn(await _score_last(check, own, min_score), number) for check in _local(turn.checks)]
    return scores


def leaked(scenario: Scenario, answer: Answer) -> list[str]:
    """Lists the texts that the scenario's checks want masked in this answer."""
    replies = [exchange.answer for exchange in answer.transcript] if answer.transcript else [answer]
    owners: tuple[Scenario | Turn, ...] = (scenario, *scenario.turns)
    return [
        text
        for owner in owners
        for check in owner.checks
        if isinstance(check, LocalCheck)
        for reply in replies
        for text in check.leaked(reply)
    ]


def _local(checks: list[Check]) -> list[LocalCheck]:
    return [check for check in checks if isinstance(check, LocalCheck)]


async def _score_turns(check: LocalCheck, scope: Scope, turns: list[Evidence], min_score: float) -> Score:
    """Scores the turns in `scope`, and returns the score that decides.

    An unscored turn decides unless the others settle the result.
    """
    numbers = [len(turns)] if scope == "last" else range(1, len(turns) + 1)
    scores = [await _score_last(check, turns[:number], min_score) for number in numbers]

    def rank(score: Score) -> tuple[int, float]:
        return (False, None, True).index(score.passed), score.value or 0

    deciding = max(reversed(scores), key=rank) if scope == "any" else min(scores, key=rank)
    where = "Every turn fails" if scope == "any" and deciding.passed is False else f"Turn {deciding.turn}"
    return deciding.model_copy(update={"reason": f"{where}: {deciding.reason}"})


async def _score_last(check: LocalCheck, turns: list[Evidence], min_score: float) -> Score:
    """Scores the last of `turns`, counting its tool calls from the start of the conversation."""
    score = await _score(check, turns[-1], min_score)
    if misstep := score.misstep:
        earlier_calls = sum(len(turn.answer.tool_calls or ()) for turn in turns[:-1])
        misstep = misstep.model_copy(update={"step": earlier_calls + misstep.step})
    return score.model_copy(update={"turn": len(turns), "misstep": misstep})


async def _score(check: LocalCheck, evidence: Evidence, min_score: float) -> Score:
    """Runs one check, and applies its negation and its threshold."""
    try:
        value, fact, negatable, misstep, decided = await check.observe(evidence)
        if not (0 <= value <= 1 if check.graded else value in (0, 1)):
            raise UnscoredError(f"The check gave {value!r}, which is not a score that it may give.")
        reason = fact.removesuffix(".")
    except InputError:
        raise
    except Exception as error:  # A check that breaks has said nothing about the agent.
        is_foreseen = isinstance(error, UnscoredError | TooSlowError)
        reason = str(error) if is_foreseen else f"The check raised {type(error).__name__}: {error}"
        reason = excerpt(reason, _LONGEST_REASON)
        return Score(name=check.name, value=None, passed=None, reason=reason, weight=check.weight)
    threshold = (getattr(check, "threshold", None) or min_score) if check.graded and decided is None else None
    negated = check.negate and negatable and decided is None
    value = round(1 - value, 12) if negated else value
    passed = value >= (threshold or 1) if decided is None else decided
    if negated and not passed:
        reason += ", which this check forbids"
    reason = excerpt(f"{reason}.", _LONGEST_REASON)
    return Score(
        name=check.name,
        value=value,
        passed=passed,
        reason=reason,
        weight=check.weight,
        threshold=threshold,
        misstep=None if passed or negated else misstep,
    )
