from importlib.util import find_spec
from pathlib import Path

import pytest

from agentci_core.llm.choice import NO_JUDGE
from tests.helpers.fake_model import KEY, Reply
from tests.llm.helpers import judged_suite


def test_list_shows_each_judge_with_its_price_and_calls_none(project, fake_model):
    judges = {"models": ["gpt-4o", "openai/mine"], "screen_model": "ollama/qwen3", "fallbacks": ["claude-sonnet-5-5"]}
    project.write(".agentci.yml", {"judges": judges})

    result = project.run("judge", "--list")

    host = fake_model.url.removeprefix("http://")
    assert [" ".join(line.split()) for line in result.stdout.splitlines()[1:]] == [
        f"panel gpt-4o {host} 2.5 / 10",
        f"panel openai/mine {host} unknown",
        f"screen ollama/qwen3 {host} 0 / 0",
        "fallback claude-sonnet-5-5 - claude-sonnet-5-5 needs a key. Set ANTHROPIC_API_KEY.",
    ]
    assert (result.returncode, fake_model.requests) == (3, [])


def test_with_no_judge_it_names_what_to_set(project):
    result = project.run("judge", "--list")

    assert result.returncode == 3
    assert NO_JUDGE in result.stderr


def test_ping_reaches_a_model_as_it_is_configured(project, fake_model):
    project.write(".agentci.yml", {"judges": {"models": [{"model": "mine", "base_url": f"{fake_model.url}/own"}]}})

    result = project.run("judge", "--ping", "mine")

    assert (result.returncode, fake_model.requests[0].path) == (0, "/own/chat/completions")
    assert result.stdout.startswith("mine answered in")


def test_prompt_prints_each_reply_as_text_and_each_failure(project, fake_model):
    fake_model.script = lambda request: f"\x1b[2JHello {KEY}" if request.model == "gpt-4o" else Reply(status=401)

    result = project.run("judge", "--prompt", "Hi", "--set", "judges.models=[gpt-4o, gpt-4o-mini]")

    assert result.returncode == 3
    assert "Hello [redacted]" in result.stdout
    assert "\x1b" not in result.stdout
    assert "gpt-4o-mini refused the key" in result.stderr
    assert {request.text for request in fake_model.requests} == {"Hi"}


@pytest.mark.parametrize("arguments", [[], ["--list", "--ping", "gpt-4o"]])
def test_it_takes_exactly_one_job(project, arguments):
    assert project.run("judge", *arguments).returncode == 2


@pytest.mark.heavy
def test_litellm_reads_no_dotenv_runs_no_code_of_the_project_and_prints_nothing(project, fake_model):
    project.write(".env", "GROQ_API_KEY=from-the-dotenv-file\n")
    project.write("dotenv.py", "raise SystemExit")
    # LiteLLM looks for .env above the place where it is installed, as in a project with its own .venv.
    (packages := project.root / "packages").mkdir()
    (packages / "litellm").symlink_to(Path(find_spec("litellm").origin).parent)
    env = {"PYTHONPATH": str(packages), "GROQ_API_BASE": fake_model.url, "LITELLM_LOG": "DEBUG"}
    fake_model.replies(Reply(status=401))

    result = project.run("judge", "--ping", "groq/any", env=env)

    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (3, "", 1)
    assert "Set GROQ_API_KEY" in result.stderr
    assert "from-the-dotenv-file" not in {request.key for request in fake_model.requests}


def test_an_openai_compatible_judge_imports_neither_litellm_nor_the_sdk(project, fake_model):
    judged_suite(project)

    result = project.run("eval", env={"PYTHONPROFILEIMPORTTIME": "1"})

    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert imported & {"aiohttp", "litellm", "openai"} == {"aiohttp"}
