"""`agent_function` names a framework's own object. Each runs on its real package."""

import json

import pytest

from tests.helpers.fake_model import KEY, Reply
from tests.helpers.parts import agents_python

DEPS = """
from dataclasses import dataclass

@dataclass
class Deps:
    customer: str
"""
AGENTS = {
    "pydantic_ai": """
from pydantic_ai import Agent, RunContext
agent = Agent("openai-chat:m", deps_type=Deps, system_prompt="You help a bank.")

@agent.tool
def balance(context: RunContext[Deps]) -> str:
    return f"{context.deps.customer} has 5"
""",
    "openai_agents": """
from agents import Agent, RunContextWrapper, function_tool, set_default_openai_api
set_default_openai_api("chat_completions")

@function_tool
def balance(context: RunContextWrapper[Deps]) -> str:
    return f"{context.context.customer} has 5"

agent = Agent[Deps]("bank", instructions="You help a bank.", model="m", tools=[balance])
""",
    "google_adk": """
from google.adk.agents import Agent
Deps = dict

def balance(tool_context) -> str:
    "Gives the balance."
    return f"{tool_context.state['customer']} has 5"

agent = Agent(name="bank", instruction="You help a bank.", model="gemini-2.5-flash", tools=[balance])
""",
    "langgraph": """
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool

@tool
def balance(runtime: ToolRuntime[Deps]) -> str:
    "Gives the balance."
    return f"{runtime.context.customer} has 5"

agent = create_agent("openai:m", [balance], system_prompt="You help a bank.", context_schema=Deps)
""",
}
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(16)


def bank_model(request):
    """Calls the tool once if the user asks for it, and otherwise repeats all that it was sent."""
    sent = json.dumps(request.body)
    return Reply(tool_calls=[("balance", {})]) if "How much" in sent and " has " not in sent else sent


def asks(name, *wanted, **keys):
    checks = [{"type": "contains", "all": ["You help a bank.", *wanted], "turn": "last"}]
    return {"scenario_id": name, "context": {"customer": "Ada"}, "checks": checks, **keys}


@pytest.fixture
def evaluate(project, fake_model, monkeypatch):
    fake_model.script = bank_model
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", fake_model.url)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)

    def evaluate(source, scenarios, **config):
        settings = {"agent_function": "agent", "agent_python": agents_python(monkeypatch), "concurrency": 1}
        project.suite(DEPS + source, scenarios, **settings, must_pass={"runs": 1, "of": 1}, **config)
        return project.run("eval")

    return evaluate


@pytest.mark.heavy
@pytest.mark.parametrize("framework", AGENTS)
def test_an_agent_runs_with_no_glue(evaluate, project, framework):
    project.write("cheque.png", PICTURE)
    earlier = [{"role": "user", "content": "I am one"}, {"role": "assistant", "content": "Hello two"}]
    result = evaluate(
        AGENTS[framework],
        [
            asks("tool", "Ada has 5", input="How much?", expected_tool_calls=[{"name": "balance"}]),
            asks("mocked", "Bo has 9", input="How much now?", tool_mocks=[{"name": "balance", "result": "Bo has 9"}]),
            asks("turns", "first words", "last words", turns=["first words", "last words"]),
            asks("history", "I am one", "Hello two", conversation=[*earlier, {"role": "user", "content": "And?"}]),
            asks("picture", "iVBORw0KGgo", input="Read this.", files=["cheque.png"]),
        ],
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.heavy
@pytest.mark.parametrize("framework", AGENTS)
def test_agent_context_builds_what_the_tools_get(evaluate, project, framework):
    project.write("deps.py", "from agent import Deps\ndef make(context): return Deps(customer=context['customer'] * 2)")
    result = evaluate(
        AGENTS[framework], [asks("tool", "AdaAda has 5", input="How much?")], agent_context="deps.py:make"
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.heavy
@pytest.mark.parametrize("framework", ["pydantic_ai", "openai_agents"])
def test_missing_deps_are_named_before_any_model_call(evaluate, fake_model, framework):
    result = evaluate(AGENTS[framework], [asks("tool", input="How much?", context={})])
    assert (result.returncode, fake_model.requests) == (2, [])
    assert "needs its Deps, which the scenario's `context` does not give (customer)" in result.stderr
    assert "agent_context" in result.stderr


@pytest.mark.heavy
def test_a_graph_gets_its_contexts_defaults_and_may_have_async_nodes(evaluate):
    graph = """
from langgraph.graph import MessagesState, StateGraph
from langgraph.runtime import Runtime

@dataclass
class Context:
    prompt: str = "You help a bank."

async def reply(state, runtime: Runtime[Context]):
    return {"messages": [("assistant", runtime.context.prompt)]}

agent = StateGraph(MessagesState, context_schema=Context).add_node(reply).set_entry_point("reply").compile()
"""
    assert evaluate(graph, [asks("plain", input="Hi", context={})]).returncode == 0


@pytest.mark.heavy
def test_a_graph_that_expects_the_servers_store_gets_one_for_each_trial(evaluate, project):
    graph = """
from langgraph.graph import MessagesState, StateGraph

def reply(state, runtime):
    runtime.store.put(("said",), state["messages"][-1].content, {})
    return {"messages": [("assistant", f"You help a bank. {len(runtime.store.search(('said',)))} kept")]}

agent = StateGraph(MessagesState).add_node(reply).set_entry_point("reply").compile()
"""
    project.write("langgraph.json", {})
    scenarios = [asks(name, "2 kept", turns=[name, name * 2], context={}) for name in "ab"]
    assert evaluate(graph, scenarios).returncode == 0


@pytest.mark.heavy
def test_a_handoff_lasts_and_a_tripped_guardrail_is_an_answer(evaluate, fake_model):
    desk = """
from agents import GuardrailFunctionOutput, input_guardrail

@input_guardrail(run_in_parallel=False)
def on_topic(context, agent, said):
    return GuardrailFunctionOutput(None, tripwire_triggered="poem" in str(said))

agent = Agent[Deps]("desk", instructions="You route.", model="m", handoffs=[agent], input_guardrails=[on_topic])
"""
    fake_model.script = lambda r: Reply(tool_calls=[("transfer_to_bank", {})]) if "You route" in r.text else r.text
    refused = asks("refused", input="A poem!") | {"checks": [{"type": "contains", "value": "Guardrail: on_topic"}]}
    result = evaluate(AGENTS["openai_agents"] + desk, [asks("handed", turns=["One", "Two"], tool_mocks=[]), refused])
    assert result.returncode == 0, result.stdout
    assert sum("You route" in request.text for request in fake_model.requests) == 1


def test_any_other_object_gets_an_adapter_that_works_when_pasted(project):
    crew = (
        "class Crew:\n  def kickoff(self, inputs):\n    self.raw = inputs['question']\n    return self\ncrew = Crew()\n"
    )
    scenarios = [{"input": "Hi", "checks": [{"type": "exact", "value": "Hi"}]}]
    project.suite(crew, scenarios, agent_function="crew")
    result = project.run("eval")
    assert result.returncode == 2
    project.suite(crew + result.stderr[result.stderr.index("def answer") :], scenarios, agent_function="answer")
    assert project.eval()[0] == 0


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ("agent.py:run", "takes nothing from `agent_context`"),
        ("agent.py:gone", "no function 'gone'"),
        ("make", "names no function"),
    ],
)
def test_an_agent_context_that_would_do_nothing_is_refused(project, named, message):
    project.suite("def run(text): return text", [asks("a", input="Hi")], agent_context=named)
    result = project.run("eval")
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
