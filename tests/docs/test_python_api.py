"""The Python API: the manual's examples, and what it must not do to the program that calls it."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import agentci_core
from agentci_core import EvaluationError, InputError, Run, Verdict, evaluate, evaluate_async
from tests.docs.examples import covers
from tests.engine.shards.machines import conclusions

heavy = pytest.mark.heavy
AGENT = """
    import os, pathlib, time

    def run(text):
        if text == "wait":
            pathlib.Path("pid.part").write_text(str(os.getpid()))
            os.rename("pid.part", "pid")
            time.sleep(600)
        return os.environ.get("SHOP_API_KEY") or ("Hello!" if text == "Hi" else "All sales are final.")
"""
SCENARIOS = [
    {"scenario_id": "greeting", "input": "Hi", "tags": ["quick"], "checks": [{"type": "contains", "value": "Hello"}]},
    {"scenario_id": "refund", "input": "It broke.", "checks": [{"type": "contains", "value": "refund"}]},
]
# As a notebook runs a cell: inside a running event loop, with `await` allowed at the top level.
NOTEBOOK = """
import ast, asyncio, sys

async def cell():
    if waiting := eval(compile(sys.argv[1], "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {}):
        await waiting

asyncio.run(cell())
"""


@pytest.fixture
def shop(project, monkeypatch):
    project.suite(AGENT, SCENARIOS)
    monkeypatch.chdir(project.root)
    return project


@pytest.fixture
def waiting(shop):
    """A suite whose agent never answers. Gives a function that waits for the agent, and returns its process's id."""
    shop.write("scenarios.json", [SCENARIOS[0] | {"input": "wait"}])

    def started():
        deadline = time.monotonic() + 60
        while not (shop.root / "pid").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return int((shop.root / "pid").read_text())

    return started


def python(*arguments):
    return subprocess.run([sys.executable, "-c", *arguments], capture_output=True, text=True, timeout=120)


@heavy
@covers("python.md", script="import agentci_core", shown="fail 0.5")
def test_a_script_gets_the_run_and_prints_only_what_it_wants(shop, script, shown):
    for done in (python(script.text), python(NOTEBOOK, script.text)):
        shown.assert_in(done.stdout)
        assert done.returncode == 1
    assert python(script.text).stderr == ""
    assert "from a script" in shop.run("history").stdout


@heavy
@covers("python.md", cell="from agentci_core import evaluate_async", shown="100% of")
def test_a_notebook_awaits_the_run(shop, cell, shown):
    shown.assert_in(python(NOTEBOOK, cell.text).stdout)


@heavy
@covers("python.md", script="from agentci_core import InputError", shown="Unknown key")
def test_a_wrong_setting_is_an_input_error(shop, script, shown):
    shown.assert_in(python(script.text).stdout)


@heavy
def test_the_run_is_the_one_that_the_command_gives(shop):
    shop.write("agent.py", AGENT.replace("All sales are final.", "A refund."))
    shop.commit()
    shop.run("baseline", "record")
    shop.write("agent.py", AGENT)

    run = evaluate(against="HEAD", label="same", settings={"num_runs": 2})
    code, printed = shop.eval("--against", "HEAD", "--label", "same", "--set", "num_runs=2")

    assert (run.verdict, code) == (Verdict.FAIL, 1) and run.usage.base_runs
    assert conclusions(json.loads(run.to_json())) == conclusions(printed)


def test_it_runs_off_the_main_thread_and_leaves_the_process_as_it_was(shop, capfd, monkeypatch, tmp_path):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
        return handlers, dict(os.environ), Path.cwd(), psutil.Process().children()

    monkeypatch.chdir(tmp_path)
    before = state()

    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(evaluate, shop.root / ".agentci.yml", tags="quick").result()

    assert isinstance(run, Run) and [each.scenario_id for each in run.scenarios] == ["greeting"]
    assert (run.verdict, state(), capfd.readouterr()) == (Verdict.PASS, before, ("", ""))


@heavy
def test_it_needs_no_config_shows_progress_if_asked_and_masks_a_key_that_was_set_between_runs(shop, capfd, monkeypatch):
    (shop.root / ".agentci.yml").unlink()
    options = {"agent": Path("agent.py"), "scenarios": Path("scenarios.json"), "only": ["greeting"]}
    assert evaluate(**options, progress=True, settings={"agent_python": Path(sys.executable)}).verdict is Verdict.PASS
    assert "Running scenarios" in capfd.readouterr().err

    monkeypatch.setenv("SHOP_API_KEY", "q7Zp2mXv9LrT4kWb8NcY")

    assert evaluate(**options).scenarios[0].trials[0].output == "[redacted]"


@heavy
def test_the_judges_cache_can_be_bypassed(shop, fake_model):
    shop.suite(AGENT, [SCENARIOS[0] | {"rubric": "It is polite."}], judges={"models": ["openai/judge"]})

    calls = [evaluate(cache=cache).usage.judge_calls for cache in (True, True, False)]

    assert calls == [1, 0, 1]


@heavy
def test_cancelling_stops_the_agent_first(waiting):
    async def cancel():
        task = asyncio.create_task(evaluate_async())
        pid = await asyncio.to_thread(waiting)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not psutil.pid_exists(pid)

    asyncio.run(cancel())


@heavy
def test_an_interrupt_stops_the_agent_first_and_the_next_run_works(shop, waiting):
    def interrupt():
        waiting()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=interrupt).start()
        with pytest.raises(KeyboardInterrupt):
            evaluate()
    finally:
        signal.signal(signal.SIGINT, previous)

    assert not psutil.pid_exists(waiting())
    shop.write("scenarios.json", SCENARIOS[:1])
    assert evaluate().verdict is Verdict.PASS


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"config": "missing.yml"}, InputError, "missing.yml"),
        ({"only": "greting"}, InputError, "greeting"),
        ({"settings": {"agent_entry": print}}, InputError, "a config cannot hold"),
        ({"tag": "quick"}, TypeError, "tags"),
        ({"agent": print}, InputError, "Put it in a file"),
        ({"label": 5}, InputError, "`label` cannot take a value of the type int"),
        ({"only": ["greeting", 1]}, InputError, "`only` cannot take a value of the type int"),
        ({"settings": ["num_runs=1"]}, InputError, "Give a dict"),
    ],
)
def test_a_wrong_argument_says_what_is_wrong(shop, options, kind, words):
    with pytest.raises(kind, match=words):
        evaluate(**options)
    with pytest.raises(kind, match=words):
        asyncio.run(evaluate_async(**options))


def test_none_stands_for_an_argument_that_is_left_out(shop):
    run = evaluate(scenarios=None, only=None, tags=None, settings=None)

    assert [scenario.scenario_id for scenario in run.scenarios] == ["greeting", "refund"]


def test_a_run_that_cannot_be_stored_is_an_evaluation_error(shop):
    shop.write(".agentci/runs", "a file in the folder's place")

    with pytest.raises(EvaluationError, match="cannot be written"):
        evaluate()


def test_importing_the_package_imports_nothing_else_and_every_public_name_exists():
    script = "import sys; before = {*sys.modules}; import agentci_core; print(*{*sys.modules} - before)"

    assert python(script).stdout == "agentci_core\n"
    assert [getattr(agentci_core, name).__name__ for name in agentci_core.__all__] == agentci_core.__all__
    assert set(agentci_core.__all__) <= set(dir(agentci_core))


@heavy
def test_it_runs_a_projects_own_tests(shop):
    shop.write(".agentci.yml", {"test_command": ["pytest", "evals"], "agent_python": sys.executable})
    shop.write("evals/test_a.py", "def test_a(): pass")

    run = asyncio.run(evaluate_async())

    assert (run.verdict, [each.scenario_id for each in run.scenarios]) == (Verdict.PASS, ["evals/test_a.py::test_a"])
