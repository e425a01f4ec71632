"""Agents.

Each fault is tried on a sync function, an async function, a command and an HTTP service, where it can happen there.
"""

import sys

import pytest

from tests.e2e.faults.harness import fault

_ACTS = """
import json, os, signal, subprocess, sys, time

def daemonise():
    if not os.fork():
        os.setsid()
        if not os.fork():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            time.sleep(600)
        os._exit(0)
    subprocess.Popen(["sleep", "600"], start_new_session=True)

def flood():
    for _ in range(50):
        os.write(1 if KIND != "command" else 2, b"\\xff" * 1_000_000)
        os.write(2, b"x" * 1_000_000)

def close_everything():
    os.closerange(0, 1024)

def act(request):
    return eval(request["messages"][-1]["content"])

def as_bytes(answer):
    return answer if isinstance(answer, bytes) else answer.encode()
"""
_KINDS = {
    "sync": "run = act",
    "async": "async def run(request): return act(request)",
    "command": "sys.stdout.buffer.write(as_bytes(act(json.loads(sys.stdin.readline()))))",
    "http": """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = as_bytes(act(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
""",
}
_PROGRAM = [sys.executable, "agent.py"]
_CONFIGS = {
    "command": {"agent_entry": None, "agent_command": _PROGRAM},
    "http": {"agent_entry": None, "agent_http": {"start": _PROGRAM, "url": "http://127.0.0.1:{{port}}/"}},
}
FUNCTIONS = ("sync", "async")


def cases(name, code, words, row, kinds=tuple(_KINDS)):
    """`words` are in the error of a trial that must fail, and None where it must pass. Only sync ones are quick."""
    return [
        pytest.param(kind, code, words, id=f"{name}-{kind}", marks=[row, *[pytest.mark.heavy] * (kind != "sync")])
        for kind in kinds
    ]


HANGS = fault("It hangs, also while deaf to SIGTERM", "The trial fails at `timeout`. The others are not affected.")
FORKS = fault("It forks, or leaves a daemon", "Its answer counts once. All that it started is ended with the run.")
EXITS = fault("It exits, crashes or is killed", "The trial fails and says how. The next one gets a new process.")
FLOODS = fault("It prints 100 MB of logs", "Its answer counts. Only the last 64 KB are kept, and none is shown.")
READS = fault("It reads standard input", "It finds the end of the input at once, and never the terminal.")
HUGE = fault("It returns 100 MB, or streams for ever", "The trial fails: an answer may have 10 MB.")
UTF8 = fault("It returns invalid UTF-8", "Bad bytes become U+FFFD, and the answer is checked.")
NOT_JSON = fault("A function returns what is not JSON", "The trial fails and says why.")
TORN = fault("A command or service returns broken JSON", "It is checked as text.")
CASES = [
    *cases("hangs", "time.sleep(600)", "timed out", HANGS),
    *cases("deaf", "(signal.signal(15, max), daemonise(), time.sleep(600))", "timed out", HANGS, ["async", "command"]),
    *cases("stops", "os.kill(os.getpid(), signal.SIGSTOP)", "timed out", HANGS, ["async", "command"]),
    *cases("daemon", "daemonise() or 'good'", None, FORKS),
    *cases("both-return", "'good' if os.fork() else 'bad'", None, FORKS, FUNCTIONS),
    *cases("exits", "os._exit(7)", "code 7", EXITS),
    *cases("exits-well", "sys.exit(0)", "SystemExit", EXITS, ["async"]),
    *cases("segfault", "os.kill(os.getpid(), signal.SIGSEGV)", "signal 11", EXITS, ["async", "command", "http"]),
    *cases("closes", "close_everything() or 'good'", "exited", EXITS, ["async", "command"]),
    *cases("floods", "flood() or 'good'", None, FLOODS),
    *cases("reads", "sys.stdin.read() + 'good'", None, READS),
    *cases("huge", "'good' * 25_000_000", "10 MB", HUGE),
    *cases("endless", "iter(lambda: 'good' * 1000, None)", "10 MB", HUGE, ["async"]),
    *cases("bytes", r"b'good \xff\xfe'", None, UTF8, ["command", "http"]),
    *cases("surrogate", r"'good \udcff'", None, UTF8, FUNCTIONS),
    *cases("object", "object()", "cannot be sent", NOT_JSON, FUNCTIONS),
    *cases("torn", """'{"response": "good'""", None, TORN, ["command", "http"]),
]


@pytest.mark.parametrize(("kind", "code", "words"), CASES)
@pytest.mark.heavy
def test_only_the_trial_that_misbehaves_can_fail(project, kind, code, words):
    checks = [{"type": "contains", "value": "good"}]
    inputs = {"faulty": code, "next": "'good'"}
    scenarios = [{"scenario_id": name, "input": text, "checks": checks} for name, text in inputs.items()]
    timeout = 2 if words == "timed out" else 60
    config = {"timeout": timeout, "concurrency": 1, "num_runs": 1} | _CONFIGS.get(kind, {})
    project.suite(f"KIND = {kind!r}\n{_ACTS}\n{_KINDS[kind]}", scenarios, **config)

    faulty, following = project.verdict(exits=1 if words else 0)["scenarios"]

    assert following["status"] == "passed"
    assert all(words in trial["error"] if words else trial["passed"] for trial in faulty["trials"]), faulty
    assert faulty["trials"]
