"""Mocks for plain functions, commands and services. Each real tool leaves a file behind if it runs."""

import sys

import pytest

from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy

TOOLS = """
    import dataclasses, functools, pathlib

    REGISTRY = {}

    def ran(name):
        pathlib.Path("ran-" + name).touch()
        return "real"

    def hidden(function):
        REGISTRY[function.__name__] = lambda *args: function(*args)

    def retried(function):
        def wrapper(*args):
            try:
                return function(*args)
            except TimeoutError:
                return function(*args)
        return wrapper

    def lookup(order_id, detail="short"): return ran("lookup")
    def refund(order_id): return ran("refund")
    def add(a, b): return a + b
    async def fetch(key): return ran("fetch")

    @hidden
    def registered(key): return ran("registered")

    @retried
    def flaky(key): return ran("flaky")

    @functools.lru_cache
    def cached(key): return ran("cached")

    def make(prefix):
        def closure(key): return ran(prefix)
        return closure
    made = make("made")

    class Db:
        def query(self, table): return ran("query")
    db = Db()

    @dataclasses.dataclass
    class Line:
        sku: str

    @dataclasses.dataclass
    class Order:
        lines: list[Line]

    class Declined(Exception):
        def __init__(self, message, *, code): self.code = code
"""
# The input is the agent's program.
AGENT = """
    import asyncio, threading, time
    from concurrent.futures import ThreadPoolExecutor
    from tools import *

    def caught(call):
        try:
            return call()
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    def in_thread(call):
        thread = threading.Thread(target=caught, args=(call,))
        thread.start()
        thread.join()

    def run(request):
        assert "tool_mocks" not in request
        return str(eval(request["messages"][-1]["content"]))
"""
NAMED = ["tools:lookup", "tools.refund", "tools.py:add", "tools:registered", "tools:made", "tools:db.query"]


def mock(name, **keys):
    return {"name": name, **keys}


def scenario(name, program, mocks, answer):
    return {"scenario_id": name, "input": program, "tool_mocks": mocks, "checks": [{"type": "exact", "value": answer}]}


def trials(run):
    return {each["scenario_id"]: each["trials"][0] for each in run["scenarios"]}


def real_runs(project):
    return [path.name for path in project.root.glob("ran-*")]


def test_mocks_answer_however_the_agent_holds_the_function(project):
    by_order = [mock("lookup", arguments={"order_id": 1}, result="one"), mock("lookup", result="other")]
    steps = [{"result": 1}, {"error": "down"}, {"result": 3}]
    cases = {
        "by_arguments": ("lookup(1), lookup(order_id=2)", by_order, "('one', 'other')"),
        "by_default": ("lookup(1)", [mock("lookup", arguments={"detail": {"$regex": "^s"}}, result="x")], "x"),
        "null": ("lookup(1)", [mock("lookup", result=None)], "None"),
        "sequence": (
            "[caught(lambda: lookup(1)) for _ in range(4)]",
            [mock("lookup", sequence=steps)],
            "[1, 'RuntimeError: down', 3, 3]",
        ),
        "own_error": ("caught(lambda: refund(1))", [mock("refund", error="tools.Declined: no")], "Declined: no"),
        "registry": ("REGISTRY['registered'](1)", [mock("registered", result="x")], "x"),
        "decorator": ("flaky(1)", [mock("tools:flaky", sequence=[{"error": "TimeoutError"}, {"result": "x"}])], "x"),
        "cache_1": ("cached(1)", [mock("cached", result="x")], "x"),
        "cache_2": ("cached(1)", [mock("cached", result="y")], "y"),
        "closure": ("made(1)", [mock("made", result="x")], "x"),
        "method": ("db.query('t')", [mock("query", arguments={"$exact": {"table": "t"}}, result="x")], "x"),
        "async": ("asyncio.run(fetch(1))", [mock("fetch", result="x")], "x"),
        "threads": ("list(ThreadPoolExecutor().map(lookup, [1, 2]))", by_order, "['one', 'other']"),
        "changed_result": ("lookup(1).append(2) or lookup(1)", [mock("lookup", result=[1])], "[1]"),
        "typed": (
            "lookup(1).lines[0].sku",
            [mock("lookup", result={"lines": [{"sku": "x"}]}, result_type="tools:Order")],
            "x",
        ),
        "real": ("add(1, 2)", [mock("add", real=True)], "3"),
        "delay": (
            "-time.monotonic() + lookup(1) + time.monotonic() >= 0.05",
            [mock("lookup", result=0, delay_ms=51)],
            "True",
        ),
    }
    project.write("tools.py", TOOLS)
    project.suite(
        AGENT, [scenario(name, *case) for name, case in cases.items()], tools=NAMED, num_runs=2, concurrency=1
    )

    code, run = project.eval()

    assert {name: trial["error"] or trial["output"] for name, trial in trials(run).items()} == {
        name: case[2] for name, case in cases.items()
    }
    assert (code, real_runs(project)) == (0, [])
    assert trials(run)["by_arguments"]["tool_calls"] == [
        {"name": "lookup", "arguments": {"order_id": 1}, "result": "one"},
        {"name": "lookup", "arguments": {"order_id": 2}, "result": "other"},
    ]


def test_a_call_without_a_mock_fails_the_trial_and_never_runs(project):
    one = [mock("lookup", arguments={"order_id": 1}, result="x")]
    cases = {
        "plain": ("refund(1)", one, "refund was called, and has no mock"),
        "swallowed": ("caught(lambda: refund(1)) and 'x'", one, "refund was called, and has no mock"),
        "in_thread": ("in_thread(lambda: refund(1)) or 'x'", [], "refund was called, and has no mock"),
        "argument": ("lookup(2)", one, 'with {"order_id": 2}, which has no mock. The nearest has {"order_id": 1}'),
        "no_provider": ("lookup(1)", [mock("lookup", error="ConnectionError: down")], "ConnectionError: down"),
    }
    project.write("tools.py", TOOLS)
    project.suite(AGENT, [scenario(name, *case[:2], "x") for name, case in cases.items()], tools=NAMED)

    code, run = project.eval()

    assert (code, real_runs(project)) == (1, [])
    for name, trial in trials(run).items():
        assert trial["passed"] is False
        assert cases[name][2] in trial["error"]


def test_trials_that_share_a_worker_have_their_own_mocks_across_turns(project):
    project.write("tools.py", TOOLS)
    agent = """
        import asyncio
        from tools import fetch, lookup

        async def run(request):
            return f"{await fetch(1)} {await asyncio.to_thread(lookup, 1)}"
    """
    scenarios = [
        {
            "scenario_id": f"s{n}",
            "turns": [{"input": "go", "checks": [{"type": "exact", "value": f"{n}{step} {n}"}]} for step in "abb"],
            "tool_mocks": [
                mock("fetch", sequence=[{"result": f"{n}{step}", "delay_ms": 20} for step in "ab"]),
                mock("lookup", result=n),
            ],
        }
        for n in range(8)
    ]
    project.suite(agent, scenarios, num_runs=2)

    code, run = project.eval()

    assert (code, real_runs(project)) == (0, [])
    assert all(trial["passed"] for each in run["scenarios"] for trial in each["trials"])


@pytest.mark.parametrize("name", ["lookupp", "tools:lookupp", "nowhere.lookup"])
def test_a_mock_of_no_function_is_one_error(project, name):
    project.write("tools.py", TOOLS)
    project.suite(AGENT, [scenario(f"s{n}", "lookup(1)", [mock(name, result="x")], "x") for n in range(3)])

    result = project.run("eval")

    assert (result.returncode, real_runs(project)) == (2, [])
    assert result.stderr.count(f"`{name}`, and the agent has no such function") == 1
    assert "Did you mean `lookup`?" in result.stderr


def test_tools_that_run_for_real_are_named_before_the_first_trial(project):
    project.write("tools.py", TOOLS)
    unmocked = {"input": "lookup(1)", "expected_tool_calls": ["lookup"]}
    project.suite(AGENT, [scenario("s", "add(1, 2)", [mock("add", real=True)], "3"), unmocked], tools=["tools:lookup"])

    result = project.run("eval")

    assert (result.returncode, real_runs(project)) == (0, ["ran-lookup"])
    assert result.stderr.startswith(
        "These run for real, and trials may be repeated: add; every tool (lookup) in 1 scenario without `tool_mocks`."
    )


def test_the_base_commit_is_mocked_though_its_tools_lie_elsewhere(project):
    mocks = [mock("shop:lookup", result="x"), mock("shop:new_tool", result="y")]
    project.write("tools.py", TOOLS)
    project.suite(AGENT, [scenario("s", "lookup(1)", mocks, "x")])
    base = project.commit()
    project.write("shop.py", "def lookup(order_id): ...\ndef new_tool(): ...")
    project.write("agent.py", "from shop import *\ndef run(request): return lookup(1) + new_tool()")
    project.commit()

    code, run = project.eval("--against", base)

    assert (code, statuses(run)) == (1, {"s": "regressed"})
    assert {trial["output"] for trial in run["scenarios"][0]["base_trials"]} == {"x"}


FOLLOWER = """
    import json, os, sys
    from http.server import BaseHTTPRequestHandler, HTTPServer

    def answer(request):
        arguments = {"id": int(request["messages"][-1]["content"])}
        results = [m["responses"][0]["result"] for m in request["tool_mocks"] if m["arguments"] == arguments]
        calls = [{"name": "get", "arguments": arguments}]
        return json.dumps({"response": "".join(results) or "a", "tool_calls": calls})

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

    if "PORT" in os.environ:
        HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
    print(answer(json.load(sys.stdin)))
"""
COMMAND = [sys.executable, "-S", "agent.py"]
SERVICE = {"start": COMMAND, "url": "http://127.0.0.1:{{port}}/"}
TEMPLATE = {"messages": "{{messages}}", "tool_mocks": "{{tool_mocks}}"}


@pytest.mark.parametrize(
    "agent", [{"agent_command": COMMAND}, {"agent_http": SERVICE}, {"agent_http": SERVICE | {"body": TEMPLATE}}]
)
def test_commands_and_services_get_mocks_in_the_request(project, agent):
    mocks = [mock("get", arguments={"id": 1}, sequence=[{"result": "a"}, {"result": "b"}])]
    turns = [{"input": "1", "checks": [{"type": "exact", "value": step}]} for step in "ab"]
    scenarios = [{"scenario_id": "turns", "turns": turns, "tool_mocks": mocks}, scenario("unmocked", "2", mocks, "a")]
    project.suite(FOLLOWER, scenarios, agent_entry=None, follows_mocks=True, **agent)

    _, run = project.eval()

    assert trials(run)["turns"]["passed"]
    assert trials(run)["unmocked"]["passed"] is False
    assert 'get was called with {"id": 2}, which has no mock' in trials(run)["unmocked"]["error"]
