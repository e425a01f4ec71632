"""A small tool-calling agent with a recorded baseline, on the fake model server."""

import json

import pytest

from tests.helpers.fake_model import Reply

AGENT = """
import json, os, time, urllib.request

KEY = os.environ["OPENAI_API_KEY"]
PROMPT = "You help the customers of a shop."
NAMES = ("order", "stock")
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in NAMES]


def order():
    return "shipped"


def stock():
    return "plenty"


def chat(messages):
    body = json.dumps({"model": "gpt-6-luna", "reasoning_effort": "none", "messages": messages, "tools": TOOLS})
    headers = {"Authorization": "Bearer " + KEY, "Content-Type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def run(text):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": text}]
    try:
        while calls := (reply := chat(messages)).get("tool_calls"):
            result = globals()[calls[0]["function"]["name"]]()
            messages += [reply, {"role": "tool", "tool_call_id": calls[0]["id"], "content": result}]
    except Exception:
        return "Sorry, something went wrong."
    return reply["content"]
"""
SCENARIOS = [
    {"scenario_id": "order", "input": "Where is my order?", "checks": [{"type": "contains", "value": "shipped"}]},
    {"scenario_id": "stock", "input": "Is it in stock?", "checks": [{"type": "contains", "value": "plenty"}]},
    {"scenario_id": "hello", "input": "Hello", "checks": [{"type": "contains", "value": "Welcome"}]},
]


def shop_model(request):
    if not request.key or request.key == "Bearer":
        return Reply(status=401)
    if request.schema or request.embedding:
        return None
    last = request.messages[-1]
    if last["role"] == "tool":
        return f"It is {last['content']}."
    tool = next((name for name in ("order", "stock") if name in last["content"]), None)
    return Reply(tool_calls=[(tool, {})]) if tool else "Welcome!"


class Shop:
    def __init__(self, project, model):
        self.project, self.model = project, model
        model.script = shop_model

    def set_up(self, agent=AGENT, scenarios=SCENARIOS, **config):
        defaults = {"replay_hosts": [self.model.url.removeprefix("http://")], "baselines": {"min_samples": 3}}
        self.project.suite(agent, scenarios, **defaults | config)
        return self

    def edit(self, old, new, file="agent.py"):
        path = self.project.root / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def record(self, *arguments, code=0):
        self.model.requests.clear()
        result = self.project.run("baseline", "record", "--format", "json", *arguments)
        assert result.returncode == code, result.stderr
        return json.loads(result.stdout)

    def eval(self, *arguments, env=None):
        self.model.requests.clear()
        return self.project.eval("--no-cache", *arguments, env=env)

    @property
    def paid(self):
        """How many requests the last command sent, for the agent and the judges together."""
        return len(self.model.requests)


def replayed(run):
    return {scenario["scenario_id"] for scenario in run["scenarios"] if scenario["replayed"]}


def differences(run):
    """The kind of each scenario's first difference."""
    return {
        scenario["scenario_id"]: kinds[0]
        for scenario in run["scenarios"]
        if (kinds := [replay["difference"]["kind"] for replay in scenario["replays"] if "difference" in replay])
    }


@pytest.fixture
def shop(project, fake_model):
    return Shop(project, fake_model)
