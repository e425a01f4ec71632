import os
import subprocess
import sys

from agentci_core.agents.shim import with_shim
from agentci_core.runtime import AUDIT_VARIABLE


def run_python(code, **environ):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=with_shim(os.environ | environ), capture_output=True, text=True, check=True)


def test_the_shim_leaves_the_users_path_and_sitecustomize_as_they_were(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("OWNER = 'user'")
    code = "import sys, sitecustomize; print(sitecustomize.OWNER, sys.path[1])"

    result = run_python(code, PYTHONPATH=str(tmp_path))

    assert (result.stdout, result.stderr) == (f"user {tmp_path}\n", "")


def test_the_shim_installs_hooks_in_a_child_process(tmp_path):
    log, read = tmp_path / "log", tmp_path / "read-by-the-child"
    log.touch()
    read.touch()
    child = "import os; open(os.environ['FILE'])"
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"

    result = run_python(code, FILE=str(read), **{AUDIT_VARIABLE: str(log)})

    assert result.stderr == ""
    assert os.fsencode(read) in log.read_bytes()


def test_the_shim_is_added_once():
    once = with_shim({"PYTHONPATH": "src"})

    assert with_shim(once) == once
    assert once["PYTHONPATH"].endswith(f"{os.pathsep}src")
