"""Deliveries with repeats, while GitHub and S3 fail: does each commit end with exactly one completed check?

The App's own code runs in this process, in several invocations at once, against the tests' GitHub and S3 on loopback.
"""

import io
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from random import Random
from typing import Any

from tests.app import stack as stacks
from tests.helpers.fake_aws import LOSE_REPLY, REFUSE

REPEATS = 0.1
FAULTS = 0.05
"""Of the requests to GitHub, and of those to S3. Half are refused; half take effect and are answered with an error."""
INVOCATIONS = 4
SWEEPS = 10
PULLS_AT_ONCE = 25
ANNOTATIONS = 60
"""More than one request holds."""
EXPECTED = {
    "pass": {"success"},
    "fail": {"failure"},
    "crash": {"failure"},
    "lost webhook": {"failure"},
    "superseded": {"cancelled"},
    "never run": set(),
}


class Traffic:
    def __init__(self, stack: Any, seed: int) -> None:
        self.stack, self.random = stack, Random(seed)
        self.sent: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.fates: dict[str, str] = {}
        """What became of each commit's run."""
        stack.github.validates = False
        stack.github.fault = lambda request: self._fault("GitHub")
        stack.aws.fault = lambda service, *_: self._fault("S3") if service == "s3" else None

    def wave(self, numbers: range) -> None:
        """Pull requests are opened, some get a second commit, and then their runs end."""
        self._push(numbers, "opened")
        self._push([number for number in numbers if self.random.random() < 0.15], "synchronize")
        for number in numbers:
            sha = self.stack.github.pulls[number]["head"]["sha"]
            self.fates[sha] = "never run"
            for _ in range(SWEEPS):
                if runs := [run for run in self.stack.runs if sha in run["display_title"]]:
                    self._perform(runs[0], sha)
                    break
                self._sweep()
        self._work()

    def settle(self) -> None:
        for _ in range(SWEEPS):
            if any(key.startswith("open/") for key in self.stack.aws.objects):
                self._sweep()

    def _push(self, numbers: range | list[int], action: str) -> None:
        for number in numbers:
            payload = self.stack.push(number=number)
            self.fates[payload["pull_request"]["head"]["sha"]] = "superseded"
            self._send(f"pull_request.{action}", payload)
        self._work()

    def _perform(self, run: dict[str, Any], sha: str) -> None:
        fate = self.random.choices(["pass", "fail", "crash", "lost webhook"], [60, 25, 10, 5])[0]
        self.fates[sha] = fate
        for action in ("requested", "in_progress"):
            self._send(f"workflow_run.{action}", {"workflow_run": run})
        if fate in ("pass", "fail"):
            report = stacks.report(fate, marks=ANNOTATIONS if fate == "fail" else 0)
            if not any(self.stack.call(run, "report", report).ok for _ in range(3)):  # as often as the Action tries
                self.fates[sha] = "crash"
        run.update(status="completed", conclusion="success" if self.fates[sha] == "pass" else "failure")
        if fate != "lost webhook":
            self._send("workflow_run.completed", {"workflow_run": run})

    def _send(self, name: str, payload: dict[str, Any]) -> None:
        delivery = self.stack.signed(name, payload)
        repeated = self.sent["repeats"] < REPEATS * self.sent.total() - 1 and name != "workflow_run.in_progress"
        for kind in ("first", "repeats") if repeated else ("first",):
            self.sent[kind] += 1
            assert self.stack.post(*delivery).ok

    def _work(self) -> None:
        """Neighbours in the queue run at once, so a repeat races its first copy."""
        while self.stack.aws.queued:
            with ThreadPoolExecutor(INVOCATIONS) as pool:
                for invocation in [pool.submit(self.stack.drain) for _ in range(INVOCATIONS)]:
                    invocation.result()

    def _sweep(self) -> None:
        self.stack.wait(minutes=5)
        self.stack.aws.queued.append({"task": "sweep"})
        self._work()

    def _fault(self, where: str) -> str | None:
        if self.random.random() >= FAULTS:
            return None
        self.faults[where] += 1
        return str(self.random.choice([REFUSE, LOSE_REPLY]))


def deliver_with_faults(deliveries: int, seed: int) -> bool:
    start = time.perf_counter()
    with stacks.running_stack() as stack, redirect_stdout(io.StringIO()):
        os.environ.update(stack.env)
        traffic, first = Traffic(stack, seed), 1
        while traffic.sent.total() < deliveries:
            size = min(PULLS_AT_ONCE, (deliveries - traffic.sent.total()) // 5 + 1)
            traffic.wave(range(first, first + size))
            first += size
        traffic.settle()

    fates, checks = traffic.fates, Counter(check["head_sha"] for check in stack.checks)
    runs = Counter(run["inputs"]["check"] for run in stack.runs)
    comments = Counter(comment["issue_url"] for comment in stack.github.comments)
    wrong = {
        "commits without exactly one check": sum(checks[sha] != 1 for sha in fates),
        "checks left open": sum(check["status"] != "completed" for check in stack.checks),
        "wrong conclusions": sum(c["conclusion"] not in EXPECTED[fates[c["head_sha"]]] for c in stack.checks),
        "wrong numbers of annotations": sum(
            len(check["annotations"]) != ANNOTATIONS * (fates[check["head_sha"]] == "fail") for check in stack.checks
        ),
        "second runs": runs.total() - len(runs),
        "second comments": comments.total() - len(comments),
    }
    print(f"{traffic.sent.total()} deliveries, {traffic.sent['repeats']} of them repeats, for {len(fates)} commits")
    print(f"  Runs: {dict(Counter(fates.values()))}")
    print(f"  Faults: {dict(traffic.faults)}; tasks in the failure queue: {len(stack.failed)}")
    print("  " + ", ".join(f"{name}: {number}" for name, number in wrong.items()))
    print(f"  It took {time.perf_counter() - start:.0f} s")
    return not any(wrong.values())
