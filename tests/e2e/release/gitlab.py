"""A project on GitLab, and a runner that takes the manual's jobs as GitLab's does."""

import subprocess

from junitparser import JUnitXml

from tests.action.shop import GREETING, REFUND, Shop, scenario
from tests.agents.packages import wheel
from tests.helpers.project import Project


class GitLab:
    def __init__(self, folder, pipeline, launcher):
        """`launcher` is the words before the runner's shell."""
        self.dev, self.origin = Project(folder / "dev"), Project(folder / "origin.git")
        self._folder, self._pipeline, self._launcher, self._jobs = folder, pipeline, launcher, 0
        wheel(folder / "wheels", 1)
        self.origin.git("init", "-q", "--bare")
        self.shop = Shop(self.dev)
        self.shop.config(agent_python=None)
        self.shop.scenarios(GREETING, REFUND, scenario("answers", "a", input="refund"))  # one that always passes
        self.dev.write("agent.py", "import greeting\n" + (self.dev.root / "agent.py").read_text())
        self.dev.write("requirements.txt", "greeting")

    def push(self):
        commit = self.dev.commit()
        self.dev.git("push", "-q", self.origin.root, "HEAD")
        return commit

    def run(self, name, commit, **variables):
        """The exit code, the log, and what the merge request shows of each test."""
        self._jobs += 1
        checkout = Project(self._folder / f"job{self._jobs}")
        checkout.git("init", "-q")
        checkout.git("remote", "add", "origin", self.origin.root.as_uri())
        checkout.git("fetch", "-q", "--depth=1", "origin", commit)
        checkout.git("checkout", "-q", "--detach", commit)
        job = self._pipeline[self._pipeline[name]["extends"]] | self._pipeline[name]
        script = "\n".join([f"cd {checkout.root}", *job["before_script"], *job["script"]])
        variables |= {"UV_FIND_LINKS": self._folder / "wheels", "UV_OFFLINE": 1}
        command = [*self._launcher, "env", *(f"{key}={value}" for key, value in variables.items()), "sh", "-ec", script]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        report = checkout.root / job["artifacts"]["reports"]["junit"]
        assert report.exists(), done.stdout
        [suite] = JUnitXml.fromfile(str(report))
        return done.returncode, done.stdout, {case.name: [each.type for each in case.result] for case in suite}


def tell_the_gitlab_story(gitlab):
    """The target has a known fault, and moves on while the merge request is open."""
    gitlab.shop.answer(greeting="go away")
    start = gitlab.push()
    code, log, _ = gitlab.run("baseline", start)
    assert code == 0 and gitlab.origin.git("for-each-ref", "refs/agentci/"), log

    gitlab.dev.git("switch", "-q", "-c", "change")
    gitlab.dev.write("notes.txt", "harmless")
    ordinary = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": start, "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": ""}
    code, log, tests = gitlab.run("gate", gitlab.push(), **ordinary)
    assert (code, tests["refund"]) == (0, []), log

    gitlab.dev.git("switch", "-q", "main")
    gitlab.shop.answer(greeting="go away", refund="any time")
    target = gitlab.push()
    code, log, tests = gitlab.run("gate", target, **ordinary)
    assert (code, tests["refund"]) == (1, ["regressed"]), log

    gitlab.dev.git("switch", "-q", "-c", "merged")
    gitlab.dev.git("merge", "-q", "--no-edit", "change")
    code, log, _ = gitlab.run("gate", gitlab.push(), **ordinary | {"CI_MERGE_REQUEST_TARGET_BRANCH_SHA": target})
    assert code == 0, log
