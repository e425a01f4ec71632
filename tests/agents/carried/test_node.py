"""Node.js agents under the preload: each client's calls are seen, recorded, replayed and refused."""

import asyncio
import json
import subprocess

import pytest

from agentci_core.agents.interception import Refusal
from agentci_core.runtime import PLACEHOLDER
from agentci_core.support.errors import InputError
from tests.agents.carried.shop import LOOKED_UP, add_programs, ask, command, figures, ledger, node, service
from tests.agents.driving import configure, scenario
from tests.helpers.fake_model import Reply
from tests.runtime.traffic.provider import ANSWER
from tests.runtime.traffic.taping import Tape, intercepted

pytestmark = pytest.mark.heavy

PLAIN = ["fetch", "fetch_request", "fetch_bytes", "http", "http_named", "http_waiting", "http_piped"]
SDKS = [name + way for name in ("openai", "anthropic", "vercel_openai", "vercel_anthropic") for way in ("", "_stream")]
VERSIONS = pytest.mark.parametrize(("version", "clients"), [(18, PLAIN), (24, PLAIN + SDKS)], ids=["18", "24"])
# Writes down each connection that is not AgentCI's own socket.
WATCH = """
const net = require("node:net"), { connect } = net.Socket.prototype;
net.Socket.prototype.connect = function (first) {
  if (!(first[0] ?? first).path) require("node:fs").appendFileSync("connections.txt", ".");
  return connect.apply(this, arguments);
};
"""


@pytest.fixture(autouse=True)
def programs(project):
    add_programs(project)


async def all_of(agent, tapes, text=""):
    answers = await asyncio.gather(*(agent.call(scenario(f"{name} {text}"), tape) for name, tape in tapes.items()))
    return dict(zip(tapes, answers, strict=True))


@VERSIONS
async def test_every_client_of_a_busy_service_is_recorded_replayed_and_refused(
    project, model, monkeypatch, version, clients
):
    monkeypatch.setenv("NODE_OPTIONS", f"--require {project.write('watch.cjs', WATCH)}")
    suite, tapes = configure(project, **service(version)), {client: Tape() for client in clients}
    long = "word " * 100_000  # more than a socket holds

    async with intercepted(suite, ledger()) as agent:
        live = await all_of(agent, tapes, long)
    (project.root / "connections.txt").unlink()
    async with intercepted(suite, ledger()) as agent:
        replayed = await all_of(agent, {client: tape.player() for client, tape in tapes.items()}, long)
        refused = await all_of(agent, {client: Tape(otherwise=Refusal("Not this one.")) for client in clients})

    assert {client: figures(each) for client, each in live.items()} == dict.fromkeys(clients, LOOKED_UP)
    assert {client: figures(each) for client, each in replayed.items()} == dict.fromkeys(clients, LOOKED_UP)
    assert {(each.replayed_calls, each.paid_usd) for each in replayed.values()} == {(2, 0)}
    assert {(each.outcome, each.error) for each in refused.values()} == {("unavailable", "Not this one.")}
    assert (len(model.requests), (project.root / "connections.txt").exists()) == (2 * len(clients), False)
    for client, tape in tapes.items():
        assert [(call.url.startswith(f"{model.url}/v1/"), reply.complete) for call, reply in tape.heard] == [
            (True, True)
        ] * 2, client


async def test_a_command_that_exits_at_once_is_seen_without_an_interceptor(project, model):
    answers = await ask(configure(project, **command()), "vercel_openai_stream", "http", "nothing")

    assert [*map(figures, answers)] == [LOOKED_UP, LOOKED_UP, ("answered", "From a cache.", 0, None, None, None, None)]


async def test_nothing_is_seen_without_capture(project, model):
    [answer] = await ask(configure(project, **command(), capture=False), "fetch")

    assert figures(answer) == ("answered", ANSWER, None, None, None, None, None)


@pytest.mark.parametrize("version", [18, 24])
async def test_a_providers_failure_is_not_the_agents_apology(project, model, version):
    expected = {
        "bad-key": ("unavailable", "refused the key"),
        "too-long": ("crashed", "refused the request as wrong"),
        "overloaded": ("unavailable", "is overloaded"),
        "dropped": ("unavailable", "gave no reply"),
        "garbage": ("unavailable", "broke off"),
    }
    cases = {f"{client} {fate}": wanted for fate, wanted in expected.items() for client in ("fetch", "http")}
    cases |= dict.fromkeys(["fetch_impatient hangs", "http_impatient hangs"], ("unavailable", "(TimeoutError)"))
    if version > 18:
        cases |= {f"openai_stream midway-{fate}": ("unavailable", "") for fate in ("error", "end", "disconnect")}

    answers = await ask(configure(project, **service(version)), *cases)

    for (case, (outcome, words)), answer in zip(cases.items(), answers, strict=True):
        assert (answer.outcome, words in (answer.error or "")) == (outcome, True), (case, answer)


async def test_a_stream_arrives_before_its_end_and_may_be_left(project, model):
    tapes = {"fetch_first": Tape(), "http_first": Tape()}

    async with intercepted(configure(project, **service())) as agent:
        answers = await all_of(agent, tapes, "midway-stall")

    assert [(each.outcome, each.output, each.model_calls) for each in answers.values()] == [
        ("answered", "true data:", 1)
    ] * 2
    assert [reply.complete for tape in tapes.values() for _, reply in tape.heard] == [False, False]


async def test_a_silent_provider_is_not_the_agents_timeout(project, model):
    [answer] = await ask(configure(project, **service(), timeout=1), "fetch hangs")

    assert (answer.outcome, "sent nothing" in answer.error) == ("unavailable", True)


async def test_a_compressed_reply_is_read_and_recorded_plain(project, model):
    whole = json.dumps({"choices": [{"message": {"content": ANSWER}}], "usage": {"prompt_tokens": 10}})
    compress = [node(), "-e", "process.stdout.write(zlib.brotliCompressSync(process.argv[1]))", whole]
    model.replies(Reply(body=subprocess.check_output(compress), headers={"Content-Encoding": "br"}))
    tapes = {"fetch": Tape(), "http": Tape()}

    async with intercepted(configure(project, **service())) as agent:
        live = await all_of(agent, tapes)
        replayed = await all_of(agent, {client: tape.player() for client, tape in tapes.items()})

    assert {(each.output, each.input_tokens) for each in (*live.values(), *replayed.values())} == {(ANSWER, 10)}
    assert [reply.body.decode() for tape in tapes.values() for _, reply in tape.heard] == [whole, whole]


@pytest.fixture
def http2_server(project, monkeypatch):
    """Gives the file in which it counts its requests."""
    source = """
    const server = http2.createServer((request, response) => request.resume().on("end", () => {
      if (request.aborted) return;
      fs.appendFileSync("http2.txt", ".");
      response.end('{"choices": [{"message": {"content": "It has shipped."}}]}');
    })).listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
    """
    with subprocess.Popen([node(), "-e", source], cwd=project.root, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("HTTP2_URL", f"http://127.0.0.1:{server.stdout.readline().strip()}")
        yield project.root / "http2.txt"
        server.kill()


@pytest.mark.parametrize("client", ["http_on_socket", "undici", "http2"])
async def test_a_call_that_cannot_be_followed_leaves_the_trial_unknown(project, model, http2_server, client):
    account = ledger()

    async with intercepted(configure(project, **command()), account) as agent:
        answer = await agent.call(scenario(client), Tape())

    assert figures(answer) == ("answered", ANSWER, None, None, None, None, None)
    assert "cannot follow" in account.notes[0]


async def test_no_client_sends_a_placeholder(project, model, http2_server, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, PLACEHOLDER + name)
    clients = [*PLAIN, "openai", "anthropic_stream", "models", "http_on_socket", "undici", "http2"]

    async with intercepted(configure(project, **service())) as agent:
        answers = await all_of(agent, {client: Tape() for client in clients})

    assert {client: each.missing_key for client, each in answers.items()} == {
        client: "ANTHROPIC_API_KEY" if "anthropic" in client else "OPENAI_API_KEY" for client in clients
    }
    assert (model.requests, http2_server.exists()) == ([], False)


async def test_the_budget_stops_a_trial_between_two_calls(project, model):
    async with intercepted(configure(project, **command()), ledger(10), intercept=False) as agent:
        answer = await agent.call(scenario("fetch"))

    assert (answer.outcome, answer.over_budget, len(model.requests)) == ("unavailable", True, 1)


async def test_a_python_agents_node_child_is_recorded_and_replayed(project, model):
    source = f"""
    import json, subprocess
    def run(request):
        return subprocess.check_output([{node()!r}, "command.mjs"], input=json.dumps(request), text=True)
    """
    tape = Tape()

    async with intercepted(configure(project, source)) as agent:
        answers = [await agent.call(scenario("fetch"), tape), await agent.call(scenario("fetch"), tape.player())]

    assert [(each.output, each.model_calls, each.replayed_calls) for each in answers] == [
        (ANSWER, 2, 0),
        (ANSWER, 2, 2),
    ]


@pytest.mark.parametrize("client", ["fetch", "http", "vercel_openai_stream", "anthropic_stream"])
async def test_a_tool_with_no_mock_is_never_heard_of(project, model, client):
    asked = scenario(client, tool_mocks=[{"name": "other", "result": 1}])

    [answer] = await ask(configure(project, **command(), follows_mocks=True), asked)

    assert (answer.outcome, "asked for lookup, which has no mock" in answer.error) == ("crashed", True)
    assert not (project.root / "ran.txt").exists()


async def test_the_result_that_the_model_is_shown_must_be_the_mocks(project, model):
    suite, mocks = configure(project, **command(), follows_mocks=True), [{"name": "lookup", "result": {"id": "R-9"}}]

    [answer] = await ask(suite, scenario("fetch", tool_mocks=mocks, context={"follows": True}))
    assert (answer.output, answer.tool_calls[0].result) == (ANSWER, {"id": "R-9"})
    with pytest.raises(InputError, match="is not its mock's"):
        await ask(suite, scenario("fetch", tool_mocks=mocks))
