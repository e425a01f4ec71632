"""What a Python function may return, print or raise."""

import json

from agentci_core.model.trial import ToolCall
from tests.agents.driving import OK, ask, configure, scenario, survivors

EVALUATES = """
    import dataclasses, datetime, os, sys

    @dataclasses.dataclass
    class Reply:
        response: str

    def nested(depth):
        return [nested(depth - 1)] if depth else 0

    def run(request):
        return eval(request["messages"][-1]["content"])
"""

ANSWERS = {
    "'plain'": {"output": "plain", "tool_calls": None, "cost_usd": None},
    "''": {"output": ""},
    "42": {"output": "42"},
    "{'response': 'r', 'tool_calls': []}": {"output": "r", "tool_calls": []},
    "{'content': 'c', 'retrieved': ['p', {'id': 1}]}": {"output": "c", "retrieved": ["p", '{"id": 1}']},
    "{'content': [{'type': 'text', 'text': 'part'}]}": {"output": "part"},
    "{'total': 'é'}": {"output": '{"total": "é"}'},
    "{'response': {'x': float('nan')}}": {"output": '{"x": null}'},
    "Reply('from a dataclass')": {"output": "from a dataclass"},
    r"b'caf\xff'": {"output": "caf\ufffd"},
    r"'lone \ud800 \U0001f600'": {"output": "lone \ufffd 😀"},
    "{'content': None, 'tool_calls': [{'type': 'function', 'function': {'name': 'f', 'arguments': '{\"a\": 1}'}}]}": {
        "output": "",
        "tool_calls": [ToolCall(name="f", arguments={"a": 1})],
    },
    "{'response': '', 'tool_calls': [{'name': 'f', 'result': datetime.date(2024, 1, 2)}]}": {
        "tool_calls": [ToolCall(name="f", result="2024-01-02")]
    },
    "{'response': 'deep', 'tool_calls': [{'name': 'f', 'result': nested(400)}]}": {"output": "deep"},
    "{'response': '', 'usage': {'cost_usd': 0.5, 'prompt_tokens': 3, 'output_tokens': 4}}": {
        "cost_usd": 0.5,
        "input_tokens": 3,
        "output_tokens": 4,
    },
    "{'response': '', 'usage': {'cost_usd': -1}}": {"cost_usd": None},
    "{'response': '', 'usage': {'cost_usd': float('nan'), 'input_tokens': 10**400}}": {
        "cost_usd": None,
        "input_tokens": None,
    },
    r"print('x' * 5_000_000, '\ud800') or print('y' * 5_000_000, file=sys.stderr) or 'loud'": {"output": "loud"},
    "print('{\"type\": \"reply\"}', flush=True) or 'real'": {"output": "real"},
    "repr(sys.stdin.read())": {"output": "''"},
    "'parent' if os.fork() else 'child'": {"output": "parent"},
}

CRASHES = {
    "None": "returned None",
    "float('nan')": "NaN",
    "object()": "object is not a string",
    "{'response': (word for word in 'ab')}": "generator is not a string",
    "{(1, 2): 3}": "keys must be",
    "{'response': '', 'tool_calls': [{}]}": "tool call with no name",
    "'x' * 100_000_000": "more than 10 MB",
    "input()": "EOFError",
    "sys.exit(3)": "SystemExit: 3",
    "print('last words', file=sys.stderr) or os._exit(7)": "exited with code 7.\nlast words",
    "os.kill(os.getpid(), 9)": "killed by signal 9",
    r"getattr(sys, '\ud800')": "AttributeError",
}


async def test_whatever_a_function_does_gives_a_right_answer_and_harms_no_other_trial(project):
    expressions = [*CRASHES, *ANSWERS]

    answers = dict(zip(expressions, await ask(configure(project, EVALUATES, concurrency=2), *expressions), strict=True))

    for expression, wanted in ANSWERS.items():
        assert answers[expression].outcome == "answered", (expression, answers[expression].error)
        assert {key: getattr(answers[expression], key) for key in wanted} == wanted, expression
    for expression, words in CRASHES.items():
        assert answers[expression].outcome == "crashed", expression
        assert words in answers[expression].error, expression
    assert survivors(project) == []


async def test_a_crash_shows_the_exception_the_users_frames_and_the_cause(project):
    suite = configure(
        project,
        """\
        import json
        def parse(text):
            try:
                return json.loads(text)
            except ValueError as error:
                raise RuntimeError("bad plan") from error
        def run(request):
            return parse("{")
        """,
    )

    [answer] = await ask(suite)

    assert answer.error.splitlines()[:3] == [
        "RuntimeError: bad plan",
        '  agent.py:8 in run: return parse("{")',
        '  agent.py:6 in parse: raise RuntimeError("bad plan") from error',
    ]
    assert answer.error.splitlines()[3].startswith("Caused by JSONDecodeError")


async def test_the_agent_is_told_the_messages_and_context_and_nothing_else(project):
    asked = scenario(context={"order": 42}, expected="the reference", rubric={"criteria": [{"name": "tone"}]})

    [answer] = await ask(configure(project, "def run(request): return request"), asked)

    request = json.loads(answer.output)
    assert request.pop("conversation_id")
    assert request == {"messages": [{"role": "user", "content": "hi"}], "context": {"order": 42}}


def test_githubs_tokens_do_not_reach_agent_or_check_and_their_printing_does_not_reach_the_log(project):
    withheld = ["GITHUB_TOKEN", "GH_TOKEN", "ACTIONS_RUNTIME_TOKEN", "INPUT_GITHUB-TOKEN", "GITHUB_OUTPUT"]
    withheld += ["GITHUB_ENV", "GITHUB_PATH", "GITHUB_STEP_SUMMARY", "GITHUB_STATE"]
    source = """
        import os, sys
        def run(_):
            print("::error::forged"), print("::error::forged", file=sys.stderr)
            return " ".join(name for name, value in os.environ.items() if value == "mark")
        def check(trial):
            return run(trial) == "KEPT"
    """
    project.suite(source, [OK[0] | {"checks": [{"type": "python", "file": "agent.py"}]}])

    result = project.run("eval", "--format", "json", env=dict.fromkeys([*withheld, "KEPT"], "mark"))

    assert result.returncode == 0, result.stdout
    assert json.loads(result.stdout)["scenarios"][0]["trials"][0]["output"] == "KEPT"
    assert not any(line.lstrip().startswith("::") for line in (result.stdout + result.stderr).splitlines())
