"""A service that issues its own session ids."""

import sys

import pytest

SERVICE = """
import json, os, uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
said = {}

class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        id = self.headers.get("X-Session") or body.get("id")
        words = said[id] if id else said.setdefault(id := uuid.uuid4().hex, [])
        words.append(body["text"])
        self.send_response(200)
        self.send_header("X-Session", id)
        self.end_headers()
        self.wfile.write(json.dumps({"response": " ".join(words), "session": {"id": id}}).encode())

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Chat).serve_forever()
"""


def evaluate(project, body=None, **settings):
    scenarios = [
        {"turns": [one, two], "checks": [{"type": "exact", "value": f"{one} {two}"}]} for one, two in ("ab", "cd")
    ]
    service = {
        "start": [sys.executable, "agent.py"],
        "url": "http://127.0.0.1:{{port}}/",
        "body": {"text": "{{input}}"} | (body or {}),
    }
    project.suite(SERVICE, scenarios, agent_entry=None, agent_http=service | settings, must_pass={"runs": 1, "of": 1})
    return project.run("eval")


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"session_header": "X-Session"}, 0),
        ({"session_path": "$.session.id", "body": {"id": "{{session}}"}}, 0),
        ({"session_path": "$.session.id", "headers": {"X-Session": "{{session}}"}}, 0),
        ({}, 1),
        ({"session_path": "$.session.id"}, 2),
        ({"body": {"id": "{{session}}"}}, 2),
    ],
)
@pytest.mark.heavy
def test_each_conversation_sends_back_its_own_session(project, settings, code):
    assert evaluate(project, **settings).returncode == code


def test_a_session_that_is_never_issued_is_named(project):
    assert "issued no session in X-Other" in evaluate(project, session_header="X-Other").stdout
