"""A Python agent's trial never runs in a process that has already run its scenario."""

import asyncio
import json
from collections import defaultdict

import pytest

from agentci_core.support.errors import InputError
from tests.agents.driving import ask, configure, opened, scenario, survivors
from tests.helpers.fake_model import Reply
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy

# Notes each start, with how many of the agent's processes are alive then.
COUNTED = """
import asyncio, functools, os, time, psutil
alive = [child for child in psutil.Process().parent().children() if "start.py" in str(child.as_dict(["cmdline"]))]
with open("starts", "a") as log:
    print(len(alive), file=log)
"""
CACHES = {
    "functools.cache": "@functools.cache\ndef run(question: str): return 'good ' + os.urandom(8).hex()",
    "a dict in an async agent": """
answers = {}
async def run(question: str):
    if question not in answers:
        answers[question] = 'good ' + os.urandom(8).hex()
        await asyncio.sleep(0.02)
    return answers[question]
""",
}


def starts(project):
    return [int(line) for line in (project.root / "starts").read_text().split()]


def scenarios(count, **fields):
    checks = [{"type": "contains", "value": "good"}]
    return [{"scenario_id": f"s{n}", "input": f"q{n}", "checks": checks} | fields for n in range(count)]


def outputs_by_scenario(project):
    """Reads the newest run's log."""
    report = json.loads(project.run("report", "--format", "json").stdout)
    return [[trial["output"] for trial in each["trials"]] for each in report["scenarios"]]


async def run_round(agent, names, concurrency):
    """Runs a trial for each name as the engine does, and returns the outputs by name."""
    outputs, waiting = defaultdict(list), iter(names)

    async def work():
        for name in waiting:
            outputs[name].append((await agent.call(scenario(name, scenario_id=name))).output)

    await agent.begin_round(names)
    await asyncio.gather(*(work() for _ in range(concurrency)))
    return outputs


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("command", ["eval", "baseline record"])
def test_no_planned_trial_is_answered_from_a_cache(project, cache, command):
    project.suite(COUNTED + CACHES[cache], scenarios(3), num_runs=6, concurrency=4)
    project.commit()

    assert project.run(*command.split()).returncode == 0

    for outputs in outputs_by_scenario(project):
        assert len(set(outputs)) == len(outputs) >= 6
    assert max(starts(project)) <= 4


def test_a_cached_miss_is_not_confirmed_by_its_own_cache(project):
    source = """
        import functools, os
        @functools.cache
        def run(question: str):
            if question == "q1" and os.path.exists("miss once"):
                os.remove("miss once")
                return "bad"
            return "good"
    """
    project.suite(source, scenarios(3))
    project.commit()
    assert project.run("baseline", "record").returncode == 0
    project.write("miss once", "")

    code, run = project.eval()

    first, *repeats = outputs_by_scenario(project)[1]
    assert (code, statuses(run)["s1"], first, set(repeats)) == (0, "passed", "bad", {"good"})


@pytest.mark.parametrize("keyword", ["def", "async def"])
@pytest.mark.parametrize("concurrency", [1, 3, 8])
async def test_five_trials_of_many_scenarios_take_five_workers(project, patient_pool, keyword, concurrency):
    suite = configure(project, f"{COUNTED}{keyword} run(_): return os.getpid()", concurrency=concurrency)

    async with opened(suite) as agent:
        outputs = await run_round(agent, [f"s{n}" for n in range(300)] * 5, concurrency)

    assert {len(set(processes)) for processes in outputs.values()} == {5}
    assert len(starts(project)) == 5
    assert max(starts(project)) <= concurrency


async def test_a_worker_is_kept_for_new_scenarios_and_retired_once_it_is_of_no_use(project, patient_pool):
    source = "import atexit, os\natexit.register(open, f'{os.getpid()}.ended', 'w')\ndef run(_): return os.getpid()"

    async with opened(configure(project, source, concurrency=1)) as agent:
        first, second, third = [await run_round(agent, list(names), 1) for names in ("a", "b", "ab")]
        assert [file.stem for file in project.root.glob("*.ended")] == first["a"]

    assert first["a"] == second["b"] != third["a"] == third["b"]
    assert not survivors(project)


async def test_the_workers_for_later_repeats_start_while_the_first_trials_run(project):
    source = f"""{COUNTED}
async def run(_):
    while len(open("starts").readlines()) < 3:
        await asyncio.sleep(0.01)
    return "good"
"""

    async with opened(configure(project, source, timeout=20)) as agent:
        outputs = await run_round(agent, list("ab") * 3, 2)

    assert outputs == {"a": ["good"] * 3, "b": ["good"] * 3}


async def test_no_spare_worker_starts_beside_a_trial_that_runs_by_itself(project, patient_pool):
    source = f"{COUNTED}def run(_): return time.sleep(0.2) or len(open('starts').readlines())"

    async with opened(configure(project, source)) as agent:
        assert await run_round(agent, ["a"] * 3, 1) == {"a": ["1", "2", "3"]}


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_a_conversation_stays_in_one_process_and_its_repeat_gets_another(project, keyword):
    source = f"""
        import os
        turns = []
        {keyword} run(request):
            turns.append(os.getpid())
            return f"good: turn {{len(turns)}} in {{os.getpid()}}"
    """
    talk = {"scenario_id": "talk", "turns": [{"input": "a"}, {"input": "b"}], "checks": scenarios(1)[0]["checks"]}
    project.suite(source, [talk], num_runs=3)

    assert project.run("eval").returncode == 0

    [outputs] = outputs_by_scenario(project)
    assert len(set(outputs)) == 3
    assert all(output.startswith("good: turn 2 in") for output in outputs)


async def test_a_retry_does_not_meet_what_the_failed_try_remembered(project, fake_model):
    source = """
        import openai
        client, asked = openai.OpenAI(max_retries=0), set()
        def run(question: str):
            if question in asked:
                return "Sorry, that failed a moment ago."
            asked.add(question)
            messages = [{"role": "user", "content": question}]
            return client.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message.content
    """
    fake_model.replies(Reply(status=503), Reply(text="good"))

    [answer] = await ask(configure(project, source))

    assert answer.output == "good"


async def test_an_import_that_takes_a_lock_gets_one_new_worker_after_another(project):
    source = """
        import fcntl, os
        fcntl.flock(lock := open("db", "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
        def run(_): return os.getpid()
    """

    async with opened(configure(project, source)) as agent:
        outputs = await run_round(agent, list("abc") * 3, 8)

    assert [len(set(processes)) for processes in outputs.values()] == [3, 3, 3]


async def test_an_import_that_works_only_once_ends_the_run_and_says_why_it_was_repeated(project):
    async with opened(configure(project, "import os\nos.mkdir('data')\ndef run(_): return 'good'")) as agent:
        await run_round(agent, ["a"], 1)
        with pytest.raises(InputError, match=r"(?s)FileExistsError.*each repeat needs a new process"):
            await run_round(agent, ["a"], 1)


@pytest.mark.parametrize("isolate", [False, True])
async def test_a_new_worker_shares_nothing_that_a_slow_import_made(project, isolate):
    source = """
        import time
        made = (lambda stamp: lambda: stamp)(time.time_ns())
        time.sleep(0.15)
        def run(_): return {"response": [made(), hash("seed")]}
    """

    async with opened(configure(project, source, isolate=isolate, concurrency=1)) as agent:
        outputs = await run_round(agent, list("abc" if isolate else "aaa"), 1)

    stamps, hashes = zip(*(json.loads(output) for each in outputs.values() for output in each), strict=True)
    assert len(set(stamps)) == len(set(hashes)) == 3
