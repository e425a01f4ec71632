"""Scenarios that an agent could pass by saying nothing."""

from collections.abc import AsyncIterator

from agentci_core.agents.functions import Functions, open_functions
from agentci_core.cli.status_checks.finding import Finding
from agentci_core.engine.suite_models import owners_in
from agentci_core.model.scenario import Scenario, Turn
from agentci_core.model.suite import Suite
from agentci_core.model.trial import Answer, Exchange
from agentci_core.report.units import count, listed
from agentci_core.scoring.checks.run import score_checks

_SILENCE = Answer(tool_calls=[], retrieved=[], status_code=200, cost_usd=0)


async def check_scenarios(suite: Suite) -> AsyncIterator[Finding]:
    yield Finding("ok", f"{count(len(suite.cases), 'scenario')} in {count(len({c.file for c in suite.cases}), 'file')}")
    async with open_functions(suite) as functions:
        weak = [case for case in suite.cases if await _passes_in_silence(case.scenario, functions, suite)]
    if weak:
        places = listed([f"{case.scenario.scenario_id} ({case.file}:{case.line})" for case in weak])
        fix = "Add a check on what the answer must hold, such as {type: contains, value: ...}, or a rubric."
        yield Finding("warning", f"An empty answer would pass {places}.", fix)


async def _passes_in_silence(scenario: Scenario, functions: Functions, suite: Suite) -> bool:
    if any(map(_is_judged_for_content, owners_in([scenario]))):
        return False
    said = (scenario.script or [scenario.opening]) if scenario.has_turns else []
    answer = _SILENCE.model_copy(update={"transcript": [Exchange(input=text, answer=_SILENCE) for text in said]})
    scores = await score_checks(scenario, answer, functions=functions, min_score=suite.config.baselines.min_score)
    return all(score.passed for score in scores)


def _is_judged_for_content(owner: Scenario | Turn) -> bool:
    """No judge is asked, so one is taken to fail an empty answer, unless it looks for a fault."""
    return owner.rubric is not None or any(check.judged and not check.negate for check in owner.checks)
