"""An agent that keeps its own memory hears each turn once, in one process, under one id."""

import sys

import pytest

REMEMBERS = """
import asyncio, collections, os, time
heard = collections.defaultdict(list)

def first_time(name):
    return not os.path.exists(name) and not open(name, "w").close()

def reply(request):
    said = request["messages"][-1]["content"]
    heard[request["conversation_id"]].append(said)
    if said == "die" or (said == "refuse" and first_time("refused")):
        raise ConnectionError("busy") if said == "refuse" else os._exit(3)
    words = " ".join(heard[request["conversation_id"]])
    return {"response": words, "retrieved": [request["conversation_id"], str(os.getpid())], "usage": {"cost_usd": 1}}
"""
SYNC = f"{REMEMBERS}\ndef run(request):\n    time.sleep(0.01)\n    return reply(request)"
ASYNC = f"{REMEMBERS}\nasync def run(request):\n    await asyncio.sleep(0.02)\n    return reply(request)"
SERVICE = f"""{REMEMBERS}
import http.server, json, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        cookie = "session=" + request["conversation_id"]
        time.sleep(0.02)
        try:
            assert self.headers["Cookie"] == (cookie if request["messages"][1:] else None)
            status, body = 200, reply(request)
        except (ConnectionError, AssertionError) as error:
            status, body = 503 if isinstance(error, OSError) else 400, "no"
        self.send_response(status)
        self.send_header("Set-Cookie", cookie + "; Path=/; HttpOnly")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())
http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
HTTP = {"agent_http": {"start": [sys.executable, "agent.py", "{{port}}"], "url": "http://127.0.0.1:{{port}}/"}}
KINDS = {"sync": (SYNC, {}), "async": (ASYNC, {}), "isolated": (SYNC, {"isolate": True}), "http": (SERVICE, HTTP)}


def says(*turns):
    return {"turns": turns, "critical": True, "checks": [{"type": "exact", "value": " ".join(turns)}]}


def trials(run):
    return [trial for result in run.scenarios for trial in result.trials]


@pytest.mark.parametrize("kind", KINDS)
async def test_each_trial_has_one_process_and_an_id_of_its_own(play, kind):
    source, config = KINDS[kind]
    single = {"input": "x", "checks": [{"type": "exact", "value": "x"}]}

    run = await play(source, [says("a", "b", "c"), single], num_runs=3, concurrency=3, **config)

    assert run.verdict == "pass"
    assert all(len(set(trial.retrieved)) == 2 for trial in trials(run))
    assert len({trial.retrieved[0] for trial in trials(run)}) == run.usage.agent_runs == 6
    assert run.usage.cost_usd == 12
    if kind == "isolated":
        assert len({trial.retrieved[1] for trial in trials(run)}) == 6


@pytest.mark.parametrize("kind", ["sync", "http"])
async def test_a_refused_turn_is_never_sent_twice_to_one_memory(play, kind):
    source, config = KINDS[kind]

    run = await play(source, [says("a", "refuse", "c")], **config)

    assert [trial.output for trial in trials(run)] == ["a refuse c"]
    assert (run.usage.agent_runs, run.usage.cost_usd) == (1, 4)


async def test_a_status_that_a_turn_asks_for_is_an_answer(play):
    turns = [{"input": "refuse", "checks": [{"type": "status_code", "value": 503}]}, "b"]

    run = await play(SERVICE, [{"turns": turns}], **HTTP)

    assert (run.verdict, trials(run)[0].output) == ("pass", "refuse b")


@pytest.mark.parametrize("kind", ["async", "http"])
async def test_when_one_trial_kills_the_process_the_others_start_again(play, kind):
    source, config = KINDS[kind]

    run = await play(source, [says("a", "die", "c"), says(*"bcdef"), says(*"ghijk")], **config)

    guilty, *others = trials(run)
    assert (guilty.outcome, [each.input for each in guilty.transcript]) == ("crashed", ["a", "die"])
    assert [trial.output for trial in others] == ["b c d e f", "g h i j k"]


async def test_a_sync_worker_hears_no_other_trial_while_the_user_thinks(play, fake_model):
    fake_model.replies({"message": "more", "done": False})
    source = """
        last = None
        def run(request):
            global last
            previous, last = last, request["conversation_id"]
            return "interrupted" if request["messages"][1:] and previous != last else "fine"
    """
    checks = [{"type": "exact", "value": "fine", "turn": "every"}]

    run = await play(source, [{"simulated_user": {"goal": "chat", "max_turns": 3}, "checks": checks}], num_runs=4)

    assert [trial.passed for trial in trials(run)] == [True] * 4


async def test_a_command_reads_the_id_and_its_own_replies(play):
    source = """
        import json, sys
        request = json.load(sys.stdin)
        print(request["conversation_id"], *(each["role"] + ":" + each["content"] for each in request["messages"]))
    """
    pattern = r"^(\S{36}) system:s user:a assistant:\1 system:s user:a user:b$"
    scenario = {"conversation": [{"role": "system", "content": "s"}], "turns": ["a", "b"]}

    run = await play(
        source,
        [scenario | {"checks": [{"type": "regex", "pattern": pattern}]}],
        agent_command=[sys.executable, "agent.py"],
    )

    assert run.verdict == "pass"


async def test_a_bare_model_gets_its_own_replies_back(play, fake_model):
    fake_model.script = lambda request: f"<{request.text}>"
    scenario = {"turns": ["a", "b"], "checks": [{"type": "exact", "value": "<a\n<a>\nb>"}]}

    assert (await play("", [scenario], agent_model="gpt-4o-mini")).verdict == "pass"


@pytest.mark.heavy
async def test_timeout_is_for_each_turn(play):
    source = (
        "import time\ndef run(request):\n    time.sleep(float(request['messages'][-1]['content']))\n    return 'ok'"
    )

    [trial] = trials(await play(source, [says("0.4", "0.4", "0.4", "60")], timeout=1))

    assert [each.answer.outcome for each in trial.transcript] == ["answered"] * 3 + ["crashed"]


async def test_the_budget_stops_a_conversation_between_turns_even_with_one_worker_for_all(play):
    once = f"import os\nos.close(os.open('lock', os.O_CREAT | os.O_EXCL))\n{SYNC}"
    single = {"input": "x", "checks": [{"type": "exact", "value": "x"}]}

    run = await play(once, [says(*"abcdef"), single, single, single], budget_usd=4)

    assert (run.verdict, run.usage.cost_usd) == ("error", 4)
    assert "budget" in trials(run)[0].error
