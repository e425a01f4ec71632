"""A deployed App with GitHub and AWS around it, and the people and runs that set it going."""

import asyncio
import json
import time
import uuid
from contextlib import ExitStack, contextmanager

import requests
from agentci_app.app import App
from agentci_app.settings import AppSettings
from agentci_app.tasks import TaskFailed, run_task
from agentci_app.web import create_web
from mangum import Mangum

from agentci_core.github.app import AppSecrets
from tests.helpers.fake_aws import FakeAws, FunctionUrl
from tests.helpers.fake_github_app import BOT, INSTALLATION_ID, REPOSITORY, FakeGitHubApp, app_secret
from tests.helpers.minio import aws_environment
from tests.helpers.oidc import Issuer

CONFIG = "agent_entry: agent.py\nscenarios_path: scenarios.yml\n"
FILES = {".agentci.yml": CONFIG, "agent.py": "def run(): ...", "scenarios.yml": "- input: hi", "README.md": "Shop"}


def merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new


@contextmanager
def running_stack(repositories=None):
    with ExitStack() as servers:
        yield Stack(servers, repositories)


class Stack:
    """Asynchronous invocations wait in `aws.queued` until `drain`, so a test decides their order."""

    def __init__(self, servers, repositories):
        self.aws = servers.enter_context(FakeAws())
        self.github = servers.enter_context(FakeGitHubApp(repositories))
        self.issuer = servers.enter_context(Issuer())
        self.url = servers.enter_context(FunctionUrl(lambda event: self.invoke(event))).url
        self.env = aws_environment(self.aws.url) | {
            "AGENTCI_BUCKET": "bucket",
            "AGENTCI_SECRET_NAME": "agentci",
            "AGENTCI_GITHUB_API_URL": self.github.url,
            "AGENTCI_OIDC_ISSUER": self.issuer.url,
            "AWS_LAMBDA_FUNCTION_NAME": "agentci-app",
        }
        self.http = servers.enter_context(requests.Session())
        self.http.trust_env = False
        self.payloads = {}
        """What each event's payload starts from, by `event.action`."""
        self.skipped_s = 0
        self.app = App(
            AppSettings.model_validate(self.env), clock=lambda: time.time() + self.skipped_s, sleep=lambda _: 0
        )
        self._web = create_web(self.app)
        self.reset()

    def reset(self):
        self.aws.reset()
        self.github.reset()
        self.aws.secret = app_secret()
        self.issuer.down = False
        self.failed = []
        """The failure queue."""
        self.wait(minutes=6)  # for the App to forget what it has cached
        self.land(FILES)

    def show_as_deployed(self):
        """To `agentci app`, which asks CloudFormation and GitHub."""
        self.aws.outputs = {"Url": f"{self.url}/", "SecretName": "agentci", "GitHubApiUrl": self.github.url}
        self.github.hook["url"] = f"{self.url}/webhook"

    def invoke(self, event):
        """As Lambda calls the function. The heavy tests put the emulator here."""
        if "requestContext" not in event:
            return run_task(self.app, event)
        with asyncio.Runner():
            return Mangum(self._web, lifespan="off")(event, None)

    def wait(self, minutes):
        self.skipped_s += minutes * 60

    def drain(self):
        while self.run_next():
            pass

    def run_next(self):
        try:
            task = self.aws.queued.popleft()
        except IndexError:
            return False
        for _ in range(3):
            try:
                self.invoke(task)
                return True
            except TaskFailed:
                continue
        self.failed.append(task)
        return True

    def sweep(self, after_minutes=5):
        self.wait(after_minutes)
        self.aws.queued.append({"task": "sweep"})
        self.drain()

    def signed(self, name, payload, *, sender="maintainer", delivery=None):
        """The body and headers of a delivery."""
        event, _, action = name.partition(".")
        common = {"repository": REPOSITORY, "installation": {"id": INSTALLATION_ID}, "sender": {"login": sender}}
        body = json.dumps(merged(self.payloads.get(name, {}), {"action": action} | common | payload)).encode()
        return body, self.headers(event, body, delivery)

    def headers(self, event, body, delivery=None):
        signature = AppSecrets.model_validate_json(app_secret()).sign(body)
        delivery = delivery or str(uuid.uuid4())
        return {"X-GitHub-Event": event, "X-GitHub-Delivery": delivery, "X-Hub-Signature-256": signature}

    def post(self, body, headers):
        return self.http.post(f"{self.url}/webhook", data=body, headers=headers)

    def deliver(self, name, payload, **options):
        reply = self.post(*self.signed(name, payload, **options))
        assert reply.ok, reply.text
        self.drain()
        return reply.json()["status"]

    def land(self, files, branch="main"):
        parents = [self.github.branches[branch]] if branch in self.github.branches else []
        self.github.branches[branch] = self.github.commit(files, *parents)

    def push(self, changes=None, *, number=7, base="main", head=None, merge=None, repo=REPOSITORY, author="dev"):
        """Gives the pull request a new commit, without a word to the App. In `changes`, None deletes a file."""
        tip = self.github.branches[base]
        files = self.github.commits[tip].files | ({"agent.py": "changed"} if changes is None else changes)
        files = {name: text for name, text in files.items() if text is not None}
        head = self.github.commit(files, tip, sha=head)
        self.github.pulls[number] = {
            "number": number,
            "state": "open",
            "user": {"login": author},
            "head": {"sha": head, "repo": repo},
            "base": {"ref": base, "sha": tip, "repo": REPOSITORY},
            "mergeable": True,
            "merge_commit_sha": self.github.commit(files, tip, head, sha=merge),
        }
        return {"pull_request": self.github.pulls[number]}

    def open(self, changes=None, action="opened", **options):
        """Returns the check run that the commit gets."""
        self.deliver(f"pull_request.{action}", self.push(changes, **options))
        return self.checks[-1]

    def press(self, check, button=None, **options):
        payload = {"check_run": {name: check[name] for name in ("id", "head_sha", "external_id")}}
        if button is None:
            return self.deliver("check_run.rerequested", payload, **options)
        return self.deliver(
            "check_run.requested_action", payload | {"requested_action": {"identifier": button}}, **options
        )

    @property
    def checks(self):
        return list(self.github.checks.values())

    @property
    def runs(self):
        return list(self.github.dispatched.values())

    def claims(self, run):
        return {"event_name": "workflow_dispatch", "run_id": run["id"], "actor": BOT}

    def call(self, run, what, body=None, *, check=None, **claims):
        """As the Action does from within `run`."""
        token = self.issuer.token(**{"audience": self.url} | self.claims(run) | claims)
        path = f"/checks/{check or run['inputs']['check']}/{what}"
        return self.http.post(self.url + path, json=body, headers={"Authorization": f"Bearer {token}"})

    def report(self, run, verdict="pass", config=".agentci.yml", **fields):
        reply = self.call(run, "report", report(verdict, config, **fields))
        self.drain()
        return reply

    def finish(self, run, conclusion="success"):
        run.update(status="completed", conclusion=conclusion)
        return self.deliver("workflow_run.completed", {"workflow_run": run})


def report(verdict="pass", config=".agentci.yml", *, marks=0, **fields):
    annotations = [
        {"level": "error", "title": f"case {n}", "message": "It failed.", "file": "scenarios.yml", "line": n + 1}
        for n in range(marks)
    ]
    text = {"title": f"It is a {verdict}", "markdown": f"### {config}: {verdict}\n"}
    return {"config": config, "suite": config, "verdict": verdict, "annotations": annotations, **text, **fields}
