"""The fake GitHub as an App sees it: installations, check runs, workflow runs, and one repository's commits."""

import base64
import hashlib
import itertools
import json
import threading
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

import jwt
from cryptography.hazmat.primitives import serialization

from agentci_core.github.app import EVENTS, PERMISSIONS
from tests.helpers import fake_github
from tests.helpers.fake_aws import LOSE_REPLY, REFUSE
from tests.helpers.oidc import REPOSITORY_ID, private_key
from tests.helpers.parts import ROOT

APP_ID, INSTALLATION_ID, BOT = 77, 5, "our-app[bot]"
REPOSITORY = {"id": REPOSITORY_ID, "full_name": "shop/support", "default_branch": "main"}
WEBHOOK_SECRET = "It's a Secret to Everybody"
WORKFLOW = ".github/workflows/agentci.yml"
APP_WORKFLOW = (ROOT / "examples/app" / WORKFLOW).read_text()
_REPO = "/repos/{owner}/{repo}"
_NOT_FOUND = 404, {"message": "Not Found"}


@cache
def pem(name="app"):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    return private_key(name).private_bytes(*form).decode()


def app_secret(**changes):
    return json.dumps({"app_id": APP_ID, "private_key": pem(), "webhook_secret": WEBHOOK_SECRET} | changes)


@dataclass
class Commit:
    parents: list
    files: dict
    """Text by path. A tuple of one path is a symbolic link to it."""


class FakeGitHubApp(fake_github.FakeGitHub):
    def __init__(self, repositories=None):
        super().__init__(repositories)
        self.tokens = {}
        """The scope that each installation token was asked for."""
        self._lock = threading.RLock()
        self._ids = itertools.count(1000)
        self._as_app = [
            ("GET", "/app", lambda request: (200, self.app)),
            ("GET", "/app/hook/config", lambda request: (200, self.hook)),
            ("GET", "/app/installations", lambda request: self._page(request, self.installations)),
            ("GET", _REPO + "/installation", self._get_installation),
            ("POST", "/app/installations/{installation_id}/access_tokens", self._create_token),
        ]
        self._routes[:0] = [
            ("GET", _REPO, lambda request, **_: (200, REPOSITORY)),
            ("GET", _REPO + "/pulls", self._list_pulls),
            ("GET", _REPO + "/pulls/{pull_number}", self._get_whole_pull),
            ("GET", _REPO + "/compare/{basehead}", self._compare),
            ("GET", _REPO + "/contents/{path}", self._get_contents),
            ("GET", _REPO + "/git/commits/{commit_sha}", self._get_commit),
            ("GET", _REPO + "/git/trees/{tree_sha}", self._get_tree),
            ("GET", _REPO + "/git/blobs/{file_sha}", lambda request, file_sha, **_: _blob(self._blobs[file_sha])),
            ("GET", _REPO + "/commits/{ref}/check-runs", self._list_checks),
            ("POST", _REPO + "/check-runs", self._create_check),
            ("GET", _REPO + "/check-runs/{check_run_id}", self._get_check),
            ("PATCH", _REPO + "/check-runs/{check_run_id}", self._update_check),
            ("POST", _REPO + "/actions/workflows/{workflow_id}/dispatches", self._dispatch),
            ("GET", _REPO + "/actions/workflows/{workflow_id}/runs", self._list_workflow_runs),
            ("GET", _REPO + "/actions/runs/{run_id}", self._get_workflow_run),
            ("POST", _REPO + "/actions/runs/{run_id}/cancel", self._cancel),
        ]
        self.reset()

    def reset(self):
        self.app = {"slug": BOT.removesuffix("[bot]"), "permissions": dict(PERMISSIONS), "events": list(EVENTS)}
        self.app["html_url"] = "https://github.example/apps/our-app"
        self.hook = {"url": "", "content_type": "json"}
        self.installations = [{"id": INSTALLATION_ID, "account": {"login": "shop"}, "permissions": dict(PERMISSIONS)}]
        self.permissions = {"maintainer": "write"}
        self.commits, self.branches, self.pulls, self._blobs = {}, {}, {}, {}
        self.checks, self.dispatched = {}, {}
        """Check runs and workflow runs, by id."""
        self.workflow = "active"
        self.names_the_run = True
        """Whether a dispatch is answered with its run, which GitHub Enterprise Server refuses to do."""
        self.truncated = False
        self.fault = lambda request: None
        self.comments, self.requests, self.down, self.moved = [], [], False, None

    def commit(self, files, *parents, sha=None):
        sha = sha or hashlib.sha1(str(next(self._ids)).encode()).hexdigest()
        self.commits[sha] = Commit(list(parents), files)
        return sha

    def start_run(self, title, actor=BOT, **more):
        number = next(self._ids)
        self.dispatched[number] = {
            "id": number,
            "html_url": f"{self.url}/shop/support/actions/runs/{number}",
            "display_title": title,
            "event": "workflow_dispatch",
            "status": "queued",
            "conclusion": None,
            "actor": {"login": actor},
            **more,
        }
        return self.dispatched[number]

    def answer(self, request):
        fault = self.fault(request)
        if fault == REFUSE:
            return 503, {"message": "Service Unavailable"}
        with self._lock:
            reply = self._answer_app(request) or super().answer(request)
        return (502, {"message": "Server Error"}) if fault == LOSE_REPLY else reply

    def _answer_app(self, request):
        if request.path == "/app-manifests/good-code/conversions":
            self.requests.append(request)
            page = f"{self.url}/apps/our-app"
            return 201, {"id": APP_ID, "pem": pem(), "webhook_secret": WEBHOOK_SECRET, "html_url": page}
        for method, template, handle in [] if self.down else self._as_app:
            if method == request.method and (names := fake_github.match_path(template, request.path)) is not None:
                self.requests.append(request)
                try:
                    key = private_key("app").public_key()
                    claims = jwt.decode(request.token, key, ["RS256"], issuer=str(APP_ID))
                except jwt.PyJWTError:
                    return 401, {"message": "A JSON web token could not be decoded"}
                assert claims["exp"] - claims["iat"] <= 600
                return self._operate(request, template, handle, names)
        return None

    def _get_installation(self, request, owner, repo):
        installed = self.installations and f"{owner}/{repo}" == REPOSITORY["full_name"]
        return (200, self.installations[0]) if installed else _NOT_FOUND

    def _create_token(self, request, installation_id):
        if not any(str(installation["id"]) == installation_id for installation in self.installations):
            return _NOT_FOUND
        if request.body.get("repository_ids") != [REPOSITORY_ID]:
            return 422, {"message": "There is at least one repository that does not exist or is not accessible"}
        token = f"ghs_installation{next(self._ids)}"
        self.tokens[token], self.logins[token] = request.body, BOT
        return 201, {"token": token}

    def _list_pulls(self, request, owner, **_):
        wanted = request.query.get("state", "open"), request.query["head"]
        pulls = [
            pull for pull in self.pulls.values() if (pull["state"], f"{owner}:{pull['head'].get('ref')}") == wanted
        ]
        return self._page(request, pulls)

    def _get_whole_pull(self, request, pull_number, **_):
        pull = self.pulls.get(int(pull_number))
        return (200, pull | {"url": self.url + request.path}) if pull else _NOT_FOUND

    def _get_commit(self, request, commit_sha, **_):
        return 200, {"parents": [{"sha": parent} for parent in self.commits[commit_sha].parents]}

    def _compare(self, request, basehead, **_):
        base, head = (self.branches.get(name, name) for name in unquote(basehead).split("..."))
        old, new = self.commits[base].files, self.commits[head].files
        gone = {old[name]: name for name in old if name not in new}
        files = []
        for name in (name for name in new if old.get(name) != new[name]):
            if name not in old and new[name] in gone:
                files.append({"filename": name, "status": "renamed", "previous_filename": gone.pop(new[name])})
            else:
                files.append({"filename": name, "status": "modified" if name in old else "added"})
        files += [{"filename": name, "status": "removed"} for name in gone.values()]
        files.sort(key=lambda file: file["filename"])
        return 200, {"files": files[:300], "behind_by": len(self._history(base) - self._history(head))}

    def _history(self, sha):
        parents = self.commits[sha].parents if sha in self.commits else []
        return {sha}.union(*map(self._history, parents))

    def _get_contents(self, request, path, **_):
        text = self._files(request.query.get("ref")).get(path)
        return _NOT_FOUND if text is None else _blob(text)

    def _files(self, commit=None):
        """Those of a commit, or of the default branch. One that has no workflow of its own has the example's."""
        return ({WORKFLOW: APP_WORKFLOW} if self.workflow else {}) | self.commits[commit or self.branches["main"]].files

    def _get_tree(self, request, tree_sha, **_):
        tree = []
        for path, content in self.commits[tree_sha].files.items():
            mode, text = ("120000", content[0]) if isinstance(content, tuple) else ("100644", content)
            sha = hashlib.sha1(text.encode()).hexdigest()
            self._blobs[sha] = text
            tree.append({"path": path, "mode": mode, "type": "blob", "sha": sha, "size": len(text)})
        return 200, {"tree": tree, "truncated": self.truncated}

    def _list_checks(self, request, ref, **_):
        return self._page(request, [check for check in self.checks.values() if check["head_sha"] == ref], "check_runs")

    def _create_check(self, request, **_):
        number = next(self._ids)
        self.checks[number] = {"id": number, "conclusion": None, "annotations": [], "output": {}, **request.body}
        return 201, self.checks[number]

    def _get_check(self, request, check_run_id, **_):
        check = self.checks[int(check_run_id)]
        return 200, check | {"output": {"annotations_count": len(check["annotations"])}}

    def _update_check(self, request, check_run_id, **_):
        check, output = self.checks[int(check_run_id)], request.body["output"]
        if check["status"] == "completed":
            self.invalid.append("a completed check was changed")
        if len(output["summary"].encode()) > 65_535:
            self.invalid.append("a summary is too long")
        check.update(request.body, annotations=check["annotations"] + output.get("annotations", []))
        return 200, {}

    def _dispatch(self, request, **_):
        if self.workflow != "active":
            return 422, {"message": "Cannot trigger a 'workflow_dispatch' on a disabled workflow"}
        if "workflow_dispatch" not in self._files()[WORKFLOW]:
            return 422, {"message": "Workflow does not have 'workflow_dispatch' trigger"}
        if "return_run_details" in request.body and not self.names_the_run:
            return 422, {"message": 'Invalid request.\n\n"return_run_details" is not a permitted key.'}
        inputs = request.body["inputs"]
        run = self.start_run(f"AgentCI {inputs['check']}", inputs=inputs, head_branch=request.body["ref"])
        return (200, {"workflow_run_id": run["id"], "html_url": run["html_url"]}) if self.names_the_run else (204, None)

    def _list_workflow_runs(self, request, **_):
        return self._page(request, list(reversed(self.dispatched.values())), "workflow_runs")

    def _get_workflow_run(self, request, run_id, **_):
        return (200, self.dispatched[int(run_id)]) if int(run_id) in self.dispatched else _NOT_FOUND

    def _cancel(self, request, run_id, **_):
        run = self.dispatched.get(int(run_id))
        if run is None or run["status"] == "completed":
            return (409, {"message": "Cannot cancel a workflow run that is completed."}) if run else _NOT_FOUND
        run.update(status="completed", conclusion="cancelled")
        return 202, {}


def _blob(text):
    return 200, {"content": base64.encodebytes(text.encode()).decode(), "encoding": "base64"}
