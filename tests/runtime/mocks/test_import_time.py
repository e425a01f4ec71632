"""A tool does not run while the agent is imported, unless every mock of it has `real: true`."""

import os

import pytest

from tests.helpers.fake_model import Reply
from tests.helpers.parts import agents_python, require
from tests.runtime.mocks.test_mocks import mock, real_runs, scenario, trials

pytestmark = pytest.mark.heavy

EFFECT = "import pathlib\ndef effect(): return pathlib.Path('ran-tool').touch()\n"
TOOL = EFFECT + "def refund():\n    'Refunds.'\n    effect()\n"
RUN = "\ndef run(question): return 'x'\n"
ASK = """import json, os, urllib.request
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "go"}], "tools": [{"type": "%s"}]}).encode()
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
"""
CASES = {
    "next line, caught": (TOOL + "try: refund()\nexcept BaseException: effect()", "refund"),
    "other module": ("import shop\nshop.refund()", "shop:refund"),
    "method": (EFFECT + "class Bank:\n    def refund(self): effect()\nBank().refund()", "agent.py:Bank.refund"),
    "other name": (EFFECT + "def handle(): effect()\nTOOLS = {'refund': handle}\nTOOLS['refund']()", "refund"),
    "thread": (TOOL + "import threading\nt = threading.Thread(target=refund)\nt.start()\nt.join()", "refund"),
    "child": (
        "import shop, subprocess as s, sys\ns.run([sys.executable, '-c', 'import shop; shop.refund()'])",
        "refund",
    ),
    "library": ("import shutil\nshutil.copyfile('agent.py', 'ran-copy')", "shutil:copyfile"),
    "asked for by a model": (TOOL + ASK % "function" + "effect()", "refund"),
}


def refusal(project, program, name, env=None, **config):
    project.write("shop.py", TOOL)
    project.suite(program + RUN, [scenario("s", "go", [mock(name, result="x")], "x")], **config)
    result = project.run("eval", env=env)
    assert (result.returncode, real_runs(project)) == (2, [])
    return " ".join(result.stderr.split())


@pytest.mark.parametrize("case", CASES)
def test_the_suite_is_refused_before_the_tool_runs(project, fake_model, case):
    fake_model.script = lambda request: Reply(tool_calls=[("refund", {})])

    assert "before any trial, where no mock applies" in refusal(project, *CASES[case], env=fake_model.env)


def test_a_providers_tool_is_refused_too(project, fake_model):
    assert "the tool web_search before any" in refusal(project, TOOL + ASK % "web_search", "refund", fake_model.env)
    assert fake_model.requests == []


def test_a_langchain_tool_is_refused_too(project, monkeypatch):
    program = EFFECT + "from langchain_core.tools import Tool\nTool('refund', lambda _: effect(), '').invoke('a')"

    assert "before any trial" in refusal(project, program, "refund", agent_python=str(agents_python(monkeypatch)))


def test_a_real_tool_and_a_namesake_run_and_the_function_is_unchanged(project):
    python = require(os.environ.get("AGENTCI_TEST_PYTHON39"), "Python 3.9")
    project.write("shop.py", TOOL + "def load(): return 'loaded'")
    program = """
        import shop
        def refund(): return "namesake"
        SAID = f"{shop.load()} {refund()} {shop.refund.__doc__}"
        def run(question): return SAID + shop.refund()
    """
    mocks = [mock("shop:refund", result="!"), mock("load", real=True)]
    project.suite(program, [scenario("s", "go", mocks, "loaded namesake Refunds.!")], agent_python=str(python))

    assert (project.eval()[0], real_runs(project)) == (0, [])


def test_a_module_that_is_imported_during_a_trial_cannot_call_its_tool(project):
    project.write("late.py", TOOL + "refund()")
    program = "# from langchain import ...\ndef run(question):\n    import late"
    project.suite(program, [scenario("s", "go", [mock("refund", result="x")], "x")])

    _, run = project.eval()

    assert ("before it ran refund while importing" in trials(run)["s"]["error"], real_runs(project)) == (True, [])
