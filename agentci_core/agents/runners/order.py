"""Finds the tests that fail only because they were run without the earlier tests of their file.

A suspect is repeated by itself, which is no fair trial for a test that builds on another. So such a failure stands only
once the test is known to pass by itself, or has failed in the same way after the earlier tests too.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from agentci_core.agents.runners.batch import WantedTest
from agentci_core.agents.templates import names_in
from agentci_core.model.suite import Suite
from agentci_core.model.tests import ListedTest
from agentci_core.model.trial import Answer

_TRIES_ALONE = 4
"""A test may be merely flaky. It fails this often by itself before the earlier tests are paid for."""

Probe = Callable[[ListedTest, bool], Awaitable[WantedTest]]
"""Runs a test outside any trial, by itself or after the earlier tests."""
_Ending = tuple[str, object]
"""How a test ended, and a checksum of its first request to a model."""


class TestOrder:
    """Holds one commit's evidence. What follows from it is kept in the suite's listing, for all commits alike."""

    def __init__(self, suite: Suite, probe: Probe) -> None:
        self._listing, self._probe = suite.tests, probe
        self._files: dict[object, list[ListedTest]] = {}
        runs_all = suite.config.reports_in_junit and names_in(suite.config.test_command) <= {"report"}
        for test in () if runs_all else suite.tests.tests:
            self._files.setdefault(_file_of(test), []).append(test)
        self._in_order: dict[str, _Ending] = {}
        self._failures_alone: Counter[str] = Counter()
        self._checks: dict[str, asyncio.Task[None]] = {}

    def earlier(self, test: ListedTest) -> Sequence[ListedTest]:
        """Lists the tests that this one may build on. The other cases of a parametrised test are not among them."""
        tests = self._files.get(_file_of(test), [])
        before = tests[: next((at for at, each in enumerate(tests) if each.id == test.id), 0)]
        return [each for each in before if not (test.line and each.line == test.line)]

    def needs_earlier(self, test: ListedTest) -> bool:
        return test.id in self._listing.need_earlier

    async def was_unfair(self, trial: WantedTest) -> bool:
        """Says whether the trial must be run again, after the earlier tests. It may run the test to find out."""
        test, ending = trial.test, self._note(trial)
        if not (ending and trial.is_alone) or ending[0] == "passed" or test.expected_failure:
            return False
        in_order = self._in_order.get(test.id)
        is_explained = ending == in_order or (ending[0] == "skipped" and not in_order)
        if not (is_explained or self.needs_earlier(test)):
            if test.id not in self._checks:
                self._checks[test.id] = asyncio.create_task(self._check(test, ending))
            await self._checks[test.id]
        return self.needs_earlier(test)

    async def _check(self, test: ListedTest, alone: _Ending) -> None:
        while test.id not in self._listing.run_alone and self._failures_alone[test.id] < _TRIES_ALONE:
            if not self._note(await self._probe(test, False)):
                return
        if test.id in self._listing.run_alone:
            return
        first = self._in_order.get(test.id)
        if in_order := self._note(await self._probe(test, True)):
            asks_otherwise = first and first[1] == in_order[1] != alone[1]
            if in_order[0] != alone[0] or asks_otherwise:
                self._listing.need_earlier.add(test.id)

    def _note(self, trial: WantedTest) -> _Ending | None:
        """Keeps what a finished test shows. Returns None if it shows nothing, as when its provider failed."""
        answer, name, calls = trial.answer.result(), trial.test.id, trial.conversation.calls
        if not isinstance(answer, Answer) or (calls and calls.refusal):
            return None
        how = "skipped" if answer.skipped else "crashed" if answer.error else "failed"
        ending = "passed" if answer.extra.get("passed") else how, trial.first_request
        if not trial.is_alone:
            self._in_order[name] = ending
        elif ending[0] == "passed":
            self._listing.run_alone.add(name)
        elif answer.replayed_calls:  # it will be run live in any case
            return None
        else:
            self._failures_alone[name] += 1
        return ending


def _file_of(test: ListedTest) -> object:
    return test.file or test.slots.get("classname")
