"""Continues a finished run of the same commit and base, so that no trial is paid for twice."""

from agentci_core.acceptance.blockers import definition_digest
from agentci_core.engine.rounds import Attempt, RunRound
from agentci_core.engine.session import Session
from agentci_core.model.run import Run
from agentci_core.model.trial import Trial


def resuming(finished: Run, session: Session, run_round: RunRound) -> RunRound:
    """Wraps `run_round` so that it runs only the trials that the finished run has not scored. Its replays stand."""
    now = {info.scenario_id: definition_digest(info) for info in session.infos}
    unchanged = {
        each.scenario_id: each for each in finished.scenarios if now.get(each.scenario_id) == definition_digest(each)
    }

    for result in unchanged.values():
        for replay in result.replays:
            session.log.append(replay)

    def earlier_trial(attempt: Attempt) -> Trial | None:
        if (result := unchanged.get(attempt.scenario_id)) is None:
            return None
        trials = result.trials if attempt.side == "head" else result.base_trials
        scored = (trial for trial in trials if trial.score is not None)
        return next((trial for trial in scored if (trial.index, trial.paired) == (attempt.index, attempt.paired)), None)

    async def run_lacking(attempts: list[Attempt]) -> None:
        lacking = []
        for attempt in attempts:
            if trial := earlier_trial(attempt):
                session.log.append(trial)
            else:
                lacking.append(attempt)
        await run_round(lacking)

    return run_lacking
