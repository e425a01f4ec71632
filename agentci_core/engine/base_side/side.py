"""Opens the base commit's agent, or says why its trials could prove nothing."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agentci_core.agents.agent import Agent, Talk
from agentci_core.agents.answers import crashed
from agentci_core.agents.connect import open_agent
from agentci_core.agents.pool import imports_finished
from agentci_core.engine.base_side.earlier_steps import refuse_earlier_steps
from agentci_core.engine.base_side.errors import BaseUnusable
from agentci_core.engine.base_side.furnishing import Redirect, furnish, refuse_incomplete_tree
from agentci_core.engine.base_side.head import Head, survey
from agentci_core.engine.base_side.inherited import refuse_ci_changes, refuse_other_dependencies
from agentci_core.engine.base_side.keys import base_keys
from agentci_core.engine.base_side.runtime import Runtime, choose_runtime
from agentci_core.engine.base_side.services import refuse_foreign_service, refuse_head_servers
from agentci_core.engine.base_side.tree import checkout, scratch_beside
from agentci_core.engine.base_side.watches import AuditWatch, KernelWatch, Watch
from agentci_core.engine.base_side.witness import Witness
from agentci_core.errors import AgentCIError, InputError
from agentci_core.git import Repo
from agentci_core.model.config import Config
from agentci_core.model.scenario import Scenario
from agentci_core.model.suite import Suite
from agentci_core.model.trial import Answer

if TYPE_CHECKING:
    from agentci_core.llm.models import Models

HAS_INOTIFY = sys.platform == "linux"
_LOOK_EVERY_S = 0.1


class BaseAgent:
    def __init__(self, agent: Agent, witness: Witness | None) -> None:
        self._agent, self._witness = agent, witness
        self._in_flight = 0
        self._has_answered = False
        self._failure: str | None = None

    async def begin_round(self, scenario_ids: Sequence[str]) -> None:
        await self._agent.begin_round(scenario_ids)

    async def call(self, scenario: Scenario) -> Answer:
        return await self._watched(partial(self._agent.call, scenario))

    async def converse(self, talk: Talk, scenario_id: str | None = None) -> Answer:
        return await self._watched(partial(self._agent.converse, talk, scenario_id))

    async def _watched(self, trial: Callable[[], Awaitable[Answer]]) -> Answer:
        """Never raises: a base that cannot start is no fault of the head's."""
        if not self._in_flight:
            await imports_finished()
        self.look()
        self._in_flight += 1
        try:
            answer = await trial()
        except InputError as error:
            self._failure = f"The base's agent cannot be started: {error}"
            return crashed(self._failure)
        finally:
            self.look()
            self._in_flight -= 1
        self._has_answered |= answer.outcome == "answered"
        return answer

    def look(self) -> None:
        if self._witness:
            self._witness.look(base_is_running=self._in_flight > 0)

    def doubt(self) -> str | None:
        """Why its calls so far may have used the head's code, with a fix."""
        if not self._witness:
            return self._failure
        if self._has_answered and not self._witness.saw_own_code and not self._witness.doubt():
            return (
                "The base answered without opening a file of its own commit, so it may be a program that was built "
                "from the head. Name the agent's source by a relative path."
            )
        return self._witness.doubt() or self._failure


@asynccontextmanager
async def open_base(
    suite: Suite, repo: Repo, commit: str, models: "Models", *, own_environment: bool = False
) -> AsyncIterator[BaseAgent]:
    """Raises BaseUnusable. Nothing else may open the head's files while a call is in flight."""
    async with AsyncExitStack() as cleanup:
        try:
            tree = cleanup.enter_context(checkout(repo, commit))
            base = await _prepare(suite, repo, commit, tree, models, own_environment, cleanup)
        except (AgentCIError, OSError) as error:
            raise BaseUnusable(f"The base commit cannot be set up: {error}") from error
        # The kernel's queue is short, and one long call can fill it.
        cleanup.callback(asyncio.create_task(_keep_looking(base)).cancel)
        yield base


async def _prepare(
    suite: Suite, repo: Repo, commit: str, tree: Path, models: "Models", own_environment: bool, cleanup: AsyncExitStack
) -> BaseAgent:
    head = survey(repo, commit)
    if not suite.root.resolve().is_relative_to(head.root):
        raise BaseUnusable("The suite is not in this repository. Run AgentCI from inside it.")
    root = tree / suite.root.resolve().relative_to(head.root)
    root.mkdir(parents=True, exist_ok=True)
    refuse_incomplete_tree(repo, commit, head, tree)
    refuse_ci_changes(head, tree)
    keys = base_keys(suite, head, tree)

    def base_suite(redirect: Redirect, python: Path | None = None) -> Suite:
        agent = Config.model_validate(redirect(keys.agent))
        own = {key: getattr(agent, key) for key in keys.agent} | {"agent_python": python and str(python)}
        return replace(suite, root=root, config_file=None, config=suite.config.model_copy(update=own))

    sharing = base_suite(Redirect(head, tree, shares_python=True))
    if model := sharing.config.agent_model:  # It runs no code, and its one file is known.
        if model.system_prompt and (root / model.system_prompt).resolve().is_relative_to(head.root):
            raise BaseUnusable(f"The system prompt is the head's {model.system_prompt}. Give a relative path to it.")
        return BaseAgent(await cleanup.enter_async_context(open_agent(sharing, models)), None)

    refuse_foreign_service(sharing.config)
    if os.environ.get("GITHUB_ACTIONS") and not suite.config.baselines.trust_earlier_steps:
        refuse_earlier_steps(head.root)
    refuse_other_dependencies(head)
    refuse_head_servers(head, suite.config)
    runtime = await choose_runtime(suite, head, tree, root, own=own_environment, python_changed=keys.python_changed)
    decoys = furnish(head, tree, None if runtime.shared else runtime.python)
    redirect = Redirect(head, tree, shares_python=runtime.shared)
    forbidden = _forbidden(head, runtime)
    watch = cleanup.enter_context(closing(_watch(sharing.config, head, tree, forbidden)))
    environ = runtime.environ(redirect(dict(os.environ))) | watch.environ
    opening = open_agent(base_suite(redirect, runtime.python), models, environ, on_base=True)
    agent = await cleanup.enter_async_context(opening)
    return BaseAgent(agent, Witness(watch, head, tree, decoys, forbidden))


def _forbidden(head: Head, runtime: Runtime) -> set[Path]:
    """Only the base's environment was examined. Any other's interpreter reads its pyvenv.cfg when it starts."""
    files = {head.root / path / "pyvenv.cfg" for path in head.borrowed}
    return {file for file in files if file.is_file() and not file.parent.samefile(runtime.python.parent.parent)}


def _watch(config: Config, head: Head, tree: Path, forbidden: set[Path]) -> Watch:
    if HAS_INOTIFY:
        own = [Path(folder) for folder, _, _ in os.walk(tree) if ".git" not in Path(folder).parts]
        return KernelWatch([*head.folders, *own, *forbidden])
    if config.agent_entry:
        return AuditWatch(scratch_beside(tree) / "opened")
    raise BaseUnusable("The files that a command or a service opens can be watched only on Linux. Run it there.")


async def _keep_looking(base: BaseAgent) -> None:
    while True:
        await asyncio.sleep(_LOOK_EVERY_S)
        base.look()
