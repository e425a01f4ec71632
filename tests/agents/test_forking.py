"""A slow import is paid once, and no worker can tell."""

import asyncio
import os
import sys
import textwrap

import psutil
import pytest

from agentci_core.agents import forking
from agentci_core.errors import InputError
from tests.agents.driving import ask, configure, eventually, opened, scenario, survivors
from tests.agents.test_workers import SPAWNS
from tests.support.parts import agents_python, require

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not forking.CAN_FORK, reason="workers are forked only on Linux")]
SLOW = 'import time\nwith open("imports", "a") as log: log.write("x")\ntime.sleep(0.11)\n'
# What the import makes, and a value that is true only in a process that made its own, or differs only between such.
OWN = {
    "a socket": ("import socket; a, b = socket.socketpair()", "os.fstat(a.fileno()).st_ino"),
    "an event loop": (
        "import asyncio; loop = asyncio.new_event_loop()",
        "os.fstat(loop._ssock.fileno()).st_ino",
    ),
    "a pipe": ("r, w = os.pipe()", "os.fstat(r).st_ino"),
    "a temporary folder": ("import tempfile; folder = tempfile.mkdtemp(dir='.')", "folder"),
    "a generator": ("import random; mine = random.Random()", "mine.random()"),
    "a generator seeded by the clock": ("import random; mine = random.Random(time.time_ns())", "mine.random()"),
    "a draw": ("import random; drawn = random.random()", "drawn"),
    "a uuid": ("import uuid; session = uuid.uuid4().hex", "session"),
    "a secret": ("import secrets; session = secrets.token_hex()", "session"),
    "its process id": ("pid = os.getpid()", "pid"),
    "an id from the clock": ("session = f'run-{time.time()}'", "session"),
    "such an id in an object": (
        "class Bot:\n def __init__(self): self.config = {'ids': {'thread': f'run-{time.time()}'}}\nbot = Bot()",
        "bot.config",
    ),
    "such an id in a class": ("class Settings: session = time.time_ns()", "Settings.session"),
    "a datetime": ("import datetime; started = datetime.datetime.now()", "started"),
    "a uuid from the clock": ("import uuid; session = uuid.uuid1().hex", "session"),
}
SAME = {
    "a thread": (
        "import threading; t = threading.Thread(target=time.sleep, args=[9], daemon=True); t.start()",
        "t.is_alive()",
    ),
    "a thread to start later": (
        "import threading; t = threading.Thread(target=time.sleep, args=[9], daemon=True)",
        "t.start() or t.is_alive()",
    ),
    "an executor": (
        "from concurrent.futures import ThreadPoolExecutor as E; e = E(1); e.submit(int).result()",
        "e.submit(bool, 1).result(5)",
    ),
    "a seed": ("import random; random.seed(42)", "random.random() == random.Random(42).random()"),
    "an open file": ("file = open('agent.py', 'rb', 0)", "file.read(6) == b'import'"),
    "a file that is reset": (
        "open('state', 'w').close()",
        "open('state', 'a').write('x') and open('state').read() == 'x'",
    ),
    "a file that is removed if it is there": (
        "if os.path.exists('state'): os.remove('state')",
        "open('state', 'x').writable()",
    ),
    "files that are removed": (
        "import glob; [os.remove(name) for name in glob.glob('*.note')]",
        "open('a.note', 'x').writable()",
    ),
    "a folder that is removed": ("import shutil; shutil.rmtree('cache', ignore_errors=True)", "not os.mkdir('cache')"),
    "a library's handle on the process": ("import psutil; me = psutil.Process()", "me.pid == os.getpid()"),
    "a process to start later": (
        "import multiprocessing; child = multiprocessing.Process(target=int)",
        "child.start() or child.join() or child.exitcode == 0",
    ),
    "a database that is reset": (
        "import sqlite3; db = sqlite3.connect('db', isolation_level=None); "
        "db.executescript('drop table if exists t; create table t(x)')",
        "db.execute('insert into t values (1)').lastrowid == 1",
    ),
    "shared memory": ("import mmap; m = mmap.mmap(-1, 1)", "m[0] == 0 and not m.write_byte(1)"),
    "a child": ("import subprocess; child = subprocess.Popen(['sh', '-c', 'exit 7'])", "child.wait() == 7"),
    "a timer": ("import signal; signal.alarm(99)", "signal.alarm(0) > 0"),
}
LOOKS_FOR_FILES = ("a file that is removed if it is there", "files that are removed")


def imports(project):
    return len((project.root / "imports").read_text())


async def outputs(project, source, trials=3, **config):
    suite = configure(project, source, **{"isolate": True, "concurrency": 1} | config)
    answers = await ask(suite, *["hi"] * trials)
    assert [answer.error for answer in answers] == [None] * trials
    return [answer.output for answer in answers]


def around(making, value):
    """It is slow on both sides of `making`, so that a copy may be made before it, and must not be after it."""
    return f"{SLOW}import os\n{making}\ntime.sleep(0.11)\ndef run(_): return str({value})"


@pytest.mark.parametrize("keyword", ["def", "async def"])
async def test_isolated_trials_share_one_import_and_nothing_else(project, keyword):
    source = f"""{SLOW}import os, random
calls = []
{keyword} run(_): return f"{{calls.append(1) or len(calls)}} {{os.getpid()}} {{random.random()}}"
"""

    counts, pids, draws = zip(*map(str.split, await outputs(project, source, 6, concurrency=3)), strict=True)

    assert (set(counts), len(set(pids)), len(set(draws)), imports(project)) == ({"1"}, 6, 6, 1)
    assert survivors(project) == []


async def test_workers_that_run_at_once_share_one_import_of_the_projects_own_modules(project):
    project.write(
        "slow.py", f'"""Slow."""\nfrom __future__ import annotations\n{SLOW}import sqlite3\nsqlite3.connect("")'
    )
    source = """
        import glob, os, time, slow
        def run(_):
            open(f"{os.getpid()}.here", "w").close()
            while len(glob.glob("*.here")) < 4:
                time.sleep(0.01)
            return slow.__doc__
    """

    assert await outputs(project, source, 4, isolate=False, concurrency=4) == ["Slow."] * 4
    assert imports(project) == 1


@pytest.mark.parametrize("made", OWN)
async def test_each_worker_makes_its_own(project, made):
    assert len(set(await outputs(project, around(*OWN[made])))) == 3
    assert imports(project) == 1


@pytest.mark.parametrize("made", SAME)
async def test_a_worker_finds_what_its_import_set_up(project, made):
    assert await outputs(project, around(*SAME[made])) == ["True"] * 3
    assert imports(project) == (3 if made in LOOKS_FOR_FILES else 1)


async def test_an_id_from_the_clock_in_another_module_is_each_workers_own(project):
    project.write("settings.py", "import time\nSESSION = f'run-{time.time()}'")

    assert len(set(await outputs(project, around("import settings", "settings.SESSION")))) == 3


async def test_logging_and_an_agent_that_writes_files_do_not_cost_the_copy(project):
    source = f"""import importlib.metadata, logging, os, shutil
logging.warning(importlib.metadata.version("psutil"))
os.path.isdir(".")
{SLOW}def run(_): return str(open(f"{{os.getpid()}}.log", "w").writable() and shutil.rmtree.avoids_symlink_attacks)"""

    assert await outputs(project, source) == ["True"] * 3
    assert imports(project) == 1


async def test_the_first_workers_crash_spares_a_program_that_a_fork_started_with_the_imports_environment(project):
    source = f"""import os, subprocess
ENVIRON = dict(os.environ)
{SLOW}def run(question):
    if question == "crash":
        while not os.path.exists("started"):
            time.sleep(0.01)
        os._exit(1)
    return subprocess.call("touch started; until test -e crashed; do sleep 0.01; done", shell=True, env=ENVIRON)
"""
    async with opened(configure(project, source, concurrency=2)) as agent:
        first, fork = (asyncio.create_task(agent.call(scenario(text))) for text in ("crash", "wait"))
        assert (await first).outcome == "crashed"
        project.write("crashed", "")

        assert (await fork).output == "0"


async def test_a_file_that_the_import_read_is_read_again_once_it_has_changed(project):
    project.write("memory", "")
    source = f"known = open('memory').read()\n{SLOW}def run(_): return str(open('memory', 'a').write('x') + len(known))"

    assert await outputs(project, source) == ["1", "2", "3"]


async def test_a_library_that_is_compiled_on_its_first_import_is_shared_too(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(project.write("site-packages/heavy.py", SLOW).parent))

    assert await outputs(project, "import heavy\ndef run(_): return 'good'") == ["good"] * 3
    assert (imports(project), len(list(project.root.rglob("heavy*.pyc")))) == (1, 1)


async def test_where_forks_are_not_safe_each_worker_imports(project, monkeypatch):
    monkeypatch.setattr(forking, "CAN_FORK", False)

    assert await outputs(project, f"{SLOW}def run(_): return 'good'") == ["good"] * 3
    assert imports(project) == 3


async def test_a_fork_fails_like_any_worker_and_takes_only_its_own_processes_with_it(project):
    daemon = "if not os.fork(): os.setsid(); os.fork() or time.sleep(60); os._exit(0)"
    source = SLOW + textwrap.dedent(SPAWNS).replace("def run", "def spawn")
    source += textwrap.dedent(f"""
        import os, sys
        def run(request):
            text = request["messages"][0]["content"]
            if text == "exit":
                print("last words", file=sys.stderr, flush=True)
                os._exit(7)
            if text == "hang":
                {daemon}
            return spawn(request)
    """)

    async with opened(configure(project, source, timeout=1, concurrency=1)) as agent:
        for _ in range(2):  # the first worker, and then a fork
            assert "timed out" in (await agent.call(scenario("hang"))).error
            assert await asyncio.to_thread(eventually, lambda: len(survivors(project)) == 1)  # the template
        assert (await agent.call(scenario("exit"))).error == "The agent exited with code 7.\nlast words"
        assert (await agent.call(scenario("fine"))).output == "good"

    assert (imports(project), survivors(project)) == (1, [])


async def test_without_its_template_a_pool_starts_workers_afresh(project):
    source = f"{SLOW}import os\ndef run(_): return os.getpid()"
    async with opened(configure(project, source, isolate=True, concurrency=1)) as agent:
        await agent.call(scenario())
        for process in psutil.process_iter(["cwd"]):
            if process.info["cwd"] == str(project.root):
                process.kill()

        assert (await agent.call(scenario())).outcome == "answered"
    assert imports(project) == 2


async def test_an_import_that_fails_after_its_slow_part_names_the_line(project):
    with pytest.raises(InputError, match=r"agent\.py:4.*ZeroDivisionError"):
        await ask(configure(project, f"{SLOW}1 / 0"), *"abc")
    assert survivors(project) == []


async def test_mocks_apply_in_a_fork(project):
    source = f"def lookup(): return 'real'\n{SLOW}def run(_): return lookup()"
    mocked = scenario(tool_mocks=[{"name": "lookup", "result": "mocked"}])

    answers = await ask(configure(project, source, isolate=True, tools=["agent.py:lookup"]), mocked, mocked, "hi")

    assert [(each.output, len(each.tool_calls)) for each in answers] == [("mocked", 1), ("mocked", 1), ("real", 1)]
    assert imports(project) == 1


async def test_python_3_9_forks_too(project):
    python = require(os.environ.get("AGENTCI_TEST_PYTHON39"), "Python 3.9")

    assert len(set(await outputs(project, around(*OWN["a uuid"]), agent_python=python))) == 3
    assert imports(project) == 1


@pytest.mark.parametrize(
    ("making", "value", "distinct"),
    [
        ("import numpy.random as r", "r.rand()", 3),
        ("import numpy.random as r; r.seed(1)", "r.rand()", 1),
        ("import numpy.random as r; own = r.RandomState()", "own.rand()", 3),
        ("import numpy.random as r; own = r.default_rng(time.time_ns())", "own.random()", 3),
        ("from langchain_core.utils.uuid import uuid7; thread = uuid7()", "thread", 3),
        ("from langchain_core.utils.uuid import uuid7; config = {'thread_id': str(uuid7())}", "config", 3),
        ("import uuid_utils; uuid_utils.uuid4()", "uuid_utils.uuid4()", 3),
        ("import numpy; m = numpy.ones((400, 400)); m @ m", "(m @ m)[0, 0]", 1),
        (
            "import grpc, concurrent.futures as f; server = grpc.server(f.ThreadPoolExecutor()); "
            "port = server.add_insecure_port('127.0.0.1:0'); server.start(); "
            "channel = grpc.insecure_channel(f'127.0.0.1:{port}')",
            "grpc.channel_ready_future(channel).result(20) or port",
            3,
        ),
    ],
)
async def test_native_libraries_work_in_every_worker(project, monkeypatch, making, value, distinct):
    python = agents_python(monkeypatch) if "numpy" not in making else sys.executable

    assert len(set(await outputs(project, around(making, value), agent_python=python))) == distinct
    assert imports(project) == 1


async def test_the_real_frameworks_are_imported_once_and_captured_in_every_fork(project, monkeypatch, fake_model):
    source = f"""import agents, anthropic, chromadb, openai, pydantic_ai
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
{SLOW}
store = chromadb.EphemeralClient().create_collection("notes", embedding_function=None)
graph = create_agent(ChatOpenAI(model="gpt-4o-mini"), [])
def run(question: str):
    store.add(ids=[str(time.time())], embeddings=[[1.0]])
    return f"{{store.count()}} {{graph.invoke({{'messages': [question]}})['messages'][-1].type}}"
"""
    suite = configure(project, source, isolate=True, concurrency=2, agent_python=agents_python(monkeypatch))

    answers = await ask(suite, *"abcd")

    assert [(each.error, each.output, each.input_tokens > 0) for each in answers] == [(None, "1 ai", True)] * 4
    assert imports(project) == 1
