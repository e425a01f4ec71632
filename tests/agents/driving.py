"""Calls a project's agent in this process, which is quicker than the command for tables of cases."""

import asyncio
import itertools
import sys
import time
from contextlib import asynccontextmanager

import psutil

from agentci_core.agents.connect import open_agent
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.scenario import Message, Scenario
from agentci_core.model.trial import Answer
from agentci_core.suite.load import load_config

OK = [{"scenario_id": "ok", "input": "hi", "checks": [{"type": "contains", "value": "good"}]}]
SERVICE = """
import http.server, os, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        if b'"die"' in self.rfile.read(int(self.headers["Content-Length"])):
            os._exit(5)
        self.send_response(200)
        self.end_headers()
        self.wfile.write((ANSWER).encode())
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


_NUMBERS = itertools.count()


def scenario(text="hi", **fields):
    """Makes a scenario with an id of its own, so that it is no repeat and may share a worker."""
    fields = {"scenario_id": f"s{next(_NUMBERS)}"} | fields
    return Scenario(conversation=[Message(role="user", content=text)], **fields)


def configure(project, source=None, **config):
    """A Python agent in agent.py, unless `config` names another kind."""
    if source is not None:
        project.write("agent.py", source)
    if not config.keys() & {"agent_command", "agent_http", "agent_model"}:
        config = {"agent_entry": "agent.py"} | config
    return load_config(project.write(".agentci.yml", {"agent_python": sys.executable} | config))


def models():
    return open_models(Ledger(None), concurrency=None, cache_folder=None)


@asynccontextmanager
async def opened(suite):
    async with models() as llm, open_agent(suite, llm) as agent:
        yield agent


async def ask(suite, *inputs):
    """Asks them all, `concurrency` at a time. Every answer must survive being stored."""
    places = asyncio.Semaphore(suite.config.concurrency)

    async def one(agent, given):
        async with places:
            return await agent.call(given if isinstance(given, Scenario) else scenario(given))

    async with opened(suite) as agent:
        answers = await asyncio.gather(*(one(agent, given) for given in inputs or ["hi"]), return_exceptions=True)
    for answer in answers:
        if isinstance(answer, BaseException):
            raise answer
        assert Answer.model_validate_json(answer.model_dump_json()).model_dump() == answer.model_dump()
    return answers


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def survivors(project):
    """Processes that still run in the project's folder."""
    rows = (process.info for process in psutil.process_iter(["cwd", "cmdline"]))
    return [row["cmdline"] for row in rows if (row["cwd"] or "").startswith(str(project.root))]
