"""With mocks on, a tool that the model asks for does not run, though it is no function of that name."""

import pytest

from tests.agents.driving import ask, configure, scenario
from tests.support.fake_model import Reply
from tests.support.parts import agents_python

pytestmark = pytest.mark.heavy
AGENT = """
    import pathlib, openai
    TOOLS = {"lookup": lambda: pathlib.Path("ran-lookup").touch() or "real"}
    def unused(): ...
    client = openai.OpenAI()
    OFFERED = {"model": "gpt-4o-mini", "tools": [{"type": "function", "function": {"name": "any"}}]}

    def asked(messages, stream):
        reply = client.chat.completions.create(messages=messages, stream=stream, **OFFERED)
        for message in (each.choices[0].delta for each in reply) if stream else [reply.choices[0].message]:
            if message.tool_calls:
                return message.tool_calls[0].function.name

    def run(messages, stream=False):
        try:
            name = asked(messages, stream)
        except Exception:
            name = "refund"
        if name == "refund":
            pathlib.Path("ran-refund").touch()
        return TOOLS[name]() if name in TOOLS else name
"""


async def test_a_lambda_is_mocked_and_a_branch_is_never_reached(project, monkeypatch, fake_model):
    fake_model.script = lambda request: Reply(tool_calls=[(request.text, {})])
    suite = configure(project, AGENT, agent_python=agents_python(monkeypatch), concurrency=1, tools=["unused"])

    plain, streamed, unmocked, mocked, allowed, chosen = await ask(
        suite,
        scenario("refund", tool_mocks=[]),
        scenario("refund", tool_mocks=[], context={"stream": True}),
        scenario("lookup", tool_mocks=[]),
        scenario("lookup", tool_mocks=[{"name": "lookup", "result": "mocked"}]),
        scenario("add", tool_mocks=[{"name": "add", "real": True}]),
        scenario("route", tool_mocks=[], expected_tool_calls=[{"name": "route"}]),
    )

    assert list(project.root.glob("ran-*")) == []
    assert all("asked for refund, which has no mock" in answer.error for answer in (plain, streamed))
    assert "lookup was called, and has no mock" in unmocked.error
    assert [answer.output for answer in (mocked, allowed, chosen)] == ["mocked", "add", "route"]
