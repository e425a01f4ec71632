"""Runs a suite on trusted code, holds it to the accepted level, and stores the new baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from agentci_core.engine.estimate import announce_estimate
from agentci_core.engine.level_commits import LevelCommits, OlderCommits
from agentci_core.engine.loop import Attempt, RunRound, planned_trials, run_until_settled
from agentci_core.engine.pools import comparable_pools
from agentci_core.engine.previous_baseline import level_of, pooling_for, previous_of
from agentci_core.engine.recording import Recording
from agentci_core.engine.results import crash_notes, scenario_results, suite_score
from agentci_core.engine.session import open_session
from agentci_core.engine.sides import Base
from agentci_core.errors import EvaluationError
from agentci_core.gate.decision import verdict_of
from agentci_core.model.baseline import Baseline
from agentci_core.model.run import Run
from agentci_core.model.shelf import Kept
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Accepted, Finding, Status, Verdict
from agentci_core.redaction import excerpt, redact
from agentci_core.report.progress import Progress
from agentci_core.store.lookup import Lookup

if TYPE_CHECKING:
    from agentci_core.engine.shards.merging import Shards
    from agentci_core.gate.carried import Carried
    from agentci_core.model.acceptance import Acceptance

_LONGEST_REASON = 500


@dataclass(frozen=True, kw_only=True)
class Push:
    """What the shell knows about the code that is recorded."""

    commit: str | None = None
    """None outside git, and with uncommitted changes."""
    older: OlderCommits | None = None
    """Set if the level's commits may be run."""
    accept: tuple[str, str] | None = None
    """Who makes this recording the accepted level, and why."""
    acceptances: "Sequence[Acceptance]" = ()
    """Those of the pull requests that were merged after the commit `acceptances_after`."""
    acceptances_after: str | None = None
    unread: str = ""
    """Why they could not be read."""


async def record(
    suite: Suite,
    lookup: Lookup,
    push: Push = Push(),
    *,
    save: Callable[[Baseline], None],
    progress: Progress,
    cache_folder: Path | None,
    command: list[str],
    shards: "Shards | None" = None,
) -> tuple[Run, EvaluationError | None]:
    """Gives the run, and the error of a `save` that failed. That comes before the log's end, which must tell of it."""
    previous, older = previous_of(lookup), push.older
    level = level_of(previous)
    all_commits = ((name, level.commits.get(name, level.commit)) for name in level.scenarios if older)
    # A commit is no witness for itself: it would excuse every failure as drift.
    commits = {name: commit for name, commit in all_commits if commit and commit != push.commit}
    first = level.commit if level.commit in commits.values() else next(iter(commits.values()), None)
    async with open_session(
        suite,
        base=Base(older.repo, first, own_environment=older.own_environment) if older and first else None,
        progress=progress,
        cache_folder=cache_folder,
        command=command,
        prepare=shards.prepare if shards else None,
        kind="baseline",
    ) as session:
        source = shards.resume(suite, session) if shards else session
        pools, carried = comparable_pools(session.infos, previous), None
        if push.acceptances:  # other runs do not pay for the import
            from agentci_core.gate.carried import Carried

            carried = Carried(push.acceptances, session.infos)
        pooling = pooling_for(suite, session.infos, lookup, accept_all=push.accept is not None, carried=carried)
        estimate = announce_estimate(progress, pools, {s.scenario_id: len(span) for s, span in pooling.joining.items()})
        run_round = _Retrying(source.run_round).run_round
        beside = older and LevelCommits(older, commits, session, pooling, run_round)
        first_index = {name: pool.next_index for name, pool in pools.items()}
        trials = await run_until_settled(pooling, beside.run_round if beside else run_round, first_index)

        findings, overall = pooling.findings(planned_trials(trials))
        findings = [_with_acceptance(finding, push, carried) for finding in findings]
        run = Run(
            **source.closing(beside.notes if beside else [], estimate),
            verdict=verdict_of({overall.status, *(finding.status for finding in findings)}, suite.config),
            score=suite_score(findings),
            overall=overall,
            scenarios=scenario_results(session.infos, findings, trials, pools),
        )
        recording, unsaved = Recording(suite, lookup, pooling, run), None
        if refused := recording.refusal():
            return await session.close(_noted(run, [str(refused)], verdict=Verdict.ERROR)), None
        pending = push.unread or (carried and any(map(carried.concerns, recording.unscored)))
        try:
            save(recording.baseline(push.commit, push.acceptances_after if pending else None))
        except EvaluationError as error:
            unsaved, run = error, _noted(run, [str(error)], verdict=Verdict.ERROR)
        else:
            notes = recording.notes(may_run_older=bool(older))
            notes += [push.unread] if push.unread and run.verdict is Verdict.FAIL else []
            run = _noted(run, [*notes, *crash_notes(run.scenarios)], baseline_saved=True)
        return await session.close(run), unsaved


@dataclass
class _Retrying:
    """Runs a trial that could not be scored once more, unless none at all could be."""

    run_trials: RunRound
    any_scored: bool = field(default=False, init=False)

    async def run_round(self, attempts: list[Attempt]) -> list[Kept]:
        trials = {_key(trial): trial for trial in await self.run_trials(attempts)}
        self.any_scored = self.any_scored or any(trial.is_reference for trial in trials.values())
        unscored = {key for key, trial in trials.items() if not trial.is_reference}
        if unscored and self.any_scored:
            again = await self.run_trials([attempt for attempt in attempts if _key(attempt) in unscored])
            trials |= {_key(trial): trial for trial in again}
        return list(trials.values())


def _key(trial: Attempt | Kept) -> tuple[str, str, int]:
    return trial.scenario_id, trial.side, trial.index


def _with_acceptance(finding: Finding, push: Push, carried: "Carried | None") -> Finding:
    if finding.status is not Status.ACCEPTED:
        return finding
    covering = carried.covering(finding.scenario_id) if carried else None
    by, reason = push.accept or ((covering.by, covering.reason) if covering else ("", ""))
    accepted = Accepted(by=by, reason=excerpt(reason, _LONGEST_REASON), instead_of=Status.REGRESSED)
    return finding.model_copy(update={"accepted": [accepted]})


def _noted(run: Run, notes: Sequence[str], **fields: object) -> Run:
    return run.model_copy(update={"notes": [*map(redact, notes), *run.notes], **fields})
