"""Programs that are neither Python nor Node.js, through the gateway. curl stands for them."""

import asyncio
import json
import shutil
import ssl
import sys
import urllib.error
import urllib.request

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from agentci_core.agents.interception import Refusal
from agentci_core.runtime import PLACEHOLDER
from tests.agents.carried.shop import LOOKED_UP, ask, figures, ledger, node
from tests.agents.driving import configure, scenario
from tests.helpers.fake_model import KEY, FakeModel
from tests.helpers.loopback import Handler, Loopback
from tests.helpers.parts import require
from tests.llm.test_endpoints import self_signed
from tests.runtime.traffic.provider import ANSWER
from tests.runtime.traffic.taping import Tape, intercepted

CURL = r"""
fate=$(grep -o 'fate=[a-z-]*' | cut -d= -f2)
say() {
  curl -sSNL "$OPENAI_BASE_URL/chat/completions" -H "Authorization: Bearer $OPENAI_API_KEY" \
    -H 'Content-Type: application/json' -d '{"model": "m", "stream": '${STREAM:-false}',
    "stream_options": {"include_usage": true}, "tools": [{}], "messages": ['"$1"']}'
}
echo "$OPENAI_BASE_URL" > url.txt
say '{"role": "user", "content": "Hello '$fate'"}' | grep -q lookup || { echo Sorry.; exit; }
echo . >> ran.txt
say '{"role": "tool", "tool_call_id": "call_0", "content": "{\"status\": \"shipped\"}"}' > /dev/null &&
  echo It has shipped.
"""


@pytest.fixture
def curl(project):
    require(shutil.which("curl"), "curl")
    project.write("agent.sh", CURL)
    return lambda **config: configure(project, **{"agent_command": ["sh", "agent.sh"]} | config)


@pytest.mark.parametrize("stream", ["false", "true"])
async def test_calls_are_recorded_replayed_and_refused(curl, model, monkeypatch, stream):
    monkeypatch.setenv("STREAM", stream)
    tape = Tape()

    async with intercepted(curl(), ledger()) as agent:
        live, replayed = await agent.call(scenario(), tape), await agent.call(scenario(), tape.player())
        refused = await agent.call(scenario(), Tape(otherwise=Refusal("Not this one.")))

    assert (figures(live), figures(replayed), replayed.replayed_calls) == (LOOKED_UP, LOOKED_UP, 2)
    assert (refused.outcome, refused.error) == ("unavailable", "Not this one.")
    assert [call.url for call in tape.calls] == [f"{model.url}/v1/chat/completions"] * 2
    assert [(each.key, each.headers["host"], each.headers["user-agent"][:4]) for each in model.requests] == [
        (KEY, model.url.removeprefix("http://"), "curl")
    ] * 2


async def test_trials_that_run_together_each_get_their_own_failure(curl, model, monkeypatch):
    monkeypatch.setenv("STREAM", "true")
    fates = ["bad-key", "dropped", "midway-disconnect", "too-long", ""]

    answers = await ask(curl(), *(f"fate={fate}" for fate in fates))

    assert [each.outcome for each in answers] == [*["unavailable"] * 3, "crashed", "answered"]


async def test_a_stream_arrives_before_its_end(project, curl, model):
    body = json.dumps({"model": "m", "stream": True, "messages": [{"role": "user", "content": "midway-stall"}]})
    script = f"""mkfifo out; curl -sN "$OPENAI_BASE_URL/chat/completions" -d '{body}' > out & head -c 5 out"""

    [answer] = await ask(curl(agent_command=["sh", "-c", script]), "hi")

    assert (answer.outcome, answer.output, answer.model_calls) == ("answered", "data:", 1)


async def test_a_placeholder_is_not_sent(curl, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{PLACEHOLDER}OPENAI_API_KEY")

    async with intercepted(curl()) as agent:
        answer = await agent.call(scenario(), Tape())

    assert (answer.missing_key, model.requests) == ("OPENAI_API_KEY", [])


async def test_the_config_names_a_destination_only_for_a_variable_that_is_not_set(curl, model, monkeypatch):
    with FakeModel() as other:
        suite = curl(model_endpoints={"OPENAI_BASE_URL": f"{other.url}/v1"})
        [from_variable] = await ask(suite, "hi")
        assert (figures(from_variable), other.requests) == (LOOKED_UP, [])

        monkeypatch.delenv("OPENAI_BASE_URL")
        [from_config] = await ask(suite, "hi")
        assert (from_config.model_calls, len(other.requests), len(model.requests)) == (1, 1, 2)


@pytest.mark.parametrize(
    ("config", "script"),
    [({"capture": False}, CURL), ({}, f"false && docker run -e OPENAI_BASE_URL shop\n{CURL}")],
    ids=["no capture", "a container"],
)
async def test_the_variable_is_left_alone(project, curl, model, config, script):
    project.write("agent.sh", script)

    [answer] = await ask(curl(**config), "hi")

    assert (project.root / "url.txt").read_text().strip() == f"{model.url}/v1"
    assert figures(answer) == ("answered", ANSWER, None, None, None, None, None)


async def test_no_call_means_none_only_once_the_gateway_is_known_to_be_used(project, curl, model):
    project.write("agent.sh", f"grep -q cached && exec echo From a cache.\n{CURL}")

    async with intercepted(curl()) as agent:
        answers = [await agent.call(scenario(text)) for text in ("cached", "hi", "cached")]

    assert [each.model_calls for each in answers] == [None, 2, 0]


async def test_another_program_and_an_ended_trial_are_not_served(project, curl, model):
    def status(url):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(f"{url}/chat/completions", b'{"model": "m", "messages": []}')
        return refusal.value.code

    async with intercepted(curl()) as agent:
        await agent.call(scenario())
        url = (project.root / "url.txt").read_text().strip()
        origin = url.partition("/agentci")[0]
        codes = [
            await asyncio.to_thread(status, each) for each in (url, f"{origin}/v1", f"{origin}/agentci-gateway//v1")
        ]

    assert (origin.startswith("http://127.0.0.1:"), codes, len(model.requests)) == (True, [403] * 3, 2)


async def test_a_private_authority_is_trusted_only_when_the_program_names_it(tmp_path, curl, model, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate := self_signed(tmp_path / "server.pem"))

    with FakeModel(tls) as server:
        server.script = model.script
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        [refused] = await ask(curl(), "hi")
        monkeypatch.setenv("CURL_CA_BUNDLE", str(certificate))
        [trusted] = await ask(curl(), "hi")

    assert (refused.outcome, "Certificate" in refused.error, figures(trusted)) == ("unavailable", True, LOOKED_UP)


class Redirecting(Handler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.owner.paths.append(self.path)
        is_first = "/moved" not in self.path
        self.send_response(307)
        self.send_header("Location", "/moved/chat/completions" if is_first else self.server.owner.target)
        self.end_headers()


async def test_a_redirect_is_the_programs_to_follow(curl, model, monkeypatch):
    with type("Server", (Loopback,), {"handler": Redirecting})() as server:
        server.paths, server.target = [], f"{model.url}/v1/chat/completions"
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        [answer] = await ask(curl(), "hi")

    assert server.paths == ["/v1/chat/completions", "/moved/chat/completions"] * 2
    assert (answer.output, answer.model_calls, [each.key for each in model.requests]) == (ANSWER, None, [None, None])


async def test_the_programs_proxy_gets_the_real_address_and_never_the_gateways(curl, model, monkeypatch):
    with FakeModel() as proxy:  # it answers for any host
        proxy.script = model.script
        monkeypatch.setenv("http_proxy", proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        [answer] = await ask(curl(), "hi")

    assert (figures(answer), model.requests) == (LOOKED_UP, [])
    assert [each.headers["host"] for each in proxy.requests] == [model.url.removeprefix("http://")] * 2


async def test_a_websocket_is_passed_on_and_leaves_the_trial_unknown(project, monkeypatch):
    async def echo(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_str(f"{await socket.receive_str()} {request.path}")
        await socket.close()
        return socket

    source = """
    import asyncio, os, aiohttp
    async def main():
        url = os.environ["OPENAI_BASE_URL"] + "/realtime"
        async with aiohttp.ClientSession() as session, session.ws_connect(url) as socket:
            await socket.send_str("Hello")
            print(await socket.receive_str(), "agentci-gateway" in os.environ["OPENAI_BASE_URL"])
    asyncio.run(main())
    """
    async with RawTestServer(echo) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", str(server.make_url("/v1")))
        async with intercepted(
            configure(project, source, agent_command=[sys.executable, "-I", "agent.py"]), account := ledger()
        ) as agent:
            answer = await agent.call(scenario())

    assert (answer.output, answer.model_calls) == ("Hello /v1/realtime True", None)
    assert "cannot follow" in account.notes[0]


PYTHON_PARENT = """
import os, subprocess, sys, urllib.request
open("parent.txt", "w").write(repr([os.environ.get(name) for name in ("OPENAI_BASE_URL", "OTHER_URL")]))
subprocess.run(["sh", "agent.sh"], env={**os.environ, "OWN": "1"})
"""
NODE_PARENT = """
fs.writeFileSync("parent.txt", `['${process.env.OPENAI_BASE_URL}', ${process.env.OTHER_URL ?? "None"}]`);
child_process.%s("sh", ["agent.sh"], {stdio: "inherit"});
"""


@pytest.mark.parametrize(
    "how", ["python", *(pytest.param(how, marks=pytest.mark.heavy) for how in ("spawn", "spawnSync"))]
)
async def test_python_and_node_keep_the_real_url_and_their_children_get_the_gateways(project, curl, model, how):
    command = [sys.executable, "-c", PYTHON_PARENT] if how == "python" else [node(), "-e", NODE_PARENT % how]

    [answer] = await ask(curl(agent_command=command, model_endpoints={"OTHER_URL": model.url}), "hi")

    assert (project.root / "parent.txt").read_text() == repr([f"{model.url}/v1", None])
    assert figures(answer) == LOOKED_UP


async def test_python_that_is_handed_the_gateways_url_is_counted_once(curl, model):
    source = """import sys, urllib.request as r; r.urlopen(sys.argv[1], b'{"model": "m", "messages": []}').read()"""
    command = ["sh", "-c", '"$0" -c "$1" "$OPENAI_BASE_URL/chat/completions"; echo Done.', sys.executable, source]

    async with intercepted(curl(agent_command=command)) as agent:
        answer = await agent.call(scenario(), tape := Tape())

    assert (answer.model_calls, [call.url for call in tape.calls]) == (1, [f"{model.url}/v1/chat/completions"])


def test_an_endpoint_must_be_a_url(project):
    project.suite("", [], model_endpoints={"OPENAI_BASE_URL": "api.openai.com"})

    result = project.run("eval")

    assert (result.returncode, "is not a base URL" in result.stderr) == (2, True)


@pytest.mark.parametrize("stream", ["false", "true"])
async def test_a_tool_with_no_mock_is_never_heard_of(project, curl, model, monkeypatch, stream):
    monkeypatch.setenv("STREAM", stream)

    [answer] = await ask(curl(follows_mocks=True), scenario(tool_mocks=[]))

    assert (answer.outcome, "asked for lookup, which has no mock" in answer.error) == ("crashed", True)
    assert not (project.root / "ran.txt").exists()
