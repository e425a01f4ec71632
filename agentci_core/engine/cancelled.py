"""The report of a run that was cancelled: its trials so far, and no verdict."""

from typing import Any

from agentci_core.model.run import Run, ScenarioResult
from agentci_core.report.units import count


def cancelled_run(logged: Run, closing: dict[str, Any]) -> Run:
    """`logged` is read from the unfinished log, and `closing` is the session's."""
    trials = sum(len(result.trials) + len(result.base_trials) for result in logged.scenarios)
    note = f"The run was cancelled after {count(trials, 'trial')}, so it has no verdict."
    results = [result.model_copy(update={"reason": _so_far(result)}) for result in logged.scenarios]
    return logged.model_copy(update=closing | {"scenarios": results, "notes": [note, *closing["notes"]]})


def _so_far(result: ScenarioResult) -> str:
    if not result.now:
        return "cancelled before a trial was scored"
    return "cancelled, with " + ("only passes" if result.now.passed == result.now.trials else "a failure") + " so far"
