"""AgentCI's own time and memory through the command line and the Action, with an agent that answers at once.

python -m benchmarks.commands [--sizes 1 1000] [--tables NAME...] [--rows TEXT...] [--cpu]

`--rows` keeps the rows whose names hold one of these texts, and runs whatever they need without showing it.
`s3` needs MinIO, which `.ci/run` installs.
"""

# mypy: allow-untyped-calls

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tests.action.runner import Hub
from tests.authoring.generate.test_command import POLICY, inventive
from tests.helpers.fake_github import FakeGitHub
from tests.helpers.fake_model import FakeModel
from tests.helpers.minio import running_minio
from tests.helpers.project import AGENTCI, Project

AGENT = """if True:
    import os, random
    WORDS = "we are sorry that your order came late and will send the money back to the card that you used".split()
    TEXT = " ".join(random.Random(0).choices(WORDS, k=30_000))
    LENGTH, FAILS = int(os.environ.get("LENGTH", 1000)), float(os.environ.get("FAILS", 0))
    def run(request):
        start = 0 if "STEADY" in os.environ else random.randrange(10_000)
        return ("No. " if random.random() < FAILS else "A refund in 30 days. ") + TEXT[start : start + LENGTH]
    async def run_async(request):
        return run(request)
    def run_tools(request):
        calls = [{"name": f"step_{n}", "arguments": {"order": 42}, "result": {"note": TEXT[:300]}} for n in range(5)]
        return {"output": run(request), "tool_calls": calls}
"""
SERVICE = """if True:
    import http.server, os, agent
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version, wbufsize = "HTTP/1.1", -1
        def do_POST(self):
            body = agent.run(self.rfile.read(int(self.headers["Content-Length"]))).encode()
            self.wfile.write(b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%b" % (len(body), body))
    http.server.ThreadingHTTPServer.request_queue_size = 64
    http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
# A child's peak memory starts at its parent's, so the parent must be small.
STOPWATCH = """if True:
    import os, subprocess, sys, time
    started = time.perf_counter()
    child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
    sys.exit(os.waitstatus_to_exitcode(status))
"""
CHECKS: list[dict[str, Any]] = [
    {"type": "contains", "value": "refund"},
    {"type": "regex", "pattern": r"\d+ days"},
    {"type": "contains", "value": "As an AI", "negate": True},
]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float
    """The peak of the largest process."""


Step = Callable[[], Cost]
"""Runs when it is first called."""
Rows = Iterator[tuple[str, Step]]


def timed(command: Sequence[str], folder: Path, code: int = 0, env: Mapping[str, str] = {}) -> Cost:
    watched = [sys.executable, "-S", "-c", STOPWATCH, *command]
    done = subprocess.run(watched, cwd=folder, env={**os.environ, **env}, capture_output=True, text=True)
    if done.returncode != code:
        sys.exit(f"{' '.join(command)} exited with {done.returncode}: {done.stderr[-2000:]}")
    return Cost(*map(float, done.stdout.split()))


def question(number: int) -> str:
    return f"Order {number} came two weeks late and the box was broken. I want a refund within 30 days."


def scenarios(size: int, **fields: Any) -> list[dict[str, Any]]:
    return [{"input": question(number), "checks": CHECKS, **fields} for number in range(size)]


def shop(project: Project, size: int, **config: Any) -> Callable[..., Step]:
    """Commits a suite, and gives what times `agentci` there. Its other keywords are variables for the agent."""
    project.suite(AGENT, scenarios(size), **config)
    project.write("service.py", SERVICE)
    project.commit()

    def agentci(words: str, *more: str, code: int = 0, after: Sequence[Step] = (), **env: str) -> Step:
        @cache
        def step() -> Cost:
            for earlier in after:
                earlier()
            return timed([AGENTCI, *words.split(), *more], project.root, code, env)

        return step

    return agentci


def agents(folder: Path, size: int) -> Rows:
    agentci = shop(Project(folder), size)
    service = json.dumps({"url": "http://127.0.0.1:{{port}}", "start": [sys.executable, "service.py"]})
    yield "Python function", agentci("eval")
    yield "Async function", agentci("eval --set agent_function=run_async")
    yield "Command, a process a trial", agentci("eval --set", "agent_command=[echo, A refund in 30 days]")
    yield "HTTP service", agentci("eval --set", f"agent_http={service}")
    yield "Bare model (`echo`)", agentci("eval --agent echo")


def commands(folder: Path, size: int) -> Rows:
    agentci = shop(Project(folder), size)
    yield "`status`", agentci("status")
    yield "`eval`, no baseline", agentci("eval")
    yield "`eval --against`", agentci("eval --against HEAD")

    @cache
    def recorded() -> Cost:
        cost: Cost = agentci("baseline record")()
        (folder / "first.jsonl").hardlink_to(max(folder.glob(".agentci/runs/*.jsonl")))
        return cost

    yield "`baseline record`, the first", recorded
    later = partial(agentci, after=[recorded])
    endings = {"terminal": "txt", "Markdown": "md", "JUnit": "xml", "JSON": "json", "HTML": "html"}
    reports = {name: later(f"report first.jsonl -o report.{ending}") for name, ending in endings.items()}
    for name, report in reports.items():
        yield f"`report` on that, {name}", report
    in_git = agentci("baseline set report.json --set baselines.store=git", after=[reports["JSON"]])
    yield "`baseline set`, from the JSON, to git", in_git
    yield "`baseline show`", later("baseline show")
    yield "`baseline record`, the next", later("baseline record")
    yield "`eval`, local baseline", later("eval")
    yield "`eval`, git baseline", agentci("eval --set baselines.store=git", after=[in_git])
    yield "`eval`, a third of the answers wrong", later("eval --set fail_on=never", FAILS="0.33")
    yield "`eval`, everything broken", (broken := later("eval", code=1, FAILS="1"))
    yield "`compare`", agentci("compare first.jsonl last", code=1, after=[broken])
    yield "`plan`", (plan := later("plan plan.json"))
    shards = [agentci(f"eval --plan plan.json --shard {n}/2 -o {n}.json", after=[plan]) for n in (1, 2)]
    yield "`eval --shard`, one of two", shards[0]
    yield "`merge`", agentci("merge 1.json 2.json --plan plan.json", after=shards)


def others(folder: Path, size: int) -> Rows:
    """The size is that of the one stored run, or the number of tests, calls or labels that are read."""
    project = Project(folder)
    agentci = shop(project, size)
    later = partial(agentci, after=[agentci("eval")])
    yield "`history list`, the first", (listed := later("history list"))
    yield "`history list`, again", agentci("history list", after=[listed])
    yield "`history show`", later("history show last")
    yield "`history export --scenarios`", later("history export --scenarios -o history.csv")
    yield "`history prune`", later("history prune --keep 0")
    tests = [{"vars": {"q": question(n)}, "assert": [{"type": "contains", "value": "refund"}]} for n in range(size)]
    project.write("promptfooconfig.json", {"prompts": ["{{q}}"], "providers": ["echo"], "tests": tests})
    yield "`import`", agentci("import promptfooconfig.json -o imported.json")
    ask = "agent.run({'messages': [{'role': 'user', 'content': f'Where is order {n}?'}]})"
    project.write("calls.py", f"import agent\nfor n in range({size}): {ask}")
    yield "`record`", agentci("record -o recorded.json --", sys.executable, "calls.py")
    labels = (
        {"input": question(n), "output": "Yes.", "label": n % 2 == 0, "judge_ratings": {"a": n % 2, "b": n % 3 / 2}}
        for n in range(max(size, 8))
    )
    project.write("labels.jsonl", "\n".join(map(json.dumps, labels)))
    yield "`calibrate`, recorded ratings", agentci("calibrate labels.jsonl")
    with FakeModel() as writer:
        writer.script = inventive
        project.write("policy.md", POLICY)
        words = f"generate --prompt policy.md --count {min(size, 500)} --model openai/writer -o generated.json"
        yield "`generate`, at most 500", agentci(words, **writer.env)
    yield "`judge --list`", agentci("judge --list")
    yield "`config`", agentci("config")
    yield "`schema`", agentci("schema config")
    yield "`demo`", agentci("demo")


def suites(folder: Path, size: int) -> Rows:
    project = Project(folder)
    agentci = shop(project, size)

    def evaluated(files: Iterable[tuple[str, Any]], words: str = "", **env: str) -> Step:
        name = tempfile.mkdtemp(dir=folder)
        for file, content in files:
            project.write(f"{name}/{file}", content)
        return agentci(f"eval {words} --scenarios", name, **env)

    def as_yaml(value: Any) -> bytes:
        return yaml.dump(json.loads(json.dumps(value)), Dumper=yaml.CSafeDumper).encode()

    rows = "".join(f"{question(number)},refund,\\d+ days,As an AI\n" for number in range(size))
    many = [{"type": "contains", "value": f"word {n}", "negate": True} for n in range(20)]
    talks = [{"turns": [question(number), "It is 42.", "Yes."], "checks": CHECKS} for number in range(size)]
    calls = scenarios(size, expected_tool_calls=[{"name": f"step_{n}", "arguments": {"order": 42}} for n in range(5)])
    own = [
        {"input": question(n), "checks": [check | {"name": f"{n}.{at}"} for at, check in enumerate(CHECKS)]}
        for n in range(size)
    ]
    yield "One YAML file", evaluated([("all.yml", as_yaml(scenarios(size)))])
    yield "A YAML file a scenario", evaluated((f"{n}.yml", as_yaml(one)) for n, one in enumerate(scenarios(size)))
    yield "CSV", evaluated([("all.csv", f"input,contains,regex,not_contains\n{rows}")])
    yield "No two checks alike", evaluated([("all.json", own)])
    yield "20 checks", evaluated([("all.json", scenarios(size, checks=many))])
    yield "Answers of 20,000 characters", agentci("eval", LENGTH="20000")
    yield "Three turns", evaluated([("all.json", talks)])
    yield "Five tool calls", evaluated([("all.json", calls)], "--set agent_function=run_tools")
    project.write("judged.json", scenarios(size, rubric={"criteria": [{"name": name} for name in "abcd"]}))
    judged = partial(agentci, "eval --scenarios judged.json --set judges.models=[openai/judge]", STEADY="1")
    yield "Judged, cold cache", (cold := judged())
    yield "Judged, warm cache", judged(after=[cold])


def s3(folder: Path, size: int) -> Rows:
    with running_minio(folder) as minio:
        agentci = shop(Project(folder / "shop"), size, baselines={"store": f"s3://{minio.new_bucket()}"})
        yield "`baseline record`, the first", (recorded := agentci("baseline record", **minio.env))
        yield "`eval`", agentci("eval", after=[recorded], **minio.env)


def action(folder: Path, size: int) -> Rows:
    costs = []

    def launch(job: Path, env: dict[str, str]) -> tuple[int, str]:
        costs.append(timed([sys.executable, "-I", "-m", "agentci_action"], job / "workspace", 0, env))
        return 0, ""

    @cache
    def push() -> Cost:
        hub.push()
        return costs[-1]

    def pull_request() -> Cost:
        push()
        hub.branch()
        hub.dev.write("agent.py", f"{AGENT}\n# changed\n")
        hub.pull_request()
        return costs[-1]

    with FakeGitHub(folder / "github") as github:
        hub = Hub(folder, github)
        hub.launch = launch
        shop(hub.dev, size)
        yield "The first push", push
        yield "A pull request", pull_request


TABLES = {table.__name__: table for table in (agents, commands, others, suites, s3, action)}


def column(table: Callable[[Path, int], Rows], size: int) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        yield from table(Path(folder), size)


def print_table(name: str, sizes: Sequence[int], chosen: Sequence[str], cpu: bool) -> None:
    print(f"\n| {name.capitalize()} |", " | ".join(f"{size:,}" for size in sizes), "|\n|" + " --- |" * (len(sizes) + 1))
    for row in zip(*map(partial(column, TABLES[name]), sizes), strict=True):
        label = row[0][0]
        if any(text in label for text in chosen):
            costs = [step() for _, step in row]
            cells = (f"{cost.cpu_seconds if cpu else cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB" for cost in costs)
            print("|", label, "|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", type=int, default=[1, 1000])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=[name for name in TABLES if name != "s3"])
    parser.add_argument("--rows", nargs="+", metavar="TEXT", default=[""])
    parser.add_argument("--cpu", action="store_true", help="give CPU time, which a busy machine sways less")
    options = parser.parse_args()
    for role in "AUTHOR", "COMMITTER":
        os.environ |= {f"GIT_{role}_NAME": "benchmark", f"GIT_{role}_EMAIL": "benchmark@example.com"}
    unit = min(timed([sys.executable, "-c", "from pydantic import BaseModel"], Path()) for _ in range(5))
    print(f"Starting Python and importing pydantic takes {unit.seconds:.2f} s.")
    with FakeModel() as judge:
        os.environ |= judge.env
        for name in options.tables:
            print_table(name, options.sizes, options.rows, options.cpu)


if __name__ == "__main__":
    main()
