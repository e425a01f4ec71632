"""A bucket as the store, from several machines, with the permissions that docs/baselines.md gives."""

import json
import subprocess
import time

import pytest

from agentci_core.runs.remote import open_remote_runs
from agentci_core.storage.bucket import Bucket
from tests.baselines.test_through_the_command import AGENT, scenario
from tests.docs.examples import claim
from tests.helpers.project import AGENTCI, Project, statuses

pytestmark = pytest.mark.heavy
POLICY = claim("baselines.md", '{\n  "Version"')
BROKEN = {"ANSWER": "All sales are final."}


def repository(folder, address, **keys):
    project = Project(folder)
    project.suite(AGENT, [scenario("refund")], baselines={"store": address, **keys})
    project.commit(folder.name)
    return project


def clone(project, folder):
    project.git("clone", "-q", str(project.root), str(folder))
    return Project(folder)


def documented_policy(address, *, without):
    policy = json.loads(POLICY.text.replace("BUCKET", Bucket.at(address).name).replace("PREFIX", "team"))
    return policy | {"Statement": [part for part in policy["Statement"] if part["Sid"] not in without]}


def test_another_machine_uses_the_baseline_and_reads_the_runs(tmp_path, minio, address):
    first = repository(tmp_path / "first", address)
    trusted = minio.role(documented_policy(address, without=[]))
    untrusted = minio.role(documented_policy(address, without=["WriteBaselines", "RemoveRecordings"]))
    good = json.loads(first.run("baseline", "record", "-f", "json", env=trusted).stdout)
    second, third = clone(first, tmp_path / "second"), clone(first, tmp_path / "third")
    second.commit()

    code, bad = second.eval(env=BROKEN | untrusted)

    assert (code, statuses(bad), bad["notes"]) == (1, {"refund": "regressed"}, [])
    assert json.loads(third.run("report", bad["run_id"][:-2], "-f", "json").stdout) == bad
    assert third.run("compare", good["run_id"], bad["run_id"]).returncode == 1
    assert third.run("baseline", "set", bad["run_id"], env=untrusted).returncode == 3
    assert third.run("baseline", "set", bad["run_id"], env=trusted).returncode == 0
    assert statuses(third.eval(env=BROKEN)[1]) == {"refund": "known_failing"}


def test_repositories_that_share_a_prefix_use_each_others_baselines_only_when_told_to(tmp_path, address):
    ours, theirs = repository(tmp_path / "ours", address), repository(tmp_path / "theirs", address)
    assert theirs.run("baseline", "record", env=BROKEN).returncode == 0
    told = ("--set", "baselines.use_latest=true", "--set", "name=default")

    code, run = ours.eval(env=BROKEN)

    assert (code, run["compared_with"]) == (3, None)
    assert ours.eval(*told)[1]["compared_with"]["commit"] == theirs.git("rev-parse", "HEAD")
    (ours.root / ".git").rename(tmp_path / "elsewhere")
    assert "not in a git repository" in ours.run("eval").stderr
    assert ours.run("baseline", "show", *told).returncode == 0


def test_a_store_that_cannot_be_read_is_an_error_and_never_no_baseline(tmp_path, minio, address):
    project = repository(tmp_path / "project", address)

    for message, arguments, env in [
        ("Check the bucket's name", ["--set", "baselines.store=s3://no-such-bucket"], {}),
        ("s3:ListBucket", [], minio.role(documented_policy(address, without=["TellMissingFromForbidden"]))),
        ("Give AWS credentials", [], {"AWS_SECRET_ACCESS_KEY": "not-the-secret"}),
    ]:
        result = project.run("eval", *arguments, env=env)
        assert (result.returncode, message in result.stderr) == (3, True), result.stderr


def test_a_failed_upload_is_a_note_and_uploads_can_be_switched_off(tmp_path, minio, address):
    project = repository(tmp_path / "project", address)

    code, run = project.eval(
        env=minio.role(documented_policy(address, without=["WriteBaselines", "RemoveRecordings", "KeepRuns"]))
    )

    assert (code, run["verdict"]) == (0, "pass")
    [no_baselines, not_kept] = run["notes"]
    assert not_kept.startswith("This run is not kept") and "AccessDenied" in not_kept
    assert project.eval("--set", "baselines.upload_runs=false")[1]["notes"] == [no_baselines]
    assert Bucket.at(address).keys() == []


def test_a_run_in_progress_is_seen_from_another_machine(tmp_path, address):
    project, runs = repository(tmp_path / "project", address), open_remote_runs(address)
    project.write("scenarios.json", [scenario("quick"), scenario("slow", "wait")])
    other = clone(project, tmp_path / "other")
    with subprocess.Popen([AGENTCI, "eval"], cwd=project.root, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 120
            while not ((listed := runs.summaries(1)) and b'{"trial"' in runs.log(listed[0].run_id)):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            going = json.loads(other.run("report", listed[0].run_id, "-f", "json").stdout)
        finally:
            project.write("go", "")

    assert (going["verdict"], [len(result["trials"]) for result in going["scenarios"]]) == ("error", [1, 0])
    assert (process.returncode, listed[0].verdict, runs.summaries(1)[0].verdict) == (0, None, "pass")
