"""Picks invocations that differ: first in what the agent did, then in what it was asked."""

import re
import struct
from collections import deque
from collections.abc import Iterator
from heapq import nlargest
from itertools import groupby, islice
from zlib import crc32

from agentci_core.authoring.traces.invocations import Invocation

_TRAITS = struct.Struct(">8I")
"""Seven hashes, from coarse to fine, and the invocation's number. They are packed, since there may be millions."""


def traits_of(invocation: Invocation, number: int) -> bytes:
    """Packs the hashes by which an invocation is grouped with similar ones."""
    tools = sorted({(call.name, bool(call.error)) for call in invocation.calls})
    did = (tools, bool(invocation.answer), len(invocation.conversation) + len(invocation.later_turns) > 1)
    request = invocation.conversation[-1].text
    # The least hashes of their words: two requests share them about as often as they share words.
    words = sorted({_hash(word) for word in re.findall(r"\b[^\W\d]{3,}\b", request[:1000].casefold())})
    return _TRAITS.pack(_hash(did), *[*words, 0, 0, 0][:3], _hash(words), _hash(request), _hash(invocation.key), number)


def most_varied(traits: list[bytes], most: int, never: set[int]) -> set[int]:
    """Picks up to `most` invocations that differ, and returns their numbers. The order of `traits` does not matter."""
    candidates = sorted(each for each in traits if _TRAITS.unpack(each)[-1] not in never)
    most = min(most, len(candidates))
    return {_TRAITS.unpack(each)[-1] for each in islice(_round_robin(candidates, most, 4), most)}


def _round_robin(traits: list[bytes], most: int, width: int) -> Iterator[bytes]:
    """Takes one of each group in turn, the largest group first. A group shares its first `width` bytes."""
    if len(traits) < 2:
        yield from traits
        return
    groups = (list(group) for _, group in groupby(traits, lambda each: each[:width]))
    turns = deque(_round_robin(group, most, width + 4) for group in nlargest(most, groups, key=len))
    while turns:
        if picked := next(turns[0], None):
            yield picked
            turns.rotate(-1)
        else:
            turns.popleft()


def _hash(value: object) -> int:
    return crc32(repr(value).encode())
