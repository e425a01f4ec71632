"""Goes on from a finished run of the same commit and base, so that no trial is paid for twice."""

from collections.abc import Sequence

from agentci_core.acceptance.blockers import definition
from agentci_core.engine.rounds import Attempt, RunRound
from agentci_core.engine.session import Session
from agentci_core.model.run import Run
from agentci_core.model.shelf import Kept, fetch, kept_of


def resuming(finished: Run, session: Session, run_round: RunRound) -> RunRound:
    """Answers from the finished run's scored trials first."""
    now = {info.scenario_id: definition(info) for info in session.infos}
    held = {
        (trial.scenario_id, trial.side, trial.index, trial.paired): trial
        for result in finished.scenarios
        if now.get(result.scenario_id) == definition(result)
        for trial in (*kept_of(result.trials), *kept_of(result.base_trials))
        if fetch(trial).score is not None
    }

    async def resumed(attempts: list[Attempt]) -> Sequence[Kept]:
        found = {
            attempt: held.get((attempt.scenario_id, attempt.side, attempt.index, attempt.paired))
            for attempt in attempts
        }
        trials = [trial for trial in found.values() if trial]
        for trial in trials:
            session.log.append(trial)
        return [*trials, *await run_round([attempt for attempt, trial in found.items() if not trial])]

    return resumed
