"""A real repository and the real Action around the App."""

import json

from tests.action.runner import Hub
from tests.action.shop import Shop
from tests.helpers.fake_github_app import REPOSITORY


class Story:
    def __init__(self, stack, folder):
        stack.github.repositories = folder / "github"
        self.stack, self.hub = stack, Hub(folder, stack.github)
        self.shop = Shop(self.hub.dev)

    def push(self):
        """Lands the working tree on the default branch, and runs its workflow."""
        sha = self.stack.github.branches["main"] = self._mirror(self.hub.land())
        job = self.stack.issuer.job(sha=sha)
        return self.hub.run("push", {"ref": "refs/heads/main", "after": sha, "deleted": False}, sha, env=job)

    def propose(self, action="opened"):
        """Pushes the current branch as a pull request, and returns the run that the App dispatches."""
        self.announce(*self.hub.update_pull(), action)
        return self.stack.runs[-1]

    def announce(self, payload, merge, action="opened"):
        """Tells the App of a pull request that git has."""
        pull = payload["pull_request"]
        self.stack.github.branches["main"] = self._mirror(self.hub.dev.git("rev-parse", "main"))
        pull["head"] |= {"sha": self._mirror(pull["head"]["sha"]), "repo": REPOSITORY}
        pull["base"]["repo"] = REPOSITORY
        self.stack.github.branches[pull["head"]["ref"]] = pull["head"]["sha"]
        more = {"state": "open", "user": {"login": "dev"}, "mergeable": True, "merge_commit_sha": self._mirror(merge)}
        self.stack.github.pulls[pull["number"]] = pull | more
        self.stack.deliver(f"pull_request.{action}", {"pull_request": pull | more})

    def enqueue(self):
        """Makes the current branch a merge group, and returns the run that the App dispatches."""
        base = self.stack.github.branches["main"] = self._mirror(self.hub.dev.git("rev-parse", "main"))
        group = {"head_sha": self._mirror(self.hub.land()), "base_sha": base, "base_ref": "refs/heads/main"}
        group["head_ref"] = f"refs/heads/gh-readonly-queue/main/pr-7-{base}"
        self.stack.deliver("merge_group.checks_requested", {"merge_group": group})
        return self.stack.runs[-1]

    def perform(self, run, *, inputs=None, **options):
        """The example workflow's job, which GitHub starts for the tip of the default branch."""
        [config] = json.loads(run["inputs"]["suites"])
        tip = self.stack.github.branches["main"]
        step = self.hub.run(
            "workflow_dispatch",
            {"inputs": run["inputs"], "ref": "refs/heads/main"},
            tip,
            inputs={"app": f"{self.stack.url}/", "config": config} | (inputs or {}),
            env=self.stack.issuer.job(sha=tip, **self.stack.claims(run)) | {"GITHUB_RUN_ID": run["id"]},
            **{"checkout": run["inputs"]["commit"]} | options,
        )
        self.stack.drain()
        return step

    def _mirror(self, sha):
        """Lets the API see a commit that git has."""
        git = self.hub.dev.git
        files = {name: git("show", f"{sha}:{name}") for name in git("ls-tree", "-r", "--name-only", sha).split("\n")}
        return self.stack.github.commit(files, *git("log", "-1", "--format=%P", sha).split(), sha=sha)
