"""Inputs that each parser reads well, for the fuzzer to start from."""

import json
from pathlib import Path

from tests.authoring.traces.exports import EXPORTS

J = json.dumps
STORED = Path(__file__).parents[1] / "storage" / "version_1"

_SCHEMA = {"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"pattern": "^x{2}"}}}
_CALL = {"name": "find", "arguments": {"id": {"$regex": "^A"}}}
_RUBRIC = {"criteria": [{"name": "a", "description": "b"}], "passing_threshold": 0.8}
_CHECKS = [
    {"type": "contains", "any": ["a", 1.10], "negate": True},
    {"type": "regex", "pattern": "(?<n>a|b)+[c-e]{2}", "flags": "i"},
    {"type": "json_schema", "schema": _SCHEMA},
    {"type": "json_path", "path": "$.a[?match(@.b, 'c.') && @.d > 1][0:2]", "value": 1},
    {"type": "tool_sequence", "calls": [_CALL], "threshold": 0.5},
    {"type": "no_pii", "values": ["planted"], "allow": ["*@example.com"]},
    {"type": "status_code", "value": "4xx"},
    {"type": "llm_judge", "prompt": "Is kind", "weight": 2},
]
SCENARIOS = [
    *(J({"input": "Hi", "checks": [check]}) for check in _CHECKS),
    J([{"turns": ["Hi", {"input": "Bye", "rubric": "Is kind"}], "simulated_user": {"goal": "Leave"}, "tags": "a, b"}]),
    J({"input": "Hi", "expected_tool_calls": [_CALL], "tool_mocks": [_CALL | {"sequence": [{"result": 1}]}]}),
    J({"conversation": [{"role": "user", "content": "Hi"}], "rubric": _RUBRIC}),
    '{"input": "a", "rubric": "b", "http": {"method": "GET", "path": "/"}}\n{"input": "b", "rubric": "b"}\n',
    "- &a\n  input: |\n    Hi\n  checks: [&c {type: exact, value: 1.10}]\n- <<: *a\n  scenario_id: !!str b # c\n---\n",
    'Title\nid,input,contains,checks,context.plan\r\na,"Hi, ""you""",x,"{""type"": ""latency"", ""max_ms"": 9}",free\n',
]
CONFIGS = [
    "# Mine\nagent_entry: agent.py # here\ntools:\n  - a.b\nscenarios_path: [evals, '!x']\njudges:\n  models: [m]\n",
    "tools: &t []\nagent_command: [node, a.js]\njudges: {models: m}\nbaselines:\n  comparison: last_5_runs\n...\n",
    J({"agent_http": {"url": "http://127.0.0.1:{{port}}", "body": {"a": "{{input}}"}}, "limits": {}, "timeout": 5}),
    J(
        {
            "version": "1",
            "max_workers": 4,
            "baselines": {"comparison": "fixed", "store": "s3://bucket/p"},
            "num_runs": 3,
        }
    ),
]
SETTINGS = [
    "num_runs=3",
    "judges.models=[a, {model: b}]\njudges.models.0.base_url=http://h",
    "agent_http.headers.a='b'",
]

_ASSERTIONS = [
    {"type": "icontains-any", "value": ["a", "{{b}}"], "weight": 2},
    {"type": "not-regex", "value": "^\\d[\\w-]$"},
    {"type": "is-json", "value": _SCHEMA},
    {"type": "assert-set", "assert": [{"type": "llm-rubric", "value": "Kind", "threshold": 0.5}]},
    {"$ref": "#/defaultTest/assert/0"},
]
_USE = {"name": "find", "args": {"id": 1}}
_SAID = {"parts": [{"text": "Hi"}]}
_INVOCATION = {"user_content": _SAID, "final_response": _SAID, "intermediate_data": {"tool_uses": [_USE]}}
_EVALUATORS = ["EqualsExpected", {"Contains": {"value": "a"}}, {"MaxDuration": "PT2S"}, {"ToolCorrectness": ["find"]}]
_REQUEST = {"endpoint": "http://shop.test/a?b", "assertions": [{"type": "regex", "pattern": "a", "flags": "i"}]}
SUITES = [
    J(
        {
            "prompts": ["Say {{b}}", J([{"role": "user", "content": "{{b | upper}}"}])],
            "defaultTest": {"assert": [{"type": "latency", "threshold": 9}], "vars": {"c": 1}},
            "tests": [{"description": "d", "vars": {"b": ["x", "y"]}, "assert": _ASSERTIONS}],
            "scenarios": [{"config": [{"vars": {"b": "z"}}], "tests": [{"assert": _ASSERTIONS[:1]}]}],
        }
    ),
    'city,__expected,__expected2\nOslo,"icontains-any: a,b",similar(0.8):c\n',
    J({"eval_cases": [{"eval_id": "a", "conversation": [_INVOCATION], "session_input": {"state": {"a": 1}}}]}),
    J([{"query": "Hi", "expected_tool_use": [{"tool_name": "find", "tool_input": {}}], "reference": "Ok"}]),
    J([{"input": "Hi", "expectedOutput": "Ok", "context": ["c"], "expectedTools": [{"name": "find"}]}]),
    J([{"scenario": "a", "turns": [{"role": "user", "content": "Hi"}], "expected_outcome": "Ok"}]),
    J({"cases": [{"name": "a", "inputs": {"question": "Hi"}, "expected_output": "Ok"}], "evaluators": _EVALUATORS}),
    J({"agent_url": "http://shop.test", "test_cases": [_REQUEST | {"name": "a", "timeout_ms": 9, "body": {}}]}),
    J([{"scenario_id": "a", "conversation": [{"role": "user", "content": "Hi"}], "rubric": _RUBRIC}]),
]
TRACES = [export if isinstance(export, bytes) else J(export) for export in EXPORTS.values()]
TEMPLATES = [
    "{% set a %}x{% endset %}{% macro m(n) %}{{ n ~ a }}{% endmacro %}{% filter trim %}{{ m(1) }}{% endfilter %}"
]
TEMPLATES += ["{% for a in b %}{{ loop.index }}{{ a | upper }}{% endfor %}", "{{ c.d | dump }} ${A} {{context.a}}"]
PROMPTS = [
    "---\na: b\n---\n# Rules\n<tone>\n- Never swear. Always:\n  1. greet\n</tone>\n\n| a | b |\n|-|-|\n| c | d |\n"
]
REPLIES = ['<think>{"a"</think>```json\n{"score": 1, "reason": "{\\"a\\": 1}"}\n```', 'It said {"shown": 1}. {"a": 2}']
COMMENTS = ["/agentci accept `a b`: fine\r\n> /agentci x\n\n```\n/agentci y\n```\n<details>\n/agentci accept suite why"]
ANSWERS = [
    J({"response": "a", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}, "g"], "retrieved": ["p"]}),
    J({"content": [{"type": "text", "text": "a"}], "usage": {"cost_usd": 0.1, "prompt_tokens": 3}}),
]
_PART = {"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"é": 1}'}}
_EVENTS = [
    [{"choices": [{"delta": {"tool_calls": [_PART]}}]}, {"usage": {"prompt_tokens": 3, "completion_tokens": 2}}],
    [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "name": "f"}},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": "{}"}},
        {"type": "message_delta", "usage": {"output_tokens": 2}, "model": "m"},
    ],
    [{"type": "response.output_item.done", "item": {"type": "function_call", "call_id": "a", "name": "f"}}],
]
STREAMS = [*map(J, _EVENTS), *("".join(f"data: {J(event)}\r\n\r\n" for event in events) for events in _EVENTS)]
RUNS = [(STORED / "run.json").read_bytes(), J([*map(json.loads, (STORED / "run.jsonl").read_bytes().splitlines())])]
BASELINES = [file.read_bytes() for file in STORED.glob("baselines/*/*.json")]
