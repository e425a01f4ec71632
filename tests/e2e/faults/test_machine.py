"""The machine and its files."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.action.runner import Hub
from tests.e2e.faults.harness import fault
from tests.e2e.faults.test_cancelling import ACTION
from tests.helpers.fake_github import FakeGitHub
from tests.helpers.parts import require
from tests.helpers.project import statuses

CHECKS = [{"type": "contains", "value": "good"}]
SCENARIOS = [{"scenario_id": f"s{number}", "input": "hi", "checks": CHECKS} for number in range(8)]
AGENT = "def run(_): return 'good' * 500"
FULL = "No space left on device"


@pytest.fixture
def fill(project):
    """Puts a folder on a small disk of its own, with room for so many more pages."""
    with ExitStack() as mounts:

        def fill(folder, pages=0):
            folder.mkdir(parents=True, exist_ok=True)
            held = shutil.copytree(folder, project.root.with_name("held"), symlinks=True)
            mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder], capture_output=True)
            require(mounted.returncode == 0, "the right to mount a tmpfs")
            mounts.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
            shutil.copytree(held, folder, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(held)
            (folder / ".filler").write_bytes(bytes(shutil.disk_usage(folder).free - pages * 4096))
            return (folder / ".filler").unlink

        yield fill
        project.check()


@fault("The disk is full: run logs", "Exit code 3, naming the folder. The trials that were written still open.")
@pytest.mark.heavy
@pytest.mark.parametrize("pages", [0, 3])
def test_a_run_that_cannot_be_logged_is_an_error(project, fill, pages):
    project.suite(AGENT, SCENARIOS)
    fill(project.root / ".agentci/runs", pages)

    assert FULL in project.suffer("eval", exits=3).stderr
    assert [run.verdict for run in project.runs()] == ["error"] * bool(pages)


@fault("The disk is full: the local or the git store", "Exit code 3, “not recorded”. The old baseline stays.")
@pytest.mark.heavy
@pytest.mark.parametrize(("store", "folder"), [("local", ".agentci/baselines"), ("git", ".git")])
@pytest.mark.parametrize("pages", [0, 1])
def test_a_baseline_that_cannot_be_saved_leaves_the_old_one(project, fill, store, folder, pages):
    project.suite(AGENT, SCENARIOS, baselines={"store": store})
    project.commit()
    project.suffer("baseline", "record", exits=0)
    before = project.suffer("baseline", "show", "-f", "json", exits=0).stdout
    project.commit()
    make_room = fill(project.root / folder, pages)

    result = project.suffer("baseline", "record", exits=3)

    assert "Baseline not recorded" in result.stdout
    assert project.suffer("baseline", "show", "-f", "json", exits=0).stdout == before
    make_room()
    project.suffer("baseline", "record", exits=0)


@fault("The disk is full: the judges' cache", "The verdict stands, with a note that the calls will be paid for again.")
@pytest.mark.heavy
def test_a_full_cache_changes_no_verdict(project, fill, fake_model):
    scenarios = [{"input": "hi", "rubric": {"criteria": [{"name": "kind"}]}}]
    project.suite(AGENT, scenarios, judges={"models": ["gpt-4o-mini"]})
    make_room = fill(project.root / ".agentci/cache")

    assert any("disk is full" in note for note in project.verdict(exits=0)["notes"])
    make_room()
    assert not any("cache" in note for note in project.verdict(exits=0)["notes"])


@fault("The judges' cache is on a full or read-only disk, and holds the replies", "They are used, and no call is made.")
@pytest.mark.heavy
@pytest.mark.parametrize("options", ["rw", "ro"])
def test_a_cache_that_takes_no_more_is_still_read(project, fill, fake_model, options):
    scenarios = [{"input": "hi", "rubric": {"criteria": [{"name": "kind"}]}}]
    project.suite(AGENT, scenarios, judges={"models": ["gpt-4o-mini"]})
    project.verdict(exits=0)
    fill(project.root / ".agentci/cache")
    subprocess.run(["mount", "-o", f"remount,{options}", project.root / ".agentci/cache"], check=True)

    run = project.verdict(exits=0)

    assert (run["usage"]["cache_hits"], len(fake_model.requests)) == (1, 1)
    assert not any("cache" in note for note in run["notes"])


REPORT = fault(
    "The disk is full: a report, or standard output",
    "Exit code 3. The other reports are written, an earlier file stays whole, and `agentci report` has the run.",
)


@REPORT
@pytest.mark.heavy
def test_a_report_that_does_not_fit_spares_the_old_one_and_the_others(project, fill):
    project.suite(AGENT, SCENARIOS)
    project.write("out/run.json", "old")
    fill(project.root / "out", 1)

    assert FULL in project.suffer("eval", "-o", "out/run.json", "-o", "run.md", exits=3).stderr
    assert (project.root / "out/run.json").read_text() == "old"
    assert sorted(os.listdir(project.root / "out")) == [".filler", "run.json"]  # noqa: PTH208
    assert "8 of 8 scenarios passed" in (project.root / "run.md").read_text()


@REPORT
def test_output_to_a_full_disk_is_an_error_and_spares_the_files(project):
    project.suite(AGENT, SCENARIOS)

    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert FULL in project.suffer("eval", "-o", "run.md", stdout=full, exits=3).stderr
    assert "8 of 8 scenarios passed" in (project.root / "run.md").read_text()


@fault("The disk is full: standard error", "Progress is lost, and the verdict stands.")
@pytest.mark.heavy
def test_a_full_log_changes_no_exit_code(project):
    project.suite(AGENT, SCENARIOS)

    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert project.run("eval", stderr=full).returncode == 0
        assert project.run("eval", "--only", "absent", stderr=full).returncode == 2


@fault("The disk is full: the base commit's folder", "The base excuses nothing, and a note says why.")
@pytest.mark.heavy
def test_a_base_that_does_not_fit_excuses_nothing(project, fill):
    project.suite(AGENT, SCENARIOS)
    project.write("large", "x" * 100_000)
    project.commit()
    project.write("agent.py", "def run(_): return 'bad'")
    fill(project.temporary, 8)

    run = project.verdict("--against", "HEAD", exits=1)

    assert any("could excuse nothing" in note for note in run["notes"])


WRITES = (
    "import pathlib\ndef run(_): return pathlib.Path(__file__).with_name('log').write_text('x' * 500_000) and ANSWER"
)


@fault("The disk is full: the agent's own files", "Its trial is unscored. On the base commit, that excuses nothing.")
@pytest.mark.heavy
def test_a_base_that_fails_for_lack_of_room_excuses_nothing(project, fill):
    project.suite(WRITES.replace("ANSWER", "'good'"), SCENARIOS[:1])
    project.commit()
    project.write("agent.py", WRITES.replace("ANSWER", "'bad'"))
    fill(project.temporary, 40)

    result = project.run("eval", "--against", "HEAD", "-f", "json")

    assert result.returncode in (1, 3), result.stdout


@fault("The disk is full: the agent's own files", "Its trial is unscored. On the base commit, that excuses nothing.")
@pytest.mark.heavy
@pytest.mark.parametrize("command", [None, ["sh", "-c", "cat agent.py > /dev/full"]])
def test_an_agent_that_finds_the_disk_full_is_not_blamed(project, command):
    kind = {"agent_entry": None, "agent_command": command} if command else {}
    project.suite("def run(_): open('/dev/full', 'wb', 0).write(b'x')", SCENARIOS[:1], **kind)

    assert statuses(project.verdict(exits=3)) == {"s0": "unscored"}


@fault(
    "The disk is full: the Action's temporary files", "The step fails with `error`, and says what could not be written."
)
@pytest.mark.heavy
@pytest.mark.parametrize("pages", [1, 8])
def test_the_action_names_a_full_disk(project, fill, tmp_path, pages):
    def launch(job, env):
        result = project.run(program=ACTION, env=env)
        return result.returncode, result.stdout

    with FakeGitHub(tmp_path / "github") as github:
        hub = Hub(tmp_path, github)
        hub.dev.suite(AGENT, SCENARIOS)
        hub.dev.write("large", "x" * 100_000)
        hub.land()
        hub.branch()
        hub.launch = launch
        fill(project.temporary, pages)

        step = hub.pull_request()

    assert (step.code, step.outputs["verdict"], "Traceback" in step.log) == (3, "error", False), step
    assert "itself failed" not in step.summary


@fault(
    "Several runs at once in one folder",
    "Each has its own log and its right verdict. Of baselines recorded together, the last one saved is kept whole.",
)
@pytest.mark.heavy
@pytest.mark.parametrize("store", ["local", "git"])
def test_runs_at_once_do_not_disturb_each_other(project, fake_model, store):
    agent = """
        import glob, os, time
        def run(_):
            open(os.environ["NAME"] + ".here", "w").close()
            while len(glob.glob("*.here")) < 4:
                time.sleep(0.01)
            return os.environ["ANSWER"]
    """
    judged = {"input": "hi", "rubric": {"criteria": [{"name": "kind"}]}}
    project.suite(agent, [*SCENARIOS, judged], baselines={"store": store}, judges={"models": ["gpt-4o-mini"]})
    project.commit()
    commands = [("eval", "good", 0), ("eval", "bad", 1), *[("baseline record", "good", 0)] * 2]

    with ExitStack() as stack:
        running = [
            stack.enter_context(
                project.started(*words.split(), "-o", "same.json", env={"NAME": str(n), "ANSWER": said})
            )
            for n, (words, said, _) in enumerate(commands)
        ]
        assert [project.finish(each).returncode for each in running] == [code for *_, code in commands]

    assert sorted(run.verdict.exit_code for run in project.runs()) == [0, 0, 0, 1]
    assert json.loads((project.root / "same.json").read_text())["scenarios"]
    assert project.verdict(env={"NAME": "last", "ANSWER": "good"}, exits=0)["compared_with"]


@fault("A run or a baseline is of a newer format", "It is refused with “Upgrade AgentCI”, and is not overwritten.")
@pytest.mark.heavy
def test_what_a_newer_version_stored_is_refused_and_kept(project):
    project.suite(AGENT, SCENARIOS)
    project.suffer("baseline", "record", exits=0)
    project.damaged = {*project.root.glob(".agentci/runs/*.jsonl"), *project.root.glob(".agentci/baselines/*/*.json")}
    for path in project.damaged:
        path.write_text(path.read_text().replace('"schema_version":1', '"schema_version":2'))
    before = {path: path.read_text() for path in project.damaged}

    for command, code in {"report last": 2, "eval": 3, "baseline record": 3}.items():
        assert "Upgrade AgentCI" in project.suffer(*command.split(), exits=code).stderr
    assert {path: path.read_text() for path in project.damaged} == before
