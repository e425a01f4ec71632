"""A mock stands in for the function that the agent runs when its model asks for the tool, and for no namesake."""

import pytest

from agentci_core.suite.load import load_suite
from tests.agents.driving import ask, configure, scenario
from tests.helpers.fake_model import Reply
from tests.helpers.parts import agents_python

pytestmark = pytest.mark.heavy

LOOP = """
import functools, json, os, pathlib, urllib.request

def effect():
    pathlib.Path("ran").touch()
    return "real"

def run(messages):
    body = json.dumps({"model": "m", "messages": messages, "tools": [{}]}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
        call = json.load(reply)["choices"][0]["message"]["tool_calls"][0]["function"]
    return dispatch(call["name"], json.loads(call["arguments"]))
"""
METHOD = "class Payments:\n    def refund(self, order): return 'paid'\n"
FUNCTION = "def refund(order): return effect()\n"
HANDLER = "def handle(order): return effect()\n"
BY_DICT = "def dispatch(name, arguments): return TOOLS[name](**arguments)\n"
BY_BRANCH = "def dispatch(name, arguments):\n    if name == 'refund': return {}\n"
BY_GETATTR = "class Bot:\n    def refund(self, order): return effect()\ndispatch = lambda n, a: getattr(Bot(), n)(**a)"
TOOL_CLASS = """
class Refund:
    name = "refund"
    def run(self, order): return effect()
TOOLS = [Refund()]
def dispatch(name, arguments): return TOOLS[0].run(**arguments)
"""
MOCK = {"name": "refund", "arguments": {"order": 42}, "result": "mocked"}
STOPPED = "nothing shows that the agent runs agent.py:"
CASES = {
    "branch that calls the function": (FUNCTION + BY_BRANCH.format("refund(**arguments)"), [], "mocked"),
    "list of functions": (FUNCTION + "TOOLS = [refund]\ndispatch = lambda n, a: TOOLS[0](**a)", [], "mocked"),
    "other name": (HANDLER + "TOOLS = {'refund': handle}\n" + BY_DICT, [], "mocked"),
    "other name, and a namesake": (METHOD + HANDLER + "TOOLS = {'refund': handle}\n" + BY_DICT, [], "mocked"),
    "partial": (HANDLER + "TOOLS = {'refund': functools.partial(handle)}\n" + BY_DICT, [], "mocked"),
    "registered method": (METHOD + "TOOLS = {'refund': Payments().refund}\n" + BY_DICT, [], "mocked"),
    "class": (TOOL_CLASS, [], "mocked"),
    "class in tools": (TOOL_CLASS, ["agent.py:Refund.run"], "mocked"),
    "one dict": ("def refund(args): return effect()\n" + BY_BRANCH.format("refund(arguments)"), [], "mocked"),
    "method in tools": (BY_GETATTR, ["agent.py:Bot.refund"], "mocked"),
    "method": (BY_GETATTR, [], STOPPED),
    "branch that ends in a method": (METHOD + BY_BRANCH.format("effect() and Payments().refund(1)"), [], STOPPED),
    "branch beside a function": (FUNCTION + BY_BRANCH.format("effect()"), [], STOPPED),
    "branch beside a validator": (
        METHOD + HANDLER + "CHECK = {'refund': handle}\n" + BY_BRANCH.format("effect()"),
        [],
        STOPPED,
    ),
    "function that nothing uses": (FUNCTION + "def dispatch(name, arguments): return effect()", [], STOPPED),
    "mock never called": (
        FUNCTION + "TOOLS = {'refund': refund}\ndispatch = lambda n, a: 'done'",
        [],
        "its mock was never called",
    ),
}
FRAMEWORKS = {
    "OpenAI Agents SDK": """
        from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled
        set_default_openai_api("chat_completions"), set_tracing_disabled(True)
        @function_tool(name_override="refund")
        def handle(order: int) -> str: return open("ran", "w").name
        agent = Agent(name="a", model="m", tools=[handle])
        async def run(question): return await Runner.run(agent, question)
    """,
    "Pydantic AI": """
        from pydantic_ai import Agent
        agent = Agent("openai-chat:m")
        @agent.tool_plain(name="refund")
        def handle(order: int) -> str: return open("ran", "w").name
        async def run(question): return await agent.run(question)
    """,
}


@pytest.fixture(autouse=True)
def asks_for_a_refund(monkeypatch, fake_model):
    def script(request):
        last = request.body["messages"][-1]
        return last["content"] if last["role"] == "tool" else Reply(tool_calls=[("refund", {"order": 42})])

    fake_model.script = script
    for name, value in fake_model.env.items():
        monkeypatch.setenv(name, value)


async def answer_with(project, program, mock=MOCK, **config):
    project.suite(program, [{"input": "go", "expected_tool_calls": ["refund"], "tool_mocks": [mock]}], **config)
    [answer] = await ask(load_suite(project.root / ".agentci.yml"), scenario("go", tool_mocks=[mock]))
    return answer


@pytest.mark.parametrize("case", CASES)
async def test_the_real_tool_never_runs(project, case):
    program, tools, expected = CASES[case]

    answer = await answer_with(project, LOOP + program, tools=tools)

    assert expected in (answer.error or answer.output)
    assert (answer.outcome == "answered") == (expected == "mocked")
    assert not (project.root / "ran").exists()


async def test_a_stopped_agent_still_has_its_tokens_counted(project):
    answer = await answer_with(project, LOOP + BY_GETATTR)

    assert STOPPED in answer.error
    assert answer.output_tokens


@pytest.mark.parametrize("name", ["refund", "agent.py:handle"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
async def test_a_frameworks_tool_is_mocked_by_its_registered_name_or_its_path(project, monkeypatch, framework, name):
    python = str(agents_python(monkeypatch))

    answer = await answer_with(project, FRAMEWORKS[framework], MOCK | {"name": name}, agent_python=python)

    assert (answer.error or answer.output, (project.root / "ran").exists()) == ("mocked", False)


@pytest.mark.parametrize("option", ["", ", failure_error_function=lambda context, error: 'Try later.'"])
async def test_a_tool_of_the_agents_sdk_that_raises_is_seen_to_fail_without_any_mock(project, monkeypatch, option):
    program = FRAMEWORKS["OpenAI Agents SDK"].replace('"refund"', '"refund"' + option).replace('open("ran", "w")', "{}")

    [answer] = await ask(configure(project, program, agent_python=agents_python(monkeypatch)), "go")

    assert "AttributeError" in answer.tool_calls[0].result["error"]
