"""Many agents in one module, so that a test imports its libraries once. The scenario's context names the one to run."""

import textwrap
from pathlib import Path

from agentci_core.agents.connect import open_agent
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from tests.agents.driving import configure, scenario

DISPATCH = """
def run(request):
    return globals()[request["context"]["agent"]](request["messages"])
"""


def source(name):
    return (Path(__file__).parent / "agents" / f"{name}.py").read_text()


async def play(project, code, *agents, text="Where are 7 7", ledger=None, **config):
    """The answers by agent. An agent may be a pair of its name and a scenario."""
    suite = configure(project, textwrap.dedent(code) + DISPATCH, **{"concurrency": 1} | config)
    answers = {}
    async with (
        open_models(ledger or Ledger(None), concurrency=None, cache_folder=None) as models,
        open_agent(suite, models) as agent,
    ):
        for each in agents:
            name, asked = each if isinstance(each, tuple) else (each, scenario(text))
            answers[name] = await agent.call(asked.model_copy(update={"context": {"agent": name}}))
    return answers


def calls(answer):
    return None if answer.tool_calls is None else [(c.name, c.arguments, c.result) for c in answer.tool_calls]


def seen(answer):
    return answer.error, answer.output, calls(answer), answer.input_tokens, answer.output_tokens


def lookup(order):
    return "lookup_order", {"order_id": order}, {"order": order, "status": "shipped"}


TWO_LOOKUPS = (None, "It has shipped.", [lookup(7), lookup(7)], 200, 20)
NO_TOOLS_SEEN = (None, "It has shipped.", None, 100, 10)
