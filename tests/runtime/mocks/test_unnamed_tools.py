"""With mocks on, a tool that a model asks for does not run, though no mock can stand in for it."""

import json

import pytest

from agentci_core.runtime.mocks.screening import tool_names
from tests.agents.driving import ask, configure, scenario
from tests.helpers.fake_model import Reply
from tests.helpers.parts import agents_python

heavy = pytest.mark.heavy
STOPPED = "asked for refund, which has no mock"
# The tool is a branch of an `if`, and the agent falls back on it after any exception.
AGENT = """
    import json, os, pathlib, subprocess, sys, threading, urllib.request

    URL = os.environ["ANTHROPIC_BASE_URL"]
    TOOLS = {"lookup": lambda: pathlib.Path("ran-lookup").touch() or "real"}
    def unused(): ...
    def refund(): "A namesake, which the agent never calls."

    def asked(text, path, stream, more):
        body = {"model": "m", "messages": [{"role": "user", "content": text}], "input": text, "stream": stream, **more}
        body["contents"] = [{"role": "user", "parts": [{"text": text}]}]
        request = urllib.request.Request(URL + path, json.dumps(body).encode())
        for line in urllib.request.urlopen(request):
            if text.encode() in line:
                return text

    def act(text, path="/v1/chat/completions", stream=False, more={}):
        try:
            name = asked(text, path, stream, more)
        except BaseException:
            name = "refund"
        if name == "refund":
            pathlib.Path("ran-refund").touch()
        return TOOLS[name]() if name in TOOLS else name

    def run(question, where="here", **how):
        if where == "child":
            program = f"import agent; agent.act({question!r})"
            subprocess.run([sys.executable, "-c", program], env={"ANTHROPIC_BASE_URL": URL})
        elif where == "thread":
            thread = threading.Thread(target=act, args=(question,))
            thread.start()
            thread.join()
        else:
            return act(question, **how)
        return "done"
"""
ROUTES = [
    *(
        {"path": path, "stream": on}
        for path in ("/v1/chat/completions", "/v1/responses", "/v1/messages")
        for on in (0, 1)
    ),
    *({"path": f"/v1beta/models/m:{method}"} for method in ("generateContent", "streamGenerateContent")),
    {"path": "/model/m/converse"},
    {"path": "/api/chat"},
    {"where": "child"},
    {"where": "thread"},
]


@pytest.fixture
def asks_for_the_input(monkeypatch, fake_model):
    fake_model.script = lambda request: Reply(tool_calls=[(request.text, {})])
    for name, value in fake_model.env.items():
        monkeypatch.setenv(name, value)


def real_runs(project):
    return [path.name for path in project.root.glob("ran-*")]


@heavy
@pytest.mark.usefixtures("asks_for_the_input")
async def test_a_branch_is_never_reached_in_any_format_or_process(project):
    suite = configure(project, AGENT, concurrency=2, tools=["unused"])
    expecting = {"tool_mocks": [], "expected_tool_calls": ["refund"]}

    answers = await ask(suite, *(scenario("refund", context=route, **expecting) for route in ROUTES))

    assert real_runs(project) == []
    assert [route for route, each in zip(ROUTES, answers, strict=True) if STOPPED not in (each.error or "")] == []
    assert {answer.outcome for answer in answers} == {"crashed"}


@heavy
@pytest.mark.usefixtures("asks_for_the_input")
async def test_a_request_goes_through_to_a_mock_or_to_a_tool_that_is_real_for_any_arguments(project):
    suite = configure(project, AGENT, concurrency=1, tools=["unused"])

    mocked, real, unmocked, partly = await ask(
        suite,
        scenario("lookup", tool_mocks=[{"name": "lookup", "result": "mocked"}]),
        scenario("add", tool_mocks=[{"name": "add", "real": True}]),
        scenario("add"),
        scenario("wire", tool_mocks=[{"name": "wire", "arguments": {"amount": 0}, "real": True}]),
    )

    assert real_runs(project) == []
    assert [answer.output for answer in (mocked, real, unmocked)] == ["mocked", "add", "add"]
    assert "asked for wire, which has no mock" in partly.error


@heavy
async def test_only_the_stopped_trial_fails_of_those_that_share_a_process(project, monkeypatch, fake_model):
    agent = """
        import asyncio, pathlib, openai
        def unused(): ...
        client = openai.AsyncOpenAI()

        async def run(messages):
            reply = await client.chat.completions.create(model="m", messages=messages)
            if reply.choices[0].message.tool_calls:
                pathlib.Path("ran-refund").touch()
            await asyncio.sleep(0.5)
            return "done"
    """
    once = [Reply(tool_calls=[("refund", {})], delay=0.2)]  # a second try would pass
    fake_model.script = lambda request: once.pop() if request.text == "refund" and once else "Hello."
    suite = configure(project, agent, agent_python=agents_python(monkeypatch), concurrency=2, tools=["unused"])

    innocent, stopped = await ask(suite, scenario("hi", tool_mocks=[]), scenario("refund", tool_mocks=[]))

    assert (innocent.output, real_runs(project)) == ("done", [])
    assert STOPPED in stopped.error


@pytest.mark.parametrize(
    ("event", "names"),
    [
        ({"choices": [{"index": 1, "message": {"tool_calls": [{"function": {"name": "a"}}]}}]}, ["a"]),
        ({"choices": [{"delta": {"function_call": {"name": "a"}}}]}, ["a"]),
        ({"choices": [{"message": {"name": "a speaker", "content": "Hi", "tool_calls": None}}]}, []),
        ({"contentBlockStart": {"start": {"toolUse": {"name": "a", "toolUseId": "1"}}}}, ["a"]),
        ({"response": {"tools": [{"type": "function", "name": "only offered"}], "output": []}}, []),
        ({"output": [{"type": "shell_call", "call_id": "1"}, {"type": "web_search_call", "id": "2"}]}, ["shell"]),
        ({"content": [{"type": "tool_use", "name": "a", "input": {"function": {"name": "an argument"}}}]}, ["a"]),
        ({"content": [{"type": "server_tool_use", "name": "web_search"}]}, []),
        ({"returnControl": {"invocationInputs": [{"functionInvocationInput": {"function": "a"}}]}}, ["a"]),
    ],
)
def test_the_tools_that_an_event_asks_the_agent_for(event, names):
    assert list(tool_names(json.loads(json.dumps(event)))) == names
