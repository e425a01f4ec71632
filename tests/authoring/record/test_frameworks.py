"""The examples, with the real LangGraph and ChromaDB: record, baseline, break, red."""

import itertools
import json
import re
import shutil

import pytest
import yaml

from tests.helpers.fake_model import Reply
from tests.helpers.parts import ROOT, agents_python

pytestmark = pytest.mark.heavy


def copy_example(project, monkeypatch, name):
    shutil.copytree(ROOT / "examples" / name, project.root, dirs_exist_ok=True)
    with (project.root / ".agentci.yml").open("a") as config:
        config.write(f"agent_python: {agents_python(monkeypatch)}\nconcurrency: 1\n")


def edit(project, old, new):
    source = (project.root / "agent.py").read_text()
    assert old in source
    project.write("agent.py", source.replace(old, new))


def report(project):
    result = project.run("eval")
    assert result.returncode == 1, result.stdout + result.stderr
    return " ".join(result.stdout.split())


def librarian():
    """Follows the prompt, and words its search anew each time."""
    wordings = (f"the novel {{}} (try {n})" for n in itertools.count())

    def script(request):
        prompt, question = request.messages[0]["content"], request.messages[1]["content"]
        results = [json.loads(message["content"]) for message in request.messages if message["role"] == "tool"]
        if not results:
            title = re.search(r"reserve (.*) for", question)[1]
            return Reply(tool_calls=[("search_catalogue", {"query": next(wordings).format(title)})])
        book = {"book_id": results[0][0]["book_id"] + ("next book" in prompt)}
        if isinstance(results[-1], dict):
            return f"It is yours: {results[-1]['reservation_id']}."
        if results[-1] == 0:
            return "No copy is free."
        if len(results) == 1 and "Check that a copy is free" in prompt:
            return Reply(tool_calls=[("count_free_copies", book)])
        return Reply(tool_calls=[("reserve_book", book | {"member_email": question.split()[-1].rstrip(".")})])

    return script


def test_a_langgraph_agent_turns_red_when_it_skips_a_tool_or_passes_a_wrong_id(project, monkeypatch, fake_model):
    copy_example(project, monkeypatch, "langgraph-agent")
    fake_model.script = librarian()

    result = project.run("record", "-o", "scenarios/recorded.yml", "--", "python", "agent.py")
    assert result.returncode == 0, result.stderr
    assert "lovelace" not in (project.root / "scenarios/recorded.yml").read_text()
    result = project.run("baseline", "record")
    assert result.returncode == 0, result.stderr
    assert "These run for real, and trials may be repeated: search_catalogue." in result.stderr
    code, run = project.eval()
    assert code == 0
    (replay,) = run["scenarios"][-1]["trials"]
    assert [call["name"] for call in replay["tool_calls"]] == ["search_catalogue", "count_free_copies", "reserve_book"]
    assert replay["output"] == "It is yours: R-7001."

    edit(project, "Check that a copy is free before you reserve it, and give", "Give")
    text = report(project)
    assert "It is yours: R-7001." in text
    assert re.search(r"Missing: count_free_copies with .*311", text)

    edit(project, "Give the", "Check that a copy is free. Take the next book. Give the")
    assert 'count_free_copies was called with {"book_id": 312}, which has no mock' in report(project)
    assert (project.root / "reservations.txt").read_text() == "311 ada@lovelace.org\n"


def test_a_chroma_agent_turns_red_when_it_retrieves_the_wrong_passage(project, monkeypatch, fake_model):
    copy_example(project, monkeypatch, "chroma-agent")
    fake_model.script = lambda request: None if request.embedding else "28 days, 36 months, or 26 weeks."

    result = project.run(
        "record", "-o", "scenarios/recorded.yml", "--", "python", "agent.py", "How long is parental leave?"
    )
    assert result.returncode == 0, result.stderr
    (scenario,) = yaml.safe_load((project.root / "scenarios/recorded.yml").read_text())
    assert scenario["checks"][0] == {
        "type": "retrieved",
        "value": "Parental leave lasts 26 weeks at full pay, for either",
    }
    assert "the agent's retrieval" in project.run("baseline", "record").stderr
    assert project.eval()[0] == 0

    edit(project, "embed([question]), n_results=2", "embed(['office visitors']), n_results=1")
    assert 'did not retrieve "Parental leave lasts 26 weeks' in report(project)


GRAPH = """
    import pathlib
    from typing import Annotated
    from langchain_core.messages import AIMessage
    from langchain_core.tools import BaseTool, tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import InjectedState, ToolNode

    def ran():
        with open("ran", "a") as file:
            file.write(".")
        return "real"

    @tool
    def plain(n: int, state: Annotated[dict, InjectedState]):
        "."
        return ran()

    @tool
    async def awaited(n: int):
        "."
        return ran()

    @tool("renamed", response_format="content_and_artifact")
    def with_artifact(n: int):
        "."
        return ran(), object()

    class Custom(BaseTool):
        name: str = "custom"
        description: str = "."

        def _run(self, n: int, run_manager=None):
            return ran()

    def ask(state):
        names = state["messages"][-1].content.split()
        return {"messages": [AIMessage("", tool_calls=[{"name": x, "args": {"n": 1}, "id": x} for x in names])]}

    def tell(state):
        return {"messages": [AIMessage(" ".join(m.content for m in state["messages"] if m.type == "tool"))]}

    tools = ToolNode([plain, awaited, with_artifact, Custom()], handle_tool_errors=lambda error: "oops")
    graph = StateGraph(MessagesState).add_sequence([ask, ("tools", tools), tell]).add_edge(START, "ask").compile()
"""


@pytest.mark.parametrize(("method", "names"), [("invoke", "plain renamed custom"), ("ainvoke", "plain awaited custom")])
def test_every_kind_of_langchain_tool_is_recorded_mocked_and_guarded(project, monkeypatch, method, names):
    def scenario(name, mocks, answer):
        return {"input": name, "tool_mocks": mocks, "checks": [{"type": "exact", "value": answer}]}

    failing = scenario("plain", [{"name": "plain", "error": "down", "delay_ms": 1}], "oops")
    config = {"agent_python": agents_python(monkeypatch), "agent_function": f"graph.{method}", "concurrency": 1}
    project.suite(GRAPH, [failing, scenario("custom", [], "oops")], **config)
    call = f"agent.graph.{method}({{'messages': [('user', {names!r})]}})"
    program = f"import agent, asyncio; {f'asyncio.run({call})' if method == 'ainvoke' else call}"
    result = project.run("record", "--append", "-o", "scenarios.json", "--", "python", "-c", program)
    assert result.returncode == 0, result.stderr

    _, run = project.eval()

    mocked_error, swallowed, replay = (each["trials"][0] for each in run["scenarios"])
    assert mocked_error["passed"]
    assert "custom was called, and has no mock" in swallowed["error"]
    assert (replay["passed"], replay["output"]) == (True, "real real real")
    assert sorted(call["name"] for call in replay["tool_calls"]) == sorted(names.split())
    assert all((call["arguments"], call["result"]) == ({"n": 1}, "real") for call in replay["tool_calls"])
    assert (project.root / "ran").read_text() == "..."


def test_a_graph_that_is_streamed_is_recorded(project, monkeypatch):
    agent = """
        from langchain_core.messages import AIMessage
        from langchain_core.tools import tool
        from langgraph.graph import MessagesState, StateGraph

        @tool
        def look(order_id: int):
            "Looks."
            return "shipped"

        def reply(state): return {"messages": [AIMessage(look.invoke({"order_id": 1}))]}
        graph = StateGraph(MessagesState).add_node(reply).set_entry_point("reply").compile()
    """
    program = """import asyncio
from agent import graph
for mode in ("updates", "values", "messages"): list(graph.stream({"messages": [("user", mode)]}, stream_mode=mode))
async def main(): return [each async for each in graph.astream({"messages": [("user", "async")]})]
asyncio.run(main())
graph.invoke({"messages": [("user", "whole")]})"""
    project.write("agent.py", agent)
    config = {"agent_entry": "agent.py", "agent_function": "graph", "scenarios_path": "recorded.yml"}
    project.write(".agentci.yml", config | {"agent_python": str(agents_python(monkeypatch)), "concurrency": 1})

    result = project.run("record", "-o", "recorded.yml", "--", "python", "-c", program)

    scenarios = yaml.safe_load((project.root / "recorded.yml").read_text())
    assert "Left out" not in result.stderr
    assert [(each["input"], each["expected"], len(each["tool_mocks"])) for each in scenarios] == [
        (said, "shipped", 1) for said in ("updates", "values", "messages", "async", "whole")
    ]
    project.write("agent.py", agent.replace('"order_id": 1', '"order_id": 2'))
    text = report(project)
    assert "UnmockedCall" in text
    assert "site-packages" not in text
