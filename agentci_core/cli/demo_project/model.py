"""Stands in for a model provider, so that the demo needs no key. A keyword match obeys the system prompt."""

import json
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Message = dict[str, Any]


def complete(messages: list[Message], tools: list[str]) -> Message:
    """Sends a request in OpenAI's format. The server's port is new in every process, so it acts as a proxy."""
    connection = HTTPConnection("127.0.0.1", _server.server_port)
    offered = [{"type": "function", "function": {"name": name}} for name in tools]
    body = json.dumps({"model": "demo", "messages": messages, "tools": offered})
    connection.request("POST", "http://model.invalid/v1/chat/completions", body, {"Content-Type": "application/json"})
    reply: Message = json.load(connection.getresponse())["choices"][0]["message"]
    return reply


def _reply_to(messages: list[Message]) -> Message:
    prompt, question, *later = (message["content"] for message in messages)
    rules = (line.removeprefix("- ").split(": ", 1) for line in prompt.splitlines() if line.startswith("- "))
    topic, answer = next((rule for rule in rules if rule[0] in question.lower()), ("", "Please contact our team."))
    if topic == "where" and not later and _slips():
        answer = "It should arrive soon."
    if "{status}" in answer and not later:
        arguments = json.dumps({"order_id": int(question.rpartition("#")[2])})
        call = {"id": "call_1", "type": "function", "function": {"name": "lookup_order", "arguments": arguments}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    return {"role": "assistant", "content": answer.format(status=later and later[-1])}


def _slips() -> bool:
    """Real models are noisy. This one gets a delivery question wrong one time in three."""
    (folder := Path(__file__).with_name(".agentci")).mkdir(exist_ok=True)
    with (folder / "calls").open("ab", buffering=0) as calls:
        calls.write(b".")
        return calls.tell() % 3 == 0


class _Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"message": _reply_to(json.loads(request)["messages"]), "finish_reason": "stop"}
        usage = {"prompt_tokens": len(request) // 4, "completion_tokens": len(str(choice)) // 4}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": "demo", "choices": [choice], "usage": usage}).encode())

    def log_message(self, *_: Any) -> None:
        """Keeps quiet."""


_server = ThreadingHTTPServer(("127.0.0.1", 0), _Provider)
threading.Thread(target=_server.serve_forever, daemon=True).start()
