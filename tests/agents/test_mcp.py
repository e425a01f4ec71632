"""An MCP server as the agent, on the official SDK."""

import socket
import subprocess
import sys
import time

import httpx
import pytest

from tests.engine.replay.conftest import Shop, replayed
from tests.helpers.fake_model import Reply
from tests.helpers.parts import agents_python
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy

SERVER = """
import os, pathlib, sys, time
from mcp.server import MCPServer
server = MCPServer("shop", instructions="Be brief.")

@server.tool(description="Looks up an order.")
def get_order(id: int) -> dict:
    print("looking up", id, file=sys.stderr)
    return {"id": id, "status": "shipped"}

@server.tool(description="Cancels a purchase.")
def cancel(id: int) -> str:
    pathlib.Path(__file__).with_name("ran").touch()
    return "cancelled"

if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(server.run())
    import uvicorn
    from starlette.responses import Response
    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        is_allowed = scope["type"] != "http" or (b"authorization", b"Bearer letmein") in scope["headers"]
        await (app if is_allowed else Response(status_code=401))(scope, receive, send)

    uvicorn.run(guarded, port=int(sys.argv[1]))
"""
ORDER = {
    "scenario_id": "order",
    "input": "order",
    "expected_tool_calls": [{"name": "get_order", "arguments": {"id": 7}}],
    "checks": [{"type": "contains", "value": "shipped"}],
}
CANCEL = {"scenario_id": "cancel", "input": "purchase", "checks": [{"type": "contains", "value": "pretended"}]}
MOCK = {"name": "cancel", "result": "pretended"}
MODEL = "openai/gpt-6-luna"


def chooses_by_description(request):
    last = request.messages[-1]
    if last["role"] == "tool":
        return last["content"]
    tools = (each["function"] for each in request.body["tools"])
    fitting = [tool["name"] for tool in tools if last["content"] in tool["description"]]
    return Reply(tool_calls=[(fitting[0], {"id": 7})]) if fitting else "No tool fits."


@pytest.fixture
def shop(project, fake_model):
    shop = Shop(project, fake_model)
    fake_model.script = chooses_by_description
    return shop


def set_up(shop, scenarios, server=SERVER, mcp=None, **config):
    settings = {"command": [sys.executable, "agent.py"], "model": MODEL} | (mcp or {})
    shop.set_up(server, scenarios, agent_entry=None, agent_mcp=settings, **config)


def test_a_description_that_misleads_the_model_is_red_and_any_other_change_is_free(shop, project):
    set_up(shop, [ORDER], baselines={"min_samples": 5})
    project.commit()
    shop.record()
    assert "Be brief." in shop.model.requests[0].text
    shop.edit('"looking up"', '"finding"')
    code, run = shop.eval()
    assert (code, replayed(run), shop.paid, run["models"]) == (0, {"order"}, 0, [MODEL])
    shop.edit("Looks up an order.", "Looks things up.")
    code, run = shop.eval("--against", "HEAD")
    assert (code, statuses(run)) == (1, {"order": "regressed"})
    difference = run["scenarios"][0]["replays"][0]["difference"]
    assert (difference["field"], difference["added"]) == ("the tool get_order", ["Looks things up."])


def test_a_mock_answers_in_the_tools_place_and_an_unmocked_call_fails(shop, project):
    unmocked = CANCEL | {"scenario_id": "unmocked", "tool_mocks": []}
    set_up(shop, [CANCEL | {"tool_mocks": [MOCK]}, unmocked], must_pass={"runs": 1, "of": 1})
    assert statuses(shop.eval()[1]) == {"cancel": "passed", "unmocked": "failed"}
    assert not (project.root / "ran").exists()


def test_a_conversation_keeps_its_tool_results_and_the_trial_has_the_servers_log(shop):
    set_up(shop, [{key: ORDER[key] for key in ("scenario_id", "checks")} | {"turns": ["order", "Thanks"]}])
    code, run = shop.eval()
    assert (code, run["usage"]["model_calls"], run["usage"]["cost_usd"] > 0) == (0, 3, True)
    assert [each["role"] for each in shop.model.requests[-1].messages[1:]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert "looking up 7" in run["scenarios"][0]["trials"][0]["transcript"][0]["answer"]["log"]


def test_a_server_is_reached_over_http(shop, project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}/mcp"
    set_up(shop, [ORDER], mcp={"command": None, "url": url, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}})
    with subprocess.Popen([sys.executable, "agent.py", str(httpx.URL(url).port)], cwd=project.root) as server:
        try:
            for _ in range(300):
                try:
                    httpx.post(url)
                    break
                except httpx.TransportError:
                    time.sleep(0.1)
            assert [shop.eval(env={"SHOP_TOKEN": token})[0] for token in ("letmein", "wrong")] == [0, 3]
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("fault", "why"), [("os._exit(1)", "closed the connection"), ("time.sleep(60)", "timed out after 2 s")]
)
def test_a_tool_that_kills_the_server_or_hangs_fails_the_trial(shop, fault, why):
    set_up(
        shop,
        [ORDER],
        SERVER.replace('print("looking up", id, file=sys.stderr)', fault),
        timeout=2,
        must_pass={"runs": 1, "of": 1},
    )
    code, run = shop.eval()
    assert (code, why in run["scenarios"][0]["trials"][0]["error"]) == (1, True)


def test_a_model_that_never_stops_fails_at_max_steps(shop):
    shop.model.script = lambda _: Reply(tool_calls=[("get_order", {"id": 7})])
    set_up(shop, [ORDER], mcp={"max_steps": 2}, must_pass={"runs": 1, "of": 1})
    code, run = shop.eval()
    assert (code, run["usage"]["model_calls"]) == (1, 2)


def test_a_server_that_cannot_start_stops_the_run(shop, project):
    set_up(shop, [ORDER], "import no_such_module")
    for command in ("eval", "status"):
        result = project.run(command)
        assert (result.returncode, "no_such_module" in result.stdout + result.stderr) == (2, True)


def test_the_mcp_tools_of_a_python_agent_can_be_mocked(shop, project, monkeypatch):
    agent = """
        import sys
        from agents import Agent, Runner, set_default_openai_api
        from agents.mcp import MCPServerStdio
        set_default_openai_api("chat_completions")

        async def run(question):
            command = {"command": sys.executable, "args": ["-c", open("server.txt").read()]}
            async with MCPServerStdio(command, client_session_timeout_seconds=60) as server:
                return await Runner.run(Agent("desk", model="m", mcp_servers=[server]), question)
    """
    project.write("server.txt", SERVER.replace("Path(__file__).with_name(", "Path("))
    scenarios = [CANCEL | {"tool_mocks": [MOCK]}, ORDER | {"tool_mocks": [{"name": "get_order", "real": True}]}]
    scenarios.append(CANCEL | {"scenario_id": "unmocked", "tool_mocks": []})
    shop.set_up(agent, scenarios, agent_python=agents_python(monkeypatch), must_pass={"runs": 1, "of": 1})
    run = shop.eval()[1]
    errors = [each["trials"][0]["error"] for each in run["scenarios"]]
    assert statuses(run) == {"cancel": "passed", "order": "passed", "unmocked": "failed"}, "\n".join(map(str, errors))
    assert not (project.root / "ran").exists()
