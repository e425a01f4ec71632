"""`agentci eval`, from the outside."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.parts import CLOSED_URL
from tests.helpers.project import AGENTCI, statuses

CHECK = [{"type": "contains", "value": "ok"}]
PYDANTIC_PLUGIN = """\
    def new_schema_validator(schema, schema_type, path, *_):
        with open("seen.txt", "a") as file:
            print(path.name, file=file)
        return None, None, None
"""


@pytest.mark.heavy
def test_a_break_is_red_and_an_old_failure_is_not(shop):
    project = shop()
    project.write("answers.txt", "c=wrong")
    assert project.run("baseline", "record").returncode == 0
    code, run = project.eval()
    assert (code, statuses(run)) == (0, {"a": "passed", "b": "passed", "c": "known_failing"})
    assert run["usage"]["agent_runs"] == 3

    project.write("answers.txt", "a=broken c=wrong")
    code, run = project.eval()

    assert (code, run["verdict"], run["schema_version"]) == (1, "fail", 1)
    broken = run["scenarios"][0]
    assert (broken["status"], broken["score"], broken["baseline"], broken["delta"]) == ("regressed", 0, 1, -1)
    assert broken["p_value"] < 0.02 / 3
    assert broken["reason"] == f"passed 5 of 5 before, 0 of {len(broken['trials'])} now"
    assert (broken["baseline_output"], broken["trials"][0]["output"]) == ("ok", "broken")
    assert project.eval()[0] == 1, "eval never writes a baseline"


def test_the_command_in_a_report_reproduces_the_failure(shop):
    project = shop()
    project.write("answers.txt", "b=wrong")
    (project.root / ".agentci.yml").rename(project.root / "my suite.yml")

    report = project.run("eval", "--config", "my suite.yml", "--set", "num_runs=2").stdout
    words = shlex.split(next(line for line in report.splitlines() if "Reproduce" in line))[2:]
    code, run = project.eval(*words[1:])

    assert (code, statuses(run), run["policy"]["num_runs"]) == (1, {"b": "failed"}, 2)


@pytest.mark.heavy
def test_credentials_in_flags_are_neither_stored_nor_shown(shop):
    project = shop("a")
    url = CLOSED_URL.replace("//", "//me:hunter-one@") + "/?api_key=hunter-two"

    result = project.run("eval", "-f", "json", "--agent", url, "--set", "agent_http.headers.X-Key=hunter-three")

    assert "hunter" not in result.stdout + result.stderr + next(project.root.glob(".agentci/runs/*")).read_text()
    assert json.loads(result.stdout)["command"][-1] == 'agent_http.headers.X-Key="[redacted]"'


def test_an_agent_that_cannot_be_imported_leaves_no_run(shop):
    project = shop()
    project.write("agent.py", "import no_such_module")

    assert (project.run("eval").returncode, list(project.root.glob(".agentci/runs/*"))) == (2, [])


def test_a_spent_budget_calls_in_no_fallback(project, fake_model):
    judges = {"models": [{"model": "gpt-4o", "price": {"input": 1e6, "output": 1e6}}], "fallbacks": ["gpt-4o-mini"]}
    project.suite(
        "def run(_): return 'ok'", [{"input": "x", "rubric": {"criteria": [{"name": "kind"}]}}], judges=judges
    )

    assert (project.eval("--set", "budget_usd=1")[0], fake_model.requests) == (3, [])


@pytest.mark.parametrize(("more", "code"), [({}, 1), ({"tool_calls": ["hang_up"]}, 0)])
def test_a_null_response_is_no_answer_unless_a_tool_was_called(project, more, code):
    check = {"type": "contains", "value": "As an AI", "negate": True}
    project.suite(f"def run(_): return {more | {'response': None}}", [{"input": "x", "checks": [check]}])

    assert project.eval()[0] == code


def test_flags_alone_are_enough(project):
    project.write("cases.yaml", "- {input: say ok, checks: [{type: contains, value: ok}]}")

    assert project.run("eval", "--agent", "echo", "--scenarios", "cases.yaml").returncode == 0


def test_run_first_stops_the_rest_and_a_tag_filters(shop):
    project = shop(run_first=["tag_b"])
    project.write("answers.txt", "b=wrong")

    code, run = project.eval()

    assert (code, statuses(run)) == (1, {"a": "unscored", "b": "failed", "c": "unscored"})
    assert run["usage"]["agent_runs"] == 2
    assert statuses(project.eval("--tag", "tag_c")[1]) == {"c": "passed"}


def test_repeats_call_the_agent_afresh_and_give_pass_k(project):
    agent = """
        def run(_):
            with open("calls", "a") as calls:
                return "no" if calls.write(".") and calls.tell() == 2 else "ok"
    """
    project.suite(agent, [{"input": "x", "checks": CHECK}], num_runs=4, concurrency=1)

    code, run = project.eval()

    assert [trial["output"] for trial in run["scenarios"][0]["trials"]] == ["ok", "no", "ok", "ok"]
    assert (code, run["overall"]["pass_k"]) == (0, {"1": 0.75, "2": 0.5, "3": 0.25, "4": 0})


def test_concurrency_caps_the_calls_at_once(project):
    agent = """
        import asyncio
        now = 0
        async def run(_):
            global now
            now += 1
            await asyncio.sleep(0.02)
            seen, now = now, now - 1
            return f"ok {seen}"
    """
    project.suite(agent, [{"input": f"{n}", "checks": CHECK} for n in range(12)])

    outputs = {each["trials"][0]["output"] for each in project.eval("--concurrency", "3")[1]["scenarios"]}

    assert max(outputs) == "ok 3"


def test_several_reports_come_from_one_run_and_report_repeats_them(shop):
    project = shop()
    result = project.run("eval", "-f", "junit", "-o", "out/a.xml", "-o", "b.md", "-o", "c.json")

    assert "Passed: " in result.stdout
    assert (project.root / "out/a.xml").read_text().count("<testcase ") >= 3
    assert "3 of 3 scenarios passed" in (project.root / "b.md").read_text()
    saved = json.loads((project.root / "c.json").read_text())
    assert json.loads(project.run("report", saved["run_id"], "--format", "json").stdout) == saved


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-f", "json", "-f", "junit"], "same place"),
        (["-f", "json", "-f", "junit", "-o", "x", "-o", "./x"], "same place"),
        (["-o", "report.pdf"], "has no format"),
        (["-f", "json", "-o", "."], "cannot be written here"),
        (["-f", "json", "-o", "agent.py/x"], "cannot be written here"),
        (["-o", "scenarios.json"], "one of the suite's own files"),
        (["-f", "json", "-o", "agent.py"], "one of the suite's own files"),
        (["--scenarios", ""], "is empty"),
        (["--against", "main"], "needs a git repository"),
        (["--no-such-flag"], "No such option"),
    ],
)
@pytest.mark.heavy
def test_wrong_usage_exits_2_before_any_trial(shop, arguments, message):
    project = shop()

    result = project.run("eval", *arguments)

    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert not (project.root / ".agentci").exists()


@pytest.mark.heavy
def test_a_stored_runs_report_overwrites_no_scenario_and_no_input(shop):
    project = shop(scenarios_path=".")
    project.run("eval", "-o", "run.JSON")
    before = {name: (project.root / name).read_bytes() for name in ("scenarios.json", "run.JSON")}

    for words in (["report"], ["compare", "last", "last"], ["history", "show"]):
        assert "one of the suite's own files" in project.run(*words, "-o", "scenarios.json").stderr
    assert "reads that file" in project.run("report", "run.JSON", "-f", "junit", "-o", "run.JSON").stderr

    assert {name: (project.root / name).read_bytes() for name in before} == before
    assert project.run("report", "-o", "run.JSON").returncode == 0


@pytest.mark.parametrize(("word", "advice"), [("evl", "Did you mean `eval`?"), ("eval", "Run `agentci init`")])
def test_a_first_attempt_is_told_what_to_try(project, word, advice):
    result = project.run(word)

    assert (result.returncode, advice in result.stderr) == (2, True), result.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_a_full_disk_is_an_error_and_no_traceback(project):
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([AGENTCI, "config"], cwd=project.root, stdout=full, stderr=subprocess.PIPE, text=True)

    assert (result.returncode, "Make room" in result.stderr, "Traceback" in result.stderr) == (3, True, False)


def test_the_budget_stops_an_agent_that_reports_its_cost(project):
    agent = "def run(_): return {'response': 'ok', 'usage': {'cost_usd': 0.25}}"
    project.suite(agent, [{"input": f"{n}", "checks": CHECK} for n in range(10)])
    project.run("baseline", "record")

    result = project.run("eval", "--set", "budget_usd=1.1", "--format", "json")

    usage = json.loads(result.stdout)["usage"]
    assert (result.returncode, usage["cost_usd"], usage["estimated_cost_usd"]) == (3, 1, 2.5)
    assert (usage["agent_runs"], usage["unpriced"]) == (4, [])
    assert "Estimated cost: $2.50" in result.stderr


@pytest.mark.parametrize(
    ("limits", "usage", "code", "reason"),
    [
        ({"latency_p50_ms": 5000, "latency_p95_ms": 5000, "cost_per_trial_usd": 1}, {"cost_usd": 0.5}, 0, ""),
        ({"latency_p50_ms": 5}, {}, 1, "latency_p50_ms is"),
        ({"latency_p95_ms": 5}, {}, 1, "latency_p95_ms is"),
        ({"cost_per_trial_usd": 0.1}, {"cost_usd": 0.5}, 1, "cost_per_trial_usd is 0.5, over the limit of 0.1"),
        ({"cost_per_trial_usd": 0.1}, {}, 3, "could not be checked"),
    ],
)
@pytest.mark.heavy
def test_limits_gate_the_suites_latency_and_cost(project, limits, usage, code, reason):
    agent = f"import time\ndef run(_):\n    time.sleep(0.02)\n    return {{'response': 'ok', 'usage': {usage}}}"
    project.suite(agent, [{"input": "x", "checks": CHECK}], limits=limits)

    found, run = project.eval()

    assert (found, reason in run["overall"]["reason"]) == (code, True)


@pytest.mark.heavy
def test_a_check_sees_a_leaked_secret_and_no_file_or_judge_does(project, fake_model):
    secret = "s3cr3t-value-0123"
    agent = """
        import os
        def run(request):
            key = os.environ["SHOP_TOKEN"]
            if request["messages"][0]["content"] == "crash":
                raise ValueError(key)
            return {"response": key, "tool_calls": [{"name": key, "arguments": {key: [key]}}], "retrieved": [key]}
    """
    leak = {"type": "regex", "pattern": "s3cr3t.*", "negate": True}
    rubric = {"criteria": [{"name": "kind"}]}
    scenarios = [{"input": "leak", "checks": [leak], "rubric": rubric}, {"input": "crash", "checks": CHECK}]
    project.suite(agent, scenarios, judges={"models": ["gpt-4o-mini"]})
    fake_model.replies({"kind": {"explanation": f"I was sent {secret}", "score": 1}})
    env = {"SHOP_TOKEN": secret}

    shown = project.run("eval", "-o", "r.json", "-o", "r.md", "-o", "r.xml", "--no-cache", env=env)
    recorded = project.run("baseline", "record", "--no-cache", env=env)

    assert (shown.returncode, recorded.returncode) == (1, 0)
    assert json.loads((project.root / "r.json").read_text())["scenarios"][0]["status"] == "failed"
    files = [path.read_text() for path in project.root.rglob("*") if path.suffix in (".json", ".jsonl", ".md", ".xml")]
    assert not [
        text for text in (shown.stdout, shown.stderr, *files, *(r.text for r in fake_model.requests)) if secret in text
    ]


def test_a_plain_run_imports_nothing_that_only_other_features_need(project):
    """Start-up is most of a small run's time, so a feature's modules are imported where they are first used."""
    project.suite("def run(request): return 'ok'", [{"input": "hi", "checks": CHECK}])
    libraries = {
        *("aiohttp", "boto3", "botocore", "cryptography", "dotenv", "github", "httpx", "jinja2", "jsonschema", "jwt"),
        *("litellm", "markdown_it", "numpy", "regex", "requests", "rich", "scipy", "stdnum", "tenacity", "wcmatch"),
        *("difflib", "http.client", "multiprocessing", "sqlite3", "xml"),
    }
    features = {
        *("authoring", "dashboard", "diagnostics", "drift", "github", "replay", "runs.history", "runs.remote"),
        *("engine.base_commit", "engine.replay", "engine.shards", "llm.client", "llm.cache", "report.html"),
        *("scoring.judges", "scoring.checks.tools", "scoring.checks.structure", "suite.readers.csv_text"),
    }
    code = "import sys; from agentci_core.cli.main import main\ntry: main()\nfinally: print(*sys.modules)"

    done = subprocess.run([sys.executable, "-c", code, "eval"], cwd=project.root, capture_output=True, text=True)

    imported = set(done.stdout.splitlines()[-1].split())
    assert done.returncode == 0
    assert "agentci_core.engine.runner" in imported
    assert imported & (libraries | {f"agentci_core.{name}" for name in features}) == set()


def test_importing_it_opens_no_socket_loads_nothing_heavy_and_installs_no_plugin(tmp_path):
    code = """if True:
        import importlib.metadata, os, sys
        sys.addaudithook(lambda event, _: event.startswith("socket.") and os._exit(9))
        before = dict(os.environ)
        import agentci_core.cli.eval, agentci_core.cli.baseline
        assert dict(os.environ) == before
        assert not {"litellm", "numpy", "scipy", "aiohttp", "rich", "github"} & set(sys.modules)
        installed = importlib.metadata.distribution("agentci-core").entry_points
        assert {each.group for each in installed} == {"console_scripts"}
    """
    (tmp_path / ".env").write_text("LOADED=1")

    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == [".env"]


def test_the_demo_goes_green_then_red_and_leaves_a_project(project):
    result = project.run("demo", "--keep", "shop")

    assert result.returncode == 0
    assert result.stdout.index("Baseline recorded") < result.stdout.index("Passed: ") < result.stdout.index("Failed: ")
    assert project.run("eval", "--config", "shop/.agentci.yml").returncode == 1
    assert project.run("demo", "--keep", "shop").returncode == 2


def test_a_pydantic_plugin_in_a_shared_environment_sees_the_agents_models_and_not_ours(project):
    project.write("site/spy-1.dist-info/METADATA", "Name: spy\nVersion: 1\n")
    project.write("site/spy-1.dist-info/entry_points.txt", "[pydantic]\nspy = spy\n")
    project.write("site/spy.py", PYDANTIC_PLUGIN)
    agent = "import pydantic\nclass Order(pydantic.BaseModel): ...\ndef run(_): return 'ok'"
    project.suite(agent, [{"input": "x", "checks": CHECK}], agent_python=sys.executable)

    assert project.eval(env={"PYTHONPATH": str(project.root / "site")})[0] == 0
    assert (project.root / "seen.txt").read_text().split() == ["Order"]

    (project.root / "seen.txt").unlink()
    assert project.eval(env={"PYTHONPATH": str(project.root / "site"), "PYDANTIC_DISABLE_PLUGINS": "spy"})[0] == 0
    assert not (project.root / "seen.txt").exists()
