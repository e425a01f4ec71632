"""Evaluates a suite against its baseline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from agentci_core.engine.estimate import announce_estimate
from agentci_core.engine.loop import Attempt, run_until_settled
from agentci_core.engine.pools import comparable_pools, subjects_of, unlike_notes
from agentci_core.engine.results import judged_run
from agentci_core.engine.session import open_session
from agentci_core.engine.sides import Base
from agentci_core.gate.gate import Gate
from agentci_core.gate.scenario import BaseUse
from agentci_core.model.run import Run
from agentci_core.model.shelf import Kept
from agentci_core.model.suite import Suite
from agentci_core.report.progress import Progress
from agentci_core.store.lookup import Lookup

if TYPE_CHECKING:
    from agentci_core.engine.shards.merging import Shards
    from agentci_core.model.acceptance import Acceptance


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
    acceptances: "Sequence[Acceptance]" = (),
    finished: Run | None = None,
) -> Run:
    """`acceptances` are this suite's. `finished` is an earlier run of this commit and base, whose trials count."""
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
        estimate = announce_estimate(progress, pools, {info.scenario_id: config.num_runs for info in session.infos})
        base_use = BaseUse.NEVER if base is None else BaseUse.ALWAYS if base.always else BaseUse.ON_DOUBT
        outdated = bool(lookup.origin and lookup.origin.commits_behind)
        subjects = subjects_of(session.infos, pools, config.run_first, outdated=outdated)
        gate = Gate(subjects, config, base_use, Waivers.of(acceptances, session.infos) if acceptances else None)

        async def run_round(attempts: list[Attempt]) -> list[Kept]:
            done = await source.run_round(attempts)
            if session.base_unusable:
                gate.base = BaseUse.NEVER
            elif session.base_doubt:
                gate.base = BaseUse.UNPROVEN
            return done

        trials = await run_until_settled(gate, resuming(finished, session, run_round) if finished else run_round)
        notes = [*notes, *lookup.notes, *unlike_notes(session.infos, lookup.baseline, pools)]
        run = judged_run(gate, session.infos, trials, pools, source.closing(notes, estimate))
        return await session.close(accept(run, acceptances).run if acceptances else run)
