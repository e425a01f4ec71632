"""The base commit's checkout, agent keys and environment."""

import os
import subprocess
import sys
import tempfile
import venv

import pytest

from agentci_core.agents.service import free_port
from agentci_core.engine.base_commit import checkout
from agentci_core.support.git import Repo
from tests.agents.driving import OK, SERVICE, configure, eventually, survivors
from tests.agents.packages import pyproject, uv
from tests.engine.base_commit.two_commits import READS, base_says, propose
from tests.helpers.project import AGENTCI, Project, statuses

pytestmark = pytest.mark.heavy

IMPORTS = "import {0}\ndef run(_): return {0}.WORD"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Every test leaves no tree behind."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield
    assert not list(folder.glob("agentci-*"))


@pytest.mark.parametrize("kind", ["function", "command", "service", "service on a fixed port"])
async def test_ordinary_agents_run_the_bases_own_code(project, kind):
    port = str(free_port()) if "fixed" in kind else "{{port}}"
    service = {"url": f"http://127.0.0.1:{port}", "start": [".venv/bin/python", "agent.py", port]}
    script = "cat .env node_modules/lib/a.js >&2 && python agent.py"
    source, keys = {
        "function": ("def run(_): return open('debug.txt', 'a').write('x') and open('word.txt').read()", {}),
        "command": ("print(open('word.txt').read())", {"agent_command": ["sh", "-c", script]}),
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

    assert "doubt: The base's agent cannot be started" in await base_says(project)


async def test_paths_to_the_head_in_config_and_environment_are_redirected(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project.root / "lib"))
    configure(
        project, "import words\nprint(words.WORD)", agent_command=[sys.executable, str(project.root / "agent.py")]
    )
    propose(project, "lib/words.py", "WORD = '{}'")

    assert await base_says(project) == "old"


async def test_an_absolute_path_to_a_file_that_the_head_deleted_is_seen(project):
    word = project.write("word.txt", "old")
    configure(project, f"import os\ndef run(_): return 'good' if os.path.exists({str(word)!r}) else 'bad'")
    project.commit()
    word.unlink()
    project.commit()

    assert "doubt: agent.py names the head's checkout" in await base_says(project)


async def test_links(project):
    configure(project, READS.format("link"))
    (project.root / "link").symlink_to("word.txt")
    propose(project)
    assert await base_says(project) == "old"

    (project.root / "link").unlink()
    (project.root / "link").symlink_to(project.root / "word.txt")
    propose(project)
    assert "doubt: The link link leads out" in await base_says(project)


async def test_a_submodule_is_at_the_bases_commit(project):
    library = Project(project.root / "library")
    configure(project, READS.format("library/word.txt"))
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


async def test_a_service_that_agentci_does_not_start_is_the_heads(project, fake_model):
    configure(project, agent_http={"url": fake_model.url + "/chat/completions"})
    fake_model.replies("ok")
    propose(project)

    assert "unusable: agent_http has no `start`" in await base_says(project)


async def test_the_base_does_not_borrow_an_interpreter_that_the_head_chose(project):
    for python in ("python3", sys.executable):
        configure(project, "def run(_): return 'same'", agent_python=python)
        project.commit()

    assert "doubt: agent_python changed" in await base_says(project)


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
    assert "doubt: The base used the head's environment .venv" in await base_says(project)


def test_a_dependency_that_breaks_the_agent_is_a_regression_against_the_base(project, index):
    upgrade_greeting(project, IMPORTS.format("greeting"))

    code, run = project.eval("--against", "HEAD~")

    assert (code, statuses(run)) == (1, {"ok": "regressed"}), run["notes"]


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
