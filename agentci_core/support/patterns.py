"""Matches users' patterns under a limit on CPU time, without holding up the event loop.

The `regex` package's timeout limits one search. `PatternTimer` shares that limit among all the searches of one check.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache, lru_cache
from time import thread_time
from typing import TYPE_CHECKING, Any, TypeVar

from agentci_core.redaction import excerpt
from agentci_core.support.errors import InvalidValueError

if TYPE_CHECKING:
    from concurrent.futures import Executor

T = TypeVar("T")

PATTERNS_S = 1.0
"""The CPU time for all of a check's searches."""
WORK_S = 10.0
"""The CPU time for all of a check's work, such as following a schema's references."""
MAX_PATTERN_SIZE = 100_000
_ON_THE_LOOP_S = 0.005
_QUICK_SEARCH_S = 0.0001
"""A quicker search counts only toward `WORK_S`, since a harmless pattern may be tried on each value of an answer."""
_OVERRUNS_IN_FULL = 3
_SHARE_AFTER_THOSE = 0.02


class TooSlowError(Exception):
    """Matching ran out of time. The message says what took too long, and what to do."""


class _Budget:
    """The limits of one piece of work, and what it has used of them."""

    def __init__(self, patterns_s: float, work_s: float) -> None:
        self.patterns_s, self.work_s = patterns_s, work_s
        self.matched_s, self.start = 0.0, thread_time()


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@dataclass(slots=True)
class PatternTimer:
    """Keeps the patterns of one check, or of one setting, to the time limits."""

    overruns: int = field(default=0, compare=False)
    """How often they have run out of time. After a few they get less, or each scenario would cost a second."""

    async def run(self, work: Callable[[], T]) -> T:
        """Runs `work` under the time limits. Raises TooSlowError.

        Slow work starts again in a thread, because on the event loop it would add to other trials' latency.
        """
        try:
            return _within(_ON_THE_LOOP_S, _ON_THE_LOOP_S, work)
        except TooSlowError:
            import asyncio

            return await asyncio.wrap_future(_thread().submit(copy_context().run, self._with_full_time, work))

    def _with_full_time(self, work: Callable[[], T]) -> T:
        share = 1 if self.overruns < _OVERRUNS_IN_FULL else _SHARE_AFTER_THOSE
        try:
            return _within(PATTERNS_S * share, WORK_S * share, work)
        except TooSlowError:
            self.overruns += 1
            raise


@cache
def _thread() -> "Executor":
    """Returns the thread for slow work. There is only one, since the regex package's clock counts all threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(1)


def _within(patterns_s: float, work_s: float, work: Callable[[], T]) -> T:
    token = _budget.set(_Budget(patterns_s, work_s))
    try:
        return work()
    finally:
        _budget.reset(token)


def keep_time(what: str) -> None:
    """Raises TooSlowError once the time is up. Work that can multiply calls it at each step."""
    if (budget := _budget.get()) and thread_time() - budget.start > budget.work_s:
        raise TooSlowError(f"{what} took over {budget.work_s:g} s on this answer. Simplify it.")


def search(pattern: str, text: str, flags: str = "") -> Any:
    """Returns the first match, or None. Raises TooSlowError."""
    keep_time("Matching")
    budget = _budget.get() or _Budget(PATTERNS_S, WORK_S)
    compiled = compile_pattern(pattern, flags)
    # The package's clock counts every thread, so others' work can end a search early. The second try lets none run.
    for others_may_run in (True, False):
        if (left := budget.patterns_s - budget.matched_s) <= 0:
            break
        start = thread_time()
        try:
            return compiled.search(text, timeout=left, concurrent=others_may_run)
        except TimeoutError:
            continue
        except MemoryError:  # the package caps what a pattern that calls itself may take
            break
        finally:
            if (spent := thread_time() - start) > _QUICK_SEARCH_S:
                budget.matched_s += spent
    why = f"/{excerpt(pattern)}/ took over {budget.patterns_s:g} s on this answer."
    raise TooSlowError(f"{why} Simplify its nested repeats.")


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str, flags: str = "") -> Any:
    """Compiles a user's pattern with the `regex` package. Raises ValueError if it is invalid or too large."""
    import regex

    if _unrolled_size(pattern) > MAX_PATTERN_SIZE:
        raise InvalidValueError(f"requires over {MAX_PATTERN_SIZE:,} characters to match.", fix="Lower its {n} counts.")
    try:
        return regex.compile(pattern, sum(getattr(regex, flag.upper()) for flag in flags))
    except Exception as error:  # besides its own error, the package lets KeyError, RecursionError and others out
        fix = "Put a backslash before each of ( ) [ ] * + ? that stands for itself."
        raise InvalidValueError(f"is not a regular expression: {error}.", fix=fix) from None


def _unrolled_size(pattern: str) -> int:
    """Estimates the pattern's size with every required repeat written out.

    The regex package does write them out, so nested counts can fill the memory.
    """
    groups, last = [0], 0
    for token in re.findall(r"\\.|\[(?:\\.|[^]\\])*+]?|\{[0-9]{1,12}|.", pattern):
        if token == "(":
            groups.append(0)
        elif token[0] == "{" and token[1:]:
            groups[-1] += last * max(int(token[1:]) - 1, 0)
        else:
            last = groups.pop() if token == ")" and groups[1:] else 1
            groups[-1] += last
    return sum(groups)
