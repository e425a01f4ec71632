"""Runs a project's base commit beside its head in this process, as a run does."""

import asyncio
from contextlib import AsyncExitStack

from agentci_core.agents.connect import open_agent
from agentci_core.engine.older_commit import Base, LazyBase
from agentci_core.suite.load import load_config
from agentci_core.support.git import Repo
from tests.agents.driving import models, scenario

READS = "def run(_): return open({!r}).read()"


def propose(project, file="word.txt", template="{}"):
    """Commits a base in which `file` says old, then a head in which it says new."""
    project.write(file, template.format("old"))
    project.commit()
    project.write(file, template.format("new"))
    project.commit()


async def base_says(project, overrides=None, *, own_environment=False):
    """The base's answer, or else "unusable: " or "doubt: " and the reason. The head runs first, and then beside it."""
    suite, repo = load_config(project.root / ".agentci.yml", overrides or {}), Repo(project.root)
    async with models() as llm, open_agent(suite, llm) as head, AsyncExitStack() as stack:
        lazy = LazyBase(Base(repo, repo.resolve("HEAD~"), own_environment=own_environment), suite, llm, stack)
        await asyncio.sleep(0.01)  # file times are coarser than the clock
        await head.call(scenario())
        if (base := await lazy.agent()) is None:
            return f"unusable: {lazy.unusable}"
        if suite.config.agent_http and "{{port}}" not in suite.config.agent_http.url:
            answer = await base.call(scenario())
        else:
            answer, _ = await asyncio.gather(base.call(scenario()), head.call(scenario()))
        doubt = base.doubt() or base.helped_head()
        return f"doubt: {doubt}" if doubt else answer.error or answer.output
