"""Whether the store can be read, and how much its baseline is worth."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from agentci_core.cli.status_checks.finding import Finding
from agentci_core.cli.stores import SuiteStore
from agentci_core.model.suite import Suite
from agentci_core.report.units import age, at_commit, count, listed
from agentci_core.store.lookup import Lookup

_RECORD = "Run `agentci baseline record`, or push to the default branch."


def read_store(suite: Suite) -> Lookup:
    return SuiteStore.open(suite).nearest()


def check_store(suite: Suite) -> Iterator[Finding]:
    folder = suite.root / ".agentci"
    nearest = folder if folder.exists() else suite.root
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        yield Finding("fault", f"{folder} cannot be written.", "Make it a folder that you may write to.")
    else:
        yield Finding("ok", f"{suite.config.baselines.store or 'local'} can be read")


def check_baseline(suite: Suite, lookup: Lookup) -> Iterator[Finding]:
    if not (lookup.baseline and lookup.origin):
        yield Finding("warning", "There is none, so every failing scenario blocks.", _RECORD)
        return
    baseline, limit = lookup.baseline, timedelta(days=min(suite.config.baselines.max_age_days, 10**6))
    old = datetime.now(UTC) - baseline.recorded_at
    text = f"Recorded {age(old)} ago{at_commit(baseline.commit, baseline.dirty)}"
    if why := lookup.origin.blocks_only:
        yield Finding("fault" if old > limit else "warning", f"{text}. It excuses no failure: {why}.", _RECORD)
    elif old > limit * 0.75:
        yield Finding("warning", f"{text}, and `baselines.max_age_days` is {limit.days}.", _RECORD)
    else:
        yield Finding("ok", text)
    if baseline.level and baseline.level.below:
        fix = "Fix that, or run `agentci baseline record --accept REASON` on the default branch."
        yield Finding("warning", f"It is below the accepted level in {listed(baseline.level.below, 5)}.", fix)
    prints = {name: pool.fingerprint for name, pool in baseline.scenarios.items()}
    ids = [
        case.scenario.scenario_id for case in suite.cases if prints.get(case.scenario.scenario_id) != case.fingerprint
    ]
    if ids:
        covered = f"{len(suite.cases) - len(ids):,} of {count(len(suite.cases), 'scenario')}"
        yield Finding("warning", f"It covers {covered}. New or edited: {listed(ids, 5)}.", _RECORD)
    panel = [judge.model for judge in suite.config.judges.models]
    if panel and baseline.judges and not set(panel) <= set(baseline.judges):
        yield Finding("warning", f"Other judges scored it ({listed(baseline.judges)}), so it is not compared.", _RECORD)
