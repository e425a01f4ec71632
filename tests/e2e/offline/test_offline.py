"""Nothing looks up or connects to any address but the providers and stores that the user has named."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agentci_core.llm.choice import DEFAULT_JUDGES
from tests.action.runner import Hub
from tests.action.shop import Shop
from tests.helpers.fake_github import FakeGitHub
from tests.helpers.fake_model import KEY
from tests.helpers.parts import CLOSED_URL
from tests.llm.helpers import judged_suite

pytestmark = pytest.mark.heavy


@pytest.fixture
def guard(tmp_path, monkeypatch):
    """`guard(*urls)` allows only those. It returns what gives the connections made, and fails if any was refused."""
    log = tmp_path / "connections"
    log.touch()
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or "TIKTOKEN" in name]:
        monkeypatch.delenv(name)
    for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME", "HF_HOME"):  # so that nothing is found in a cache
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("guard")))
    monkeypatch.setenv("GUARD_LOG", str(log))

    def connections():
        assert not {line for line in log.read_text().splitlines() if line.startswith("refused")}
        return log.read_text()

    def allow(*urls):
        monkeypatch.setenv("GUARD_PORTS", " ".join(str(urlsplit(url).port) for url in urls))
        return connections

    return allow


def test_the_guard_sees_a_connection_even_if_its_failure_is_swallowed(guard):
    connections = guard()
    code = f"import socket; socket.socket().connect(('127.0.0.1', {urlsplit(CLOSED_URL).port}))"

    subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)

    with pytest.raises(AssertionError, match="refused"):
        connections()


def test_commands_that_need_no_provider_use_no_network(project, guard):
    connections = guard()
    Shop(project)
    project.commit()

    for command in ("baseline record", "eval --format html", "report last", "compare last last", "schema config"):
        assert project.run(*command.split()).returncode == 0, command

    assert connections() == ""


def test_litellm_fetches_no_price_tokenizer_or_model_card_for_any_provider(project, fake_model, guard, monkeypatch):
    connections = guard(fake_model.url)
    for name, value in fake_model.env_for("openai", "anthropic", "gemini").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("OLLAMA_API_BASE", CLOSED_URL)  # the models below name their own address
    monkeypatch.setenv("OWN_KEY", KEY)
    usual = [DEFAULT_JUDGES[provider] for provider in ("openai", "anthropic", "gemini")]
    others = [DEFAULT_JUDGES[provider] for provider in ("mistral", "xai", "deepseek")]
    others += ["azure/gpt-4o", "ollama/llama3.2", "hosted_vllm/meta-llama/Llama-3-8B", "groq/llama-3.3-70b-versatile"]
    others += ["together_ai/meta-llama/Llama-2-7b", "openrouter/qwen/qwen3-32b"]
    models = usual + [{"model": name, "base_url": fake_model.url, "api_key_env": "OWN_KEY"} for name in others]
    judged_suite(project, judges={"models": models})

    pinged = project.run("judge", "--prompt", "Hello")
    assert pinged.returncode == 0, pinged.stdout + pinged.stderr
    assert len({request.model for request in fake_model.requests}) == len(models)
    assert project.eval()[0] == 0
    assert "litellm_worker" in connections()


@pytest.mark.parametrize("model", ["gemini/gemini-embedding-001", "ollama/nomic-embed-text"])
def test_embeddings_fetch_no_tokenizer(project, fake_model, guard, model):
    connections = guard(fake_model.url)
    scenario = {"scenario_id": "a", "input": "Hello", "checks": [{"type": "embedding_similarity", "value": "Hello"}]}
    project.suite("def run(request):\n    return 'Hello'\n", [scenario], judges={"embedding_model": model})

    assert project.eval(env=fake_model.env_for("gemini"))[0] == 0
    assert any(request.embedding for request in fake_model.requests) and "litellm_worker" in connections()


def test_boto3_reaches_only_the_store(project, minio, guard):
    connections = guard(minio.url)
    Shop(project).config(baselines={"store": f"s3://{minio.new_bucket()}"})
    project.commit()

    assert project.run("baseline", "record").returncode == 0
    assert project.eval()[1]["compared_with"] and connections()


def test_the_action_reaches_only_github(tmp_path, guard):
    def without_isolation(job, env):
        """`-I` would keep the guard out."""
        command = [sys.executable, "-P", "-m", "agentci_action"]
        done = subprocess.run(command, cwd=job / "workspace", env=os.environ | env, capture_output=True, text=True)
        return done.returncode, done.stdout

    with FakeGitHub(tmp_path / "github") as github:
        connections, hub = guard(github.url), Hub(tmp_path, github)
        hub.launch = without_isolation
        Shop(hub.dev)
        assert hub.push().code == 0
        hub.branch()

        assert hub.pull_request().code == 0
        assert hub.comment and "agentci_action" in connections()
