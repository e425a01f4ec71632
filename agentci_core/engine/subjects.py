"""Tells the gate what each scenario's stored trials may be used for, and what the change asks of it."""

from collections.abc import Sequence

from agentci_core.engine.change import Change
from agentci_core.gate.samples import NO_SAMPLES, Samples, Subject
from agentci_core.model.baseline import Pool
from agentci_core.model.scenario import ANSWERED, PASS
from agentci_core.store.lookup import Lookup


def hold_to_baseline(subjects: Sequence[Subject], lookup: Lookup, change: Change, *, with_base: bool) -> None:
    """`subjects` come with their comparable pools, and `with_base` says whether the base commit may be run."""
    baseline, origin = lookup.baseline, lookup.origin
    pools = baseline.scenarios if baseline else {}
    level = baseline.level if baseline else None
    at_level, below = (pools | level.scenarios, set(level.below)) if level else (pools, set())
    # A baseline in which most scenarios never passed may have been recorded before a key or a service was there.
    doubtful = 2 * sum(bool(s.stored.size and not s.stored.passes) for s in subjects) > len(subjects)
    behind = bool(origin and origin.commits_behind)
    for subject in subjects:
        name = subject.scenario_id
        accepted = at_level.get(name)
        subject.outdated = behind or doubtful or subject.stored.crashed
        subject.missing_baseline = lookup.missing
        subject.adopted = change.adds_suite and baseline is None
        subject.passes_at_level = bool(accepted and 2 * sum(accepted.passed) > len(accepted.passed))
        if accepted and subject.stored and name in below and _alike(accepted, pools[name]):
            subject.below_level, subject.since_fall, subject.stored = True, subject.stored, Samples.of_pool(accepted)
        if name in change.asked_for and not subject.stored:
            subject.earlier, subject.new = (_passes(accepted), False) if accepted else (NO_SAMPLES, True)
        if origin and origin.blocks_only and subject.stored:
            subject.blocks_only, subject.since_fall = origin.blocks_only, NO_SAMPLES
            if with_base and subject.stored.failures:  # only the base's failures today can excuse it
                subject.stored = NO_SAMPLES


def _alike(one: Pool, other: Pool) -> bool:
    return (one.fingerprint, one.judges, one.user_model) == (other.fingerprint, other.judges, other.user_model)


def _passes(pool: Pool) -> Samples:
    """Keeps what two versions of a scenario have in common: whether a trial passed, and whether it crashed."""
    columns = Samples.of_pool(pool).measures
    return Samples({name: columns[name] for name in (PASS, ANSWERED)})
