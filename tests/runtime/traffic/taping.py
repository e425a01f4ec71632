"""The smallest interceptor that records and replays, and an agent that is opened for it."""

from contextlib import asynccontextmanager

from agentci_core.agents.connect import open_agent
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models


class Tape:
    """Answers a request from `replies`, and gives `otherwise` for any other."""

    skipped_s = 0.0

    def __init__(self, replies=None, otherwise=None):
        self.replies, self.otherwise = dict(replies or {}), otherwise
        self.calls, self.heard = [], []

    def begin_attempt(self, conversation_id):
        self.calls, self.heard = [], []

    async def before(self, call):
        self.calls.append(call)
        return self.replies.get((call.url, call.body), self.otherwise)

    def after(self, call, reply):
        self.heard.append((call, reply))

    def player(self, otherwise=None, first=None):
        """Returns a tape that replays what this one heard, or the `first` few of those."""
        return Tape({(call.url, call.body): reply for call, reply in self.heard[:first]}, otherwise)


@asynccontextmanager
async def intercepted(suite, ledger=None, intercept=True):
    async with (
        open_models(ledger or Ledger(None), concurrency=None, cache_folder=None) as models,
        open_agent(suite, models, interceptor=Tape() if intercept else None) as agent,
    ):
        yield agent
