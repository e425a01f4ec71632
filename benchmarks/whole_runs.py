"""How often an unchanged agent is blocked, through the real command line and the real Action.

    python -m benchmarks.whole_runs [--runs 200] [--jobs 4]

Each run records a baseline of its own, and then evaluates a change to the README. The agent catches its errors, and
asks a model on loopback that is flaky in 8 of the 20 scenarios.
"""

import argparse
import itertools
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from tests.action.runner import Hub
from tests.e2e.verdict.desk import AGENT, IN_MEMORY_CACHE, OVERLOADED, Desk
from tests.helpers.fake_github import FakeGitHub
from tests.helpers.fake_model import FakeModel
from tests.helpers.project import Project

RATES = [1.0] * 12 + [0.9, 0.9, 0.8, 0.8, 0.7, 0.6, 0.5, 0.3]
CACHE, BAD_MINUTE = "`functools.cache` around the model call", "half of the first 20 calls get a 503"
SHELLS = ("command line", "Action")
_GIT_IDENTITY = {f"GIT_{role}_{part}": "benchmark" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class Case(NamedTuple):
    trouble: str
    seen: bool
    shell: str


def exit_code(case: Case, seed: int) -> int:
    random, calls, bad_minute = Random(f"{case} {seed}"), itertools.count(), False

    def reply(request: Any) -> object:
        if bad_minute and next(calls) < len(RATES) and random.random() < 0.5:
            return OVERLOADED
        return "refund" if random.random() < RATES[int(request.messages[-1]["content"][1:])] else "no"

    with TemporaryDirectory() as folder, FakeModel() as model, FakeGitHub(Path(folder, "github")) as github:
        os.environ.update(model.env | _GIT_IDENTITY, AWS_EC2_METADATA_DISABLED="true")
        hub = Hub(Path(folder), github) if case.shell == "Action" else None
        desk = Desk(hub.dev if hub else Project(Path(folder, "project")), model)
        model.script = reply
        project = desk.write(len(RATES), IN_MEMORY_CACHE if case.trouble == CACHE else AGENT, capture=case.seen)
        if hub:
            assert hub.push().code == 0
            hub.branch()
        else:
            desk.record()
        project.write("README.md", "A typo")
        bad_minute = case.trouble == BAD_MINUTE
        if hub:
            step = hub.pull_request()
            code, report = step.code, step.summary
        else:
            done = project.run("eval")
            code, report = done.returncode, done.stdout
    if code:
        print(case, report, sep="\n", file=sys.stderr)
    return int(code)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=4)
    options = parser.parse_args()
    print("| Unchanged agent | Traffic | Shell | Red | `error` |\n| --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor(options.jobs) as pool:
        for case in itertools.starmap(Case, itertools.product((CACHE, BAD_MINUTE), (True, False), SHELLS)):
            codes = Counter(pool.map(exit_code, itertools.repeat(case), range(options.runs)))
            assert codes.keys() <= {0, 1, 3}, codes
            cells = case.trouble, "seen" if case.seen else "not seen", case.shell
            print("|", " | ".join([*cells, *(f"{codes[code]} of {options.runs}" for code in (1, 3))]), "|", flush=True)


if __name__ == "__main__":
    main()
