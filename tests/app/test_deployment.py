"""The template, the function's short list of packages, and the whole story on the function as SAM builds it."""

import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest
import yaml
from agentci_app.settings import LONGEST_INVOCATION_S, AppSettings

from agentci_core.baselines.store import open_store
from tests.app import built
from tests.app.stack import running_stack
from tests.app.story import Story
from tests.helpers.fake_github_app import BOT, WEBHOOK_SECRET
from tests.helpers.oidc import REPOSITORY_ID
from tests.helpers.parts import ROOT, outside_data

RESOURCES = yaml.load((ROOT / "template.yaml").read_text(), yaml.BaseLoader)["Resources"]
IMPORT_ALL = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(set(sys.argv[1:]) - set(sys.modules)))
import agentci_app.function
assert "github" not in sys.modules, "a webhook must not wait for PyGithub"
for module in pkgutil.walk_packages(agentci_app.__path__, "agentci_app."):
    importlib.import_module(module.name)
import github
"""


def test_the_function_imports_nothing_beyond_its_own_list(stack):
    listed = {"agentci-core", *re.findall(r"(?m)^([\w-]+)==", (ROOT / "requirements/lambda.txt").read_text())}
    owners = {
        name: {re.sub("[_.]", "-", owner.lower()) for owner in of} for name, of in packages_distributions().items()
    }
    absent = [name for name in owners if owners[name].isdisjoint(listed) and "mypyc" not in name]

    done = subprocess.run([sys.executable, "-c", IMPORT_ALL, *absent], capture_output=True, text=True)

    assert {"numpy", "litellm", "click"} <= set(absent)
    assert done.returncode == 0, done.stderr


def test_the_template_gives_the_function_its_settings_and_no_more_rights_than_it_uses():
    function = RESOURCES["Function"]["Properties"]
    [policy] = RESOURCES["Role"]["Properties"]["Policies"]
    settings = {field.alias for field in AppSettings.model_fields.values()}

    assert set(function["Environment"]["Variables"]) == settings - {"AWS_LAMBDA_FUNCTION_NAME"}
    assert int(function["Timeout"]) == LONGEST_INVOCATION_S
    for statement in policy["PolicyDocument"]["Statement"]:
        assert "*" not in json.dumps(statement["Action"]) and statement["Resource"] != "*"


def test_in_the_example_a_pull_requests_code_never_has_the_oidc_subject_of_the_job_that_writes_baselines():
    jobs = yaml.safe_load((ROOT / "examples/app/.github/workflows/agentci.yml").read_text())["jobs"]

    assert jobs["gate"]["environment"] != jobs["baseline"].get("environment")


def test_the_bucket_is_private_encrypted_versioned_and_outlives_the_stack_with_its_baselines():
    bucket = RESOURCES["Bucket"]["Properties"]
    expiring = [rule.get("Prefix") for rule in bucket["LifecycleConfiguration"]["Rules"] if "ExpirationInDays" in rule]

    assert list(bucket["PublicAccessBlockConfiguration"].values()) == ["true"] * 4
    assert (bucket["VersioningConfiguration"], "BucketEncryption" in bucket) == ({"Status": "Enabled"}, True)
    assert RESOURCES["Bucket"]["DeletionPolicy"].startswith("Retain")
    assert expiring == ["uploads/", "deliveries/", "checks/"]


@pytest.fixture(scope="module")
def function(tmp_path_factory):
    return built.build(tmp_path_factory.mktemp("sam"))


@pytest.mark.heavy
def test_the_template_is_valid_and_its_build_is_small(function, tmp_path):
    built.sam(tmp_path, "validate", "--lint")

    assert built.size(function) < 80_000_000


def payload(name):
    return json.loads(outside_data(f"github/webhooks/{name}.json").read_bytes())


@pytest.mark.heavy
def test_the_whole_story_under_the_emulator_with_minio(function, minio, tmp_path):
    log, bucket = tmp_path / "function.log", minio.new_bucket()
    laptop = open_store(f"s3://{bucket}/repositories/{REPOSITORY_ID}", tmp_path, None)

    with running_stack() as stack:
        env = stack.env | {"AWS_ENDPOINT_URL_S3": minio.url, "AGENTCI_BUCKET": bucket}
        with built.emulated(function, env, log) as stack.invoke:
            story = Story(stack, tmp_path)
            stack.payloads = {
                "pull_request.opened": payload("pull_request/opened.payload"),
                "pull_request.synchronize": payload("pull_request/synchronize.payload"),
                "check_run.rerequested": payload("check_run/rerequested.payload"),
                "workflow_run.completed": payload("workflow_run/completed.payload"),
            }
            story.hub.payloads = {
                "push": payload("push/existing-branch"),
                "workflow_dispatch": payload("workflow_dispatch/payload"),
            }
            story.shop.config(baselines={"store": stack.url})
            first = story.push()
            base = stack.github.branches["main"]
            assert (first.code, laptop.latest("default").commit) == (0, base), first

            story.hub.branch()
            story.shop.break_refunds()
            run = story.propose()
            assert stack.checks[0]["status"] == "in_progress"
            broken = story.perform(run)
            stack.finish(run, "failure")
            assert (broken.code, broken.outputs["baseline-commit"]) == (1, base), broken
            assert stack.checks[0]["annotations"][0]["title"] == "refund regressed"
            assert "regressed" in story.hub.comment

            story.shop.answer(greeting="hello there")
            stack.finish(story.propose("synchronize"), "failure")
            stack.press(stack.checks[1])
            mended = story.perform(stack.runs[2])
            assert (mended.code, laptop.latest("default").commit) == (0, base), mended
            assert [check["conclusion"] for check in stack.checks] == ["failure", "failure", "success"]
            assert (") passed" in story.hub.comment, stack.github.comments[0]["user"]["login"]) == (True, BOT)

            story.hub.dev.git("switch", "-q", "main")
            story.hub.dev.git("merge", "-q", "change")
            merged = story.push()
            assert (merged.code, laptop.latest("default").commit) == (0, stack.github.branches["main"]), merged

            stack.sweep()
            health = stack.http.get(f"{stack.url}/health").json()
            assert (set(health["dependencies"].values()), stack.failed) == ({"ok"}, []), log.read_text()
        assert not any(secret in log.read_text() for secret in [WEBHOOK_SECRET, "eyJ", *stack.github.tokens])
