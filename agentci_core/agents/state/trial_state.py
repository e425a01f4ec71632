"""Prepares each attempt at a trial, and cleans up once its checks have run.

The order is: copy the fixture, set up, run the agent, take the diff, run the checks, tear down, and remove the copy.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import JsonValue

from agentci_core.agents.agent import Conversation
from agentci_core.agents.functions import FunctionError, Functions
from agentci_core.agents.interpreter import activated, find_python
from agentci_core.agents.processes import Launcher, Process
from agentci_core.agents.templates import fill_command
from agentci_core.model.config import FunctionName, Hook
from agentci_core.model.scenario import Scenario
from agentci_core.model.trial import Answer
from agentci_core.redaction import excerpt
from agentci_core.support.errors import InputError
from agentci_core.support.git import Repo
from agentci_core.support.temp_folders import ATTACHMENTS, scratch_folder

if TYPE_CHECKING:
    from agentci_core.agents.setup import AgentSetup
    from agentci_core.agents.state.workspace import Workspace

T = TypeVar("T")
_LONGEST_REASON = 2000


@dataclass
class TrialState:
    """What the set-up, the agent, the checks and the teardown of one attempt share."""

    id: str
    scenario: Scenario
    launcher: Launcher
    timeout: float
    workspace: "Workspace | None" = None
    files: Sequence[str] = ()
    """Its own copies of the scenario's attached files."""

    @property
    def folder(self) -> Path:
        """Where the agent's command and the checks' commands run."""
        return self.workspace.path if self.workspace else self.launcher.folder

    @property
    def environ(self) -> dict[str, str]:
        """The variables that each of them gets."""
        return {"AGENTCI_TRIAL_ID": self.id, "AGENTCI_WORKSPACE": str(self.workspace.path) if self.workspace else ""}

    @property
    def slots(self) -> dict[str, JsonValue]:
        """The values of the slots in a set-up's, a teardown's or a check's command."""
        workspace = str(self.workspace.path) if self.workspace else None
        return {"workspace": workspace, "root": str(self.launcher.folder), "context": self.scenario.context}

    def resolved(self, command: Sequence[str]) -> list[str]:
        """Makes the config's files in the agent's command absolute, but for those that the workspace has too."""
        root = self.launcher.folder

        def is_the_configs(word: str) -> bool:
            return os.path.isfile(root / word) and not os.path.exists(self.folder / word)  # noqa: PTH110, PTH113

        return [str(root / word) if is_the_configs(word) else word for word in command]

    async def run(self, command: Sequence[str], folder: Path, timeout: float | None = None) -> tuple[Process, bool]:
        """Runs a command with the trial's variables, and says whether it ended in time. Raises InputError."""
        words = fill_command(command, self.slots)
        process = self.launcher.start(words, stdout="log", environ=self.environ, folder=folder)
        try:
            return process, await process.ends_within(timeout or self.timeout)
        finally:
            if not process.exit.done():
                process.kill()


@dataclass
class _Kept:
    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)
    state: TrialState | None = None


_KEPT: ContextVar[_Kept | None] = ContextVar("kept_state", default=None)


@asynccontextmanager
async def keeping_state() -> AsyncIterator[None]:
    """Delays the teardown of this task's latest attempt until the block ends, so that checks can see its state."""
    token = _KEPT.set(kept := _Kept())
    try:
        yield
    finally:
        _KEPT.reset(token)
        await kept.cleanup.aclose()


def kept_state() -> TrialState | None:
    return kept.state if (kept := _KEPT.get()) else None


class _Failed(Exception):
    """A set-up or a teardown failed. The message follows its name."""


class States:
    """Gives a state to each attempt of one agent. The base commit's agent uses its own scripts and fixtures."""

    def __init__(self, setup: "AgentSetup") -> None:
        suite = setup.suite
        self._config, self._root, self._ledger = suite.config, suite.root.resolve(), setup.models.ledger
        self._scenarios = {case.scenario.scenario_id: case.scenario for case in suite.cases}
        self._launcher = Launcher(self._root, activated(find_python(suite), setup.environ))
        setup.cleanup.push_async_callback(self._launcher.close)
        self._functions = Functions(suite, setup.cleanup, setup.environ, as_hooks=True)
        self._dirty = ""
        self._originals: dict[str, dict[str, tuple[int, int]]] = {}

    async def around(self, conversation: Conversation, play: Callable[[], Awaitable[Answer]]) -> Answer:
        """Calls `play` in a fresh state. If that cannot be had, the trial is unscored."""
        if conversation.scenario_id is None:  # it is no trial, and only starts the agent
            return await play()
        if not (kept := _KEPT.get()):
            async with keeping_state():
                return await self.around(conversation, play)
        await kept.cleanup.aclose()  # of the attempt before
        scenario = self._scenarios[conversation.scenario_id]
        state = TrialState(conversation.id, scenario, self._launcher, scenario.timeout or self._config.timeout)
        kept.state = conversation.state = state
        if why := self._dirty or await self._prepare(state, kept.cleanup):
            return Answer(outcome="unavailable", error=excerpt(why, _LONGEST_REASON))
        answer = await play()
        if not state.workspace:
            return answer
        try:
            changes = await _in_thread(state.workspace.compare)
        except OSError as error:
            return answer.model_copy(
                update={"outcome": "unavailable", "error": f"The workspace cannot be read: {error}"}
            )
        return answer.model_copy(update={"diff": changes.diff})

    async def _prepare(self, state: TrialState, cleanup: AsyncExitStack) -> str:
        """Returns why the trial cannot be run, if it cannot."""
        try:
            if state.scenario.workspace:
                state.workspace = self._workspace_for(state.scenario, cleanup)
                await _in_thread(state.workspace.copy)
                if why := self._changed_fixture(state.scenario.workspace, state.workspace):
                    return why
            if state.scenario.files:  # an agent may move or delete what it was given
                state.files = _copies(state.scenario.files, cleanup.enter_context(scratch_folder()))
            if self._config.teardown:
                cleanup.push_async_callback(self._tear_down, state, self._config.teardown)
            if self._config.setup:
                await self._run_hook(state, self._config.setup)
                if state.workspace:
                    await _in_thread(state.workspace.note_set_up)
        except OSError as error:
            return f"The workspace cannot be made: {error}."
        except _Failed as failure:
            return f"`setup` {failure}"
        return ""

    def _changed_fixture(self, fixture: str, workspace: "Workspace") -> str:
        """Says why a copy is not what the run's first was, since a trial could pass on what an earlier one left."""
        from agentci_core.agents.state.changes import BY_PRODUCTS

        first = self._originals.setdefault(fixture, workspace.originals)
        changed = (name for name, _ in first.items() ^ workspace.originals.items())
        if name := min((name for name in changed if BY_PRODUCTS.isdisjoint(name.split("/"))), default=None):
            return (
                f"{Path(fixture, name)} changed during the run. Restore it, and have the agent write only below the "
                "workspace's path."
            )
        return ""

    @cached_property
    def _project(self) -> Path:
        return repo.root if (repo := Repo.find(self._root)) else self._root

    def _workspace_for(self, scenario: Scenario, cleanup: AsyncExitStack) -> "Workspace":
        from agentci_core.agents.state.workspace import Workspace

        hidden = [pattern for check in scenario.checks for pattern in check.kept_from_agent()]
        scratch = cleanup.enter_context(scratch_folder())
        workspace = Workspace(self._root / str(scenario.workspace), scratch, self._project, hidden)
        cleanup.push_async_callback(_in_thread, workspace.remove)
        return workspace

    async def _tear_down(self, state: TrialState, hook: Hook) -> None:
        try:
            await _to_its_end(self._run_hook(state, hook))
        except _Failed as failure:
            why = excerpt(f"`teardown` {failure}", _LONGEST_REASON)
            self._dirty = f"An earlier trial may have left its state behind, since {why}"
            self._ledger.note(f"No trial was started after {why}")

    async def _run_hook(self, state: TrialState, hook: Hook) -> None:
        """Raises _Failed."""
        try:
            if isinstance(hook, FunctionName):
                await self._functions.call(Path(hook.file), hook.function, _described(state), environ=state.environ)
                return
            process, ended = await state.run(hook, self._root)
        except (FunctionError, InputError) as error:
            raise _Failed(f"failed: {error}") from error
        if not ended:
            raise _Failed(f"did not end within {state.timeout:g} s.\n{process.last_words()}".strip())
        if process.exit.result():
            raise _Failed(process.ending())


def _copies(files: Sequence[str], scratch: Path) -> list[str]:
    folders = [scratch / ATTACHMENTS / str(number) for number in range(len(files))]  # two may have one name
    for folder in folders:
        folder.mkdir(parents=True)
    return [str(shutil.copy(file, folder)) for file, folder in zip(files, folders, strict=True)]


def _described(state: TrialState) -> dict[str, JsonValue]:
    """Builds the argument of a set-up or a teardown that is a function."""
    return {
        "trial_id": state.id,
        "scenario_id": state.scenario.scenario_id,
        "context": state.scenario.context,
        "workspace": str(state.workspace.path) if state.workspace else None,
    }


async def _in_thread(work: Callable[[], T]) -> T:
    return await _to_its_end(asyncio.to_thread(work))


async def _to_its_end(work: Awaitable[T]) -> T:
    """Lets the work finish even if the run is cancelled meanwhile, and only then passes that on."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
