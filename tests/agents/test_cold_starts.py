"""A repeat runs in a new process, whose slow first call must not count against a `latency` check."""

import sys

import pytest

from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy

AGENT = """
import functools, os, time
connect = functools.cache(lambda: time.sleep(0.25))
def answer(question):
    connect()
    if question == "timed" and os.path.exists("slow"):
        time.sleep(0.25)
    if question == "timed" and os.path.exists("miss once"):
        os.remove("miss once")
        return "bad"
    return "good"
"""
FUNCTION = AGENT + "@functools.cache\ndef run(question: str): return answer(question)"
SERVICE = f"""{AGENT}
import http.server, json
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer(request["messages"][0]["content"]).encode())
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
START = {"url": "http://127.0.0.1:{{port}}/", "start": [sys.executable, "agent.py"]}
KINDS = {"function": (FUNCTION, {}), "service": (SERVICE, {"agent_entry": None, "agent_http": START})}
GOOD = {"type": "contains", "value": "good"}
SCENARIOS = [
    {"scenario_id": "first", "input": "other", "checks": [GOOD]},
    {"scenario_id": "timed", "input": "timed", "checks": [GOOD, {"type": "latency", "max_ms": 220}]},
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_slow_first_call_does_not_confirm_a_miss_and_a_slow_scenario_still_blocks(project, kind):
    source, config = KINDS[kind]
    project.suite(source, SCENARIOS, concurrency=1, **config)
    project.commit()
    assert project.run("baseline", "record").returncode == 0

    project.write("miss once", "")
    code, run = project.eval()
    assert (code, statuses(run)["timed"]) == (0, "passed")

    project.write("slow", "")
    code, run = project.eval()
    assert (code, statuses(run)["timed"]) == (1, "regressed")
