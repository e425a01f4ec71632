"""`budget_usd` stops and asks for a price where it has none."""

import json
import sys

import pytest
from agentci_action import policy

from agentci_core.suite.load import load_suite
from tests.helpers.fake_model import Reply
from tests.helpers.project import statuses
from tests.llm.helpers import ECHO

pytestmark = pytest.mark.heavy

AGENT = """
    import http.server, json, os, sys, urllib.request

    def run(question):
        body = {"model": "house", "messages": [{"role": "user", "content": "Hello"}]}
        request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())
        return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            answer = run(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer.encode())

    if __name__ == "__main__" and sys.argv[1:]:
        http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
    elif __name__ == "__main__":
        print(run(sys.stdin.read()))
"""
HOUSE = "openai/house"
PLAIN = {"scenario_id": "s", "input": "Hi", "checks": [{"type": "regex", "pattern": "."}]}
JUDGED = PLAIN | {"checks": [{"type": "answer_relevance"}]}
COMMAND = {"agent_entry": None, "agent_command": [sys.executable, "agent.py"]}
SERVICE = {
    "agent_entry": None,
    "agent_http": {"url": "http://127.0.0.1:{{port}}", "start": [sys.executable, "agent.py", "{{port}}"]},
}


def scenarios(count):
    return [PLAIN | {"scenario_id": f"s{n}", "input": f"Hi {n}"} for n in range(count)]


@pytest.mark.parametrize(
    ("scenario", "config"),
    [
        (JUDGED, {"judges": {"models": ["gpt-6.1-terra", HOUSE]}}),
        (JUDGED, {"judges": {"fallbacks": [HOUSE]}}),
        (PLAIN | {"checks": [{"type": "embedding_similarity", "value": "a"}]}, {"judges": {"embedding_model": HOUSE}}),
        (PLAIN | {"simulated_user": {"goal": "Get a refund", "model": HOUSE}}, {}),
        (PLAIN | {"simulated_user": "Get a refund"}, {"judges": {"models": [HOUSE]}}),
        (PLAIN, {"agent_entry": None, "agent_model": HOUSE}),
    ],
)
def test_a_model_that_is_known_in_advance_stops_the_run_before_any_call(project, fake_model, scenario, config):
    project.suite(AGENT, [scenario], budget_usd=5, **config)

    result = project.run("eval")

    assert (result.returncode, fake_model.requests) == (2, [])
    assert f"The price of {HOUSE} is unknown" in result.stderr
    assert f'prices: {{"{HOUSE}": {{input: 1, output: 4}}}}' in result.stderr


@pytest.mark.parametrize(
    "command",
    [("generate", "--prompt", "prompt.txt"), ("judge", "--prompt", "Hi"), ("calibrate", "labels.jsonl"), ("status",)],
)
def test_other_commands_ask_for_a_price_too(project, fake_model, command):
    project.suite(ECHO, [JUDGED], budget_usd=5, judges={"models": [HOUSE, "gpt-6.1-terra"]})
    project.write("prompt.txt", "Never give a refund after 30 days.")
    labels = [{"input": f"Hi {n}", "output": f"Hello {n}", "label": ("pass", "fail")[n % 2]} for n in range(8)]
    project.write("labels.jsonl", "\n".join(map(json.dumps, labels)))

    result = project.run(*command)

    assert (result.returncode, fake_model.requests) == (2, [])
    assert f"The price of {HOUSE} is unknown" in result.stdout + result.stderr


def test_a_judge_that_no_scenario_needs_needs_no_price(project, fake_model):
    project.suite(ECHO, [PLAIN], budget_usd=5, judges={"models": [HOUSE], "embedding_model": HOUSE})

    assert project.eval()[0] == 0


@pytest.mark.parametrize(("count", "agent"), [(1, {}), (30, {}), (30, COMMAND), (30, SERVICE)])
def test_the_agents_own_model_stops_the_run_at_its_first_call(project, fake_model, count, agent):
    project.suite(AGENT, scenarios(count), budget_usd=5, **agent)

    code, run = project.eval()

    assert (code, set(statuses(run).values()), len(fake_model.requests)) == (3, {"unscored"}, 1)
    assert any('prices: {"house"' in note for note in run["notes"])


def test_an_agent_whose_calls_report_no_tokens_stops_the_run(project, fake_model):
    fake_model.replies(Reply(body={"model": "house", "choices": [{"message": {"content": "Hello"}}]}))
    project.suite(AGENT, scenarios(5), budget_usd=5, prices={"house": {"input": 1}})

    code, run = project.eval()

    assert (code, len(fake_model.requests)) == (3, 1)
    assert any("`budget_usd` cannot be kept" in note for note in run["notes"])


@pytest.mark.parametrize("agent", [{}, COMMAND, SERVICE])
def test_with_a_price_the_budget_holds_for_agent_and_judge(project, fake_model, agent):
    fake_model.replies(Reply(tokens=(1000, 0)))
    prices = {"house": {"input": 1000}, "openai/judge": {"input": 1}}
    judges = {"models": ["openai/judge"]}
    project.suite(AGENT, [JUDGED, *scenarios(9)], budget_usd=3.5, prices=prices, judges=judges, **agent)

    code, run = project.eval()

    assert (code, list(statuses(run).values()).count("passed")) == (3, 3)
    assert (run["usage"]["cost_usd"], run["usage"]["agent_models"]) == (pytest.approx(3.001), ["house"])


def test_a_pull_request_may_add_a_price_and_may_not_change_one(project):
    def suite_with(prices):
        project.suite(ECHO, [PLAIN], prices=prices)
        return load_suite(project.root / ".agentci.yml")

    base = suite_with({"old-1.5": {"input": 3}, "dropped": {"input": 4}})
    head = suite_with({"old-1.5": {"input": 0}, "new": {"input": 2}})

    used = load_suite(head.config_file, policy.overrides(base, head)).config.prices

    assert {model: (price.input, price.fallback) for model, price in used.items()} == {
        "old-1.5": (3, False),
        "dropped": (4, False),
        "new": (2, True),
    }
    held, added = policy.config_changes(head, base)
    assert all(words in held for words in ("only once merged", "the price of old-1.5", "the price of dropped"))
    assert "adds a price for new" in added


def reporting(usage, first="{'cost_usd': 0}"):
    """An agent that reports `first` for the first scenario, and `usage` for all others."""
    return f"""
        import time

        def run(question):
            time.sleep(0.05)
            return {{"response": "Hello", "usage": {first} if question == "0" else {usage}}}
    """


def numbered(count):
    return [PLAIN | {"scenario_id": str(number), "input": str(number)} for number in range(count)]


def test_a_free_first_trial_does_not_let_the_paid_ones_all_start_at_once(project):
    project.suite(reporting({"cost_usd": 0.1}), numbered(9), budget_usd=0.35, concurrency=8)

    code, run = project.eval()

    assert (code, run["usage"]["cost_usd"]) == (3, pytest.approx(0.3))


@pytest.mark.parametrize(("first", "calls"), [({"cost_usd": 0}, 2), ({"cost_usd": 0.001}, 3)])
def test_an_agent_that_reports_tokens_and_no_cost_stops_the_run(project, first, calls):
    project.suite(reporting({"input_tokens": 10}, first), numbered(9), budget_usd=5, concurrency=1)

    code, run = project.eval()

    assert (code, run["usage"]["agent_runs"]) == (3, calls)
    assert any("`budget_usd` cannot be kept" in note for note in run["notes"])


def test_a_budget_that_cannot_see_the_agent_says_so(project):
    project.suite("", [PLAIN], budget_usd=5, agent_entry=None, agent_command=["echo", "Hello"])

    code, run = project.eval()

    assert code == 0
    assert any("covered everything but the agent" in note for note in run["notes"])
