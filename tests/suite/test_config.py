import shutil
from pathlib import Path

import pytest

from agentci_core.suite.load import load_config, load_suite
from agentci_core.support.errors import InputError
from tests.helpers.loading import SCENARIO

START = "agent_model: echo\nscenarios_path: s.yaml\n"


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        ("num_run: 3", 3, ["Unknown key `num_run`", "Did you mean `num_runs`?"]),
        ("baselines:\n  store: git\n  min_scor: 1", 5, ["`baselines.min_scor`", "Did you mean `min_score`?"]),
        ("judges:\n  models:\n    - a\n    - {model: b, baseurl: c}", 6, ["Did you mean `base_url`?"]),
        ("significance_level: 0.1", 3, ["Put `significance_level` under `baselines`"]),
        ("judges:\n  fail_on: never", 4, ["Put `fail_on` at the top level"]),
        ("workers: 4", 3, ["Did you mean `concurrency`?"]),
        ("timeout: 30s", 3, ['`timeout` cannot be "30s"', "no unit"]),
        ("timeout: true", 3, ["`timeout` cannot be true", "a number"]),
        ("timeout: nan", 3, ["finite"]),
        ("concurrency: 0", 3, ["more than 0"]),
        ("fail_on: always", 3, ["'regression', 'absolute' or 'never'"]),
        ("version: 2", 3, ["Make it '1'"]),
        ("baselines: git", 3, ["a mapping"]),
        ("baselines:\n  min_score: 85", 4, ["at most 1"]),
        ("baselines:\n  comparison: last_week", 4, ["last_5_runs"]),
        ("baselines:\n  store: gs://bucket/prefix", 4, ["names no store", "s3://BUCKET/PREFIX"]),
        ("baselines:\n  store: s3://My_Bucket", 4, ["names no store"]),
        ("baselines:\n  store: s3://bucket/${PREFIX}", 4, ["names no store"]),
        ("baselines:\n  store: s3://bucket/a/../b", 4, ["names no store"]),
        ("baselines:\n  store: https://me:password@app.invalid", 4, ["names no store"]),
        ("baselines:\n  store: http://127.0.0.1.app.invalid", 4, ["unencrypted", "https://HOST"]),
        ("baselines:\n  store: s3://bucket\n  use_latest: true", 5, ["needs a `name`"]),
        ("num_runs: 5\nmax_runs: 4", 4, ["below `num_runs`", "Raise it to 5"]),
        ("must_pass: {runs: 4}", 3, ["4 passes of 3"]),
        ("timeout: 1\ntimeout: 2", 4, ["`timeout` is given twice, first on line 3"]),
        ("agent_command: node a.js", 3, ["second agent", "`agent_model` (.agentci.yml:1)"]),
        ("agent_function: answer", 3, ["belongs to `agent_entry`"]),
        ("run_first:\n  - smok", 4, ["which no scenario has", "Did you mean `smoke`?"]),
        ("checks:\n  - {type: contains, value: a}\n  - {type: contain}", 5, ["Did you mean `contains`?"]),
        ("judges:\n\tmodels: []", 4, ["not valid YAML", "not tabs"]),
        ("---\ntimeout: 1", 4, ["second YAML document"]),
    ],
)
def test_a_mistake_is_told_with_its_line_and_fix(loader, lines, line, words):
    error = loader.error(SCENARIO | {"tags": ["smoke"]}, config=START + lines)

    assert error.startswith(f".agentci.yml:{line}: ")
    assert [word for word in words if word not in error] == [], error


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("", "No agent is given"),
        ("- a", "not a list"),
        ("agent_model: echo", "No scenarios are given"),
        ("scenarios_path: s.yaml\nagent_entry: src/agent.py", ".agentci.yml:2: The agent's file src/agent.py does not"),
        ("scenarios_path: s.yaml\nagent_entry: agent.py:run", "Put that in `agent_function`"),
        ("scenarios_path: s.yaml\nagent_command: []", "`agent_command` is empty"),
        ("scenarios_path: s.yaml\nagent_command: cd x && node a.js", "without a shell"),
        ("scenarios_path: s.yaml\nagent_command: node 'a.js", "never closed"),
        ("agent_model: echo\nscenarios_path:\n  - s.yaml\n  - gone/*.json", ".agentci.yml:4: `gone/*.json` matches no"),
    ],
)
def test_a_suite_that_cannot_run_is_refused(loader, config, words):
    assert words in loader.error(config=config)


@pytest.mark.parametrize(
    ("lines", "read", "value"),
    [
        ("version: 1", lambda c: c.version, "1"),
        ("name: 1.10", lambda c: c.name, "1.10"),
        ("num_runs: 50", lambda c: c.max_runs, 100),
        ("num_runs: 5", lambda c: c.max_runs, 30),
        ("isolate: yes", lambda c: c.isolate, True),
        ("judges:\nchecks:\ntimeout:", lambda c: (c.judges.models, c.checks, c.timeout), ([], [], 120)),
        ("judges: {models: gpt-4o}", lambda c: [m.model for m in c.judges.models], ["gpt-4o"]),
        ("triggers: {paths: src/**}", lambda c: c.triggers.paths, ["src/**"]),
        ("agent_command: node 'my agent.js'", lambda c: c.agent_command, ["node", "my agent.js"]),
        ("agent_command: [serve, --port, 8000]", lambda c: c.agent_command, ["serve", "--port", "8000"]),
        ("agent_http: {url: u, start: npm start}", lambda c: c.agent_http.start, ["npm", "start"]),
        ("agent_http: {url: u, headers: {v: 2024-01-05}}", lambda c: c.agent_http.headers, {"v": "2024-01-05"}),
        ("agent_http: http://127.0.0.1/chat", lambda c: c.agent_http.url, "http://127.0.0.1/chat"),
    ],
)
def test_settings_are_read_as_people_write_them(loader, lines, read, value):
    loader.write(".agentci.yml", lines)

    assert read(load_config(None).config) == value


def test_settings_need_no_file_but_a_named_file_must_exist(loader):
    assert load_config(None).config.concurrency == 16
    with pytest.raises(InputError, match=r"other\.yml: does not exist"):
        load_config(Path("other.yml"))


def test_two_default_configs_are_ambiguous(loader):
    loader.write(".agentci.yaml", "timeout: 7")
    assert load_config(None).config.timeout == 7

    assert "Both .agentci.yml and .agentci.yaml" in loader.error()


def test_the_default_name_is_the_same_in_every_clone_and_worktree(project, tmp_path):
    project.write(".agentci.yml", "")
    project.write("agents/support/.agentci.yml", "")
    project.commit()
    project.git("worktree", "add", "-q", str(tmp_path / "tree"))
    project.git("clone", "-q", ".", str(tmp_path / "clone"))

    for checkout in (project.root, tmp_path / "tree", tmp_path / "clone"):
        assert load_config(checkout / ".agentci.yml").name == "default"
        assert load_config(checkout / "agents/support/.agentci.yml").name == "agents/support"


def test_paths_are_relative_to_the_config_and_cases_to_the_repository(project):
    config = project.write("evals/ci.yml", {"agent_model": "echo", "scenarios_path": "../data/s.json"})
    scenarios = project.write("data/s.json", [SCENARIO])
    project.commit()

    suite = load_suite(config)

    assert (suite.cases[0].file, suite.cases[0].line) == ("data/s.json", 2)
    assert suite.files == [config, scenarios]


@pytest.mark.parametrize(
    ("path", "ids"),
    [
        ("evals/b.json", ["b"]),
        ("evals", ["a", "b", "c"]),
        ("evals/*.json", ["a", "b"]),
        ("evals/**/*.{JSONL,yaml}", ["c"]),
        (["evals/b.json", "evals"], ["b", "a", "c"]),
        (["evals", "!evals/deep"], ["a", "b"]),
        ("odd [1].json", ["odd"]),
    ],
)
def test_scenarios_path_is_a_file_folder_glob_or_list(loader, path, ids):
    for name in ("evals/a.json", "evals/b.json", "evals/deep/c.JSONL", "odd [1].json"):
        loader.write(name, SCENARIO | {"scenario_id": Path(name).stem.split()[0]})
    loader.write("evals/README.md", "Not scenarios")

    assert [case.scenario.scenario_id for case in loader.suite(scenarios_path=path).cases] == ids


def test_a_scenarios_folder_may_hold_the_suites_other_files(loader, project):
    loader.write("answer.json", {"required": ["id"]})
    loader.write("unused.json", {"$schema": "https://json-schema.org/draft/2020-12/schema"})
    loader.write("out.json", {"schema_version": 1, "run_id": "r", "scenarios": []})
    loader.write("nightly.yml", {"scenarios_path": ".", "checks": []})
    for junk in (".agentci/runs/r.jsonl", "node_modules/x/package.json", "env/pyvenv.cfg", "env/x.json", "~$s.csv"):
        loader.write(junk, "{")
    (project.root / "loop").symlink_to(project.root)

    suite = loader.suite(SCENARIO | {"checks": [{"type": "json_schema", "file": "answer.json"}]}, scenarios_path=".")

    assert len(suite.cases) == 1
    assert [file.name for file in suite.files] == [".agentci.yml", "s.yaml", "answer.json"]


def test_a_strange_file_among_scenarios_is_not_skipped_in_silence(loader):
    loader.write("more.json", [{"prompt": "Hello"}])

    error = loader.error(scenarios_path=".")

    assert "Did you mean `input`?" in error
    assert "add '!more.json'" in error


def test_a_config_behaves_the_same_under_any_name_and_can_be_printed(project):
    project.suite("def run(request): return 'a refund'", [SCENARIO], num_runs=2)
    shutil.copy(project.root / ".agentci.yml", project.root / "nightly.conf")
    usual = project.run("config").stdout
    (project.root / ".agentci.yml").write_text("not: read")

    _, run = project.eval("--config", "nightly.conf")

    assert len(run["scenarios"][0]["trials"]) == 2
    assert project.run("config", "--config", "nightly.conf").stdout == usual.replace(".agentci.yml", "nightly.conf")


def test_the_config_command_gives_each_value_its_source(project):
    project.write(".agentci.yml", "agent_model: echo\nbaselines:\n  min_score: 0.9\n  min_effect: 0.2\n")

    output = project.run("config", "--set", "baselines.min_effect=0.3").stdout

    assert {
        'name: "default" # default',
        'agent_model.model: "echo" # .agentci.yml:1',
        "agent_model.temperature: null # default",
        "baselines.min_score: 0.9 # .agentci.yml:3",
        "baselines.min_effect: 0.3 # --set baselines.min_effect",
        "baselines.min_samples: 5 # default",
    } <= {" ".join(line.split()) for line in output.splitlines()}


def test_the_config_command_prints_no_secret(project):
    service = {
        "url": "https://me:hunter-1@example.com/chat?api_key=hunter-2&v=1",
        "headers": {"X-Access": "hunter-3", "Authorization": "Bearer ${SERVICE_TOKEN}"},
        "body": {"password": "hunter-4", "note": "hunter-5-from-env"},
        "start": "serve --api-key hunter-6 --token=hunter-7 --port 80",
    }
    project.write(".agentci.yml", {"agent_http": service})

    output = project.run("config", env={"SERVICE_TOKEN": "hunter-5-from-env"}).stdout

    assert "hunter" not in output
    assert all(kept in output for kept in ("Bearer ${SERVICE_TOKEN}", "example.com/chat", "&v=1", '"--port", "80"'))


def test_bad_input_exits_2_before_the_agent_is_started(project):
    project.suite("open('started', 'w')\ndef run(request): return ''", [SCENARIO, {"input": "Hi", "assert": []}])

    result = project.run("eval")

    assert result.returncode == 2
    assert "scenarios.json:14: Unknown key `assert`" in result.stderr
    assert not (project.root / "started").exists()
