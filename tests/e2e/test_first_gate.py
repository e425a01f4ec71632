"""From an example with no AgentCI file to a green gate and a red one. Only the agent is ever edited."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.helpers.fake_model import Reply
from tests.helpers.parts import agents_python, require
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy


def following_the_prompt(question, rule, calls, answer):
    """A model that makes `calls` for `question`, the first of them only while its prompt has `rule`."""

    def script(request):
        if request.embedding or request.schema:
            return None
        if question not in request.text:
            return "Glad to help."
        wanted = calls if rule in request.messages[0]["content"] else calls[1:]
        done = sum(message["role"] == "tool" for message in request.messages)
        return Reply(tool_calls=[wanted[done]]) if wanted[done:] else answer

    return script


def chat_export(question, calls, results, answer):
    messages = [{"role": "system", "content": "An earlier prompt."}, {"role": "user", "content": question}]
    for number, ((name, arguments), result) in enumerate(zip(calls, results, strict=True)):
        call = {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return json.dumps({"messages": [*messages, {"role": "assistant", "content": answer}]}) + "\n"


def succeeds(here, *words):
    result = here.run(*words)
    assert result.returncode == 0, result.stdout + result.stderr


def green_then_red(here, gather, file, old, new, settings=""):
    """Returns the ids of the scenarios that regressed."""
    here.commit()
    succeeds(here, "init")
    here.write(".agentci.yml", here.read(".agentci.yml") + settings)
    succeeds(here, gather[0], "--output", "evals/real.yml", *gather[1:])
    here.commit()
    succeeds(here, "baseline", "record")
    code, run = here.eval()
    assert (code, set(statuses(run).values())) == (0, {"passed"}), run

    assert old in here.read(file)
    here.write(file, here.read(file).replace(old, new))
    code, run = here.eval()
    assert code == 1
    return [re.sub(r"-[0-9a-f]{8,}$", "", name) for name, status in statuses(run).items() if status == "regressed"]


def activate(monkeypatch, python):
    monkeypatch.setenv("VIRTUAL_ENV", str(Path(python).parents[1]))


def test_the_support_agent(here, fake_model, monkeypatch, tmp_path):
    activate(monkeypatch, sys.executable)
    here.copy_example("support-agent")
    question, answer = "Refund order 1001, please.", "Your refund is R-1001."
    calls = [("lookup_order", {"order_id": 1001}), ("start_refund", {"order_id": 1001})]
    fake_model.script = following_the_prompt(question, "Look an order up", calls, answer)
    export = tmp_path / "chats.jsonl"
    export.write_text(chat_export(question, calls, [{"status": "delivered"}, {"refund_id": "R-1001"}], answer))
    regressed = green_then_red(here, ["ingest", export], "prompt.txt", "Look an order up", "Guess")
    assert regressed == ["refund-order-1001-please"]


def test_the_node_agent(here, fake_model, tmp_path):
    require(shutil.which("node"), "Node.js")
    here.copy_example("node-agent")
    question, answer = "A table for 2 at 19:00.", "You are booked: R-17."
    calls = [("free_tables", {"guests": 2}), ("book_table", {"guests": 2, "time": "19:00"})]
    fake_model.script = following_the_prompt(question, "Look up the free tables", calls, answer)
    export = tmp_path / "chats.jsonl"
    export.write_text(chat_export(question, calls, [["19:00"], {"reference": "R-17"}], answer))
    regressed = green_then_red(
        here, ["ingest", export], "prompt.txt", "Look up the free tables", "Do not wait", "follows_mocks: true\n"
    )
    assert regressed == ["a-table-for-2-at"]
    assert not (here.root / "bookings.jsonl").exists()


def test_the_langgraph_agent(here, fake_model, monkeypatch):
    activate(monkeypatch, agents_python(monkeypatch))
    here.copy_example("langgraph-agent")
    rule, book = "Check that a copy is free", {"book_id": 311}
    calls = [("count_free_copies", book), ("reserve_book", book | {"member_email": "desk"})]
    fake_model.script = following_the_prompt("Middlemarch", rule, calls, "It is yours: R-7001.")
    regressed = green_then_red(here, ["record", "--", "python", "agent.py"], "agent.py", rule, "Hurry")
    assert regressed == ["please-reserve-middlemarch-for-me"]
    assert here.read("reservations.txt") == "311 desk\n"


def test_the_chroma_agent(here, fake_model, monkeypatch):
    activate(monkeypatch, agents_python(monkeypatch))
    here.copy_example("chroma-agent")
    fake_model.script = lambda request: None if request.embedding or request.schema else "It lasts 26 weeks."
    gather = ["record", "--", "python", "agent.py", "How long is parental leave?"]
    regressed = green_then_red(here, gather, "agent.py", "embed([question])", 'embed(["The office opens. A laptop"])')
    assert sorted(regressed) == ["finds_a_passage", "how-long-is-parental-leave"]
