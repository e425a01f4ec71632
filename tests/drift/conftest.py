import pytest

from tests.action.conftest import github, hub, shop  # noqa: F401
from tests.action.runner import REPOSITORY
from tests.helpers.fake_github import ACTIONS_BOT

AGENT = """
import os

def run(request):
    if request["messages"][-1]["content"] in os.environ.get("DOWN", "").split():
        return "Ask again later."
    return "hello, within 30 days"
"""


class Watched:
    """The shop with a baseline. Its provider fails the scenarios that a scheduled run names."""

    def __init__(self, hub):  # noqa: F811
        self.hub = hub
        hub.dev.write("agent.py", AGENT)

    def day(self, down="", env=None, **options):
        head = self.hub.dev.git("rev-parse", "main")
        return self.hub.run("schedule", {}, head, env={"DOWN": down, **(env or {})}, **options)

    @property
    def issue(self):
        [issue] = [i for i in self.hub.github.issues.values() if i and i["user"]["login"] == ACTIONS_BOT]
        return issue

    @property
    def said(self):
        return [comment["body"] for comment in self.hub.github.comments if comment["user"]["login"] == ACTIONS_BOT]

    def comment(self, login, body):
        return self.hub.github.add_comment(REPOSITORY, self.issue["number"], login, body)

    def command(self, login, body, number=None):
        """A comment, and its own workflow run."""
        comment = self.hub.github.add_comment(REPOSITORY, number or self.issue["number"], login, body)
        payload = {"action": "created", "issue": {"number": number or self.issue["number"]}, "comment": comment}
        return self.hub.run("issue_comment", payload, self.hub.dev.git("rev-parse", "main"))


@pytest.fixture
def watched(hub, shop):  # noqa: F811
    return Watched(hub)
