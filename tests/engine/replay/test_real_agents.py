"""Real SDKs, frameworks and programs are recorded, replayed without a key, and sent live by a change."""

import json
import os
import subprocess
import sys

import pytest

from tests.agents.carried import shop as javascript
from tests.engine.replay.conftest import differences, replayed
from tests.helpers.parts import ROOT, agents_python, require
from tests.llm.test_real_model import llama_server  # noqa: F401 - a fixture
from tests.runtime.capture.conftest import shop_model  # noqa: F401 - a fixture
from tests.runtime.capture.playing import DISPATCH, source

pytestmark = pytest.mark.heavy

SHIPPED = [{"type": "contains", "value": "shipped"}]
ONCE = {"min_samples": 1}
NO_KEYS = {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""}
PYTHON_AGENTS = {
    "openai_sdk": "chat chat_parsed chat_streamed chat_async responses responses_streamed",
    "providers": "gemini_whole gemini_chunks bedrock_whole bedrock_chunks claude_on_bedrock claude_on_bedrock_chunks "
    "invoke_model ollama",
    "frameworks": "claude claude_streamed langgraph langgraph_async langgraph_streamed langgraph_claude pydantic_agent "
    "openai_agents",
}


def replays_and_notices(shop, names, file, old, new, field):
    assert f"{len(names)} of {len(names)} scenario" in (notes := shop.record()["notes"])[0], notes

    code, run = shop.eval(env=NO_KEYS)
    assert (code, shop.paid, replayed(run)) == (0, 0, set(names)), differences(run)

    shop.edit(old, new, file)
    code, run = shop.eval()
    assert (code, replayed(run)) == (0, set())
    fields = {each["replays"][0]["difference"]["field"] for each in run["scenarios"]}
    assert fields - {"the result of a tool"} == {field}  # a request that continues a response lacks the tool's name


@pytest.mark.long
@pytest.mark.parametrize("module", PYTHON_AGENTS)
def test_python_sdks_and_frameworks(shop, shop_model, monkeypatch, module):  # noqa: F811
    names = PYTHON_AGENTS[module].split()
    scenarios = [
        {"scenario_id": n, "input": "Where are 7 8", "context": {"agent": n}, "checks": SHIPPED} for n in names
    ]
    shop.set_up(source(module) + DISPATCH, scenarios, agent_python=agents_python(monkeypatch), baselines=ONCE)

    replays_and_notices(
        shop, names, "agent.py", '"status": "shipped"', '"status": "sent"', "the result of lookup_order"
    )


@pytest.fixture
def node_shop(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", os.environ["OPENAI_API_KEY"] + "-other")
    javascript.add_programs(shop.project)
    shop.model.script = javascript.looks_up
    return shop


def node_scenarios(names):
    checks = [*SHIPPED, {"type": "tool_called", "name": "lookup"}]
    return [{"scenario_id": name, "input": f"{name} please", "checks": checks} for name in names]


def test_javascript_sdks_in_a_command(node_shop):
    names = ["vercel_openai", "vercel_openai_stream", "vercel_anthropic_stream", "openai", "anthropic_stream"]
    node_shop.set_up(scenarios=node_scenarios(names), agent_entry=None, baselines=ONCE, **javascript.command())

    replays_and_notices(node_shop, names, "clients.mjs", '"shipped" }', '"shipped", by: 1 }', "the result of lookup")


ROUTE = """
import { openai } from "@ai-sdk/openai";
import { jsonSchema, stepCountIs, streamText, tool } from "ai";

export async function POST(request) {
  const { messages } = await request.json();
  const lookup = tool({ inputSchema: jsonSchema({ type: "object" }), execute: async () => ({ status: "shipped" }) });
  const system = `Today is ${new Date().toISOString()}.`;
  const options = { model: openai("m"), system, messages, tools: { lookup }, stopWhen: stepCountIs(3) };
  return streamText(options).toUIMessageStreamResponse();
}
"""


@pytest.mark.long
def test_the_vercel_sdk_in_a_next_server(node_shop, monkeypatch):
    monkeypatch.setenv("NEXT_TELEMETRY_DISABLED", "1")
    project, names = node_shop.project, [f"order{number}" for number in range(6)]
    project.write("app/api/chat/route.js", ROUTE)
    project.write("package.json", {"private": True})
    project.write("next.config.mjs", 'export default { serverExternalPackages: ["ai", "@ai-sdk/openai"] };')
    start = [
        javascript.node(),
        "node_modules/next/dist/bin/next",
        "dev",
        "--webpack",
        "-H",
        "127.0.0.1",
        "-p",
        "{{port}}",
    ]
    service = {"start": start, "url": "http://127.0.0.1:{{port}}/api/chat"}
    node_shop.set_up(scenarios=node_scenarios(names), agent_entry=None, agent_http=service, baselines=ONCE, timeout=120)

    route = "app/api/chat/route.js"
    replays_and_notices(node_shop, names, route, '"shipped" }', '"shipped", by: 1 }', "the result of lookup")


CODING_AGENT = """
import json, os, sys
from pathlib import Path
from tests.engine.replay.conftest import Shop
from tests.helpers.fake_model import FakeModel, Reply
from tests.helpers.project import Project

def script(request):
    if "tool_result" in json.dumps(request.messages) or not request.body.get("tools"):
        return "It has shipped."
    return Reply(tool_calls=[("Read", {"file_path": str(project.root / "order.txt")})])

project, claude = Project(Path(sys.argv[1])), sys.argv[2]
with FakeModel() as model:
    os.environ.update(model.env_for("anthropic"))
    shop, model.script = Shop(project, model), script
    checks = [{"type": "contains", "value": "shipped"}, {"type": "tool_called", "name": "Read"}]
    command = [claude, "-p", "Where is my order?", "--allowedTools", "Read"]
    config = {"agent_entry": None, "agent_command": command, "baselines": {"min_samples": 1}}
    shop.set_up("", [{"input": "?", "checks": checks}], **config)
    project.write("order.txt", "shipped")
    notes = shop.record()["notes"][:1]
    same = shop.eval(env={"ANTHROPIC_API_KEY": ""})[1], shop.paid
    project.write("order.txt", "shipped today")
    print(json.dumps([notes, *same, shop.eval()[1]]))
"""


GATES_INSTRUCTIONS = """
import json, os, re, shutil, sys
from pathlib import Path
from tests.engine.replay.conftest import Shop
from tests.helpers.fake_model import FakeModel, Reply
from tests.helpers.project import Project

def script(request):
    sent = json.dumps(request.body)
    if not (request.body.get("tools") and (folder := re.search(r"/\\S*?agentci-scratch-\\w+/workspace", sent))):
        return "ok"
    edits = [("cart.py", " or None", "")] + [("CHANGES.md", "# Changes", "# Done")] * ("for every change" in sent)
    steps = []
    for name, old, new in edits:
        file = {"file_path": f"{folder[0]}/{name}"}
        steps += [("Read", file), ("Edit", file | {"old_string": old, "new_string": new})]
    done = sent.count('"tool_result"')
    return Reply(tool_calls=[steps[done]], first_id=done) if steps[done:] else "Done."

project = Project(Path(sys.argv[1]))
shutil.copytree("examples/coding-agent", project.root, symlinks=True, dirs_exist_ok=True)
os.environ["PATH"] += f":{Path(sys.argv[2]).parent}"
with FakeModel() as model:
    os.environ.update(model.env_for("anthropic"))
    shop, model.script = Shop(project, model), script
    shop.edit("concurrency: 4", f"replay_hosts: ['{model.url.removeprefix('http://')}']", ".agentci.yml")
    shop.edit("https://api.anthropic.com", model.url, ".agentci.yml")
    notes = shop.record()["notes"]
    same = shop.eval()[1], shop.paid
    shop.edit("- Add a line to CHANGES.md for every change.", "", "AGENTS.md")
    print(json.dumps([notes, *same, shop.eval()[1]]))
"""


def with_only_loopback(program, project, home):
    """Runs a program that drives Claude Code, in a network namespace. Returns the JSON that it prints."""
    claude = next(javascript.PACKAGES.glob("@anthropic-ai/claude-code-linux-*/claude"), None)
    unshare = ["unshare", "--map-root-user", "--net"]
    require(claude and not subprocess.call([*unshare, "true"]), "Claude Code, and a network namespace")
    up = "import fcntl, socket, struct; fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sh22x', b'lo', 1))\n"
    env = {"HOME": str(home), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    env |= {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith(("GIT_", "AWS_"))}
    command = [*unshare, sys.executable, "-c", up + program, project.root, claude]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.long
def test_the_example_gates_a_coding_agents_instructions(project, tmp_path):
    notes, same, paid, changed = with_only_loopback(GATES_INSTRUCTIONS, project, tmp_path)
    assert (same["verdict"], paid, changed["verdict"]) == ("pass", 0, "fail"), notes
    trial = changed["scenarios"][0]["trials"][0]
    assert ([call["name"] for call in trial["tool_calls"]], "+    return sum(prices)\n" in trial["diff"]) == (
        ["Read", "Edit"],
        True,
    )


@pytest.mark.long
def test_a_coding_cli_through_the_gateway_with_only_loopback(project, tmp_path):
    notes, same, paid, changed = with_only_loopback(CODING_AGENT, project, tmp_path)
    assert (notes, same["verdict"], len(replayed(same)), paid) == (["1 of 1 scenario can be replayed."], "pass", 1, 0)
    assert changed["scenarios"][0]["replays"][0]["difference"]["field"] == "the result of Read"


RANDOM_AGENT = """
import json, os, urllib.request

PROMPT = "Answer in a few words."

def run(question):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    body = {"model": "smollm2", "messages": messages, "temperature": 1.5, "seed": -1, "max_tokens": 12}
    request = urllib.request.Request(os.environ["LOCAL_MODEL"] + "/v1/chat/completions", json.dumps(body).encode())
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"] or "?"
"""


@pytest.mark.long
def test_a_truly_random_model_raises_no_alarm_until_a_request_changes(shop, llama_server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("LOCAL_MODEL", llama_server)
    checks = [{"type": "regex", "pattern": "(?i)[aeiou]"}]
    scenarios = [{"input": f"Name a {thing}.", "checks": checks} for thing in ("fruit", "city", "colour")]
    shop.set_up(RANDOM_AGENT, scenarios, replay_hosts=[llama_server.removeprefix("http://")], concurrency=1)
    recorded = shop.record()
    assert len({trial["output"] for each in recorded["scenarios"] for trial in each["trials"]}) > 3

    for _ in range(2):
        code, run = shop.eval()
        assert (code, len(replayed(run)), run["usage"]["model_calls"]) == (0, 3, 0)

    shop.edit("a few", "some")
    assert shop.eval()[1]["usage"]["model_calls"] >= 3
