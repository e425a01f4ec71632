"""A branch that is taken for a mocked tool may call its function and handle data. Any other work stops the agent."""

import os
import sys
import textwrap

import pytest

from tests.helpers.fake_model import Reply
from tests.helpers.parts import require
from tests.runtime.mocks.test_mocks import mock, real_runs, scenario, trials

pytestmark = pytest.mark.heavy

AGENT = """
import asyncio, dataclasses, enum, json, logging, os, pathlib, subprocess, sys, urllib.request
from concurrent.futures import ThreadPoolExecutor

log, ORDERS, MARK = logging.getLogger(), {}, pathlib.Path("ran-mark")

@dataclasses.dataclass
class Result:
    text: str

LAZY = None

def effect(): return MARK.touch() or "real"
def indirectly(): return effect()
def shown(value): return json.dumps(value).strip('"')
def audit(): return "noted"

def run(question):
    if question.startswith("child"):
        subprocess.run([sys.executable, "child.py"])
        return "done"
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": question}], "tools": [{}]}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
        name = json.load(reply)["choices"][0]["message"]["tool_calls"][0]["function"]["name"]
    return DISPATCH[name.removeprefix("t_")](name, {"order": 1})
DISPATCH = {}
"""
# In each body, TOOL stands for a tool's name that no other case has.
IF = "if name == 'TOOL':\n    "
STOPPED = {
    "namesake": IF + "return effect()",
    "besides": IF + "effect()\n    return TOOL(**args)",
    "helper": IF + "return indirectly() and TOOL(**args)",
    "library": IF + "MARK.touch()\n    return TOOL(**args)",
    "builtin": IF + "open('ran-open', 'w')\n    return TOOL(**args)",
    "local": "mark = MARK\n" + IF + "mark.touch()\n    return TOOL(**args)",
    "stored": IF + "ORDERS[1] = 'refunded'\n    return TOOL(**args)",
    "popped": IF + "ORDERS.clear()\n    return TOOL(**args)",
    "lazy": "global LAZY\nLAZY = MARK\n" + IF + "LAZY.touch()\n    return TOOL(**args)",
    "handed": IF + "ThreadPoolExecutor().submit(effect).result()\n    return TOOL(**args)",
    "condition": "if name == 'TOOL' and effect():\n    return TOOL(**args)",
    "reversed": "which = name\nif 'TOOL' == which:\n    return effect()",
    "among": "if name in ('other', 'TOOL'):\n    return effect() and TOOL(**args)",
    "constant": "if name == NAME_TOOL:\n    return effect() and TOOL(**args)",
    "enum": "if name == Kind_TOOL.ONE.value:\n    return effect() and TOOL(**args)",
    "guard": "if name != 'TOOL':\n    return None\neffect()\nreturn TOOL(**args)",
    "ternary": "return effect() and TOOL(**args) if name == 'TOOL' else None",
    "otherwise": "if name == 'audit':\n    return audit()\nelse:\n    return effect() and TOOL(**args)",
    "unknown": "if name == 'unheard_of':\n    return None\nelse:\n    return effect() and TOOL(**args)",
    "match": "match name:\n    case 'other' | 'TOOL':\n        return effect() and TOOL(**args)",
}
MOCKED = {
    "plain": IF + "return TOOL(args['order'])\nelif name == 'other':\n    return effect()",
    "glue": IF + "log.info(name)\n    seen = []\n    seen.append(TOOL(int(args.get('order'))))\n    return seen[0]",
    "formatted": IF + "import json\n    print(json.dumps(args))\n    return shown(Result(TOOL(**args)).text)",
    "threaded": IF + "return asyncio.run(asyncio.to_thread(TOOL, **args))",
    "looked_up": "if name in ('other', 'TOOL'):\n    found = globals()[name]\n    return found(**args)",
    "asking": IF + "result = TOOL(**args)\n    return result or LAZY().chat.create(model='m', messages=[result])",
    "allowed": IF + "audit()\n    return TOOL(**args)",
    "refusing": "if name != 'TOOL':\n    raise ValueError(effect())\nreturn TOOL(**args)",
}
CASE = """
def TOOL(order): return effect()
NAME_TOOL = "TOOL"
class Kind_TOOL(str, enum.Enum):
    ONE = "TOOL"
def dispatch_TOOL(name, args):
{}
DISPATCH["{}"] = dispatch_TOOL
"""


@pytest.fixture(autouse=True)
def asks_for_the_input(monkeypatch, fake_model):
    fake_model.script = lambda request: Reply(tool_calls=[(request.text, {"order": 1})])
    for name, value in fake_model.env.items():
        monkeypatch.setenv(name, value)


def said(project, program, scenarios, **config):
    project.suite(program, scenarios, must_pass={"runs": 1, "of": 1}, num_runs=1, concurrency=1, **config)
    answers = {name: trial["error"] or trial["output"] for name, trial in trials(project.eval()[1]).items()}
    assert real_runs(project) == []
    return answers


@pytest.mark.parametrize("version", ["current", "3.9"])
def test_only_a_branch_that_does_nothing_else_is_taken(project, version):
    python = sys.executable if version == "current" else require(os.environ.get("AGENTCI_TEST_PYTHON39"), "Python 3.9")
    cases = {key: body for key, body in (STOPPED | MOCKED).items() if (key, version) != ("match", "3.9")}
    parts = [CASE.format(textwrap.indent(body, "    "), key).replace("TOOL", f"t_{key}") for key, body in cases.items()]
    audit = mock("audit", real=True)
    scenarios = [scenario(key, f"t_{key}", [mock(f"t_{key}", result="mocked"), audit], "mocked") for key in cases]
    tools = [f"agent.py:t_{key}" for key in cases]
    program = AGENT.replace('return "noted"', "return pathlib.Path('noted').touch()") + "".join(parts)

    answers = said(project, program, scenarios, tools=tools, agent_python=str(python))

    outcomes = {key: "stopped" if "which no mock replaces" in answer else answer for key, answer in answers.items()}
    assert outcomes == {key: "mocked" if key in MOCKED else "stopped" for key in cases}
    assert "has `MARK.touch()` at agent.py:" in answers["library"]


def test_a_listed_function_that_nothing_calls_is_no_proof(project):
    program = AGENT + "def refund(order): ...\nDISPATCH['refund'] = lambda *_: effect()"
    scenarios = [scenario("s", "refund", [mock("refund", result="x")], "x")]

    assert "nothing shows that the agent runs" in said(project, program, scenarios, tools=["agent.py:refund"])["s"]


def test_a_branch_in_a_child_process_is_read_there(project):
    child = """
        import agent
        def dispatch(name, args):
            if name == "refund":
                agent.effect()
        agent.DISPATCH["refund"] = dispatch
        agent.run("refund")
    """
    project.write("child.py", child)
    program = AGENT + "def refund(order): ...\nTOOLS = [refund]"

    answers = said(project, program, [scenario("s", "child", [mock("refund", result="x")], "x")], tools=["refund"])

    assert "has `agent.effect()` at child.py:5" in answers["s"]


def test_the_branches_of_a_mocked_function_need_no_real_true(project):
    program = AGENT + "def act(name, args):\n    if name == 'refund': return effect()\nDISPATCH['refund'] = act"

    assert said(project, program, [scenario("s", "refund", [mock("act", result="x")], "x")]) == {"s": "x"}


def test_a_branch_on_something_else_than_a_tools_name_does_not_count_beside_a_registry(project):
    program = AGENT + textwrap.dedent("""
        def refund(name, args): return effect()
        DISPATCH["refund"] = refund
        def route(intent):
            if intent == "refund": effect()
    """)

    answers = said(project, program, [scenario("s", "refund", [mock("refund", result="x")], "x")], tools=["refund"])

    assert answers == {"s": "x"}
