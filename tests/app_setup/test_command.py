"""`agentci app create` and `agentci app verify`."""

import html
import json
import re
import subprocess
from urllib.parse import urlsplit

import pytest

from agentci_core.app_setup.stack import Stack
from agentci_core.app_setup.verify import verify
from agentci_core.github.app import EVENTS
from tests.helpers.fake_aws import REFUSE
from tests.helpers.fake_github_app import WEBHOOK_SECRET, app_secret, pem
from tests.helpers.parts import CLOSED_URL
from tests.helpers.project import AGENTCI


@pytest.fixture
def deployed(stack):
    stack.show_as_deployed()
    return stack


@pytest.mark.heavy
def test_create_registers_the_app_by_its_manifest_and_verify_then_passes(deployed, project):
    deployed.aws.secret = "a generated password"
    command = [AGENTCI, "app", "create", "--org", "shop", "--name", 'Gate "<1>"', "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            action, value = re.search(r'action="(.*?)".*value="(.*?)"', deployed.http.get(address).text).groups()
            manifest, back = json.loads(html.unescape(value)), urlsplit(action).query
            assert deployed.http.get(f"{manifest['redirect_url']}?code=planted&state=guessed").status_code == 404
            assert deployed.http.get(f"{manifest['redirect_url']}?code=good-code&{back}").ok
            output = process.communicate(timeout=60)[0]
        finally:
            process.kill()

    assert (process.returncode, urlsplit(address).hostname) == (0, "127.0.0.1")
    assert action.startswith(f"{deployed.github.url}/organizations/shop/settings/apps/new?state=")
    assert (manifest["name"], manifest["public"], manifest["default_events"]) == ('Gate "<1>"', False, list(EVENTS))
    assert manifest["hook_attributes"] == {"url": f"{deployed.url}/webhook"}
    assert json.loads(deployed.aws.secret) == json.loads(app_secret())
    assert "/apps/our-app/installations/new" in output
    assert WEBHOOK_SECRET not in output and "PRIVATE KEY" not in output
    verified = project.run("app", "verify")
    assert (verified.returncode, "WRONG" in verified.stdout, "ok     webhook\n" in verified.stdout) == (0, False, True)


def test_create_loses_no_app_to_an_overwrite_or_to_a_secret_that_it_cannot_write(deployed, project):
    held = project.run("app", "create", "--no-browser")
    writes = iter([None, None, REFUSE])
    deployed.aws.fault = lambda service, *_: next(writes) if service == "secretsmanager" else None
    unwritable = project.run("app", "create", "--no-browser", "--replace")

    assert (held.returncode, "--replace" in held.stderr) == (2, True)
    assert (unwritable.returncode, "PutSecretValue" in unwritable.stderr, unwritable.stdout) == (2, True, "")
    assert deployed.aws.secret == app_secret()


def test_verify_exits_1_on_a_fault_and_2_without_a_stack(deployed, project):
    deployed.aws.secret = "a generated password"
    empty, absent = project.run("app", "verify"), project.run("app", "verify", "--stack", "other")

    assert (empty.returncode, "agentci app create" in empty.stdout) == (1, True)
    assert (absent.returncode, "sam deploy" in absent.stderr) == (2, True)


def test_verify_names_each_fault(deployed):
    github, stack = deployed.github, Stack("agentci", "eu-west-1")

    def problems():
        return {finding.part: finding.problem for finding in verify(stack) if finding.problem}

    github.app["permissions"]["checks"] = "read"
    github.app["events"].remove("workflow_run")
    github.hook["url"] = "https://old.example/webhook"
    del github.installations[0]["permissions"]["actions"]
    deployed.aws.fault = lambda service, *_: REFUSE if service == "lambda" else None
    found = problems()
    assert list(found) == ["function's tasks", "permissions", "events", "webhook's address", "installation on shop"]
    assert (found["permissions"], "workflow_run" in found["events"]) == ("It lacks checks: write.", True)

    github.installations = []
    assert "installed nowhere" in problems()["installation"]

    deployed.aws.secret = app_secret(webhook_secret="not the function's", private_key=pem("first"))
    assert problems().keys() >= {"webhook", "private key"}

    deployed.aws.secret, stack.webhook_url = app_secret(private_key="not a key"), CLOSED_URL
    assert list(problems()) == ["function", "private key"]
