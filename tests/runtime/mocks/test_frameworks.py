"""Mocks under the real frameworks. Handoffs and structured output need none, and no other tool runs."""

import subprocess

import pytest

from tests.agents.driving import scenario
from tests.helpers.fake_model import Reply
from tests.helpers.parts import agents_python, require
from tests.runtime.capture.playing import play

pytestmark = pytest.mark.heavy

COMMON = """
import os, pathlib, pydantic

def ran():
    pathlib.Path(__file__).with_name("ran").touch()
    return "real"

def unused(): ...

class Verdict(pydantic.BaseModel):
    "The verdict."
    word: str
"""
OPENAI_AGENTS = """
import asyncio, sys, agents, agents.mcp
agents.set_tracing_disabled(True)

def with_handoff(messages):
    @agents.function_tool
    def transfer_to_account(amount: int = 1):
        "Moves money."
        return ran()

    billing = agents.Agent("billing", model="m", tools=[transfer_to_account])
    desk = agents.Agent("desk", model="m", handoffs=[agents.handoff(billing, tool_name_override="escalate")])
    return agents.Runner.run_sync(desk, messages)

async def _with_server(messages):
    command = {"command": sys.executable, "args": [str(pathlib.Path(__file__).with_name("server.py"))]}
    async with agents.mcp.MCPServerStdio(command, client_session_timeout_seconds=60) as server:
        return await agents.Runner.run(agents.Agent("desk", model="m", mcp_servers=[server]), messages)

def with_server(messages):
    return asyncio.run(_with_server(messages))
"""
SERVER = """
from mcp.server import MCPServer
server = MCPServer("crm")

@server.tool()
def delete_account() -> str:
    return ran()

if __name__ == "__main__":
    server.run()
"""
PYDANTIC_AI = """
from pydantic_ai import Agent, ToolOutput

def made(output):
    agent = Agent("openai-chat:m", output_type=output)

    @agent.tool_plain
    def refund(): return ran()

    @agent.tool_plain(name="final_result_of_payment")
    def pay(): return ran()
    return agent

def default_name(messages): return made(Verdict).run_sync(messages[0]["content"]).output.word
def own_name(messages): return made(ToolOutput(Verdict, name="decide")).run_sync(messages[0]["content"]).output.word
"""
LANGCHAIN = """
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

model = ChatOpenAI(model="m")

@tool("refund")
def start_refund():
    "Refunds."
    return ran()

class Wire(pydantic.BaseModel):
    "Only a schema."

class Rating(Verdict):
    "Another output."

def structured(messages): return model.with_structured_output(Rating, method="function_calling").invoke(messages).word

def in_graph(messages):
    graph = create_agent(model, [start_refund], response_format=ToolStrategy(Verdict))
    return graph.invoke({"messages": messages})["structured_response"].word

def by_hand(messages, model=model.bind_tools([start_refund, Wire])):
    return start_refund.func() if model.invoke(messages).tool_calls[0]["name"] == "refund" else ran()

def local_model(messages):
    asks = AIMessage("", tool_calls=[{"name": "Wire", "args": {}, "id": "1"}])
    return by_hand(messages, GenericFakeChatModel(messages=iter([asks])))
"""
INSTRUCTOR = """
import asyncio, instructor, openai
ASK = {"model": "m", "response_model": Verdict}

def plain(messages): return instructor.from_openai(openai.OpenAI()).create(messages=messages, **ASK).word
def awaited(messages):
    return asyncio.run(instructor.from_openai(openai.AsyncOpenAI()).create(messages=messages, **ASK)).word
"""
SDKS = """
import anthropic, boto3, openai
from google import genai
URL = os.environ["ANTHROPIC_BASE_URL"]

def on_sight(name, events):
    return ran() if any(name in str(event) for event in events) else "never asked"

def openai_stream(messages):
    return on_sight("wire", openai.OpenAI().chat.completions.create(model="m", messages=messages, stream=True))

def anthropic_stream(messages):
    with anthropic.Anthropic(api_key="k").messages.stream(model="m", max_tokens=9, messages=messages) as events:
        return on_sight("wire", events)

def bedrock(messages):
    keys = {"aws_access_key_id": "k", "aws_secret_access_key": "k"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=URL, **keys)
    return on_sight("wire", [client.converse(modelId="m", messages=[{"role": "user", "content": [{"text": "go"}]}])])

def wire() -> str:
    "Sends money."
    return ran()

def gemini(messages):
    client = genai.Client(api_key="k", http_options={"base_url": URL})
    return client.models.generate_content(model="m", contents="go", config={"tools": [wire]}).text
"""


@pytest.fixture
def run_agents(project, monkeypatch, fake_model):
    """The model asks in turn for the tools that the input names, and then repeats the last result."""

    def script(request):
        names = next(message["content"] for message in request.messages if message.get("role") == "user").split()
        results = [message["content"] for message in request.messages if message.get("role") == "tool"]
        if len(results) == len(names):
            return str(results[-1])
        name = names[len(results)]
        if request.wire == "responses":  # the Agents SDK wants a new id for each call
            call = {"type": "function_call", "id": name, "call_id": name, "name": name, "arguments": "{}"}
            return Reply(body={"id": name, "object": "response", "model": "m", "output": [call]})
        return Reply(tool_calls=[(name, {"word": "yes"} if name in OUTPUTS else {})])

    async def run(code, cases, tools=("unused",)):
        asked = [(agent, scenario(text, tool_mocks=mocks)) for agent, text, mocks in cases]
        config = {"agent_python": agents_python(monkeypatch), "tools": list(tools)}
        names = [f"{agent}_{number}" for number, (agent, _) in enumerate(asked)]
        aliases = "".join(f"{name} = {agent}\n" for name, (agent, _) in zip(names, asked, strict=True))
        pairs = [(name, each) for name, (_, each) in zip(names, asked, strict=True)]
        answers = await play(project, COMMON + code + aliases, *pairs, **config)
        assert not (project.root / "ran").exists()
        return [answer.error or answer.output for answer in answers.values()]

    fake_model.script = script
    return run


OUTPUTS = ("final_result", "decide", "Verdict", "Rating")
REFUND = [{"name": "refund", "result": "mocked"}]


async def test_openai_agents_hand_off_and_an_mcp_server_is_mocked(project, run_agents):
    project.write("server.py", COMMON.replace("def unused(): ...", "") + SERVER)

    handed_off, served, stopped = await run_agents(
        OPENAI_AGENTS,
        [
            ("with_handoff", "escalate transfer_to_account", [{"name": "transfer_to_account", "result": "mocked"}]),
            ("with_server", "delete_account", [{"name": "delete_account", "result": "mocked"}]),
            ("with_handoff", "escalate transfer_to_account", []),
        ],
        tools=["server.py:delete_account"],
    )

    assert handed_off == "mocked"
    assert "mocked" in served
    assert "asked for transfer_to_account, which has no mock" in stopped


async def test_pydantic_ai_gives_its_output_under_any_name(run_agents):
    *outputs, stopped = await run_agents(
        PYDANTIC_AI,
        [
            ("default_name", "refund final_result", REFUND),
            ("own_name", "decide", []),
            ("default_name", "final_result_of_payment", []),
        ],
    )

    assert outputs == ["yes", "yes"]
    assert "asked for final_result_of_payment, which has no mock" in stopped


async def test_langchain_gives_structured_output_and_a_loop_of_the_agents_own_is_held(run_agents):
    *outputs, over_http, local = await run_agents(
        LANGCHAIN,
        [
            ("structured", "Rating", []),
            ("in_graph", "refund Verdict", REFUND),
            ("by_hand", "refund", REFUND),
            ("by_hand", "Wire", []),
            ("local_model", "Wire", []),
        ],
    )

    assert outputs == ["yes", "yes", "mocked"]
    assert all("asked for Wire, which has no mock" in error for error in (over_http, local))


async def test_instructor_gives_its_output(run_agents, monkeypatch):
    probe = subprocess.run([agents_python(monkeypatch), "-c", "import instructor"], capture_output=True, check=False)
    require(probe.returncode == 0, "Instructor in the environment of requirements/agents.txt")

    assert await run_agents(INSTRUCTOR, [("plain", "Verdict", []), ("awaited", "Verdict", [])]) == ["yes", "yes"]


async def test_no_providers_sdk_shows_the_agent_a_request_that_has_no_mock(run_agents, fake_model):
    fake_model.script = lambda request: Reply(tool_calls=[("wire", {})])
    agents = ("openai_stream", "anthropic_stream", "bedrock", "gemini")

    errors = await run_agents(SDKS, [(agent, "go", []) for agent in agents])

    assert [error.partition(",")[0] for error in errors] == ["UnmockedCall: The model asked for wire"] * len(agents)
