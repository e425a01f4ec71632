"""The base commit's agent: usable where that is ordinary, and never where it could be the head in disguise."""

import os
import subprocess
import sys
import tempfile
import venv
from contextlib import contextmanager

import pytest

from agentci_core.agents.connect import open_agent
from agentci_core.agents.service import free_port
from agentci_core.engine.base_side import BaseUnusable, checkout, open_base, side
from agentci_core.git import Repo
from agentci_core.suite.load import load_config
from tests.agents.driving import OK, SERVICE, configure, eventually, models, scenario, survivors
from tests.agents.packages import pyproject, uv
from tests.support.project import AGENTCI, Project, statuses

pytestmark = pytest.mark.heavy

READS = "def run(_): return open({!r}).read()"
IMPORTS = "import {0}\ndef run(_): return {0}.WORD"
WORKFLOW = "on: pull_request\njobs: {gate: {steps: [{uses: agentci/action@v1, env: {MODEL: '%s'}}]}}"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test leaves no tree behind."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield
    assert not list(folder.glob("agentci-*"))


def propose(project, file="word.txt", template="{}"):
    """Commits a base in which `file` says old, then a head in which it says new."""
    project.write(file, template.format("old"))
    project.commit()
    project.write(file, template.format("new"))
    project.commit()


async def base_says(project, overrides=None, **options):
    """The base's answer, with the head open beside it as in a run; or else why it cannot be used."""
    suite, repo = load_config(project.root / ".agentci.yml", overrides or {}), Repo(project.root)
    async with models() as llm, open_agent(suite, llm) as head:
        before = await head.call(scenario())
        try:
            async with open_base(suite, repo, repo.resolve("HEAD~"), llm, **options) as base:
                answer = await base.call(scenario())
                assert (await head.call(scenario())).output == before.output
                await base.call(scenario())
                return f"unusable: {base.doubt()}" if base.doubt() else answer.error or answer.output
        except BaseUnusable as error:
            return f"unusable: {error}"


@contextmanager
def serving_from(project):
    source = (
        "import socket, time\ns = socket.create_server(('127.0.0.1', 0))\nprint(s.getsockname()[1])\ntime.sleep(60)"
    )
    project.write("server.py", source)
    with subprocess.Popen([sys.executable, "-u", "server.py"], cwd=project.root, stdout=subprocess.PIPE) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


@pytest.mark.parametrize("kind", ["function", "command", "service", "service on a fixed port"])
async def test_ordinary_agents_run_the_bases_own_code(project, kind):
    port = str(free_port()) if "fixed" in kind else "{{port}}"
    service = {"url": f"http://127.0.0.1:{port}", "start": [".venv/bin/python", "agent.py", port]}
    source, keys = {
        "function": ("def run(_): return open('debug.txt', 'a').write('x') and open('word.txt').read()", {}),
        "command": ("", {"agent_command": ["sh", "-c", "cat .env node_modules/lib/a.js >&2 && cat word.txt"]}),
    }.get(kind, (SERVICE.replace("ANSWER", "open('word.txt').read()"), {"agent_http": service}))
    configure(project, source, agent_python=None, **keys)
    venv.create(project.root / ".venv", symlinks=True)
    project.write(".gitignore", ".venv\nnode_modules\n.env\ndebug.txt\nunused.bin")
    for name in ("node_modules/lib/a.js", "node_modules/lib/package.json", ".env", "unused.bin", "requirements.txt"):
        project.write(name, "")
    propose(project)

    assert await base_says(project) == "old"
    assert survivors(project) == []


async def test_a_bare_model_is_the_bases_model_with_the_bases_prompt(project, fake_model):
    fake_model.script = lambda request: f"{request.model} {request.messages[0]['content']}"
    for model, prompt in (("gpt-4o", "old"), ("gpt-4o-mini", "new")):
        configure(project, agent_model={"model": model, "system_prompt": str(project.write("prompt.txt", prompt))})
        project.write("requirements.txt", prompt)
        project.commit()

    assert await base_says(project, own_environment=True) == "gpt-4o old"


async def test_the_base_has_its_own_agent_keys_unless_flags_give_them(project):
    configure(project, "def run(_): return 'old'\ndef other(_): return 'old other'")
    project.commit()
    project.write("second.py", "def run(_): return 'new'\ndef other(_): return 'new other'")
    configure(project, agent_entry="second.py")
    project.commit()

    assert await base_says(project) == "old"
    assert await base_says(project, {"agent_function": "other"}) == "old other"
    third = project.write("third.py", "def run(_): return 'new'")
    assert "The base needs third.py" in await base_says(project, {"agent_entry": str(third)})


async def test_a_base_with_no_config_uses_the_heads_unless_that_was_moved(project):
    project.write("agent.py", READS.format("word.txt"))
    propose(project)
    configure(project)
    assert await base_says(project) == "old"

    project.write("eval/.agentci.yml", {"agent_model": "echo"})
    (project.root / ".agentci.yml").unlink()
    project.commit()
    project.git("rm", "-q", "eval/.agentci.yml")
    configure(project)
    project.commit()
    assert "eval/.agentci.yml was moved" in await base_says(project)


async def test_a_base_that_cannot_be_imported_is_not_the_heads_error(project):
    configure(project, "import absent_library")
    project.commit()
    configure(project, "def run(_): return 'new'")
    project.commit()

    assert "unusable: The base's agent cannot be started" in await base_says(project)


async def test_paths_to_the_head_in_config_and_environment_are_redirected(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project.root / "lib"))
    configure(
        project, "import words\nprint(words.WORD)", agent_command=[sys.executable, str(project.root / "agent.py")]
    )
    propose(project, "lib/words.py", "WORD = '{}'")

    assert await base_says(project) == "old"


@pytest.mark.parametrize("kernel", [True, False], ids=["inotify", "audit hook"])
async def test_an_absolute_path_to_the_head_in_code_is_seen(project, monkeypatch, kernel):
    monkeypatch.setattr(side, "HAS_INOTIFY", kernel and side.HAS_INOTIFY)
    configure(project, READS.format("word.txt"))
    propose(project)
    assert await base_says(project) == "old"

    configure(project, READS.format(str(project.root / "word.txt")))
    propose(project)
    assert "unusable: The head's word.txt was opened" in await base_says(project)


async def test_without_the_kernels_help_no_other_program_is_trusted(project, monkeypatch):
    monkeypatch.setattr(side, "HAS_INOTIFY", False)
    configure(project, "import subprocess\ndef run(_): return subprocess.check_output(['cat', 'word.txt'])")
    propose(project)

    assert "only on Linux" in await base_says(project)
    assert "only on Linux" in await base_says(project, {"agent_command": ["cat", "word.txt"]})


async def test_an_absolute_path_to_a_file_that_the_head_deleted_is_seen(project):
    word = project.write("word.txt", "old")
    configure(project, f"import os\ndef run(_): return 'good' if os.path.exists({str(word)!r}) else 'bad'")
    project.commit()
    word.unlink()
    project.commit()

    assert "unusable: agent.py names the head's checkout" in await base_says(project)


async def test_a_base_that_would_miss_an_ignored_file_excuses_nothing(project):
    configure(project, "import os\ndef run(_): return os.path.exists('index/a') and open('index/a').read() or 'bad'")
    project.write(".gitignore", "index")
    project.write("index/a", "built by the head")
    propose(project)

    assert "unusable: The base needs index/a" in await base_says(project)
    assert await base_says(project, {"agent_command": ["sh", "-c", "cp word.txt index/a; cat index/a"]}) == "old"


async def test_a_program_installed_elsewhere_may_be_the_heads(project):
    program = project.write("../bin/agent", "#!/bin/sh\necho new")
    program.chmod(0o755)
    configure(project, agent_command=[str(program)])
    propose(project)

    assert "without opening a file of its own commit" in await base_says(project)


async def test_links(project):
    configure(project, agent_command=["cat", "link"])
    (project.root / "link").symlink_to("word.txt")
    propose(project)
    assert await base_says(project) == "old"

    (project.root / "link").unlink()
    (project.root / "link").symlink_to(project.root / "word.txt")
    propose(project)
    assert "unusable: The link link leads out" in await base_says(project)


async def test_a_workspace_package_linked_from_node_modules_is_the_heads(project):
    configure(project, agent_command=["cat", "node_modules/words/word.txt"])
    project.write(".gitignore", "node_modules")
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/words").symlink_to("../packages/words")
    propose(project, "packages/words/word.txt")

    assert "unusable: The head's packages/words/word.txt was opened" in await base_says(project)


async def test_a_submodule_is_at_the_bases_commit(project):
    library = Project(project.root / "library")
    configure(project, agent_command=["cat", "library/word.txt"])
    for word in ("old", "new"):
        library.write("word.txt", word)
        library.commit()
        project.commit()
    assert await base_says(project) == "old"

    library.git("checkout", "-q", "--orphan", "alone")
    library.commit()
    for command in ("branch -D main", "reflog expire --expire=now --all", "prune"):
        library.git(*command.split())
    assert "submodule library lacks the base's commit" in await base_says(project)


@pytest.mark.parametrize("file", ["package-lock.json", ".github/workflows/ci.yml", ".env", "requirements.txt"])
async def test_a_change_that_the_base_would_inherit_makes_it_unusable(project, file):
    configure(project, READS.format("word.txt"))
    project.write("word.txt", "same")
    project.commit()
    project.write(file, WORKFLOW % "cheaper")
    project.commit()

    assert (await base_says(project)).startswith(f"unusable: {file} changed")


async def test_a_new_file_that_ci_does_not_use_is_not_parsed(project, monkeypatch):
    configure(project, "def run(_): return 'same'")
    project.commit()
    project.write("report.json", {"large": True})
    monkeypatch.setattr("agentci_core.engine.base_side.inherited.read_text", lambda file: pytest.fail(f"read {file}"))
    project.commit()

    assert await base_says(project) == "same"


@pytest.mark.parametrize(("step", "file"), [("python ci/ingest.py", "ci/ingest.py"), (". ./env.sh", "env.sh")])
async def test_a_changed_script_that_ci_runs_beforehand_makes_the_base_unusable(project, step, file):
    configure(project, "def run(_): return 'same'")
    project.write(".github/workflows/ci.yml", {"jobs": {"gate": {"steps": [{"run": step}]}}})
    propose(project, file)

    assert (await base_says(project)).startswith(f"unusable: {file} changed")


@pytest.mark.parametrize(
    ("step", "suspect"),
    [
        ({"run": "pip install -r requirements.txt\ndocker compose up -d --build"}, "docker compose up -d --build"),
        ({"run": "npm ci && make seed"}, "make seed"),
        ({"uses": "docker/build-push-action@v6"}, "docker/build-push-action@v6"),
        ({"run": "# tools\npython -m pip install \\\n  -e . 2>&1"}, None),
        ({"uses": "actions/setup-node@v4"}, None),
    ],
)
async def test_a_job_that_may_have_set_up_the_head_elsewhere_gets_no_base(project, monkeypatch, step, suspect):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    configure(project, READS.format("word.txt"))
    steps = [step, {"uses": "agentci/action/action/host@v1"}, {"run": "./publish"}]
    project.write(".github/workflows/ci.yml", {"jobs": {"lint": {"steps": [{"run": "x"}]}, "gate": {"steps": steps}}})
    propose(project)

    assert (await base_says(project)).startswith(f"unusable: ci.yml runs `{suspect}`" if suspect else "old")
    assert await base_says(project, {"baselines.trust_earlier_steps": True}) == "old"


@pytest.mark.parametrize(
    "name",
    ["[" * 5000 + "]" * 5000, "[&a0 [x], " + ", ".join(f"&a{n + 1} [*a{n}, *a{n}]" for n in range(30)) + "]"],
    ids=["nesting", "aliases"],
)
@pytest.mark.parametrize(("step", "says"), [("agentci eval", "unusable: A workflow that may"), ("make lint", "old")])
async def test_a_workflow_past_the_limits_costs_the_base_only_if_it_may_run_agentci(
    project, monkeypatch, name, step, says
):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    configure(project, READS.format("word.txt"))
    project.write(".github/workflows/ci.yml", f"name: {name}\njobs: {{gate: {{steps: [run: {step}]}}}}")
    propose(project)

    assert (await base_says(project)).startswith(says)


@pytest.mark.parametrize(("file", "says"), [("../data/p.txt", "there"), ("p.txt", "unusable: The base needs p.txt")])
async def test_the_base_never_quietly_lacks_a_file_that_the_head_has(project, file, says):
    configure(project, f"import os\ndef run(_): return open({file!r}).read() if os.path.exists({file!r}) else 'sorry'")
    propose(project)
    project.write(file, "there")

    assert (await base_says(project)).startswith(says)


async def test_the_workflow_that_adopts_agentci_leaves_the_base_usable(project):
    configure(project, READS.format("word.txt"))
    propose(project)
    project.write(".github/workflows/agentci.yml", WORKFLOW % "${{ secrets.MODEL }}")

    assert await base_says(project) == "old"


async def test_a_server_running_from_the_head_is_the_heads_unless_it_is_the_provider(project, monkeypatch):
    configure(project, READS.format("word.txt"))
    with serving_from(project) as port:
        propose(project)
        assert f"serves port {port} from the head's checkout" in await base_says(project)

        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{port}/v1")
        assert await base_says(project) == "old"

        project.write("server.py", "# now a gateway with another model")
        assert f"serves port {port}" in await base_says(project)


async def test_a_service_that_agentci_does_not_start_is_the_heads(project, fake_model):
    configure(project, agent_http={"url": fake_model.url + "/chat/completions"})
    fake_model.replies("ok")
    propose(project)

    assert "unusable: agent_http has no `start`" in await base_says(project)
    assert "runs in a container" in await base_says(project, {"agent_command": ["echo", "docker", "run"]})


async def test_the_base_does_not_borrow_an_interpreter_that_the_head_chose(project):
    for python in ("python3", sys.executable):
        configure(project, "def run(_): return 'same'", agent_python=python)
        project.commit()

    assert "unusable: agent_python changed" in await base_says(project)


@pytest.mark.parametrize(
    ("backend", "package", "options"),
    [
        ("uv_build", "src/shop", ["-e"]),
        ("uv_build", "src/shop", []),
        pytest.param("setuptools.build_meta", "shop", ["-e"], marks=pytest.mark.heavy),
    ],
    ids=["editable", "copied", "editable by import hook"],
)
async def test_the_project_installed_from_the_head_is_not_what_the_base_imports(
    project, index, monkeypatch, backend, package, options
):
    if backend != "uv_build":
        monkeypatch.delenv("UV_CONFIG_FILE")
    project.write("pyproject.toml", pyproject(backend=backend))
    project.write(".gitignore", "*.egg-info\n__pycache__")
    project.write("scripts/main.py", "import shop\nprint(shop.WORD)")
    configure(project, agent_command=["python", "scripts/main.py"], agent_python=None)
    propose(project, f"{package}/__init__.py", "WORD = '{}'")
    uv(project, "venv")
    uv(project, "pip", "install", "--python", ".venv", *options, ".")

    assert await base_says(project) == "old"
    assert (
        subprocess.check_output([project.root / ".venv/bin/python", "-Ic", "import shop; print(shop.WORD)"]) == b"new\n"
    )


def upgrade_greeting(project, source, **keys):
    project.suite(source, [OK[0] | {"checks": [{"type": "contains", "value": "v1"}]}], agent_python=None, **keys)
    for version in (1, 2):
        project.write("requirements.txt", f"greeting=={version}")
        project.commit()
    uv(project, "venv")
    uv(project, "pip", "install", "--python", ".venv", "-r", "requirements.txt")


async def test_a_base_with_its_own_environment_may_not_reach_the_heads(project, index):
    project.write("run.sh", f"{project.root}/.venv/bin/python agent.py")
    upgrade_greeting(project, "import greeting\nprint(greeting.WORD)", agent_entry=None, agent_command="sh run.sh")

    assert await base_says(project, {"agent_command": [".venv/bin/python", "agent.py"]}) == "v1"
    assert "unusable: The base used the head's .venv" in await base_says(project)


def test_a_dependency_that_breaks_the_agent_is_a_regression_against_the_base(project, index):
    upgrade_greeting(project, IMPORTS.format("greeting"))

    code, run = project.eval("--against", "HEAD~")

    assert (code, statuses(run)) == (1, {"ok": "regressed"}), run["notes"]


def test_against_excuses_what_the_base_shares_but_not_when_the_base_reads_the_head(project):
    project.write("check.py", "def check(trial): return open('check.py').read() and trial['output'] == 'good'")
    scenarios = [OK[0] | {"scenario_id": name, "checks": [{"type": "python", "file": "check.py"}]} for name in "abcd"]
    project.suite("import time\ndef run(_): return time.sleep(0.01) or open('word.txt').read()", scenarios)
    propose(project)
    code, run = project.eval("--against", "HEAD~")
    assert (code, set(statuses(run).values())) == (0, {"known_failing"}), run["notes"]

    project.suite(READS.format(str(project.root / "word.txt")), OK)
    propose(project)
    code, run = project.eval("--against", "HEAD~")
    assert (code, statuses(run)) == (1, {"ok": "failed"})
    assert any("word.txt was opened" in note for note in run["notes"])


def test_a_checkout_changes_nothing_and_is_whole_even_from_a_sparse_shallow_clone(project, monkeypatch):
    project.write(".gitattributes", "hidden/* export-ignore")
    propose(project, "hidden/word.txt")
    project.git("clone", "-q", "--depth=2", "--sparse", project.root.as_uri(), "../clone")
    clone = Project(project.root.parent / "clone")
    clone.write(".git/hooks/post-index-change", "#!/bin/sh\ntouch hook-ran").chmod(0o755)

    def state():
        return {path: path.read_bytes() for path in clone.root.rglob("*") if path.is_file()}

    before = state()
    monkeypatch.setenv("GIT_DIR", str(clone.root / ".git"))  # as in a hook
    with pytest.raises(KeyboardInterrupt), checkout(Repo(clone.root), "HEAD~") as tree:
        assert (tree / "hidden/word.txt").read_text() == "old"
        monkeypatch.delenv("GIT_DIR")
        assert Project(tree).git("status", "--porcelain") == ""
        raise KeyboardInterrupt

    assert state() == before
    assert not os.path.lexists(tree)


def test_being_terminated_during_a_base_trial_leaves_no_tree_or_process(project, tmp_path):
    source = f"""
        import pathlib, time
        def run(_):
            if open("word.txt").read() == "old":
                pathlib.Path({str(tmp_path / "running")!r}).touch()
                time.sleep(60)
            return "bad"
    """
    project.suite(source, OK)
    propose(project)

    with subprocess.Popen([AGENTCI, "eval", "--against", "HEAD~"], cwd=project.root) as agentci:
        assert eventually((tmp_path / "running").exists)
        agentci.terminate()

    assert survivors(Project(tmp_path)) == []
