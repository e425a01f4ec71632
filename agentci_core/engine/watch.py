"""Runs a suite for the drift watch, and gives what the next run must know."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from agentci_core.engine.estimate import announce_estimate
from agentci_core.engine.loop import Attempt, planned_trials, run_until_settled
from agentci_core.engine.new_baseline import grow_pool, judging_cost_per_trial
from agentci_core.engine.pools import comparable_pools, subjects_of, unlike_notes
from agentci_core.engine.results import crash_notes, scenario_results, suite_score
from agentci_core.engine.session import open_session
from agentci_core.errors import EvaluationError
from agentci_core.gate.samples import Samples
from agentci_core.gate.watch.concluding import conclude
from agentci_core.gate.watch.memory import Memory, Track, accepted, aligned, watch_standard
from agentci_core.gate.watch.verdict import decide
from agentci_core.gate.watch.watching import Watching
from agentci_core.model.acceptance import Acceptance
from agentci_core.model.baseline import Baseline, BaselineOrigin, Pool
from agentci_core.model.run import Run
from agentci_core.model.scenario import ANSWERED, PASS
from agentci_core.model.shelf import Kept, fetch
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Verdict
from agentci_core.model.watch import History, Moment, StoredTrack, Watch
from agentci_core.redaction import redact
from agentci_core.report.progress import Progress
from agentci_core.store.lookup import Lookup

if TYPE_CHECKING:
    from agentci_core.engine.shards.merging import Shards


def first_reference(suite: Suite, now: Moment) -> Baseline:
    """Empty: each scenario takes its trials from the baseline when the watch first meets it."""
    watch = Watch(history=History(reference=now))
    return Baseline(suite=suite.name, commit=None, recorded_at=now.at, run_id="", scenarios={}, watch=watch)


async def watch(
    suite: Suite,
    reference: Baseline,
    lookup: Lookup,
    now: Moment,
    *,
    acceptances: Sequence[Acceptance],
    save: Callable[[Baseline], None],
    progress: Progress,
    command: list[str],
    shards: "Shards | None" = None,
) -> tuple[Run, Baseline, bool, EvaluationError | None]:
    """Gives the run, the new reference, whether the run was evaluated in full, and the error of a failed `save`."""
    assert reference.watch
    config, memory = suite.config, accepted(_memory_of(reference), acceptances, now)
    async with open_session(
        suite,
        base=None,
        progress=progress,
        cache_folder=None,
        command=command,
        prepare=shards.prepare if shards else None,
    ) as session:
        session.runner = replace(session.runner, for_baseline=True)  # any of these trials may become the reference
        source = shards.resume(suite, session) if shards else session
        of_baseline, alike = (comparable_pools(session.infos, each) for each in (lookup.baseline, reference))
        subjects = subjects_of(session.infos, of_baseline)
        memory = aligned(memory, subjects, alike)
        if not alike:
            start = lookup.origin if of_baseline else None
            moment = Moment(at=start.recorded_at, commit=start.commit) if start else now
            memory = replace(memory, history=memory.history.model_copy(update={"reference": moment}))
        readings = memory.history.readings
        days = (now.at - readings[-1].moment.at) / timedelta(days=1) if readings else 1
        watching = Watching(subjects, memory, watch_standard(config, len(subjects), days), now)
        history, tracks = watching.memory.history, watching.memory.tracks
        risen = {name for name in alike if tracks[name] is not memory.tracks[name]}
        pools = alike | {name: pool for name, pool in of_baseline.items() if name in risen or name not in alike}
        estimate = announce_estimate(progress, pools, {info.scenario_id: config.num_runs for info in session.infos})

        async def run_round(attempts: list[Attempt]) -> list[Kept]:
            done = await source.run_round(attempts)
            for at, kept in enumerate(done if shards and session.runner.judging else ()):
                trial = fetch(kept)  # a shard does not know that it runs for the watch, and may have used the screen
                attempt = Attempt(trial.scenario_id, trial.side, trial.index, trial.repeat, trial.paired)
                if (by_panel := await session.runner.without_screen(attempt, trial)) is not trial:
                    session.log.append(by_panel)
                    done[at] = by_panel
            return done

        trials = await run_until_settled(watching, run_round)
        after = conclude(watching)
        decision = decide(watching, after.history.alarm, planned_trials(trials))
        results = scenario_results(session.infos, decision.findings, trials, pools)
        notes = [*unlike_notes(session.infos, reference if alike else lookup.baseline, pools), *crash_notes(results)]
        origin = BaselineOrigin(
            commit=history.reference.commit,
            recorded_at=history.reference.at,
            run_id=reference.run_id or (lookup.origin.run_id if lookup.origin else ""),
            drift_reference=True,
        )
        run = Run(
            **source.closing(notes if pools else [*lookup.notes, *notes], estimate)
            | {"compared_with": origin if pools else None},
            verdict=decision.verdict,
            score=suite_score(decision.findings),
            overall=decision.overall,
            scenarios=results,
        )
        renewed = risen | {name for name, track in tracks.items() if track.accepted and not track.good}
        reference, unsaved = _stored(reference, after, run, pools, renewed if watching.complete else set()), None
        try:
            save(reference)
        except EvaluationError as error:
            unsaved, verdict = error, Verdict.FAIL if run.verdict is Verdict.FAIL else Verdict.ERROR
            run = run.model_copy(update={"verdict": verdict, "notes": [redact(str(error)), *run.notes]})
        return await session.close(run), reference, watching.complete, unsaved


def _memory_of(reference: Baseline) -> Memory:
    assert reference.watch
    tracks = {}
    for name, kept in reference.watch.tracks.items():
        recent = Samples({key: tuple(column) for key, column in kept.recent.items()}, tuple(kept.recent_scores))
        tracks[name] = Track(Samples.of_pool(reference.scenarios[name]), recent, kept.since, kept.good, kept.accepted)
    return Memory(reference.watch.history, tracks)


def _stored(old: Baseline, memory: Memory, run: Run, pools: dict[str, Pool], renewed: set[str]) -> Baseline:
    """A pool keeps its sample answer, unless its level is `renewed`."""
    assert old.watch
    scenarios, tracks, cost = {}, {}, judging_cost_per_trial(run)
    for result in run.scenarios:
        name, track = result.scenario_id, memory.tracks[result.scenario_id]
        if not track.reference:
            continue
        pool = pools.get(name)
        if pool is None or (name in renewed and not result.status.fails):
            pool = grow_pool(result, None, 0, result.trials, old.serial, cost)
        columns = track.reference.measures
        scenarios[name] = pool.model_copy(
            update={
                "runs": [old.serial] * track.reference.size,
                "passed": [int(value) for value in columns[PASS]],
                "crashed": [at for at, answered in enumerate(columns[ANSWERED]) if not answered],
                "score": list(track.reference.scores),
                "measures": {measure: list(columns[measure]) for measure in pool.measures},
            }
        )
        tracks[name] = StoredTrack(
            recent={key: list(column) for key, column in track.recent.measures.items()},
            recent_scores=list(track.recent.scores),
            since=track.since,
            good=track.good,
            accepted=track.accepted,
        )
    watch = Watch(history=memory.history, tracks=tracks, issue=old.watch.issue)
    fields = {"recorded_at": run.started_at, "run_id": run.run_id, "judges": run.judges}
    return old.model_copy(update=fields | {"scenarios": scenarios, "watch": watch})
