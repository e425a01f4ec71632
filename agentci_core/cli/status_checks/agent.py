"""Whether the agent starts."""

import os
import shutil
from collections.abc import AsyncIterator

from agentci_core.agents.agent import Say
from agentci_core.agents.connect import open_agent
from agentci_core.agents.interpreter import activated, find_python
from agentci_core.agents.model_agent import ECHO
from agentci_core.authoring.init.choosing import configured
from agentci_core.authoring.init.node import SUFFIXES
from agentci_core.authoring.init.survey import Survey
from agentci_core.cli.status_checks.finding import Finding
from agentci_core.cli.status_checks.judges import check_model
from agentci_core.llm.ledger import Ledger
from agentci_core.llm.models import open_models
from agentci_core.model.suite import Suite
from agentci_core.model.trial import Answer


async def check_agent(suite: Suite) -> AsyncIterator[Finding]:
    config = suite.config
    if missing := [name for name in agent_keys(suite) if not os.environ.get(name)]:
        yield Finding("warning", f"Its code seems to need {', '.join(missing)}.", "Set that, unless it loads a .env.")
    async with (
        open_models(Ledger(None), concurrency=None, cache_folder=None) as models,
        open_agent(suite, models) as agent,
    ):
        await agent.converse(_say_nothing)
    if config.agent_entry:
        yield Finding("ok", f"{config.agent_entry}:{config.agent_function} imports in {find_python(suite)}")
    elif config.agent_command:
        yield _command(suite, config.agent_command)
    elif config.agent_http:
        yield Finding("ok", "The service starts" if config.agent_http.start else "A service, which was not contacted")
    elif config.agent_model:
        yield Finding("ok", ECHO) if config.agent_model.model == ECHO else check_model(config.agent_model)


def agent_keys(suite: Suite) -> list[str]:
    if not (suite.config.agent_entry or suite.config.agent_command):
        return []
    survey = Survey(suite.root)
    agent = configured(survey, suite.config)
    return survey.traits(agent.file).keys if agent and agent.file else []


async def _say_nothing(say: Say) -> Answer:
    """A conversation has its worker or service before its first turn."""
    return Answer()


def _command(suite: Suite, words: list[str]) -> Finding:
    path = activated(find_python(suite), os.environ).get("PATH")
    if not shutil.which(suite.root / words[0] if os.sep in words[0] else words[0], path=path):
        return Finding("fault", f"There is no program {words[0]!r}.", "Install it, or correct `agent_command`.")
    for word in words[1:]:
        if word.endswith((".py", ".sh", *SUFFIXES)) and not set(word) & set(" =") and not (suite.root / word).exists():
            return Finding("fault", f"There is no file {word!r}.", "Build it, or correct `agent_command`.")
    return Finding("ok", f"{words[0]} is installed; the command was not run")
