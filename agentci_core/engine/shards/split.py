"""Splits a suite between shards. Each works the split out alike, from the baseline and the suite."""

import heapq
import re
from collections.abc import Mapping
from statistics import median

from agentci_core.model.shard import Shard
from agentci_core.support.errors import InputError

MOST_SHARDS = 256
"""A GitHub Actions matrix holds no more jobs."""


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"(\d{1,9}) */ *(\d{1,9})", text.strip())
    if not (match and 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS):
        fix = f"Write I/N, such as 2/4, where I counts from 1 to N and N is at most {MOST_SHARDS}."
        raise InputError(f"{text!r} is not a shard.", fix=fix)
    return Shard(number=int(match[1]), of=int(match[2]))


def expected(trials: Mapping[str, int], each: Mapping[str, float | None]) -> dict[str, float]:
    """Estimates the time or cost of each scenario's `trials`. One with no figure in `each` is taken to be typical."""
    known = {name: value for name in trials if (value := each.get(name))}
    typical = median(known.values()) if known else 1.0
    return {name: count * known.get(name, typical) for name, count in trials.items()}


def share_of(shard: Shard, times: Mapping[str, float]) -> list[str]:
    """Lists one shard's scenarios.

    The longest goes first, each to the shard that has least so far, which comes within a third of the best split.
    """
    loads = [(0.0, number) for number in range(1, shard.of + 1)]
    share = []
    for name in sorted(times, key=lambda name: (-times[name], name)):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + times[name], number))
        if number == shard.number:
            share.append(name)
    return share
