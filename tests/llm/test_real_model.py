"""A real model, served by llama-server. It is far too small to judge well: this shows that the parts fit."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

from agentci_core.suite.load import load_suite
from tests.helpers.parts import require
from tests.llm.helpers import judged_suite


@pytest.fixture
def llama_server(tmp_path):
    program = require(shutil.which("llama-server"), "llama-server")
    model = require(os.environ.get("AGENTCI_TEST_MODEL"), "AGENTCI_TEST_MODEL, the file from .ci/local_model.py")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --ctx-size 4096 --parallel 1 --threads 1 --seed 1 --offline --no-webui"
    # So small a model repeats itself for ever without a penalty.
    command = [program, "--model", model, *options.split(), "--repeat-penalty", "1.3"]
    log = tmp_path / "llama-server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
            while not is_ready(url):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield url
        finally:
            server.kill()


def is_ready(url):
    with suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=5):
        return True
    return False


@pytest.mark.heavy
def test_a_real_model_grades_a_rubric(project, llama_server):
    name = "openai/smollm2-135m"
    judged_suite(project, judge={"model": name, "base_url": f"{llama_server}/v1"}, budget_usd=0)

    code, run = project.eval()

    [scenario] = run["scenarios"]
    [criterion] = scenario["trials"][0]["scores"][0]["criteria"]
    assert (code, scenario["status"]) in ((0, "passed"), (1, "failed")), scenario["reason"]
    assert criterion["score"] in (0, 1)
    assert criterion["reason"]
    assert run["usage"]["models"][name]["output_tokens"] > 5
    assert run["usage"]["models"][name]["cost_usd"] == 0
    assert "Paris" in project.run("judge", "--prompt", "Name the capital of France in one word.").stdout


@pytest.mark.heavy
@pytest.mark.long
def test_a_real_model_writes_a_scenario_that_loads(project, llama_server):
    project.write("prompt.md", "You work for a bicycle shop. Refund only within 30 days.")
    judge = {"model": "openai/smollm2-135m", "base_url": f"{llama_server}/v1"}
    project.write(".agentci.yml", {"agent_model": "echo", "scenarios_path": "out.yml", "judges": {"models": [judge]}})

    result = project.run("generate", "--prompt", "prompt.md", "--count", 2, "--output", "out.yml", timeout=600)

    assert result.returncode in (0, 3) and "Wrote" in result.stderr, result.stderr  # it may well repeat itself
    for case in load_suite(project.root / ".agentci.yml").cases:
        assert case.scenario.description.startswith("Tests prompt.md:1: ")
        assert len(case.scenario.rubric.criteria) > 1
