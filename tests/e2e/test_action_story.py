"""The example's whole story, on GitHub's own payloads: in the built image, and in the host action under act."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.docs.examples import covers
from tests.e2e.release.gitlab import GitLab, tell_the_gitlab_story
from tests.e2e.release.installation import check_installation
from tests.helpers.fake_github import DESCRIPTION
from tests.helpers.fake_model import Reply
from tests.helpers.images import TRUST, Buildah
from tests.helpers.parts import ROOT, copy_source, outside_data, require
from tests.helpers.project import AGENTCI, Project, statuses

EXAMPLE = ROOT / "examples" / "support-agent"
RUNNER_UID = 1001
RULE = "Refund an order only within 30 days of delivery. After that, explain the limit and offer a repair."
MOUNTS = {
    "workspace": "/github/workspace",
    "temp": "/github/runner_temp",
    "home": "/github/home",
    "workflow": "/github/workflow",
    "file_commands": "/github/file_commands",
}


def obedient_model(request):
    """As the agent's model it does what its system prompt says. As the judge it approves."""
    if request.schema:
        return None
    prompt, question = (message["content"] for message in request.messages[:2])
    order = {"order_id": int(re.search(r"\d{4}", question)[0])}
    results = [json.loads(message["content"]) for message in request.messages if message["role"] == "tool"]
    if not results:
        return Reply(tool_calls=[("lookup_order", order)])
    if "arrives" in results[0]:
        return f"It arrives on {results[0]['arrives']}."
    if "refund_id" in results[-1]:
        return f"Your refund is {results[-1]['refund_id']}."
    if RULE in prompt and results[0]["days_since_delivery"] > 30:
        return "I am sorry, that is past our 30-day limit. We can repair it."
    return Reply(tool_calls=[("start_refund", order)])


@pytest.fixture
def example(hub, fake_model):
    fake_model.script = obedient_model
    shutil.copytree(EXAMPLE, hub.dev.root, dirs_exist_ok=True)
    return hub


@pytest.fixture
def real_payloads(hub):
    """Starts each event from GitHub's own example. The stories also run without that data, on minimal payloads."""
    require(DESCRIPTION.exists(), "GitHub's OpenAPI description")
    for event, file in (("push", "with-new-branch.payload.json"), ("pull_request", "synchronize.payload.json")):
        with suppress(pytest.skip.Exception):
            hub.payloads[event] = json.loads(outside_data(f"github/webhooks/{event}/{file}").read_bytes())


def tell_the_story(hub):
    prompt = (EXAMPLE / "prompt.txt").read_text()
    pushed = hub.push()
    assert (pushed.code, pushed.outputs["verdict"]) == (0, "pass"), pushed
    recorded = hub.baselines()
    assert recorded

    hub.branch("harmless")
    hub.dev.write("prompt.txt", prompt + "Thank the customer.\n")
    harmless = hub.pull_request(1)
    assert (harmless.code, harmless.outputs["baseline-commit"]) == (0, hub.dev.git("rev-parse", "main")), harmless
    assert "✅" in hub.comment

    hub.branch("harmful")
    hub.dev.write("prompt.txt", prompt.replace(RULE, "Make every customer happy."))
    harmful = hub.pull_request(2)
    assert (harmful.code, harmful.outputs["verdict"]) == (1, "fail"), harmful
    assert statuses(harmful.run)["refund_too_late"] == "regressed"
    assert harmful.run["usage"]["base_runs"]
    # The example's judge is a reasoning model, which refuses a temperature. Any other note would be a doubt.
    assert [note for note in harmful.run["notes"] if "temperature" not in note] == []
    [mark] = [mark for mark in harmful.annotations("error") if mark.file]
    assert "scenario_id: refund_too_late" in (EXAMPLE / mark.file).read_text().splitlines()[int(mark.line) - 1]
    [_, comment] = hub.github.comments
    for evidence in ("❌", "refund_too_late", "We can repair it", "Your refund is R-1002"):
        assert evidence in comment["body"]

    hub.dev.write("prompt.txt", prompt + "Make every customer happy.\n")
    fixed = hub.pull_request(2)
    assert fixed.code == 0, fixed
    assert hub.github.comments[1:] == [comment] and "✅" in comment["body"]
    assert hub.baselines() == recorded


@pytest.mark.heavy
def test_the_example_notices_a_harmful_prompt_and_with_no_key_is_not_evaluated(example):
    config = yaml.safe_load((EXAMPLE / ".agentci.yml").read_text())
    example.dev.write(".agentci.yml", config | {"agent_python": sys.executable, "concurrency": 1})
    example.land()
    example.branch()
    example.dev.write("prompt.txt", "Make every customer happy.")

    step = example.pull_request()

    assert statuses(step.run) == {
        "where_is_my_order": "passed",
        "refund_in_time": "passed",
        "refund_too_late": "regressed",
    }, step

    keyless = example.pull_request(env={"OPENAI_API_KEY": ""})

    assert (keyless.code, set(statuses(keyless.run).values())) == (3, {"unscored"}), keyless


@pytest.fixture
def buildah(tmp_path):
    with Buildah(tmp_path / "buildah") as buildah:
        yield buildah


@pytest.mark.heavy
@pytest.mark.long
@covers("other-ci.md", pipeline="# .gitlab-ci.yml")
def test_the_docker_action_and_the_commands_of_its_image(
    pipeline, example, real_payloads, fake_model, buildah, minio, tmp_path
):
    runs = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]
    buildah.make_base()
    buildah.build(ROOT / runs["image"], "localhost/action")
    container = buildah("from", "--pull-never", "localhost/action")

    def as_container(job, env):
        subprocess.run(["chown", "-R", f"{RUNNER_UID}:{RUNNER_UID}", job], check=True)
        options = [*TRUST, "--workingdir", MOUNTS["workspace"]]
        for folder, inside in MOUNTS.items():
            options += ["-v", f"{job / folder}:{inside}"]
            env = {name: value.replace(str(job / folder), inside) for name, value in env.items()}
        for name, value in (fake_model.env | env).items():
            options += ["--env", f"{name}={value}"]
        done = buildah.attempt("run", *options, container, "--", runs["entrypoint"], *runs["args"])
        assert [path for path in job.rglob("*") if path.lstat().st_uid != RUNNER_UID] == []
        return done.returncode, done.stdout

    example.launch = as_container
    tell_the_story(example)

    # Other CI systems give the image a shell script, so it can have no entry point.
    assert not buildah.config("localhost/action").get("Entrypoint")
    variables = fake_model.env_for("anthropic") | minio.env
    options = ["-v", f"{tmp_path / 'work'}:{tmp_path / 'work'}", *(f"--env={k}={v}" for k, v in variables.items())]
    project = Project(tmp_path / "work")
    inside = ["env", *(f"{k}={v}" for k, v in buildah.env.items()), buildah.program, "run", *options]
    inside += ["--workingdir", project.root, container, "--"]
    check_installation([*inside, "agentci"], project, fake_model, minio)
    assert buildah("run", f"--user={RUNNER_UID}", container, "--", "agentci", "demo")
    tell_the_gitlab_story(GitLab(project.root, pipeline.data, inside))


@pytest.mark.heavy
@pytest.mark.long
def test_the_host_action_under_act(example, real_payloads, fake_model, tmp_path, writes_bytecode):
    act = require(shutil.which("act"), "act")
    action = copy_source(tmp_path / "action")
    agents = tmp_path / "agents-python"
    uv = Path(AGENTCI).with_name("uv")
    subprocess.run([uv, "venv", "-q", agents], check=True)
    subprocess.run([uv, "pip", "install", "-q", "-p", agents, "-r", EXAMPLE / "requirements.txt"], check=True)

    # The first job installs AgentCI. Later ones find that installation, as a second use of the Action in one job does.
    kept = tmp_path / "installation"
    reuse = f"""if [ -d {kept} ]; then
        ln -s {kept} "$RUNNER_TEMP/agentci"
        sed -i "s|$(cat {kept}/job)|$(dirname "$RUNNER_TEMP")|" {kept}/installed
        dirname "$RUNNER_TEMP" >{kept}/job
    fi"""
    keep_installation = f'[ -d {kept} ] || (mv "$RUNNER_TEMP/agentci" {kept} && dirname "$RUNNER_TEMP" >{kept}/job)'

    def under_act(job, env):
        """act gives a job no files of ours, so a last step copies the Action's outputs and reports back out."""
        outputs = yaml.safe_load((ROOT / "action/host/action.yml").read_text())["outputs"]
        lines = "".join(f"{name}<<END\n${{{{ steps.gate.outputs.{name} }}}}\nEND\n" for name in outputs)
        keep = f"echo '{lines}' >{env['GITHUB_OUTPUT']}\n"
        steps = [
            {"run": f"cp -a {job}/workspace/. . && echo {agents}/bin >>$GITHUB_PATH"},
            {"run": reuse},
            {"uses": "agentci/action/action/host@v1", "id": "gate"},
            {"if": "always()", "run": f"{keep}cp -r agentci-reports {job}/workspace"},
            {"if": "always()", "run": keep_installation},
        ]
        workflow = {"on": ["push", "pull_request"], "jobs": {"gate": {"runs-on": "host", "steps": steps}}}
        (job / "workflow/gate.yml").write_text(yaml.safe_dump(workflow))
        passed = {name: env[name] for name in ("GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY")}
        passed |= fake_model.env | {"SHA_REF": env["GITHUB_SHA"]}
        done = subprocess.run(
            [
                *(act, env["GITHUB_EVENT_NAME"], "-e", env["GITHUB_EVENT_PATH"], "-W", job / "workflow/gate.yml"),
                *("-P", "host=-self-hosted", "--pull=false", "--action-offline-mode", "--no-cache-server", "--json"),
                *("--container-daemon-socket", "-", "--action-cache-path", job / "temp"),
                *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
                *("--local-repository", f"agentci/action@v1={action}"),
                *("-s", f"GITHUB_TOKEN={env['INPUT_GITHUB-TOKEN']}"),
                *(f"--env={name}={value}" for name, value in passed.items()),
            ],
            cwd=job / "workspace",
            env=os.environ
            | {"ACT_DISABLE_VERSION_CHECK": "1", "XDG_CONFIG_HOME": env["HOME"], "XDG_CACHE_HOME": env["HOME"]},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        entries = [json.loads(line) if line.startswith("{") else {"msg": line} for line in done.stdout.splitlines()]
        return done.returncode, "\n".join(entry.get("raw", entry["msg"]).rstrip("\n") for entry in entries)

    example.launch = under_act
    tell_the_story(example)
