"""A request that lets a provider run a tool by itself is not sent, unless that tool has `real: true`."""

import json

import pytest

from agentci_core.runtime.mocks.hosted import tools_of, why_not_sent
from tests.runtime.mocks.test_mocks import mock, scenario, trials

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI, AGENT = "/v1beta/models/m:generateContent", "/agents/A/agentAliases/B/sessions/C/text"
OWN = [{"type": "function", "name": "a"}, {"name": "b", "input_schema": {}}, {"function": {"name": "c"}}]
CASES = [
    (RESPONSES, {"tools": [{"type": "mcp", "server_label": "crm", "allowed_tools": ["a", "b"]}]}, ["a", "b"]),
    (RESPONSES, {"tools": [{"type": "mcp", "server_label": "crm", "allowed_tools": {"read_only": True}}]}, ["crm"]),
    (RESPONSES, {"tools": [{"type": "web_search_preview_2025_03_11"}, *OWN]}, ["web_search"]),
    (RESPONSES, {"tools": [{"type": "code_interpreter"}, {"type": "brand_new"}]}, ["code_interpreter", "brand_new"]),
    (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, ["shell"]),
    (RESPONSES, {"tools": [{"type": kind} for kind in ("shell", "apply_patch", "computer", "tool_search")]}, []),
    (RESPONSES, {"prompt": {"id": "pmpt_1"}}, ["hosted_agent"]),
    (MESSAGES, {"mcp_servers": [{"type": "url", "name": "crm"}], "tools": [{"type": "mcp_toolset"}]}, ["crm"]),
    (MESSAGES, {"tools": [{"type": "web_fetch_20260209", "name": "web_fetch"}]}, ["web_fetch"]),
    (MESSAGES, {"tools": [{"type": "bash_20250124", "name": "bash"}, *OWN]}, []),
    (CHAT, {"web_search_options": {}}, ["web_search"]),
    (CHAT, {"search_parameters": {"mode": "off"}, "plugins": [{"id": "file-parser"}], "tools": OWN}, []),
    (CHAT, {"model": "vendor/m:online"}, ["web_search"]),
    (CHAT, {"tools": [{"type": "openrouter:web_search"}]}, ["web_search"]),
    (CHAT, {"model": "groq/compound", "compound_custom": {"tools": {"enabled_tools": ["a"]}}}, ["a"]),
    (GEMINI, {"tools": [{"googleSearch": {}, "functionDeclarations": []}]}, ["google_search"]),
    (GEMINI, {"tools": {"code_execution": {}}}, ["code_execution"]),
    ("/model/m/converse", {"toolConfig": {"tools": [{"toolSpec": {}}, {"systemTool": {"name": "a"}}]}}, ["a"]),
    (AGENT, {"inputText": "go"}, ["hosted_agent"]),
    ("/agents/session", {"foundationModel": "m"}, ["hosted_agent"]),
    ("/flows/A/aliases/B", {}, ["hosted_agent"]),
    ("/v1/threads/T/runs", {"assistant_id": "A"}, ["hosted_agent"]),
]


@pytest.mark.parametrize(("path", "body", "names"), CASES)
def test_the_tools_that_a_request_hands_to_the_provider(path, body, names):
    request = "POST", f"http://127.0.0.1{path}?v=1", json.dumps({"model": "m", **body}).encode()
    real = [{"name": name, "arguments": {}, "real": True} for name in names]

    assert list(tools_of(*request)) == names
    assert why_not_sent(real, *request) is None
    assert bool(why_not_sent(real[1:], *request)) == bool(names)


def test_a_request_to_the_agents_own_service_is_no_models():
    assert list(tools_of("POST", "http://127.0.0.1/agents/7", b'{"tools": [{"type": "hammer"}]}')) == []


@pytest.mark.heavy
def test_such_a_request_is_sent_only_for_a_real_tool_or_without_mocks(project, fake_model):
    agent = """
        import contextlib, json, os, urllib.request

        def run(question):
            path, more = json.loads(question)
            body = {"model": "m", "messages": [{"role": "user", "content": "go"}], "input": "go", **more}
            with contextlib.suppress(BaseException):
                urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + path, json.dumps(body).encode()).read()
            return "sent"
    """
    search = {"tools": [{"type": "web_search"}]}
    asked = {
        "web_search": ((RESPONSES, search), []),
        "crm": ((RESPONSES, {"tools": [{"type": "mcp", "server_label": "crm"}]}), [mock("web_search", real=True)]),
        "hosted_agent": (("/flows/A/aliases/B", {}), []),
        "real": ((RESPONSES, search | {"user": "real"}), [mock("web_search", real=True)]),
        "unmocked": ((RESPONSES, search | {"user": "unmocked"}), None),
    }
    scenarios = [scenario(name, json.dumps(request), mocks, "sent") for name, (request, mocks) in asked.items()]
    project.suite(agent, scenarios, must_pass={"runs": 1, "of": 1}, num_runs=1)

    _, run = project.eval(env=fake_model.env)

    assert {request.body.get("user") for request in fake_model.requests} == {"real", "unmocked"}
    for name, trial in trials(run).items():
        assert trial["passed"] if name in ("real", "unmocked") else f"{{name: {name}, real: true}}" in trial["error"]
