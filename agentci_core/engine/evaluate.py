"""Evaluates a suite against its baseline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from agentci_core.engine.change import Change, change_from_baseline
from agentci_core.engine.estimate import announce_estimate
from agentci_core.engine.loop import Attempt, run_until_settled
from agentci_core.engine.pools import comparable_pools, subjects_of, unlike_notes
from agentci_core.engine.results import judged_run
from agentci_core.engine.session import open_session
from agentci_core.engine.sides import Base
from agentci_core.engine.subjects import hold_to_baseline
from agentci_core.gate.gate import Gate
from agentci_core.gate.samples import Subject
from agentci_core.gate.scenario import BaseUse
from agentci_core.model.run import Run
from agentci_core.model.shelf import Kept
from agentci_core.model.suite import Suite
from agentci_core.model.verdict import Verdict
from agentci_core.redaction import redact
from agentci_core.report.progress import Progress
from agentci_core.report.units import at_commit, listed
from agentci_core.store.lookup import Lookup

if TYPE_CHECKING:
    from agentci_core.engine.shards.merging import Shards
    from agentci_core.model.acceptance import Acceptance, Blocked


async def evaluate(
    suite: Suite,
    lookup: Lookup,
    *,
    base: Base | None = None,
    progress: Progress,
    cache_folder: Path | None,
    command: list[str],
    notes: Sequence[str] = (),
    pull_request: int | None = None,
    shards: "Shards | None" = None,
    change: Change | None = None,
    acceptances: "Sequence[Acceptance]" = (),
    blocked: "Blocked | None" = None,
    finished: Run | None = None,
) -> Run:
    """Runs the trials that the gate asks for, and gives the decided run.

    `change` compares the suite with the base commit's; without it, the baseline is used for that. `acceptances` and
    `blocked` come from this pull request's earlier runs. `finished` is one of this commit and base, whose trials count.
    """
    if acceptances or finished:  # other runs do not pay for the imports
        from agentci_core.engine.resuming import resuming
        from agentci_core.gate.acceptance.apply import accept
        from agentci_core.gate.acceptance.waivers import Waivers
    config = suite.config
    async with open_session(
        suite,
        base=base,
        progress=progress,
        cache_folder=cache_folder,
        command=command,
        prepare=shards.prepare if shards else None,
        compared_with=lookup.origin,
        pull_request=pull_request,
    ) as session:
        source = shards.resume(suite, session, finished) if shards else session
        pools = comparable_pools(session.infos, lookup.baseline)
        estimate = announce_estimate(
            progress, pools, {info.scenario_id: info.num_runs or config.num_runs for info in session.infos}
        )
        base_use = BaseUse.NEVER if base is None else BaseUse.ALWAYS if base.always else BaseUse.ON_DOUBT
        change = change or change_from_baseline(suite, lookup.baseline)
        subjects = subjects_of(session.infos, pools, config.run_first)
        hold_to_baseline(subjects, lookup, change, with_base=base is not None)
        waivers = Waivers.of(acceptances, session.infos) if acceptances else None
        retest = blocked.under_ids({info.fingerprint: info.scenario_id for info in session.infos}) if blocked else None
        gate = Gate(subjects, config, base_use, waivers, whole=not suite.filtered, blocked=retest)

        async def run_round(attempts: list[Attempt]) -> list[Kept]:
            done = await source.run_round(attempts)
            if session.base_unusable:
                gate.base = BaseUse.NEVER
            elif session.base_doubt:
                gate.base = BaseUse.UNPROVEN
            return done

        trials = await run_until_settled(gate, resuming(finished, session, run_round) if finished else run_round)
        unlike = unlike_notes(session.infos, lookup.baseline, pools)
        notes = list(
            dict.fromkeys(
                [*_was_red(blocked), *notes, *change.notes, *lookup.notes, *unlike, *_without_a_model(subjects)]
            )
        )
        run = judged_run(gate, session.infos, trials, pools, source.closing(notes, estimate))
        if change.unknown and run.verdict is Verdict.PASS:
            run = run.model_copy(update={"verdict": Verdict.ERROR, "notes": [redact(change.unknown), *run.notes]})
        return await session.close(accept(run, acceptances).run if acceptances else run)


def _was_red(blocked: "Blocked | None") -> list[str]:
    if blocked is None:
        return []
    what = listed([*(["the suite as a whole"] if blocked.fall else []), *blocked.scenarios]) or "a limit"
    return [
        f"An earlier run of this change was red{at_commit(blocked.commit, False)}, for {what}. What blocked is "
        "retested in full, unless it was accepted."
    ]


def _without_a_model(subjects: Sequence[Subject]) -> list[str]:
    names = [s.scenario_id for s in subjects if s.calls_model and s.head.passes and not s.head.called_model]
    if not names:
        return []
    return [
        f"Passed without calling a model, where the baseline's trials called one: {listed(names)}. If the answers came "
        "from a cache, they may not show this change. Switch that cache off while AgentCI runs the agent."
    ]
