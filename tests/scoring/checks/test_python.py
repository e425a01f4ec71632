import json
import sys

import pytest

from agentci_core.agents.functions import open_functions
from agentci_core.model.trial import Answer
from agentci_core.scoring.checks.run import score_checks
from agentci_core.suite.load import load_config
from tests.helpers.project import statuses

CHECK = {"type": "python", "file": "checks.py"}
CONFIG = {"agent_python": sys.executable}


@pytest.mark.parametrize(
    ("body", "settings", "value", "passed", "reason"),
    [
        ("return 0.85", {}, 0.85, True, "check() returned 0.85."),
        ("return 0.8", {}, 0.8, False, "check() returned 0.8."),
        ("return 0.8", {"threshold": 0.7}, 0.8, True, "0.8"),
        ("return 0.1", {"negate": True}, 0.9, True, "0.1"),
        ("return {'passed': False, 'reason': 'Too long.'}", {}, 0, False, "Too long."),
        ("return {'score': 0.9, 'reason': 'Close'}", {}, 0.9, True, "Close."),
        ("assert False, 'No greeting'", {}, 0, False, "No greeting."),
        ("assert False", {}, 0, False, "An assertion in check() failed."),
        ("return trial['gone']", {"negate": True}, None, None, "KeyError"),
        ("import os; os._exit(1)", {}, None, None, "gave no result"),
        ("assert True", {}, None, None, "returned null"),
        ("return 'False'", {}, None, None, 'returned "False"'),
        ("return 7", {}, None, None, "returned 7"),
        ("return float('nan')", {}, None, None, "check()"),
        ("return {'passed': 'no'}", {}, None, None, "Return True or False"),
        ("return {'pass': False, 'score': 1}", {}, None, None, "either `passed` or `score`"),
        ("return {'passed': True, 'score': 0}", {}, None, None, "either `passed` or `score`"),
    ],
)
async def test_what_the_function_does_decides_the_score(loader, score, body, settings, value, passed, reason):
    loader.write("checks.py", f"def check(trial):\n    {body}")

    result = await score(CHECK | settings, config=CONFIG)

    assert (result.value, result.passed) == (value, passed)
    assert reason in result.reason


async def test_the_function_gets_the_trial_and_the_threshold_follows_min_score(loader, score):
    loader.write("checks.py", "import json\nasync def show(trial): return {'score': 0.6, 'reason': json.dumps(trial)}")

    result = await score(
        CHECK | {"function": "show", "options": {"limit": 3}},
        "Hello",
        scenario={"context": {"n": 1}, "expected": "Hey"},
        config=CONFIG | {"baselines": {"min_score": 0.6}},
        retrieved=["a passage"],
    )

    assert (result.passed, result.threshold) == (True, 0.6)
    assert json.loads(result.reason[:-1]) == {
        "input": "Hi",
        "messages": [{"role": "user", "content": "Hi"}],
        "context": {"n": 1},
        "expected": "Hey",
        "output": "Hello",
        "thinking": "",
        "extra": {},
        "files": [],
        "retrieved": ["a passage"],
        "latency_ms": 0,
        "options": {"limit": 3},
        "transcript": [],
        **dict.fromkeys(["tool_calls", "status_code", "cost_usd", "input_tokens", "output_tokens"]),
    }


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "checks.py, which is not a file"),
        ("def chek(trial): ...", "no `check` in checks.py.\n  Fix: Set `function` to one it has: chek."),
        ("def outer():\n    def check(trial): ...", "no `check`"),
        ("def check(output, context): ...", "must take one argument"),
        ("def check(trial)\n    ...", "(checks.py, line 2)"),
    ],
)
def test_a_missing_or_unusable_function_is_found_without_running_its_file(loader, project, code, message):
    if code:
        loader.write("checks.py", f"open('ran', 'w')\n{code}")

    assert message in loader.error({"input": "Hi", "checks": [CHECK]})
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(
    "code", ["from lib import check", "from lib import *", "check = bool", "if 1:\n  def check(t): ..."]
)
def test_the_function_may_be_defined_in_any_way(loader, code):
    loader.write("checks.py", code)

    assert loader.scenario({"input": "Hi", "checks": [CHECK]}).measures == {"python check": True}


async def test_a_case_from_another_checkout_runs_that_checkouts_function(loader):
    loader.write("checks.py", "def check(trial): return False")
    scenario = loader.scenario({"input": "Hi", "checks": [CHECK]})
    loader.write("head/checks.py", "def check(trial): return True")

    async with open_functions(load_config(loader.write("head/.agentci.yml", CONFIG))) as functions:
        [result] = await score_checks(scenario, Answer(), functions=functions, min_score=0.85)

    assert result.passed is False


def test_a_failing_check_is_red_and_a_broken_one_is_never_green(project):
    project.write("checks.py", "def short(trial): return len(trial['output']) < 3\ndef broken(trial): return 1 / 0")
    scenarios = [{"scenario_id": f, "input": "Hi", "checks": [CHECK | {"function": f}]} for f in ("short", "broken")]
    project.suite("def run(request): return 'Hello'", scenarios)

    code, run = project.eval()

    assert (code, statuses(run)) == (1, {"short": "failed", "broken": "unscored"})
    assert project.eval("--only", "broken")[0] == 3
