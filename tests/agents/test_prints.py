"""What an agent prints is kept with its trial, and shown to someone who works on it."""

import json
import sys

import pytest

AGENT = """
import asyncio, logging, os
logging.basicConfig(level=logging.INFO, format="%(message)s")

async def run(question):
    print("asked", question)
    await asyncio.sleep(0.05)
    logging.info("answering %s", question)
    return {"response": question, "tool_calls": [{"name": "look_up", "arguments": {"id": 7}, "result": "found"}]}
"""
SCENARIOS = [
    {"scenario_id": text, "input": text, "checks": [{"type": "contains", "value": "good"}]} for text in ("good", "bad")
]


def logs(run):
    return {each["scenario_id"]: each["trials"][0].get("log") for each in run["scenarios"]}


def test_trials_that_share_a_process_keep_their_own_lines(project):
    project.suite(AGENT, SCENARIOS)
    assert logs(project.eval()[1]) == {text: f"asked {text}\nanswering {text}" for text in ("good", "bad")}


def test_a_failure_shows_them_and_a_pass_only_with_verbose(project):
    project.suite(AGENT, SCENARIOS)
    plain, verbose = (project.run("eval", *flags).stdout for flags in ((), ["--verbose"]))
    assert ("answering bad" in plain, "answering good" in plain, "answering good" in verbose) == (True, False, True)
    assert ('→ "found"' in plain, '→ "found"' in verbose) == (False, True)


def test_one_scenario_is_shown_in_full_though_it_passes(project):
    project.suite(AGENT, SCENARIOS)
    shown = " ".join(project.run("eval", "--only", "good").stdout.split())
    assert 'Tool look_up({"id": 7}) Answer good Check contains "good" passed.' in shown


@pytest.mark.parametrize("is_command", [False, True])
def test_they_are_masked_bounded_and_inert(project, is_command):
    prints = "print('x' * 300_000, os.environ['SHOP_API_KEY'], '\\n::error::\\x1b[2J', file=sys.stderr)"
    source = (
        f"import os, sys\n{prints}\nprint('no')"
        if is_command
        else f"import os, sys\ndef run(text):\n  {prints}\n  return 'no'"
    )
    command = {"agent_entry": None, "agent_command": [sys.executable, "agent.py"]} if is_command else {}
    project.suite(source, SCENARIOS[1:], **command)
    result = project.run("eval", "-o", "run.json", env={"SHOP_API_KEY": "sk-shop-0123456789abcdef"})
    stored = (project.root / "run.json").read_text()
    assert 1000 < len(logs(json.loads(stored))["bad"]) < 2000
    assert not any(text in result.stdout for text in ("0123456789abcdef", "::error::", "\x1b"))
    assert "0123456789abcdef" not in stored


def test_those_before_a_timeout_are_kept(project):
    project.suite("import time\ndef run(text):\n  print('step one')\n  time.sleep(60)", SCENARIOS[:1], timeout=0.3)
    assert logs(project.eval()[1]) == {"good": "step one"}
