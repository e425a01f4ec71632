"""What replay saves and costs, through the real command line and a provider on loopback.

    python -m benchmarks.replay FOLDER [--tables paid time alarms overhead] [--pulls 1000]

FOLDER holds the CSV files that docs/internals/error-rates.md describes. The agent makes three model calls for each
scenario, and the provider has it pass at Terminal-Bench's recorded rates.
"""

import argparse
import json
import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.timing import timed
from tests.helpers.fake_model import FakeModel, Reply
from tests.helpers.project import Project
from tests.simulation.recorded import TERMINAL_BENCH, pass_fail_agents

AGENT = """
import json, os, urllib.request

PROMPT = "You help the customers of a shop. " * 60

def tool(name, number):
    return "found"

def run(question):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    while True:
        body = json.dumps({"model": "gpt-5.2", "messages": messages, "tools": [{"type": "function"}]}).encode()
        headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
        reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
        if not (calls := reply.get("tool_calls")):
            return reply["content"]
        result = tool(calls[0]["function"]["name"], int(question))
        messages += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": result}]
"""
CHANGES = {
    "changes no request": AGENT.replace("def tool(name, number)", "def tool(name, number, unused=None)"),
    "touches a tenth, harmlessly": AGENT.replace('return "found"', 'return "found" + "." * (number % 10 == 0)'),
    "changes every request": AGENT.replace("You help", "You serve"),
}
_CALLS = 300
_LOOPS = {
    "Python": """
        import http.client, os, sys, time, urllib.parse
        url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
        connection, body, times = http.client.HTTPConnection(url.netloc), open("body.json").read(), []
        for _ in range(int(sys.argv[1])):
            start = time.perf_counter()
            connection.request("POST", url.path + "/chat/completions", body)
            connection.getresponse().read()
            times.append(time.perf_counter() - start)
        open("times.txt", "a").write(f"{sorted(times)[len(times) // 2] * 1000} ")
        print("done")
    """,
    "Node.js": """
        const fs = require("fs"), body = fs.readFileSync("body.json", "utf8"), times = [];
        (async () => {
          for (let left = Number(process.argv[2]); left--; ) {
            const start = performance.now();
            await (await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body })).text();
            times.push(performance.now() - start);
          }
          fs.appendFileSync("times.txt", times.sort((a, b) => a - b)[times.length >> 1] + " ");
          console.log("done");
        })();
    """,
}


class Shop:
    """A project with its provider. The nth trial of a scenario has the same luck with and without replay."""

    def __init__(self, project: Project, model: Any, rates: Sequence[float], seed: int) -> None:
        self.project, self.model, self.rates, self.seed = project, model, rates, seed
        self.delay_s, self._trials = 0.0, Counter[int]()
        model.script = self._reply

    def _reply(self, request: Any) -> object:
        if request.schema:
            return None
        if len(request.messages) < 6:
            return Reply(tool_calls=[(f"step{len(request.messages)}", {})], delay=self.delay_s)
        number = int(request.messages[1]["content"])
        self._trials[number] += 1
        luck = Random(f"{self.seed} {number} {self._trials[number]}").random()
        return Reply("refund" if luck < self.rates[number] else "no", delay=self.delay_s)

    def record(self, *options: str, **scenario: str) -> None:
        checks = [{"type": "contains", "value": "refund"}]
        scenarios = [{"input": str(at), "checks": checks, **scenario} for at in range(len(self.rates))]
        self.project.suite(AGENT, scenarios, replay_hosts=["127.0.0.1"], judges={"models": ["gpt-5.2"]})
        assert not self.project.run("baseline", "record", *options).returncode
        self.seed += 1

    def evaluate(self, agent: str, *options: str) -> tuple[int, int, dict[str, Any]]:
        """Gives the exit code, the requests that reached the provider, and the run."""
        self.project.write("agent.py", agent)
        self.model.requests.clear()
        self._trials.clear()
        code, run = self.project.eval("--no-cache", *options)
        return code, len(self.model.requests), run


@contextmanager
def shop_of(folder: Path, size: int, seed: int = 0) -> Iterator[Shop]:
    rates = Random(seed).choices(pass_fail_agents(folder)[TERMINAL_BENCH].rates, k=size)
    with TemporaryDirectory() as root, FakeModel() as model:
        os.environ.update(model.env, AWS_EC2_METADATA_DISABLED="true")
        yield Shop(Project(Path(root)), model, rates, seed)


def paid(folder: Path, _: int) -> Iterator[Sequence[object]]:
    yield "200 judged scenarios; the change", "Paid calls", "With `--no-replay`", "Live runs a scenario"
    with shop_of(folder, 200) as shop:
        shop.record(rubric="It is polite.")
        for title, agent in CHANGES.items():
            (calls, run), without = shop.evaluate(agent)[1:], shop.evaluate(agent, "--no-replay")[1]
            yield title, calls, without, f"{run['usage']['agent_runs'] / 200:.2f}"


def time(folder: Path, _: int) -> Iterator[Sequence[object]]:
    yield "200 scenarios, 500 ms a call", "Replayed", "With `--no-replay`", "Ratio"
    with shop_of(folder, 200) as shop:
        shop.delay_s, agent = 0.5, CHANGES["changes no request"]
        shop.record("--concurrency", "50")
        replayed, live = timed(lambda: shop.evaluate(agent))[0], timed(lambda: shop.evaluate(agent, "--no-replay"))[0]
        yield "changes no request", f"{replayed:.1f} s", f"{live:.1f} s", f"{replayed / live:.2f}"


def _unchanged(folder: Path, seed: int, pulls: int) -> list[tuple[int, int]]:
    with shop_of(folder, 20, seed) as shop:
        shop.record(rubric="It is polite.")
        return [shop.evaluate(CHANGES["changes no request"])[:2] for _ in range(pulls)]


def alarms(folder: Path, pulls: int) -> Iterator[Sequence[object]]:
    yield "20 judged scenarios, 20 baselines", "Pull requests", "Not green", "Paid calls"
    with ProcessPoolExecutor() as pool:
        runs = [run for some in pool.map(_unchanged, repeat(folder), range(20), repeat(pulls // 20)) for run in some]
    yield "changes no request", len(runs), sum(code != 0 for code, _ in runs), sum(calls for _, calls in runs)


def overhead(folder: Path, _: int) -> Iterator[Sequence[object]]:
    """Times calls of 10 kB from inside the agent. Python under `-I` has no hooks, and so takes the gateway."""
    yield "Median ms a call", "`capture: false`", "Added when seen", "Added when recorded", "A replayed call"
    programs = {"Python": [sys.executable], "Node.js": ["node"], "The gateway": [sys.executable, "-I"]}
    with shop_of(folder, 1) as shop:
        project, shop.model.script = shop.project, lambda _: "Fine."
        project.write(
            "body.json", json.dumps({"model": "m", "messages": [{"role": "user", "content": "word " * 2000}]})
        )

        def times(*arguments: str) -> list[float]:
            file = project.write("times.txt", "")
            project.run(*arguments)
            return [float(each) for each in file.read_text().split()]

        for name, program in programs.items():
            project.write("loop", _LOOPS.get(name, _LOOPS["Python"]))
            scenarios = [{"input": "?", "checks": [{"type": "contains", "value": "done"}]}]
            config = {"agent_command": [*program, "loop", str(_CALLS)], "concurrency": 1, "num_runs": 5}
            project.suite("", scenarios, agent_entry=None, replay_hosts=["127.0.0.1"], **config)
            shutil.rmtree(project.root / ".agentci", ignore_errors=True)
            plain, seen = median(times("eval", "--set", "capture=false")), median(times("eval"))
            *recorded, replayed = times("baseline", "record")
            yield name, *(f"{ms:.2f}" for ms in (plain, seen - plain, median(recorded) - plain, replayed))


TABLES = {table.__name__: table for table in (paid, time, alarms, overhead)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--pulls", type=int, default=1000, help="for `alarms`")
    options = parser.parse_args()
    for name in options.tables:
        header, *rows = TABLES[name](options.folder, options.pulls)
        for row in (header, ["---"] * len(header), *rows):
            print("|", " | ".join(map(str, row)), "|")
        print(flush=True)


if __name__ == "__main__":
    main()
