"""A model that looks an order up before it answers, and the programs that ask it."""

import asyncio
import json
import shutil
from pathlib import Path

from agentci_core.llm.ledger import Ledger
from agentci_core.model.judges import ListedPrice
from tests.agents.driving import scenario
from tests.helpers.fake_model import Reply
from tests.helpers.parts import ROOT, require
from tests.runtime.traffic.provider import ANSWER, FATES
from tests.runtime.traffic.taping import intercepted

PROGRAMS = Path(__file__).with_name("programs")
PACKAGES = ROOT / ".tools" / "node-agents" / "node_modules"
PRICES = {"m": {"input": 1_000_000, "output": 2_000_000}}
"""A dollar for a token, and two for one of the output."""
LOOKED_UP = ("answered", ANSWER, 2, [("lookup", {"order": 7}, {"status": "shipped"})], 20, 6, 32)


def looks_up(request):
    """The prompt may name a fate for the first call."""
    if fate := next((word for word in request.text.split() if word in FATES), None):
        return FATES[fate]
    if "shipped" in json.dumps(request.body) or "R-9" in json.dumps(request.body):
        return Reply(ANSWER, tokens=(10, 3))
    return Reply(tool_calls=[("lookup", {"order": 7})], tokens=(10, 3))


def figures(answer):
    calls = answer.tool_calls and [(call.name, call.arguments, call.result) for call in answer.tool_calls]
    tokens = answer.input_tokens, answer.output_tokens
    return answer.outcome, answer.error or answer.output, answer.model_calls, calls, *tokens, answer.cost_usd


def ledger(budget=None):
    return Ledger(budget, {name: ListedPrice(**price) for name, price in PRICES.items()})


async def ask(suite, *questions):
    async with intercepted(suite, ledger(), intercept=False) as agent:
        return await asyncio.gather(
            *(agent.call(scenario(each) if isinstance(each, str) else each) for each in questions)
        )


def node(version=24):
    program = ROOT / ".tools" / f"node{version}" / "bin" / "node"
    return require(program.exists() and str(program), f"Node.js {version}")


def add_programs(project):
    shutil.copytree(PROGRAMS, project.root, dirs_exist_ok=True)
    (project.root / "node_modules").symlink_to(require(PACKAGES.exists() and PACKAGES, "the JavaScript agents"))


def command(version=24):
    return {"agent_command": [node(version), "command.mjs"]}


def service(version=24):
    start = [node(version), "service.mjs"]
    return {"agent_http": {"start": start, "url": "http://127.0.0.1:{{port}}"}}
