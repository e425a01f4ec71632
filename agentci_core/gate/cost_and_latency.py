"""Compares the suite's cost and latency with the baseline's, and confirms a large rise with further trials.

A rise is the ratio of two totals over the scenarios, and its proof is the permutation test on the trials' ranks.
"""

from collections.abc import Iterable, Sequence
from heapq import nlargest
from itertools import accumulate
from typing import Literal, NamedTuple

from agentci_core.gate.samples import Samples, ScenarioState, TrialRequest, Values, mean
from agentci_core.gate.suite_comparison import OldAndNew, SuiteComparison
from agentci_core.gate.thresholds import RISE_SHARE, Thresholds

Key = Literal["cost_ratio", "latency_ratio"]
KEYS: tuple[Key, ...] = ("cost_ratio", "latency_ratio")

_NOTABLE, _NOTABLE_LEVEL = 1.25, 0.01
"""A ratio from this on is reported, if the planned trials prove a rise at that level."""
_NOTABLE_MS, _BLOCKING_MS = 250, 1000
"""How much longer a trial must take on average, since a quick agent's latency is mostly the machine's."""
_STAGES = (1, 3, 8, 16)
"""How many further trials each of the dearest scenarios has at each stage."""
_MOST_REPEATED, _EXPLAINED = 10, 0.9
"""At most so many scenarios are repeated: those that account for this share of the rise."""


class Rise(NamedTuple):
    """How the suite's cost or latency compares with the baseline's."""

    key: Key
    ratio: float
    notable: bool = False
    """Whether it is proved, and large enough for the headline."""
    blocks: bool = False
    wants: Sequence[TrialRequest] = ()
    unknown: bool = False
    """Whether the change hides most of the cost, so that the limit cannot be checked. `ratio` is then 0."""


class _Sides(NamedTuple):
    before: Values
    now: Values


def assess_rise(key: Key, scenarios: Sequence[ScenarioState], thresholds: Thresholds, *, base: bool) -> Rise | None:
    """Gives the rise so far, or None if no scenario has the figure on both sides. With `base`, that may be run."""
    if key == "cost_ratio" and thresholds.policy.limits.cost_ratio and _hides_its_cost(scenarios):
        return Rise(key, 0, unknown=True)
    first, unchanged = {}, []
    for scenario in scenarios:
        before = _figures(key, scenario.pool or scenario.base)
        if before and scenario.replayed:
            unchanged.append(_Sides(before, before))
        elif before and (now := _figures(key, scenario.head, slice(thresholds.planned(scenario)))):
            first[scenario] = _Sides(before, now)
    ratio, added = _ratio([*first.values(), *unchanged])
    if not ratio:
        return None
    is_large = ratio >= _NOTABLE and (key == "cost_ratio" or added >= _NOTABLE_MS)
    rise = Rise(key, ratio, notable=is_large and _p_value(first.values()) <= _NOTABLE_LEVEL)
    limit = getattr(thresholds.policy.limits, key)
    if limit is None or not _is_over(key, limit, ratio, added) or (key == "latency_ratio" and not base):
        return rise

    dearest, level = _dearest(first), thresholds.policy.baselines.significance_level * RISE_SHARE
    # A latency is never blamed without the base. A cost is, if the base's trials are of no use.
    paired = base and (key == "latency_ratio" or not any(map(_has_useless_pairs, dearest)))
    for size in _STAGES if thresholds.set_aside else (0,):
        if wants := [request for s in dearest if (request := _lacking(s, size, thresholds, paired=paired))]:
            return rise._replace(wants=wants)
        later = {s: _later(key, s, size, thresholds, paired=paired) for s in dearest} if size else first
        later = {scenario: sides for scenario, sides in later.items() if sides.before and sides.now}
        # Only part of the suite ran again. Where the base has risen too, the rest is taken to have risen as much.
        drift = max(1, _ratio(_Sides(first[s].before, sides.before) for s, sides in later.items())[0])
        rest = [_Sides((drift * _level([sides]),), sides.now) for s, sides in first.items() if s not in later]
        ratio, added = _ratio([*later.values(), *rest, *unchanged])
        if not (later and _is_over(key, limit, ratio, added)):
            return Rise(key, ratio, notable=rise.notable and ratio >= _NOTABLE) if later else rise
        if _p_value(later.values()) <= level / len(KEYS) / len(_STAGES):
            return Rise(key, ratio, notable=True, blocks=True)
    return rise


def _hides_its_cost(scenarios: Sequence[ScenarioState]) -> bool:
    """Says whether over half of what the live scenarios cost last time is now unknown.

    One that is no longer seen to call a model is left out: it may be free now, and the report has a note on that.
    """
    live = (s for s in scenarios if any(s.head.latencies) and (s.head.called_model or not s.calls_model))
    last = {s: costs[-1] or 0 for s in live if (costs := (s.pool or s.base).costs)}
    return 2 * sum(cost for s, cost in last.items() if not _figures("cost_ratio", s.head)) > sum(last.values())


def _figures(key: Key, samples: Samples, part: slice = slice(None)) -> Values:
    column = samples.costs if key == "cost_ratio" else samples.latencies
    return tuple([value for value in column[part] if value is not None])


def _level(sides: Sequence[_Sides]) -> float:
    """Totals the old figures. The newest trials count if they are higher, since a merged rise is the new normal."""
    return max(sum(mean(each.before) for each in sides), sum(each.before[-1] for each in sides))


def _ratio(sides: Iterable[_Sides]) -> tuple[float, float]:
    """Returns the new total over the old one, and what was added to a trial on average. Both are 0 if unknown."""
    listed = list(sides)
    before, now = _level(listed), sum(mean(each.now) for each in listed)
    return (now / before, (now - before) / len(listed)) if before > 0 else (0, 0)


def _is_over(key: Key, limit: float, ratio: float, added: float) -> bool:
    return ratio >= limit * (1 - 1e-3) and (key == "cost_ratio" or added > _BLOCKING_MS)  # a pool's figures are rounded


def _p_value(sides: Iterable[_Sides]) -> float:
    """Tests for a rise as the suite test does for a drop, by swapping the signs."""
    pairs = [OldAndNew(*((tuple([-value for value in side]),) for side in each)) for each in sides]  # type: ignore[arg-type]
    return SuiteComparison(pairs, graded=True, min_effect=0).p_value


def _dearest(first: dict[ScenarioState, _Sides]) -> list[ScenarioState]:
    added = {scenario: max(0, mean(sides.now) - mean(sides.before)) for scenario, sides in first.items()}
    ranked, enough = nlargest(_MOST_REPEATED, added, key=added.__getitem__), _EXPLAINED * sum(added.values())
    so_far = accumulate((added[scenario] for scenario in ranked), initial=0.0)
    return [scenario for scenario, explained in zip(ranked, so_far, strict=False) if explained < enough]


def _has_useless_pairs(scenario: ScenarioState) -> bool:
    base = scenario.paired_base
    return base.ended or (bool(base) and not _figures("cost_ratio", base))


def _lacking(scenario: ScenarioState, size: int, thresholds: Thresholds, *, paired: bool) -> TrialRequest | None:
    if paired:
        sides = scenario.paired_head, scenario.paired_base
        lacks = min(map(len, sides)) < size and not any(side.ended for side in sides)
        return TrialRequest(scenario, "both", size) if lacks else None
    total = min(thresholds.planned(scenario) + size, thresholds.of(scenario).policy.max_runs)
    return TrialRequest(scenario, "head", total) if scenario.head.size < total and not scenario.head.ended else None


def _later(key: Key, scenario: ScenarioState, size: int, thresholds: Thresholds, *, paired: bool) -> _Sides:
    """Gives the figures that were made after the scenario was picked for its first ones."""
    if paired:
        return _Sides(*(_figures(key, side, slice(size)) for side in (scenario.paired_base, scenario.paired_head)))
    planned = thresholds.planned(scenario)
    return _Sides(
        _figures(key, scenario.pool or scenario.base), _figures(key, scenario.head, slice(planned, planned + size))
    )
