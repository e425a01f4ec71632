"""Describes a baseline for the terminal."""

from datetime import UTC, datetime
from statistics import fmean

from agentci_core.model.baseline import AcceptedLevel, Baseline, BaselineOrigin, Pool
from agentci_core.support.text import inert, one_line
from agentci_core.support.units import age, at_commit, count, listed


def describe_baseline(baseline: Baseline, origin: BaselineOrigin | None = None) -> str:
    names = {name: one_line(name, 60) for name in baseline.scenarios}
    width = max(map(len, names.values()), default=0)
    level = baseline.level or AcceptedLevel(commit=None)
    lines = [
        f"  {names[name]:<{width}}  {_figures(pool)}"
        + (f"; the accepted level {_figures(level.scenarios[name])}" if name in level.scenarios else "")
        for name, pool in baseline.scenarios.items()
    ]
    commit = at_commit(baseline.commit, baseline.dirty)
    lines.append(f"Baseline of {one_line(baseline.suite)}{commit}: {count(len(names), 'scenario')}.")
    lines.append(f"Recorded {age(datetime.now(UTC) - baseline.recorded_at)} ago, by run {baseline.run_id}.")
    if baseline.judges:
        lines.append(f"Judges: {one_line(', '.join(baseline.judges))}.")
    lines += [one_line(line, 1000) for line in baseline.replay.summary()] if baseline.replay else []
    if origin and origin.blocks_only:
        lines.append(f"It can block a change, but cannot excuse a failure: {one_line(origin.blocks_only, 300)}.")
    if level.below:
        lines.append(f"Below the accepted level: {_listed(level.below)}.")
    lines += [
        f"{one_line(each.by)} lowered the level of {_listed(each.scenarios)} on {each.at:%Y-%m-%d}: "
        + one_line(each.reason, 500)
        for each in level.lowerings
    ]
    return inert("\n".join(lines)) + "\n"


def describe_replaced(before: Baseline | None, after: Baseline) -> str:
    """Warns of the scenarios whose baseline trials `baseline set` reduced, or whose accepted level it lowered."""
    if before is None:
        return ""
    levels = before.scenarios | (before.level.scenarios if before.level else {})
    kept_level = after.level.scenarios if after.level else {}
    smaller, lower = [], []
    for name, old in before.scenarios.items():
        new = after.scenarios[name]
        if len(new.passed) < len(old.passed):
            smaller.append(name)
        if name not in kept_level and fmean(new.passed) < fmean(levels[name].passed):
            lower.append(name)
    text = ""
    if smaller:
        text += f"The baseline now has fewer trials of {_listed(smaller)}. Run `agentci baseline record` to add more.\n"
    if lower:
        text += f"This lowers the accepted level of {_listed(lower)}.\n"
    return inert(text)


def _figures(pool: Pool) -> str:
    return f"passed {sum(pool.passed)} of {len(pool.passed)}, score {fmean(pool.score):.2f}"


def _listed(names: list[str]) -> str:
    return listed([one_line(name, 60) for name in names])
