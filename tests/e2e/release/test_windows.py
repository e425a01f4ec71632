"""Windows is told where AgentCI does run. A Python that says it is on Windows, and lacks POSIX modules, stands in."""

import os
import subprocess
import sys

import pytest

from tests.helpers.parts import ROOT
from tests.helpers.project import AGENTCI

AS_ON_WINDOWS = """
import runpy, sys
import click, subprocess, venv  # which have Windows code of their own
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp"]))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize(
    ("program", "argument", "code"),
    [(AGENTCI, "--help", 2), (AGENTCI, "init", 2), ("dev.py", "demo", 1)],
    ids=["help", "command", "dev.py"],
)
def test_a_program_names_wsl_and_does_nothing(program, argument, code, tmp_path):
    command = [sys.executable, "-c", AS_ON_WINDOWS, ROOT / program, argument]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (code, "", [])
    assert "WSL" in done.stderr and "Traceback" not in done.stderr


def test_the_host_action_asks_for_a_linux_runner(tmp_path):
    command = ["bash", ROOT / "action/install.sh", tmp_path / "agentci"]
    done = subprocess.run(command, env=os.environ | {"RUNNER_OS": "Windows"}, capture_output=True, text=True)

    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert done.stdout.startswith("::error") and "Linux runner" in done.stdout
