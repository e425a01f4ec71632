"""The function as `sam build` makes it, under AWS's Lambda emulator."""

import json
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from urllib.request import urlopen

import psutil
from agentci_app.tasks import TaskFailed

from tests.helpers.minio import aws_environment
from tests.helpers.parts import CLOSED_URL, ROOT, require

SAM = ROOT / ".tools" / "sam"
PYTHON = ROOT / ".tools" / "lambda" / "bin" / "python3.13"
"""Lambda's version, with AWS's runtime client and none of the function's packages."""


def sam(folder, *arguments):
    require((SAM / "bin" / "sam").exists() and PYTHON.exists(), "SAM and Lambda's Python")
    home = folder / "sam-home"
    home.mkdir(exist_ok=True)
    # A fresh date stops the update check.
    (home / "metadata.json").write_text(json.dumps({"telemetryEnabled": False, "lastVersionCheck": time.time()}))
    env = aws_environment(CLOSED_URL) | {
        "SAM_CLI_TELEMETRY": "0",
        "__SAM_CLI_APP_DIR": str(home),
        "PATH": f"{PYTHON.parent}:{os.environ['PATH']}",
    }
    done = subprocess.run([SAM / "bin" / "sam", *arguments], cwd=ROOT, env=os.environ | env, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def build(folder):
    sam(folder, "build", "--build-dir", folder / "build", "--cache-dir", folder / "cache")
    return folder / "build" / "Function"


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


@contextmanager
def emulated(function, env, log):
    """Yields `invoke(event)`. The first call starts the runtime, and so is a cold start."""
    [emulator] = SAM.glob("lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-x86_64")
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        outer, inner = first.getsockname(), second.getsockname()
    # Without both addresses it listens on every interface.
    command = [emulator, "--runtime-interface-emulator-address", "{}:{}".format(*outer)]
    command += ["--runtime-api-address", "{}:{}".format(*inner)]
    command += [PYTHON, "-B", "-s", "-m", "awslambdaric", "agentci_app.function.handler"]
    one_at_a_time = threading.Lock()

    def invoke(event):
        url = "http://{}:{}/2015-03-31/functions/function/invocations".format(*outer)
        with one_at_a_time, urlopen(url, json.dumps(event).encode(), timeout=130) as reply:
            result = json.load(reply)
        if result and "errorType" in result:
            assert result["errorType"] == "TaskFailed", result
            raise TaskFailed(result["errorMessage"])
        return result

    with (
        log.open("a") as output,
        subprocess.Popen(command, cwd=function, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            while not _listens(outer):
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            yield invoke
        finally:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
            process.kill()


def _listens(address):
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
