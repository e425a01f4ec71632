"""What the base's own processes opened, ran and called decides whether its failures may excuse the head's."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from tests.agents.driving import OK, SERVICE, configure
from tests.engine.base_commit.two_commits import READS, base_says, propose
from tests.helpers.parts import agents_python, require
from tests.helpers.project import statuses

pytestmark = pytest.mark.heavy

TRUST_BASE, TRUST_STEPS = {"baselines.trust_base": True}, {"baselines.trust_earlier_steps": True}
WORD = "open('word.txt').read()"
CACHES = f"""
import os
def run(request):
    file = os.path.expanduser("~/cache-" + request["messages"][0]["content"])
    if not os.path.exists(file):
        open(file, "w").write({WORD} if file.endswith(("hi", "q0")) else "old")
    return open(file).read()
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def node():
    return require(shutil.which("node"), "Node.js")


def reading(project, kind, path):
    """Configures an agent of that kind, which answers with the file's text."""
    read = f"open({str(path)!r}).read()"
    project.write("reader.py", f"print({read})")
    if kind == "function":
        configure(project, f"def run(_): return {read}")
    elif kind == "command":
        project.write("run.sh", "python reader.py")
        configure(project, agent_command="sh run.sh")
    elif kind == "service":
        service = {"url": "http://127.0.0.1:{{port}}", "start": ["python", "agent.py", "{{port}}"]}
        configure(project, SERVICE.replace("ANSWER", read), agent_http=service)
    elif kind == "child with few variables":
        child = "subprocess.check_output([sys.executable, 'reader.py'], env={}, text=True).strip()"
        configure(project, f"import subprocess, sys\ndef run(_): return {child}")
    elif kind == "shell tool":
        configure(project, f"import os\ndef run(_): return os.popen('cat {path} 2>/dev/null | tr -d x').read()")
    else:
        require(shutil.which("node"), "Node.js")
        source = f"import {{ readFile }} from 'node:fs/promises';\nconsole.log(await readFile('{path}', 'utf8'));"
        project.write("agent.mjs", source)
        configure(project, agent_command="node agent.mjs")


@pytest.mark.parametrize("kind", ["function", "command", "service", "child with few variables", "shell tool", "node"])
async def test_a_file_of_the_heads_raises_doubt_whichever_process_reads_it(project, kind):
    reading(project, kind, "word.txt")
    propose(project)
    assert await base_says(project) == "old"

    reading(project, kind, project.root / "word.txt")
    propose(project)
    assert (await base_says(project, TRUST_BASE | TRUST_STEPS)).startswith("doubt: The base opened the head's word.txt")


async def test_a_module_of_the_heads_is_seen_although_only_its_bytecode_is_opened(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    library = str(project.root / "lib")
    configure(project, f"import sys\nsys.path.insert(0, {library!r})\nimport words\ndef run(_): return words.WORD")
    project.write(".gitignore", "__pycache__")
    propose(project, "lib/words.py", "WORD = '{}'")

    assert (await base_says(project)).startswith("doubt: The base opened the head's lib/words.py")


@pytest.mark.parametrize("source", ["import word from 'words'", "const word = require('words')"])
async def test_a_workspace_package_linked_from_node_modules_is_the_heads(project, node, source):
    script = project.write("agent.mjs" if "import" in source else "agent.cjs", f"{source};\nconsole.log(word);")
    configure(project, agent_command=["node", script.name])
    project.write(".gitignore", "node_modules")
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/words").symlink_to("../packages/words")
    propose(project, "packages/words/index.js", "module.exports = '{}';")

    assert (await base_says(project)).startswith("doubt: The base opened the head's packages/words/index.js")


async def test_npm_may_start_the_agent(project, node, home):
    project.write("package.json", {"scripts": {"start": "echo starting >&2 && node agent.js"}})
    project.write(".npmrc", "update-notifier=false\noffline=true")
    configure(project, agent_command="npm start --silent")
    propose(project, "agent.js", "console.log('{}')")

    assert await base_says(project) == "old"


async def test_another_program_that_reads_the_checkout_and_serves_from_it_changes_nothing(project):
    configure(project, READS.format("word.txt"))
    project.write("editor.py", "import socket, time\ns = socket.create_server(('127.0.0.1', 0))\n")
    propose(project)
    loop = "import editor\nwhile open('word.txt').read(): editor.time.sleep(0.005)"
    with subprocess.Popen([sys.executable, "-Bc", loop], cwd=project.root) as editor:
        try:
            assert await base_says(project) == "old"
        finally:
            editor.kill()


@pytest.mark.parametrize(("file", "says"), [("../data/p.txt", "there"), ("p.txt", "doubt: The base needs p.txt")])
async def test_the_base_never_quietly_lacks_a_file_that_the_head_has(project, file, says):
    configure(project, f"import os\ndef run(_): return open({file!r}).read() if os.path.exists({file!r}) else 'sorry'")
    project.write("../data/p.txt", "there")
    propose(project)
    project.write("p.txt", "there")

    assert (await base_says(project)).startswith(says)


async def test_an_ignored_file_is_needed_unless_the_agent_builds_it(project):
    builds = f"import os\ndef run(_):\n    if WHEN: open('index', 'w').write({WORD})\n    return open('index').read()"
    project.write(".gitignore", "index")
    configure(project, builds.replace("WHEN", "not os.path.exists('index')"))
    propose(project)
    assert await base_says(project) == "old"  # the head built its own during the run
    assert (await base_says(project)).startswith("doubt: The base needs index")  # now it was there beforehand

    configure(project, builds.replace("WHEN", "True"))
    propose(project)
    assert await base_says(project) == "old"


async def test_a_cache_that_the_head_filled_raises_doubt_whatever_is_trusted(project, home):
    configure(project, CACHES)
    propose(project)

    says = await base_says(project, TRUST_BASE | TRUST_STEPS)

    assert says.startswith(f"doubt: The base read {home}/cache-hi, which changed during this run")


@pytest.mark.parametrize(
    "body",
    [
        f"db = sqlite3.connect(file); db.execute('create table if not exists t(a)'); return {WORD}",
        f"open(file, 'w').write({WORD}); return open(file).read()",
    ],
    ids=["a database", "a file that both sides rebuild"],
)
async def test_state_that_both_sides_write_raises_doubt(project, home, body):
    configure(project, f"import sqlite3\nfile = '{home}/state'\ndef run(_): {body}")
    propose(project)

    assert (await base_says(project)).startswith(f"doubt: The base read {home}/state, which changed during this run")


async def test_a_file_outside_raises_doubt_only_if_it_is_newer_than_the_heads_changes(project, home):
    (index := home / "index").write_text("older")
    configure(project, READS.format(str(index)))
    propose(project)
    assert await base_says(project) == "older"

    shutil.copy2(project.root / "agent.py", index)  # which keeps an old mtime, as a restored cache does
    time.sleep(0.01)
    assert (await base_says(project)).startswith(f"doubt: The base read {index}, which is newer than the head's")
    assert await base_says(project, TRUST_STEPS) == index.read_text()


async def test_a_file_made_from_an_earlier_commit_of_the_pull_request_raises_doubt(project, home, monkeypatch):
    configure(project, READS.format(str(home / "index")))
    project.commit()
    (home / "index").write_text("from the first push")
    project.write("word.txt", "checked out again later")
    monkeypatch.setenv("GIT_AUTHOR_DATE", f"{int(time.time()) - 60} +0000")
    project.commit()

    assert "is newer than the head's changes" in await base_says(project)


async def test_what_ordinary_agents_open_and_run_raises_no_doubt(project, home, monkeypatch):
    source = f"""
        import asyncio, logging, multiprocessing, os, platform, sqlite3, ssl, subprocess, tempfile, uuid
        logging.basicConfig(filename=os.path.expanduser("~/agent.out"))
        def run(_):
            logging.error(platform.platform() + subprocess.getoutput("git rev-parse HEAD 2>&1"))
            subprocess.run(["uname", "-a"])
            ssl.create_default_context()
            for file in ("~/.aws/config", ".env", "token.json", os.environ["GOOGLE_APPLICATION_CREDENTIALS"]):
                assert open(os.path.expanduser(file)).read() == "private"
            own = os.path.expanduser(f"~/{{uuid.uuid4()}}")
            open(own, "w").write({WORD})
            with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Manager() as manager:
                sqlite3.connect(folder + "/db").execute("create table t(a)")
                return manager.list([open(own).read()])[0]
    """
    configure(project, source)
    project.write(".gitignore", ".env\ntoken.json")
    propose(project)
    for file in ("../home/.aws/config", ".env", "token.json", "gha-creds-1.json"):
        project.write(file, "private")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(project.root / "gha-creds-1.json"))

    assert await base_says(project) == "old"


async def test_real_sdks_and_frameworks_raise_no_doubt(project, home, fake_model, monkeypatch):
    source = f"""
        import dotenv
        dotenv.load_dotenv()
        import agents, anthropic, chromadb, pydantic_ai
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI
        async def run(_):
            chromadb.EphemeralClient().get_or_create_collection("notes", embedding_function=None)
            said = [{{"role": "user", "content": {WORD}}}]
            claude = anthropic.Anthropic().messages.create(model="claude-haiku-4-5", max_tokens=9, messages=said)
            graph = await create_agent(ChatOpenAI(model="gpt-4o-mini")).ainvoke({{"messages": said}})
            typed = await pydantic_ai.Agent("openai:gpt-4o-mini").run({WORD})
            runner = await agents.Runner.run(agents.Agent(name="a", model="gpt-4o-mini"), {WORD})
            return " ".join([claude.content[0].text, graph["messages"][-1].content, typed.output, runner.final_output])
    """
    fake_model.script = lambda request: request.text
    configure(project, source, agent_python=agents_python(monkeypatch), timeout=200)
    project.write(".gitignore", ".env")
    propose(project)
    project.write(".env", "\n".join(f"{name}={value}" for name, value in fake_model.env_for("anthropic").items()))

    assert await base_says(project) == "old old old old"


@pytest.mark.parametrize(("folder", "says"), [("db", "The base needs db/"), ("../home/db", "The base read ")])
async def test_an_index_that_compiled_code_opens_raises_doubt(project, home, monkeypatch, folder, says):
    opens = f"import chromadb\nnotes = chromadb.PersistentClient({folder!r}).get_or_create_collection('notes')\n"
    configure(project, f"{opens}def run(_): return str(notes.count())", agent_python=agents_python(monkeypatch))
    project.write(".gitignore", "db")
    propose(project)
    subprocess.run([agents_python(monkeypatch), "-c", opens], cwd=project.root, check=True)

    assert (await base_says(project, {"timeout": 120})).startswith(f"doubt: {says}")


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("awk 1 word.txt", "The base ran `awk`"),
        ("python -I reader.py", "The base ran `python`"),
        ("sh only_shell.sh", "The base was not seen to open a file of its own commit"),
        ("python starts_awk.py", "The base ran `awk`"),
    ],
)
async def test_a_program_whose_files_cannot_be_seen_needs_trust_base(project, command, says):
    project.write("reader.py", f"print({WORD})")
    project.write("only_shell.sh", "cat word.txt")
    project.write("starts_awk.py", "import os\nos.system('true && awk 1 word.txt')")
    configure(project, agent_command=command)
    propose(project)

    doubt = await base_says(project)

    assert doubt.startswith(f"doubt: {says}")
    assert doubt.endswith("set `baselines.trust_base`.")
    assert await base_says(project, TRUST_BASE) == "old"


async def test_a_local_server_raises_doubt_unless_it_is_a_models_or_the_bases_own(project, fake_model, monkeypatch):
    port = int(fake_model.url.rpartition(":")[2])
    source = f"""
        import socket
        own = socket.create_server(("127.0.0.1", 0))
        def run(_):
            for port in (own.getsockname()[1], {port}):
                socket.create_connection(("127.0.0.1", port)).close()
            return {WORD}
    """
    configure(project, source)
    propose(project)
    assert await base_says(project) == "old"

    for name in fake_model.env:
        monkeypatch.delenv(name)
    assert (await base_says(project)).startswith(f"doubt: The base called the server at localhost:{port}")
    assert await base_says(project, TRUST_STEPS) == "old"


@pytest.mark.parametrize(
    ("script", "source"),
    [
        ("agent.py", "import requests\nrequests.post(URL, json=BODY)\nprint('old')"),
        ("agent.py", "import json, urllib.request as u\nu.urlopen(URL, json.dumps(BODY).encode())\nprint('old')"),
        ("agent.mjs", "await fetch(URL, {method: 'POST', body: JSON.stringify(BODY)});\nconsole.log('old');"),
    ],
    ids=["requests", "urllib", "fetch"],
)
async def test_a_model_server_is_known_by_the_request(project, node, fake_model, monkeypatch, script, source):
    for name in fake_model.env:
        monkeypatch.delenv(name)
    fake_model.script = lambda _: "hello"
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "hi"}]})
    project.write(script, source.replace("URL", repr(f"{fake_model.url}/v1/chat/completions")).replace("BODY", body))
    configure(project, agent_command=["node" if script.endswith("js") else "python", script])
    propose(project)

    assert await base_says(project) == "old"


async def test_another_local_server_that_node_calls_raises_doubt(project, node, fake_model, monkeypatch):
    for name in fake_model.env:
        monkeypatch.delenv(name)
    project.write("agent.mjs", f"await fetch('{fake_model.url}/search');")
    configure(project, agent_command="node agent.mjs")
    propose(project)

    assert (await base_says(project)).startswith("doubt: The base called the server at localhost")


def five_scenarios(project, source):
    project.write("check.py", "def check(trial): return open('check.py').read() and trial['output'] == 'old'")
    checks = [{"type": "python", "file": "check.py"}]
    project.suite(source, [OK[0] | {"scenario_id": f"s{n}", "input": f"q{n}", "checks": checks} for n in range(5)])
    propose(project)


def test_a_failure_that_the_base_shares_is_excused_while_checks_open_the_heads_files(project):
    five_scenarios(project, f"def run(question): return {WORD} * 0 + ('bad' if question == 'q0' else 'old')")

    code, run = project.eval("--against", "HEAD~")

    assert (code, statuses(run)["s0"]) == (0, "known_failing"), run["notes"]


def test_one_broken_scenario_of_five_is_not_excused_by_a_base_that_reads_the_heads_cache(project, home):
    five_scenarios(project, CACHES)

    code, run = project.eval("--against", "HEAD~")

    assert code != 0
    assert statuses(run)["s0"] not in ("passed", "known_failing", "drifted")
    assert any("the head may have filled it" in note for note in run["notes"])


@pytest.mark.parametrize(
    "answer",
    [
        f"if not os.path.exists(file) and {WORD} == 'old': open(file, 'w').write('old')",
        f"if not built: built.append(open(file, 'w').write({WORD}))",
    ],
    ids=["only good answers are cached", "each process rebuilds an index"],
)
def test_a_broken_head_does_not_pass_on_what_the_base_left_in_a_shared_file(project, home, answer):
    source = f"""
        import os, time
        file, built = "{home}/state", []
        def run(question):
            if question != "q0": return "old"
            {answer}
            time.sleep(0.05)
            return open(file).read() if os.path.exists(file) else "bad"
    """
    five_scenarios(project, source)

    code, run = project.eval("--against", "HEAD~")

    assert (code, statuses(run)["s0"]) in [(3, "unscored"), (1, "regressed"), (1, "failed")]
    assert not any(trial["passed"] for trial in run["scenarios"][0]["trials"] if trial["side"] == "head")


def test_a_doubted_base_that_passes_still_shows_a_regression(project):
    five_scenarios(project, "import os\ndef run(q): return os.popen('awk 1 word.txt').read().strip()")

    code, run = project.eval("--against", "HEAD~", "--only", "s0")

    assert (code, statuses(run)) == (1, {"s0": "regressed"}), run["notes"]
