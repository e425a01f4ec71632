"""Says in words what changed between two runs of a scenario."""

import difflib
from typing import Any

from agentci_core.llm.choice import choose_judges
from agentci_core.llm.errors import ModelError
from agentci_core.llm.models import Models
from agentci_core.model.run import ScenarioResult
from agentci_core.model.suite import Suite
from agentci_core.model.trial import Trial
from agentci_core.redaction import excerpt
from agentci_core.scoring.judges.evidence import action_sections, fence
from agentci_core.scoring.judges.prompts import strict_object

_TASK = (
    "You are shown an AI agent's work on one input, before and after a change. In at most three sentences, say what "
    'differs in substance and why the scores moved, if they did. Reply in JSON, with one field: "explanation".'
)
_LONGEST_EXPLANATION = 4_000


async def explain(suite: Suite, models: Models, before: ScenarioResult, after: ScenarioResult) -> str:
    """Returns the first reachable judge's explanation, or else a plain diff. The text is not escaped."""
    if not before.trials or not after.trials:
        return "One of the two runs has no trial of this scenario."
    # The pair that shows the change best: the best of the better run against the worst of the other.
    improved = (after.score or 0) > (before.score or 0)
    old, new = _account(_extreme(before, best=not improved)), _account(_extreme(after, best=improved))
    if old == new:
        return "The answers and their scores are the same."
    settings = suite.config.judges
    room = settings.max_characters // 2
    shown = fence({"input": after.input, "before": excerpt(old, room), "after": excerpt(new, room)})
    for judge in [*await choose_judges(settings), *settings.fallbacks]:
        try:
            explanation = await models.ask(
                judge,
                [{"role": "system", "content": _TASK}, {"role": "user", "content": shown}],
                schema=strict_object({"explanation": {"type": "string"}}),
                parse=_read,
                temperature=settings.temperature,
                cache_key="explain",
            )
        except ModelError:
            continue
        return f"{judge.model}: {explanation}"
    diff = "\n".join(difflib.unified_diff(old.splitlines(), new.splitlines(), "before", "after", lineterm=""))
    return f"No judge could be reached, so this is a plain diff.\n{excerpt(diff, _LONGEST_EXPLANATION)}"


def _extreme(result: ScenarioResult, *, best: bool) -> Trial:
    scored = [trial for trial in result.trials if trial.score is not None] or result.trials
    return (max if best else min)(scored, key=lambda trial: (bool(trial.passed), trial.score or 0))


def _account(trial: Trial) -> str:
    parts = action_sections(trial) | {"answer": trial.output} | ({"error": trial.error} if trial.error else {})
    lines = [f"{name}: {text}" for name, text in parts.items()]
    for score in trial.scores:
        value = "unscored" if score.value is None else f"{score.value:.2f}"
        lines.append(f"score {score.name}: {value}" + ("" if score.passed else f" ({score.reason})"))
    return "\n".join(lines)


def _read(reply: Any) -> str:
    explanation = reply.get("explanation") if isinstance(reply, dict) else None
    if not isinstance(explanation, str) or not explanation.strip():
        raise ValueError('"explanation" must be a text')
    return excerpt(explanation.strip(), _LONGEST_EXPLANATION)
