"""Real parts and data that a machine may lack."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# Bound and never listening: a connection is refused, and no other program can take the port.
_closed = socket.socket()
_closed.bind(("127.0.0.1", 0))
CLOSED_URL = f"http://127.0.0.1:{_closed.getsockname()[1]}"


def require(part, what):
    """Returns `part` if it is there. A missing one fails under .ci/run and skips anywhere else."""
    if part:
        return part
    if os.environ.get("AGENTCI_REQUIRE_PARTS"):
        pytest.fail(f"{what} is missing, and .ci/run should have installed it")
    pytest.skip(f"needs {what}; .ci/run installs it")


def agents_python(monkeypatch):
    """The interpreter that has the agent frameworks and no AgentCI. Switches off their telemetry."""
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "ANONYMIZED_TELEMETRY"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("PINECONE_CONTROLLER_HOST", CLOSED_URL)
    python = ROOT / ".tools" / "agents" / "bin" / "python"
    return require(python.exists() and str(python), "the environment of requirements/agents.txt")


def outside_data(relative):
    """A file of third-party data, which is not part of this repository. Skips without it."""
    path = Path(os.environ.get("AGENTCI_TEST_DATA", ROOT.parent / "shared" / "data")) / relative
    if not path.exists():
        pytest.skip(f"needs the third-party data {relative}; set AGENTCI_TEST_DATA")
    return path


def copy_source(folder):
    """The files of this repository, uncommitted ones too, as a new clone would have them."""
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in listed.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder
