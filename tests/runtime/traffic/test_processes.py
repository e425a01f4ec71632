"""Model calls in commands, services, child processes and shared threads, and which trial each belongs to."""

import os
import sys
import threading

import pytest

from tests.agents.driving import ask, configure
from tests.helpers.parts import agents_python, require
from tests.runtime.traffic.provider import ANSWER, ANSWERED, REFUSED, RETRIED_IN_VAIN, agent, by_prompt, result

pytestmark = pytest.mark.heavy

COMMAND = agent("""
    import sys
    print(politely(json.load(sys.stdin)["messages"][0]["content"]))
""")
STDLIB_SERVICE = agent("""
    import concurrent.futures, http.server, sys
    shared = concurrent.futures.ThreadPoolExecutor(8)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
            answer = shared.submit(politely, question).result()
            self.send_response(500 if "bug" in question else 200)
            self.end_headers()
            self.wfile.write(answer.encode())

    http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
""")
STARLETTE_SERVICE = agent("""
    import sys, uvicorn
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.responses import PlainTextResponse
    from starlette.routing import Mount, Route

    async def chat(request):
        question = (await request.json())["messages"][0]["content"]
        return PlainTextResponse(await run_in_threadpool(politely, question), 500 if "bug" in question else 200)

    app = Starlette(routes=[Mount("/", Starlette(routes=[Route("/", chat, methods=["POST"])]))])
    uvicorn.run(app, port=int(sys.argv[1]))
""")
AIOHTTP_SERVICE = agent("""
    import asyncio, sys
    from aiohttp import web

    async def chat(request):
        return web.Response(text=await asyncio.to_thread(politely, (await request.json())["messages"][0]["content"]))

    app = web.Application()
    app.router.add_post("/", chat)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]))
""")


def service(project, source, python=sys.executable, **config):
    http = {"start": [python, "agent.py", "{{port}}"], "url": "http://127.0.0.1:{{port}}/"}
    return configure(project, source, agent_http=http, **config)


def all_at_once(server, count):
    """Holds the first `count` requests until all have come, so that their trials overlap."""
    script, everyone = by_prompt(server).script, threading.Barrier(count)

    def held(request):
        if any(request is early for early in server.requests[:count]):
            everyone.wait(30)
        return script(request)

    server.script = held


@pytest.mark.parametrize("oldest", [False, True])
async def test_a_python_command_is_seen(project, fake_model, oldest):
    by_prompt(fake_model)
    python = require(os.environ.get("AGENTCI_TEST_PYTHON39"), "Python 3.9") if oldest else sys.executable
    suite = configure(project, COMMAND, agent_command=["sh", "-c", f"{python} agent.py"])

    answers = await ask(suite, "ok", "bad-key", "overloaded once", "too-long")

    assert list(map(result, answers)) == [ANSWERED, REFUSED, ("answered", 1, 1), ("crashed", 0, 1)]


async def test_an_agent_that_has_frozen_its_clock_is_seen(project, fake_model):
    by_prompt(fake_model)
    suite = configure(
        project, "import time; time.time = lambda: 1e9" + COMMAND, agent_command=[sys.executable, "agent.py"]
    )

    assert list(map(result, await ask(suite, "ok", "bad-key"))) == [ANSWERED, REFUSED]


async def test_a_command_that_times_out_in_a_silent_request_is_not_blamed(project, fake_model):
    by_prompt(fake_model)

    [answer] = await ask(
        configure(project, COMMAND, agent_command=[sys.executable, "agent.py"], timeout=3), "hangs once"
    )

    assert (answer.output, answer.retries) == (ANSWER, 1)


@pytest.mark.parametrize(
    ("config", "calls"),
    [
        ({"agent_command": [sys.executable, "-c", "print('hi')"]}, 0),
        ({"agent_command": ["echo", "hi"]}, None),
        ({"agent_command": [sys.executable, "-I", "agent.py"]}, 1),  # it has no hooks, and takes the gateway
        ({"agent_command": [sys.executable, "agent.py"], "capture": False}, None),
    ],
)
async def test_no_calls_and_unseen_calls_are_told_apart(project, fake_model, config, calls):
    [answer] = await ask(configure(project, COMMAND, **config))

    assert result(answer) == ("answered", 0, calls)


@pytest.mark.parametrize("source", [STDLIB_SERVICE, STARLETTE_SERVICE], ids=["http.server", "starlette"])
async def test_a_services_calls_are_tied_to_the_request_that_it_serves(project, fake_model, monkeypatch, source):
    wanted = {"a": ANSWERED, "b": ANSWERED, "bad-key": REFUSED, "overloaded": RETRIED_IN_VAIN}
    wanted |= {"bug": ("crashed", 0, 1), "bug overloaded": RETRIED_IN_VAIN}
    all_at_once(fake_model, len(wanted))

    answers = await ask(service(project, source, agents_python(monkeypatch), concurrency=len(wanted)), *wanted)

    assert dict(zip(wanted, map(result, answers), strict=True)) == wanted


async def test_in_another_server_a_failure_sends_every_trial_in_flight_again_alone(project, fake_model):
    all_at_once(fake_model, 3)

    answers = await ask(service(project, AIOHTTP_SERVICE, concurrency=3), "slow a", "slow b", "bad-key")

    assert list(map(result, answers)) == [("answered", 1, 1), ("answered", 1, 1), ("unavailable", 1, None)]


async def test_in_another_server_overlapping_trials_have_no_count(project, fake_model):
    all_at_once(fake_model, 2)

    answers = await ask(service(project, AIOHTTP_SERVICE, concurrency=2), "a", "b")

    assert list(map(result, answers)) == [("answered", 0, None)] * 2


@pytest.mark.parametrize("way", ["subprocess", "fork", "spawn"])
async def test_a_functions_child_process_is_seen(project, fake_model, way):
    by_prompt(fake_model)
    code = agent(f"""
        import concurrent.futures, functools, multiprocessing, subprocess, sys

        @functools.cache
        def pool():
            return concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context({way!r}))

        def run(question):
            if {way!r} != "subprocess":
                return pool().submit(politely, question).result()
            child = f"import agent; print(agent.politely({{question!r}}))"
            return subprocess.check_output([sys.executable, "-c", child])
    """)

    answers = await ask(configure(project, code, concurrency=1), "a", "bad-key", "b")

    assert list(map(result, answers)) == [ANSWERED, REFUSED, ANSWERED]


@pytest.mark.parametrize("started", ["at import", "by the first trial"])
async def test_a_failure_in_a_thread_that_trials_share_is_never_scored(project, fake_model, patient_pool, started):
    by_prompt(fake_model)
    code = agent(f"""
        import asyncio, concurrent.futures, functools, queue, threading
        jobs, both = queue.Queue(), asyncio.Event()

        def consume():
            while True:
                text, done = jobs.get()
                done.set_result(politely(text))

        start = functools.cache(lambda: threading.Thread(target=consume, daemon=True).start())
        if {started!r} == "at import":
            start()

        async def run(question):
            start()
            if question == "first" and not os.path.exists("overlapped"):
                await both.wait()
            jobs.put((question, done := concurrent.futures.Future()))
            answer = await asyncio.wrap_future(done)
            open("overlapped", "w").close()
            both.set()
            return answer
    """)

    first, second = await ask(configure(project, code, concurrency=2), "first", "bad-key")

    assert (first.outcome, first.output, second.outcome) == ("answered", ANSWER, "unavailable")
