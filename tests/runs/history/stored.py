"""Runs put straight into a project's folder, where a test needs more of them than it can afford to make."""

from datetime import timedelta

from agentci_core.model.run import RunHeader, ScenarioInfo
from agentci_core.runs.log import RunLog
from tests.report.samples import NOW, result, run, trial


def run_id(number):
    return f"{NOW + timedelta(minutes=number):%Y%m%d-%H%M%S}-000abcdef"


def sample(number, *results, **fields):
    facts = {"run_id": run_id(number), "started_at": NOW + timedelta(minutes=number), "suite": "default"}
    return run(*results or [result()], **facts | {"verdict": "pass", "score": 1} | fields)


def outcomes(scenario_id, marks, trial_fields=None, **fields):
    """`marks` has a 1 or a 0 for each trial. All but the first are repeats."""
    trials = [
        trial(scenario_id, mark == "1", index=index, repeat=index > 0, **trial_fields or {})
        for index, mark in enumerate(marks)
    ]
    return result(scenario_id, "passed" if "1" in marks else "regressed", trials=trials, **fields)


def begin(project, of):
    """The log with all its trials, still open."""
    log = RunLog(project.root, RunHeader(**dict(of)), [ScenarioInfo(**dict(each)) for each in of.scenarios])
    for each in of.scenarios:
        for one in (*each.trials, *each.base_trials):
            log.append(one)
    return log


def store(project, number, *results, **fields):
    of = sample(number, *results, **fields)
    (log := begin(project, of)).close(of)
    return log.path


def ids(rows):
    return [row["run_id"] for row in rows]
