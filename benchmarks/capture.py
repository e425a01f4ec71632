"""What capture adds to a call: the real SDK, in a real worker, with and without it.

    python -m benchmarks.capture [PYTHON]

PYTHON needs `openai`. With LangChain and OpenTelemetry too, as in .tools/agents, it measures those as well. Replies
come from memory, since a server's jitter would be larger than the whole cost. Rounds alternate between the two workers.
"""

import asyncio
import json
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from agentci_core.agents.connect import open_agent
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.scenario import Message, Scenario
from agentci_core.suite.load import load_config

ROUNDS, CALLS = 40, 10
CASES = {
    "chat": "OpenAI chat: 20 messages, one tool call",
    "stream": "OpenAI stream: 200 chunks",
    "layers": "LangChain over OpenAI",
    "tool": "LangChain tool",
    "span": "OpenTelemetry tool span, no provider",
}
AGENT = """
import json, time, httpx2, openai

HEAD = {"id": "1", "model": "gpt-4o-mini", "created": 1}
USAGE = {"prompt_tokens": 2000, "completion_tokens": 200, "total_tokens": 2200}
CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
WHOLE = {**HEAD, "usage": USAGE, "choices": [{"index": 0, "message": {"role": "assistant", "tool_calls": [CALL]}}]}
EVENTS = [{**HEAD, "choices": [{"index": 0, "delta": {"content": "word"}}]}] * 200 + [{**HEAD, "usage": USAGE}]
CHUNKS = [f"data: {json.dumps(event)}\\n\\n".encode() for event in EVENTS] + [b"data: [DONE]\\n\\n"]
MESSAGES = [{"role": "user", "content": "word " * 80}] * 20

def answer(request):
    if json.loads(request.content).get("stream"):
        return httpx2.Response(200, content=iter(CHUNKS), headers={"content-type": "text/event-stream"})
    return httpx2.Response(200, json=WHOLE)

settings = {"api_key": "none", "base_url": "http://in-memory.invalid"}
settings |= {"http_client": httpx2.Client(transport=httpx2.MockTransport(answer))}
create = openai.OpenAI(**settings).chat.completions.create
cases = {
    "chat": lambda: create(model="gpt-4o-mini", messages=MESSAGES),
    "stream": lambda: list(create(model="gpt-4o-mini", messages=MESSAGES, stream=True)),
}
try:
    from langchain_core.tools import StructuredTool
    from langchain_openai import ChatOpenAI
    from opentelemetry import trace
except ImportError:
    pass
else:
    model, tracer = ChatOpenAI(model="gpt-4o-mini", **settings), trace.get_tracer("benchmark")
    tool = StructuredTool.from_function(lambda order: "shipped", name="find", description="Finds an order.")
    cases["layers"] = lambda: model.invoke(MESSAGES)
    cases["tool"] = lambda: tool.invoke({"order": 7})
    cases["span"] = lambda: tracer.start_span("find", attributes={"gen_ai.tool.name": "find"}).end()

def run(text, calls):
    if text not in cases:
        return ""
    started = time.thread_time()
    for _ in range(calls):
        cases[text]()
    return str((time.thread_time() - started) / calls * 1000)
"""


async def measure(folder: Path, python: str) -> None:
    (folder / "agent.py").write_text(AGENT)
    config = folder / ".agentci.yml"
    config.write_text(json.dumps({"agent_entry": "agent.py", "agent_python": python, "concurrency": 1}))
    async with AsyncExitStack() as stack:
        models = await stack.enter_async_context(open_models(Ledger(None), concurrency=None, cache_folder=None))
        suites = {on: load_config(config, {"capture": on}) for on in (False, True)}
        agents = {on: await stack.enter_async_context(open_agent(suite, models)) for on, suite in suites.items()}
        print("| Call | Off, ms | On, ms | Added, ms | Ratio |\n| --- | --- | --- | --- | --- |")
        for case, title in CASES.items():
            asked = [Message(role="user", content=case)]
            times: dict[bool, list[float]] = {False: [], True: []}
            for number in range(ROUNDS):  # a repeated id would get a new worker each time
                scenario = Scenario(scenario_id=f"{case}-{number}", conversation=asked, context={"calls": CALLS})
                for capture, agent in agents.items():
                    answer = await agent.call(scenario)
                    assert not answer.error, answer.error
                    if answer.output:
                        assert bool(answer.tool_calls or answer.input_tokens) == capture
                        times[capture].append(float(answer.output))
            if times[True]:
                off, on = map(min, times.values())  # other programs only ever add time
                print(f"| {title} | {off:.3f} | {on:.3f} | {on - off:.2f} | {on / off:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch), str(Path(sys.argv[1] if sys.argv[1:] else sys.executable).absolute())))
