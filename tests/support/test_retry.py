import asyncio
import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from agentci_core.support.retry import backoff, retry, retry_after, retry_async


class Busy(Exception):
    def __init__(self, retry_after=None):
        self.retry_after = retry_after


@pytest.mark.parametrize(
    ("outcomes", "slept"),
    [
        (["done"], []),
        ([Busy(), "pending", "done"], [1, 2]),
        ([Busy(7), Busy(0), "done"], [7, 2]),
        ([Busy(), Busy(), Busy()], [1, 2]),
        (["pending", "pending", "pending"], [1, 2]),
        ([Busy(), Busy(61)], [1]),
        ([KeyError()], []),
        ([Busy(), KeyError()], [1]),
        ([Busy(), KeyboardInterrupt()], [1]),
    ],
)
def test_a_retry_ends_with_the_last_outcome(outcomes, slept):
    left, pauses = list(outcomes), []

    def work():
        if isinstance(outcome := left.pop(0), BaseException):
            raise outcome
        return outcome

    try:
        ended = retry(
            work,
            pauses=(1, 2),
            on_error=lambda error: isinstance(error, Busy),
            on_result=lambda result: result == "pending",
            within_s=60,
            sleep=pauses.append,
        )
    except BaseException as error:
        ended = error

    assert (ended, pauses, left) == (outcomes[-1], slept, [])


@pytest.mark.parametrize(
    "outcomes",
    [
        ["done"],
        [Busy(), Busy(), "done"],
        [KeyError()],
        [Busy(), KeyError()],
        [Busy(), Busy(), Busy()],
        [Busy(), asyncio.CancelledError()],
    ],
)
async def test_an_async_retry_shows_each_error_once_and_ends_with_the_last_outcome(outcomes):
    left, seen = list(outcomes), []

    async def work():
        if isinstance(outcome := left.pop(0), BaseException):
            raise outcome
        return outcome

    def pause_after(error):
        seen.append(error)
        return 0.02 if isinstance(error, Busy) and len(seen) < 3 else None

    started = time.monotonic()
    try:
        ended = await retry_async(lambda: work(), pause_after)
    except BaseException as error:
        ended = error

    assert (ended, left) == (outcomes[-1], [])
    assert seen == [each for each in outcomes if isinstance(each, Exception)]
    assert time.monotonic() - started >= 0.019 * (len(outcomes) - 1)


def test_work_that_succeeds_at_once_does_not_import_tenacity():
    code = "import sys, agentci_core.support.retry as r; r.retry(int, pauses=[1]); print('tenacity' in sys.modules)"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_backoff_doubles_up_to_its_limit():
    assert 2 <= backoff(2, 1, 30) <= 4
    assert 15 <= backoff(5000, 1, 30) <= 30


def test_retry_after_reads_each_form():
    assert retry_after({"retry-after": "1.5"}) == 1.5
    assert retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert 20 < retry_after({"retry-after": formatdate(time.time() + 30, usegmt=True)}) <= 30
    assert retry_after({}, '{"retryDelay": "4s"}') == 4
    assert retry_after({"retry-after": "soon"}) is None
