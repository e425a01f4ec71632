"""How trials are spread over processes, and how those end."""

import asyncio
import sys

import pytest

from tests.agents.driving import ask, configure, eventually, opened, scenario, survivors

# Starts a child, one in a session of its own, an orphan in another, and one with no environment. Then hangs.
SPAWNS = """
    import pathlib, subprocess, time
    def run(request):
        if request["messages"][0]["content"] == "fine":
            return "good"
        subprocess.Popen(["sleep", "60"])
        subprocess.Popen(["/bin/sleep", "60"], start_new_session=True, env={})
        subprocess.run("sleep 60 &", shell=True, start_new_session=True)
        pathlib.Path("hanging").touch()
        time.sleep(60)
    if __name__ == "__main__":
        import json, sys
        print(run(json.load(sys.stdin)))
"""
KINDS = {"function": {}, "command": {"agent_entry": None, "agent_command": [sys.executable, "agent.py"]}}


@pytest.mark.parametrize("keyword", ["def", "async def"])
async def test_an_instant_agent_needs_one_worker(project, patient_pool, keyword):
    answers = await ask(configure(project, f"import os\n{keyword} run(_): return os.getpid()"), *["hi"] * 500)

    assert len({answer.output for answer in answers}) == 1


@pytest.mark.parametrize("keyword", ["def", "async def"])
async def test_a_blocking_agent_reaches_concurrency_with_a_process_for_each_running_trial(project, keyword):
    source = f"""
        import glob, os, time
        {keyword} run(_):
            open(f"{{os.getpid()}}.here", "w").close()
            while len(glob.glob("*.here")) < 4:
                time.sleep(0.01)
            return os.getpid()
    """

    answers = await ask(configure(project, source, concurrency=4, timeout=20), *["hi"] * 12)

    assert {answer.outcome for answer in answers} == {"answered"}
    assert len({answer.output for answer in answers}) == 4


async def test_slow_imports_overlap_and_count_toward_neither_latency_nor_timeout(project):
    source = """
        import glob, os, time
        open(f"{os.getpid()}.here", "w").close()
        while len(glob.glob("*.here")) < 3:
            time.sleep(0.01)
        time.sleep(0.4)
        def run(_): return "good"
    """

    answers = await ask(configure(project, source, timeout=0.5), *"abc")

    assert [answer.output for answer in answers] == ["good"] * 3
    assert max(answer.latency_ms for answer in answers) < 400


async def test_an_agent_whose_import_takes_a_lock_makes_do_with_one_worker(project):
    source = """
        import fcntl, time
        fcntl.flock(lock := open("db", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
        def run(_): return time.sleep(0.1) or "good"
    """

    assert [answer.output for answer in await ask(configure(project, source), *"abcd")] == ["good"] * 4


@pytest.mark.parametrize("keyword", ["def", "async def"])
async def test_isolate_gives_every_trial_a_fresh_process(project, keyword):
    source = f"calls = []\n{keyword} run(_): return calls.append(1) or len(calls)"

    assert [a.output for a in await ask(configure(project, source, isolate=True, concurrency=2), *"abc")] == ["1"] * 3
    assert [a.output for a in await ask(configure(project, source, concurrency=1), *"abc")] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("misdeed", "words", "runs"),
    [("os._exit(1)", "code 1", 2), ("time.sleep(60)", "timed out", 2), ("await asyncio.sleep(60)", "timed out", 1)],
)
@pytest.mark.heavy
async def test_of_async_trials_that_share_a_worker_only_the_guilty_one_fails(
    project, patient_pool, misdeed, words, runs
):
    source = f"""
        import asyncio, os, time
        running = []
        async def run(request):
            running.append(name := request["messages"][0]["content"])
            with open("calls", "a") as calls:
                calls.write(name)
            if name == "X":
                await asyncio.sleep(1.2)
                {misdeed}
            while "X" in running:
                await asyncio.sleep(0.01)
            return name
    """

    async with opened(configure(project, source, timeout=2)) as agent:
        guilty = asyncio.create_task(agent.call(scenario("X")))
        assert await asyncio.to_thread(eventually, (project.root / "calls").exists)
        await asyncio.sleep(0.6)
        others = await asyncio.gather(agent.call(scenario("a")), agent.call(scenario("b")))
        assert words in (await guilty).error

    assert (project.root / "calls").read_text().count("X") == runs
    assert [answer.output for answer in others] == ["a", "b"]


@pytest.mark.parametrize("kind", KINDS)
async def test_a_timeout_kills_the_whole_tree_and_the_next_trial_runs(project, kind):
    async with opened(configure(project, SPAWNS, timeout=1, **KINDS[kind])) as agent:
        assert "timed out after 1 s" in (await agent.call(scenario("hang"))).error
        assert (project.root / "hanging").exists()
        assert survivors(project) == []
        assert (await agent.call(scenario("fine"))).output == "good"


@pytest.mark.parametrize("kind", KINDS)
async def test_cancelling_a_call_kills_the_whole_tree(project, kind):
    async with opened(configure(project, SPAWNS, **KINDS[kind])) as agent:
        call = asyncio.create_task(agent.call(scenario("hang")))
        assert await asyncio.to_thread(eventually, (project.root / "hanging").exists)
        call.cancel()
        await asyncio.wait([call])
        assert survivors(project) == []


async def test_a_worker_runs_its_exit_handlers_and_its_daemon_ends_with_the_run(project):
    source = """
        import atexit, pathlib, subprocess
        atexit.register(pathlib.Path("flushed").touch)
        def run(_): return subprocess.call("sleep 60 &", shell=True, start_new_session=True)
    """

    await ask(configure(project, source))

    assert (project.root / "flushed").exists()
    assert survivors(project) == []
