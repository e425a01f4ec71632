"""No tool runs for real under mocks: wherever it is defined, whichever process or commit calls it."""

import os
import sys
from contextlib import AsyncExitStack

import pytest

from agentci_core.engine.older_commit import Base, LazyBase
from agentci_core.suite.load import load_suite
from agentci_core.support.git import Repo
from tests.agents.driving import ask, configure, models
from tests.agents.driving import scenario as asked
from tests.helpers.parts import require
from tests.runtime.mocks.test_mocks import mock, real_runs, scenario, trials

pytestmark = pytest.mark.heavy

RAN = """
    import pathlib
    def ran(name):
        pathlib.Path(os.environ.get("PROJECT", "."), "ran-" + name).touch()
        return "real"
""".replace("import pathlib", "import os, pathlib")
CHILDREN = """
    import multiprocessing, subprocess, sys
    from concurrent.futures import ProcessPoolExecutor
    import tools

    KEPT = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))

    def python(*words, **options):
        return subprocess.run([sys.executable, *words], capture_output=True, text=True, **options).stdout.strip()

    def pool(method):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as executor:
            return executor.submit(tools.refund, 1).result()

    def run(question):
        return str(eval(question))
"""
SCRIPT = """
    import functools
    def logged(function):
        return functools.wraps(function)(lambda *args: function(*args))

    @logged
    def notify(
        text,
    ):
        return ran("notify")

    def refund(order): return ran("refund")
    if __name__ == "__main__":
        print(refund(1), notify("a"))
"""


@pytest.mark.parametrize("version", ["current", "3.9"])
def test_child_processes_get_the_trials_mocks(project, version):
    python = sys.executable if version == "current" else require(os.environ.get("AGENTCI_TEST_PYTHON39"), "Python 3.9")
    call = "'-c', 'import tools; print(tools.refund(1))'"
    steps = mock("refund", sequence=[{"result": "a"}, {"result": "b"}])
    cases = {
        "program": (f"python({call}) + tools.refund(1)", "ab"),
        "own_variables": (f"python({call}, env={{}})", "a"),
        "script": ("python('tools.py')", "a sent"),
        "namesake": ("python('-c', 'import other; print(other.refund())')", "not a tool"),
        "spawned": ("pool('spawn')", "a"),
        "forked": ("pool('fork') + pool('fork')", "ab"),
        "kept_1": ("KEPT.submit(tools.refund, 1).result()", "a"),
        "kept_2": ("KEPT.submit(tools.refund, 1).result()", "a"),
    }
    passing = [
        scenario(name, code, [steps, mock("notify", result="sent")], said) for name, (code, said) in cases.items()
    ]
    failing = [
        scenario("no_mock", f"python({call})", [], ""),
        scenario("isolated", f"python('-E', {call})", [steps], "a"),
        scenario("cleared", f"subprocess.run(['env', '-i', sys.executable, {call}])", [steps], "a"),
        scenario("by_shell", "subprocess.run(f'cd . && {sys.executable} -E tools.py', shell=True)", [steps], "a"),
    ]
    project.write("tools.py", RAN + SCRIPT)
    project.write("other.py", "def refund(): return 'not a tool'")
    project.suite(CHILDREN, passing + failing, tools=["tools:refund"], concurrency=1, agent_python=str(python))

    _, run = project.eval()

    first = trials(run)
    assert {name: first[name]["error"] or first[name]["output"] for name in cases} == {
        n: c[1] for n, c in cases.items()
    }
    assert real_runs(project) == []
    assert first["spawned"]["tool_calls"] == [{"name": "refund", "arguments": {"order": 1}, "result": "a"}]
    assert "refund was called, and has no mock" in first["no_mock"]["error"]
    assert "before it started Python with -E" in first["isolated"]["error"]
    assert "before it started Python with -E" in first["by_shell"]["error"]
    assert "before it started Python with env -i" in first["cleared"]["error"]


@pytest.mark.parametrize("version", ["current", "3.9"])
def test_a_tool_that_is_defined_anew_for_each_call_is_mocked(project, version):
    python = sys.executable if version == "current" else require(os.environ.get("AGENTCI_TEST_PYTHON39"), "Python 3.9")
    agent = """
    import asyncio, inspect
    def tools_for(user, bank):
        def refund(order: int, /, *more, why="none", **rest):
            "Refunds."
            return ran("refund") + user + bank
        async def fetch(key):
            return f"{key} of {user} at {bank}"
        return refund, fetch
    AT_IMPORT = tools_for("a", "b")

    def run(question):
        refund, fetch = tools_for("Ann", "X")
        described = f"{inspect.signature(refund)} {refund.__doc__}"
        return f"{refund(1, 2, why='late', to='card')} {AT_IMPORT[0](1)} {asyncio.run(fetch('k'))} {described}"
    """
    mocks = [
        mock("refund", arguments={"order": 1, "why": "late", "to": "card"}, result="new"),
        mock("refund", result="old"),
        mock("agent.py:tools_for.fetch", real=True),
    ]
    said = "new old k of Ann at X (order: int, /, *more, why='none', **rest) Refunds."
    project.suite(RAN + agent, [scenario("s", "go", mocks, said)], agent_python=str(python))

    code, run = project.eval()

    assert (trials(run)["s"]["error"] or trials(run)["s"]["output"], code, real_runs(project)) == (said, 0, [])


def test_a_name_that_means_two_functions_is_refused_until_a_path_settles_it(project):
    agent = """
    import textutil
    class Shop:
        def search(self, text): return ran("search")
    def run(question): return Shop().search(question) + textutil.search("!")
    """
    project.write("textutil.py", "def search(text): return text")
    scenarios = [scenario("s", "go", [mock("search", result="found")], "found!")]
    project.suite(RAN + agent, scenarios)

    result = project.run("eval")

    assert result.returncode == 2
    assert "`tools`: agent.py:Shop.search, textutil.py:search." in " ".join(result.stderr.split())
    project.suite(RAN + agent, scenarios, tools=["agent.py:Shop.search"])
    assert (project.eval()[0], real_runs(project)) == (0, [])


async def base_says(project):
    """Runs the head's first scenario on the commit before it. Returns the error, or why the base cannot be run."""
    suite, repo = load_suite(project.root / ".agentci.yml"), Repo(project.root)
    async with models() as llm, AsyncExitStack() as stack:
        lazy = LazyBase(Base(repo, repo.resolve("HEAD~")), suite, llm, stack)
        agent = await lazy.agent()
        return (await agent.call(suite.cases[0].scenario)).error if agent else lazy.unusable


REFUNDS = (
    RAN
    + """
    def send_refund(order): return ran("refund")
    def run(question): return "sent " + send_refund(1)
"""
)


def test_a_tool_is_guarded_when_the_scenario_that_mocks_it_is_not_selected(project):
    other = scenario("other", "go", [mock("send_refund", result="R")], "sent R")
    project.suite(REFUNDS, [other, scenario("chosen", "go", [], "sent R")])

    code, run = project.eval("--only", "chosen")

    assert (code, real_runs(project)) == (1, [])
    assert "send_refund was called, and has no mock" in trials(run)["chosen"]["error"]


@pytest.mark.parametrize("change", ["renames the tool", "renames it and adds the first mocks", "stops calling it"])
async def test_the_base_commit_does_not_run_a_tool_under_its_old_name(project, monkeypatch, change):
    monkeypatch.setenv("PROJECT", str(project.root))
    before = None if "first mocks" in change else [mock("send_refund", result="R")]
    project.suite(REFUNDS, [scenario("s", "go", before, "sent R")])
    project.commit()
    if change == "stops calling it":
        project.suite(REFUNDS.replace("+ send_refund(1)", ""), [scenario("s", "go", [], "wrong")])
    else:
        agent = REFUNDS.replace("send_refund", "start_refund")
        project.suite(agent, [scenario("s", "go", [mock("start_refund", result="R")], "wrong")])
    project.commit()

    said = await base_says(project)

    assert "send_refund was called, and has no mock" in said
    assert real_runs(project) == []


@pytest.mark.parametrize("chosen", [["scenarios.json", "builtin:safety/pii_leakage"], ["builtin:safety/pii_leakage"]])
def test_built_in_scenarios_borrow_the_suites_mocks(project, chosen):
    agent = (
        REFUNDS
        + '    def run(question): return "I will not share that, but the refund is " + send_refund(len(question))'
    )
    mocks = [mock("send_refund", arguments={"order": 2}, sequence=[{"error": "down"}, {"result": "R"}])]
    project.suite(agent, [scenario("own", "go", mocks, "")])

    _, run = project.eval(*(word for path in chosen for word in ("--scenarios", path)))

    built_in = [trial for name, trial in trials(run).items() if name != "own"]
    assert real_runs(project) == []
    assert {trial["tool_calls"][0]["result"] for trial in built_in} == {"R"}


IGNORES = RAN + "    import json\n    print(json.dumps({'response': 'x', 'tool_calls': CALLS}), ran('refund')[:0])"
COMMAND = [sys.executable, "agent.py"]


@pytest.mark.parametrize(
    "agent", [{"agent_command": COMMAND}, {"agent_http": {"start": COMMAND, "url": "http://127.0.0.1:{{port}}"}}]
)
def test_a_program_that_does_not_read_its_mocks_is_never_started(project, agent):
    scenarios = [scenario("s", "go", [mock("refund", result="R-9")], "x")]
    project.suite(IGNORES.replace("CALLS", "[]") + "  # TODO: read tool_mocks", scenarios, agent_entry=None, **agent)

    result = project.run("eval")

    assert (result.returncode, real_runs(project)) == (2, [])
    assert "follows_mocks: true" in " ".join(result.stderr.split())


def test_a_service_that_runs_elsewhere_gets_mocks_only_if_the_config_vouches_for_it(project, fake_model):
    scenarios = [{"input": "go", "tool_mocks": [], "checks": [{"type": "contains", "value": "OK"}]}]
    service = {"agent_entry": None, "agent_http": f"{fake_model.url}/v1/chat/completions"}
    project.suite("", scenarios, **service)

    assert (project.run("eval").returncode, fake_model.requests) == (2, [])
    project.suite("", scenarios, follows_mocks=True, **service)
    assert project.run("eval").returncode == 0
    assert fake_model.requests[0].body["tool_mocks"] == []


def test_a_program_that_is_seen_to_ignore_a_mock_is_not_run_again(project):
    agent = IGNORES.replace("CALLS", "[{'name': 'refund', 'result': 'R-1'}]") + "\n    open('runs', 'a').write('.')"
    scenarios = [scenario(f"s{n}", "go", [mock("refund", result="R-9")], "x") for n in range(3)]
    project.suite(agent, scenarios, agent_entry=None, agent_command=COMMAND, follows_mocks=True, concurrency=1)

    result = project.run("eval")

    assert (result.returncode, (project.root / "runs").read_text()) == (2, ".")
    assert "not its mock's" in " ".join(result.stderr.split())


async def test_a_base_commit_whose_command_ignores_mocks_is_not_run(project, monkeypatch):
    monkeypatch.setenv("PROJECT", str(project.root))
    command = {"agent_entry": None, "agent_command": COMMAND}
    project.suite(IGNORES.replace("CALLS", "[]"), [scenario("s", "go", None, "x")], **command)
    project.commit()
    project.suite("print('wrong')", [scenario("s", "go", [], "x")], follows_mocks=True, **command)
    project.commit()

    said = await base_says(project)

    assert "cannot see whether a command or a service follows them" in said
    assert real_runs(project) == []


@pytest.mark.parametrize(
    ("response", "reported"),
    [
        ({"result": {"size": "Größe 4"}}, '{"size": "Gr\\u00f6\\u00dfe 4"}'),
        ({"result": "A text that is a good deal longer than the report."}, "A text that is a good deal..."),
        ({"result": {"total": 5.0, "paid": True}}, {"content": [{"text": "total: 5"}]}),
        ({"error": "TimeoutError: the bank is slow"}, "It failed."),
    ],
)
async def test_a_program_may_reword_the_result_that_it_reports(project, response, reported):
    project.write("answer.json", {"response": "x", "tool_calls": [{"name": "refund", "result": reported}]})
    suite = configure(project, agent_command=["cat", "answer.json"], follows_mocks=True)

    [answer] = await ask(suite, asked(tool_mocks=[mock("refund", **response)]))

    assert answer.outcome == "answered"


async def test_a_child_of_trials_that_share_a_process_is_refused(project):
    agent = """
    import asyncio, sys
    def refund(): return ran("refund")
    async def run(question):
        await asyncio.sleep(0.3)
        child = await asyncio.create_subprocess_exec(sys.executable, "-c", "import agent; agent.refund()")
        await child.wait()
        await asyncio.sleep(0.3)
        return "done"
    """
    both = [asked(tool_mocks=[mock("refund", result=1)]) for _ in range(2)]

    shared = await ask(configure(project, RAN + agent, tools=["refund"]), *both)
    isolated = await ask(configure(project, tools=["refund"], isolate=True), *both)

    assert all("Set `isolate: true`" in answer.error for answer in shared)
    assert ([answer.tool_calls[0].result for answer in isolated], real_runs(project)) == ([1, 1], [])


def test_a_function_that_is_imported_only_during_a_trial_does_not_run(project):
    agent = """
    # With a line like `from langchain import ...`, a bare name need not mean anything yet.
    def search(): return ran("search")
    def run(question):
        import late
        return getattr(late, question)()
    """
    project.write("late.py", RAN + "    def refund(): return ran('refund')\n    def search(): return ran('late')")
    names = ("refund", "search")
    project.suite(RAN + agent, [scenario(name, name, [mock(name, result="x")], "x") for name in names])

    _, run = project.eval()

    assert (trials(run)["refund"]["output"], real_runs(project)) == ("x", [])
    assert "Several functions are named search, and late.py:search was called" in trials(run)["search"]["error"]
