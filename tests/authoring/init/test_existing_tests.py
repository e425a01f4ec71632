"""`agentci init` offers `test_command` for tests that call a model, and not for plain unit tests."""

import json
import os
import pty
import subprocess
import sys

import pytest
import yaml

from agentci_core.support.errors import InputError
from tests.authoring.init.test_init import WORKFLOW, steps_of
from tests.helpers.project import AGENTCI, statuses

AGENT = {
    "agent.py": """
        import json, os, urllib.request

        def tidy(text):
            return text.strip()

        def run(question):
            body = json.dumps({"model": "gpt-5", "messages": [{"role": "user", "content": tidy(question)}]}).encode()
            headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "Content-Type": "application/json"}
            request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
            return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
    """
}
ASKS = "from agent import run\n\ndef test_refund():\n    assert 'refund' in run('It broke.')\n"
UNIT = "from agent import tidy\n\ndef test_tidy():\n    assert tidy(' a') == 'a'\n"
MOCKED = f"from unittest.mock import patch\n{ASKS}"
EVALS = AGENT | {"evals/test_refund.py": ASKS, "tests/test_tidy.py": UNIT}
DEEPEVAL = "from deepeval import assert_test\n\ndef test_tone(case):\n    assert_test(case, [])\n"
FIXTURE = (
    "import pytest\nfrom pydantic_ai import Agent\n\n@pytest.fixture\ndef bot(): return Agent('anthropic:claude-x')\n"
)
NODE_AGENT = {"src/agent.ts": "import OpenAI from 'openai';\nexport async function runAgent(question) {}\n"}
NODE_ASKS = "import { runAgent } from '../src/agent';\ntest('refund', async () => { await runAgent('It broke.'); });\n"


def node(runner, **files):
    return NODE_AGENT | {"package.json": {"devDependencies": {runner: "*"}}} | files


def config_of(here):
    return yaml.safe_load(here.read(".agentci.yml"))


CASES = {
    "evals": (EVALS, "pytest evals"),
    "fixture": (
        {"tests/evals/conftest.py": FIXTURE, "tests/evals/a/test_a.py": "def test_a(bot): ..."},
        "pytest tests/evals",
    ),
    "deepeval": (AGENT | {"tests/test_tone.py": DEEPEVAL, "tests/test_tidy.py": UNIT}, "pytest tests/test_tone.py"),
    "named eval": (AGENT | {"tests/test_eval_refund.py": ASKS}, "pytest tests"),
    "unit": (AGENT | {"tests/test_tidy.py": UNIT}, None),
    "unit, named eval": (AGENT | {"tests/evaluation/test_eval.py": UNIT}, None),
    "mocked": (AGENT | {"tests/test_eval.py": MOCKED}, None),
    "fake model": (AGENT | {"evals/test_a.py": f"from pydantic_ai.models.test import TestModel\n{ASKS}"}, None),
    "no model": ({"evals/test_sums.py": "def test_sum(): assert eval('1+1') == 2"}, None),
    "vitest": (node("vitest", **{"evals/refund.test.ts": NODE_ASKS}), "npx vitest run evals/"),
    "jest": (node("jest", **{"(evals)/eval.test.js": NODE_ASKS}), r"npx jest \(evals\)/"),
    "own config": (
        node("vitest", **{"src/a.eval.ts": NODE_ASKS, "vitest.evals.config.ts": ""}),
        "npx vitest run --config vitest.evals.config.ts",
    ),
    "not collected": (node("vitest", **{"src/a.eval.ts": NODE_ASKS}), None),
    "node mocked": (node("vitest", **{"evals/a.test.ts": f"vi.mock('openai');\n{NODE_ASKS}"}), None),
    "other runner": (node("vitest", **{"evals/a.test.ts": f"import test from 'node:test';\n{NODE_ASKS}"}), None),
    "broken package": (node("jest", **{"evals/a.test.ts": NODE_ASKS, "package.json": "[1"}), None),
}


@pytest.mark.parametrize(("files", "command"), CASES.values(), ids=CASES)
def test_only_tests_that_call_a_model_become_the_suite(here, files, command):
    here.fill(files)

    output = here.init()

    if command:
        assert config_of(here) == {"version": 1, "test_command": command.split()}
        assert not list(here.root.rglob("starter.yml"))
        assert "Everything is up to date." in here.init()
    else:
        assert "test_command" not in config_of(here) and "--tests" not in output


def test_an_ordinary_test_that_calls_the_agent_is_only_an_alternative_and_the_flag_takes_it(here):
    here.fill(AGENT | {"tests/test_refund.py": ASKS, "tests/test_tidy.py": UNIT})
    assert "Or --tests  tests/test_refund.py" in here.init()
    assert config_of(here)["agent_entry"] == "agent.py"

    assert "Next: agentci init --tests tests/test_refund.py --yes" in here.init("--tests", "tests/test_refund.py")
    here.init("--tests", "tests/test_refund.py", "--yes")
    assert config_of(here) == {"version": 1, "test_command": ["pytest", "tests/test_refund.py"]}

    here.init("--agent", "agent.py:run", "--yes")
    assert config_of(here).keys() == {"version", "agent_entry", "agent_function", "scenarios_path"}


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--tests", "src"], "has no tests here"),
        (["--tests", ".."], "has no tests here"),
        (["--tests", "evals"], "No one command"),
        (["--tests", "web"], "belong to the package in web"),
        (["--tests", "tests", "--agent", "agent.py"], "both given"),
    ],
)
def test_tests_that_cannot_be_a_suite_are_refused(here, flags, why):
    below = {f"web/{name}": text for name, text in node("vitest", **{"evals/a.test.ts": NODE_ASKS}).items()}
    here.fill(EVALS | node("jest", **{"evals/a.test.ts": NODE_ASKS}) | below)
    before = here.snapshot()

    with pytest.raises(InputError, match=why):
        here.init(*flags)

    assert here.snapshot() == before


def test_evals_of_a_package_further_down_are_pointed_out(here):
    here.fill({f"web/{name}": text for name, text in node("vitest", **{"evals/a.test.ts": NODE_ASKS}).items()})

    assert "Tests that call a model are in web. To gate them, run `agentci init` there." in here.init()


PROJECT = '[project]\nname = "shop"\nversion = "1"\n'
LOCKED = {"uv.lock": 'name = "pytest"'}
PIP = "pipx install uv && uv venv && uv pip install"
INSTALLS = {
    "in the requirements": ({"requirements.txt": "pytest"}, None),
    "in uv's dev group": (LOCKED | {"pyproject.toml": f'{PROJECT}[dependency-groups]\ndev = ["pytest"]'}, None),
    "in another group": (
        LOCKED | {"pyproject.toml": f'{PROJECT}[dependency-groups]\nqa = ["pytest"]\ndocs = ["mkdocs"]'},
        "pipx install uv && uv sync --locked --all-packages --group qa",
    ),
    "nowhere": ({"requirements.txt": "openai"}, f"{PIP} -r requirements.txt pytest"),
    "in a second file": (
        {"requirements.txt": "openai", "requirements-dev.txt": "pytest-asyncio", "requirements-docs.txt": "mkdocs"},
        f"{PIP} -r requirements.txt -r requirements-dev.txt pytest",
    ),
    "in an extra": (
        {"pyproject.toml": f'[build-system]\n{PROJECT}optional-dependencies = {{test = ["pytest"]}}'},
        f"{PIP} -e '.[test]' pytest",
    ),
    "poetry": (
        {"pyproject.toml": '[tool.poetry.group.qa.dependencies]\npytest = "*"'},
        "pipx install poetry && python3 -m venv .venv && poetry install --with qa",
    ),
    "pipenv": (
        {"Pipfile": '[dev-packages]\npytest = "*"'},
        "pipx install pipenv && python3 -m venv .venv && pipenv install --dev",
    ),
}


@pytest.mark.parametrize(("files", "install"), INSTALLS.values(), ids=INSTALLS)
def test_the_workflow_installs_pytest_wherever_the_project_lists_it(here, files, install):
    here.fill(EVALS | files)

    here.init()

    env = {"OPENAI_API_KEY": "${{ secrets.OPENAI_API_KEY }}"}
    on_host = [{"run": install}, {"uses": "agentci/action/action/host@v1", "env": env}]
    assert steps_of(here) == 2 * (on_host if install else [{"uses": "agentci/action@v1", "env": env}])


def test_the_workflow_installs_the_node_packages_and_gets_the_keys_of_the_tests(here):
    here.fill(node("vitest", **{"evals/a.test.ts": NODE_ASKS, "package-lock.json": "{}"}))

    here.init()

    install, action, *_ = steps_of(here)
    assert (install, action["uses"], *action["env"]) == (
        {"run": "npm ci"},
        "agentci/action/action/host@v1",
        "OPENAI_API_KEY",
    )


def test_a_config_for_another_runner_gets_a_workflow_and_no_scenarios(here):
    here.write(".agentci.yml", config := {"test_command": ["gotestsum", "--junitfile", "{{report}}"]})

    output = here.init("--yes")

    assert config_of(here) == config and "installs what `gotestsum` needs" in output
    assert "action/host" in here.read(WORKFLOW)


@pytest.mark.heavy
def test_on_a_terminal_the_tests_are_offered_beside_the_agent(here):
    here.fill(EVALS)
    ours, theirs = pty.openpty()
    os.write(ours, b"2\nn\n")
    subprocess.run([AGENTCI, "init"], stdin=theirs, stdout=theirs, stderr=theirs, check=True, timeout=60)
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)

    assert "1. Your tests: pytest evals" in shown and config_of(here)["agent_entry"] == "agent.py"


@pytest.mark.heavy
def test_the_written_suite_runs_the_evals_and_no_unit_test(here, fake_model):
    here.fill(EVALS | {"conftest.py": "", "requirements.txt": "pytest"})
    fake_model.replies("A refund is on its way.")
    env = {"VIRTUAL_ENV": sys.prefix}

    tried = here.run("init", "--try", env=env)

    assert (tried.returncode, len(fake_model.requests)) == (0, 1), tried.stdout + tried.stderr
    assert here.run("status", env=env).returncode == 0
    assert statuses(json.loads(here.run("eval", "-f", "json", env=env).stdout)) == {
        "evals/test_refund.py::test_refund": "passed"
    }


def test_a_member_of_a_workspace_is_installed_from_the_top_and_a_missing_key_is_pointed_out(here, monkeypatch):
    member = {"package.json": {"devDependencies": {"vitest": "*"}}, "a.test.ts": "import 'vitest-evals'; it('a', f)"}
    here.fill(
        {"pnpm-workspace.yaml": "", "pnpm-lock.yaml": ""} | {f"web/{name}": text for name, text in member.items()}
    )
    here.commit()
    monkeypatch.chdir(here.root / "web")

    assert "No model's key was found" in here.init()

    assert steps_of(here, ".github/workflows/agentci-web.yml")[0] == {
        "run": "corepack enable && pnpm install --frozen-lockfile"
    }
