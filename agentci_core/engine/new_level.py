"""Builds the accepted level of a new baseline from the one before it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from agentci_core.model.baseline import AcceptedLevel, Lowering, Pool

MOST_COMMITS = 4
"""Each of a level's commits may have to be checked out and installed for a recording."""
_MOST_LOWERINGS = 20
_NO_SAMPLE: dict[str, object] = {"answer": "", "replies": [], "tools": None, "arguments": None}


@dataclass(frozen=True, kw_only=True)
class LevelChange:
    """What one run does to the level. The collections hold scenario ids."""

    commit: str | None
    """The run's, or None if it ran other code than a commit has."""
    renewed: Collection[str]
    """Their new pools become the level."""
    steady: Collection[str] = ()
    """They were found to be at the level, so this commit may stand for it."""
    fallen: Collection[str] = ()
    fallen_together: Collection[str] = ()
    lowerings: Sequence[Lowering] = ()
    acceptances_after: str | None = None


def new_level(old: AcceptedLevel, pools: Mapping[str, Pool], change: LevelChange) -> AcceptedLevel:
    """`old` has the trials of every scenario, and `pools` are the new baseline's."""
    held = [name for name in pools if name in old.scenarios and name not in change.renewed]
    commits = dict.fromkeys(pools, change.commit) | {name: old.commits.get(name, old.commit) for name in held}
    commits |= dict.fromkeys(_moving(commits, change), change.commit)
    usual = max((counts := Counter(commits.values())), key=counts.__getitem__, default=change.commit)

    def still(names: Collection[str], new: Collection[str]) -> list[str]:
        undecided = {name for name in names if name not in change.steady and name not in change.fallen}
        return [name for name in held if name in new or name in undecided]

    return AcceptedLevel(
        commit=usual,
        commits={name: commit for name, commit in commits.items() if commit != usual},
        scenarios={
            name: old.scenarios[name].model_copy(update=_NO_SAMPLE)
            for name in held
            if not _stands_for(pools[name], old.scenarios[name])
        },
        below=still(old.below, change.fallen),
        fell_together=still(old.fell_together, change.fallen_together),
        lowerings=[*old.lowerings, *change.lowerings][-_MOST_LOWERINGS:],
        acceptances_after=change.acceptances_after,
    )


def _moving(commits: Mapping[str, str | None], change: LevelChange) -> list[str]:
    """The steady scenarios that take the run's commit: those that have none, and those of the least used commits."""
    if change.commit is None:
        return []
    others = Counter(commit for commit in commits.values() if commit not in (None, change.commit))
    room = MOST_COMMITS - 1 if len(others) + (change.commit in commits.values()) > MOST_COMMITS else MOST_COMMITS
    staying = {commit for commit, _ in others.most_common(room)}
    return [name for name, commit in commits.items() if commit not in staying and name in change.steady]


def _stands_for(pool: Pool, level: Pool) -> bool:
    """Whether the pool shows just what the level's trials do. Those of a reliable scenario then need no copy."""

    def summary(each: Pool) -> list[float]:
        return [fmean(each.passed), *map(fmean, each.measures.values()), len(each.crashed) / len(each.passed)]

    return pool is level or (len(pool.passed) >= len(level.passed) and summary(pool) == summary(level))
