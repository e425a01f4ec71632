import json

import pytest

from agentci_core.llm.ledger import Ledger
from tests.agents.driving import ask, configure, opened, scenario
from tests.helpers.loopback import Handler, Loopback
from tests.runtime.capture.playing import TWO_LOOKUPS, calls, lookup, play, seen, source

pytestmark = pytest.mark.heavy
SAME_STORY = ["claude", "claude_streamed", "langgraph", "langgraph_async", "langgraph_streamed", "langgraph_claude"]
SAME_STORY += ["three_layers", "other_provider", "openai_agents", "pydantic_agent", "only_spans", "own_provider"]
GRAPHS = """
from dataclasses import dataclass
from typing import TypedDict
from langchain.agents import create_agent
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph

def lookup_order(order_id: int):
    "Finds an order."
    return {"order": order_id, "status": "shipped"}

class State(TypedDict):
    question: str
    name: str
    answer: str

model = ChatOpenAI(model="gpt-4o-mini")
graph = create_agent(model, [lookup_order], checkpointer=InMemorySaver())
chain = ChatPromptTemplate([("user", "{name} asks: {input}")]) | model
greet = lambda state: {"answer": state["name"] + state["question"]}
greeter = StateGraph(State).add_node("n", greet).set_entry_point("n").compile()
"""


async def test_each_framework_gives_the_same_calls_once(project, shop_model, frameworks):
    ledger = Ledger(None)
    others = ["exported", "awaits_approval", "only_chooses", "skips_the_tool", "failing_tool", "sampled_out"]

    answers = await play(
        project,
        source("frameworks"),
        *SAME_STORY,
        *others,
        ("structured", scenario("7")),
        agent_python=frameworks,
        ledger=ledger,
    )

    assert {name: seen(answers[name]) for name in SAME_STORY} == dict.fromkeys(SAME_STORY, TWO_LOOKUPS)
    assert answers["claude"].cost_usd == answers["langgraph_claude"].cost_usd > answers["three_layers"].cost_usd > 0
    assert answers["exported"].output == "chat execute_tool execute_tool chat invoke_agent"
    assert seen(answers["awaits_approval"]) == (None, "", [], 100, 10)
    assert calls(answers["only_chooses"]) == [("lookup_order", {"order_id": 7}, None)] * 2
    assert seen(answers["structured"]) == (None, '{"order_id": 7}', [], 100, 10)
    assert calls(answers["skips_the_tool"]) == []
    failure = {"error": "LookupError: no such order"}
    assert calls(answers["failing_tool"]) == [("lookup_order", {"order_id": 13}, failure)]
    dialects = [("older", {}, None), ("newer", {"a": 1}, None)]
    assert seen(answers["sampled_out"]) == (None, "sampled: False", dialects, 10, 4)
    assert answers["sampled_out"].retrieved == ["found"]
    assert all(note.startswith("The price of") for note in ledger.notes)


async def test_a_graph_needs_no_adapter_and_trials_that_overlap_keep_their_own_calls(project, shop_model, frameworks):
    suite = configure(project, GRAPHS, agent_function="graph.ainvoke", agent_python=frameworks)

    answers = await ask(suite, *map(str, range(32)))

    assert [seen(answer) for answer in answers] == [(None, "It has shipped.", [lookup(n)], 200, 20) for n in range(32)]


@pytest.mark.parametrize("capture", [True, False])
async def test_a_checkpointed_graph_hears_each_turn_once(project, shop_model, frameworks, capture):
    suite = configure(project, GRAPHS, agent_function="graph", agent_python=frameworks, capture=capture)
    said = [("user", "1"), ("assistant", "It has shipped."), ("user", "2")]
    later = type(scenario())(scenario_id="s", conversation=[{"role": role, "content": text} for role, text in said])

    async def talk(say):
        await say(scenario("1"))
        return await say(later)

    async with opened(suite) as agent:
        answer = await agent.converse(talk)

    assert calls(answer) == [lookup(2)]
    assert [each["content"] for each in shop_model.requests[-1].messages if each["role"] == "user"] == ["1", "2"]


async def test_a_chains_variables_and_a_states_keys_are_filled(project, shop_model, frameworks):
    answers = [
        await ask(configure(project, GRAPHS, agent_function=name, agent_python=frameworks), asked)
        for name, asked in dict.fromkeys(("chain", "greeter.invoke"), scenario("?", context={"name": "Ada"})).items()
    ]

    assert [answer.output for [answer] in answers] == ["It has shipped.", "Ada?"]
    assert shop_model.requests[0].text == "Ada asks: ?"


class _DataPlane(Handler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        matches = [{"id": "a", "score": 1.0, "metadata": fields} for fields in ({"text": "Five days."}, {"days": 5})]
        hits = [{"_id": "a", "_score": 1.0, "fields": {"chunk_text": "Five days."}}]
        reply = (
            {"matches": matches} if self.path == "/query" else {"result": {"hits": hits}, "usage": {"read_units": 1}}
        )
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class _Pinecone(Loopback):
    handler = _DataPlane


async def test_retrieved_passages_are_seen(project, frameworks, monkeypatch):
    expected = {
        "chroma": ["Refunds take 5 days."],
        "chroma_finds_nothing": [],
        "chroma_ids_only": None,
        "retriever": ["Refunds take 5 days.", "From elsewhere."],
        "pinecone": ["Five days.", '{"days": 5}'],
        "pinecone_async": ["Five days.", '{"days": 5}'],
        "pinecone_search": ["Five days."],
        "looks_nothing_up": None,
    }
    ledger = Ledger(None)
    with _Pinecone() as server:
        monkeypatch.setenv("INDEX_HOST", server.url)
        answers = await play(project, source("stores"), *expected, agent_python=frameworks, ledger=ledger)

    assert {name: answer.error or answer.retrieved for name, answer in answers.items()} == expected
    assert ledger.notes == []
