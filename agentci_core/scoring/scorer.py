"""Joins an answer and its scores into a trial."""

from collections.abc import Sequence
from typing import Any

from agentci_core.model.trial import Answer, Score, Trial
from agentci_core.redaction import redact, redact_data

_TEXTS = ("output", "tool_calls", "retrieved", "error", "transcript", "diff", "log")


def redacted(answer: Answer) -> Answer:
    """Returns the answer with its secrets masked."""
    if (
        not (answer.tool_calls or answer.retrieved or answer.error or answer.transcript or answer.diff or answer.log)
        and redact(answer.output) == answer.output
    ):
        return answer
    fields = answer.model_dump()
    return Answer(**fields | {name: redact_data(fields[name]) for name in _TEXTS if name in fields})


def make_trial(answer: Answer, scores: Sequence[Score], **identity: Any) -> Trial:
    """Builds the trial, with its overall score and whether it passed.

    `answer` is masked already. The scores may still quote the original, so they are masked here.
    """
    passed: bool | None
    score: float | None
    if answer.outcome != "answered":
        passed, score = (False, 0.0) if answer.outcome == "crashed" else (None, None)
    else:
        values = [each.value * each.weight for each in scores if each.value is not None]
        complete = len(values) == len(scores)
        score = sum(values) / sum(each.weight for each in scores) if complete else None
        passed = False if any(each.passed is False for each in scores) else complete or None
    return Trial(**vars(answer), scores=[_masked(each) for each in scores], passed=passed, score=score, **identity)


def _masked(score: Score) -> Score:
    if not (score.criteria or score.misstep) and redact(score.reason) == score.reason:
        return score
    fields = score.model_dump()
    return Score(**fields | {name: redact_data(fields[name]) for name in ("reason", "criteria", "misstep")})
