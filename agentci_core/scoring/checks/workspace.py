"""Checks on what the agent left in its workspace."""

import asyncio
import re
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, field_validator, model_validator
from wcmatch import glob

from agentci_core.agents.state.changes import BY_PRODUCTS
from agentci_core.model.base import empty_list
from agentci_core.model.config import Command
from agentci_core.model.scenario import Scenario
from agentci_core.scoring.checks.base import Evidence, LocalCheck, Observation, UnscoredError, never_fails, quote
from agentci_core.support.errors import InputError, InvalidValueError, MissingInput
from agentci_core.support.patterns import PatternTimer, compile_pattern, search

if TYPE_CHECKING:
    from agentci_core.agents.state.trial_state import TrialState

_LARGEST = 10_000_000
_SHOWN_OUTPUT = 450
_NOT_FOUND = 127


def _inside(path: str) -> str:
    parts = PurePosixPath(path)
    if not path or parts.is_absolute() or ".." in parts.parts:
        raise InvalidValueError("is not a path inside the workspace.", fix="Write it like `src/app.py`.")
    return str(parts)


_Path = Annotated[str, AfterValidator(_inside)]


class _AfterwardsCheck(LocalCheck):
    sees_state: ClassVar[bool] = True

    @field_validator("turn")
    @classmethod
    def _has_no_turn(cls, turn: str | None) -> None:
        if turn:
            raise InvalidValueError("has no effect: this check runs once, after the last turn.", fix="Remove it.")

    def _state(self, evidence: Evidence) -> "TrialState":
        if not evidence.state:
            raise UnscoredError("The trial's files are gone, so this check needs a new trial.")
        return evidence.state


class File(_AfterwardsCheck):
    """Passes when a file in the workspace is as described, once the agent has finished. By default it must exist."""

    type: Literal["file"] = "file"
    path: _Path
    """The file's path in the workspace. With `*`, any file that fits will do, and `unchanged` covers them all. For
    `exists` and `unchanged`, it may be a folder."""
    contains: str | None = Field(None, min_length=1)
    """A text that it must hold."""
    regex: str | None = Field(None, min_length=1)
    """A pattern that it must match. `^` and `$` match at each line."""
    exists: bool = True
    """Whether it must be there."""
    unchanged: bool | None = None
    """Whether it must be as the set-up left it. `false` requires a change."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not self.exists and (self.contains or self.regex or self.unchanged is not None):
            raise never_fails("asks something of a file that must not exist", "Remove `exists`, or the other keys.")
        if self.unchanged is not None and not BY_PRODUCTS.isdisjoint(self.path.split("/")):
            raise never_fails("names a folder in which changes are not followed", "Use a `command` check for it.")
        if self.regex:
            compile_pattern(self.regex, "m")
        return self

    def lacks(self, scenario: Scenario) -> MissingInput | None:
        fix = "Name a folder under `workspace`, in the config or the scenario."
        return None if scenario.workspace else MissingInput("file has no workspace to look in", fix)

    def label(self) -> str:
        return f"file {self.path}"

    async def observe(self, evidence: Evidence) -> Observation:
        workspace = self._state(evidence).workspace
        assert workspace
        name, pattern = quote(self.path), re.sub(r"[?[]", r"[\g<0>]", self.path)
        paths = sorted(workspace.path.glob(pattern)) if "*" in pattern else [workspace.path / self.path]
        paths = [path for path in paths if path.exists()]
        changes = workspace.changes.names
        below = [pattern, f"{pattern}/**"] if pattern != "." else ["**"]
        changed = sorted(glob.globfilter(changes, below, flags=glob.GLOBSTAR | glob.DOTGLOB))
        if self.unchanged and changed:
            return Observation(False, f"{quote(changed[0])} was {changes[changed[0]]}")
        asks_more = bool(self.contains or self.regex or self.unchanged is not None)
        if bool(paths) != self.exists:  # a file that is gone does not pass for one that lacks a text
            return Observation(
                False, f"{name} {'exists' if paths else 'does not exist'}", not (self.exists and asks_more)
            )
        if self.unchanged is False and not changed:
            return Observation(False, f"{name} is unchanged")
        if not (self.contains or self.regex):
            state = "is unchanged" if self.unchanged else "was changed" if asks_more else "exists"
            return Observation(True, f"{name} {state if self.exists else 'does not exist'}")
        found = Observation(False, f"{name} is not a file", negatable=False)
        for path in filter(Path.is_file, paths):
            if (found := await self._read(path, name)).value:
                break
        return found

    async def _read(self, path: Path, name: str) -> Observation:
        if path.stat().st_size > _LARGEST:
            raise UnscoredError(f"{name} is over {_LARGEST // 10**6} MB. Use a `command` check for it.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if self.contains and self.contains not in text:
            return Observation(False, f"{name} does not contain {quote(self.contains)}")
        if self.regex and not await PatternTimer().run(lambda: search(str(self.regex), text, "m")):
            return Observation(False, f"{name} does not match {quote(self.regex)}")
        return Observation(
            True, f"{name} {'contains' if self.contains else 'matches'} {quote(self.contains or self.regex)}"
        )


class RunCommand(_AfterwardsCheck):
    """Passes when a command exits with 0, once the agent has finished. It runs in the workspace if there is one."""

    type: Literal["command"] = "command"
    run: Command
    """The program and its arguments. No shell runs it. `{{root}}` stands for the config's folder."""
    hidden: list[_Path] = Field(default_factory=empty_list)
    """Files, folders or globs of the fixture that the agent does not get. They are put back before the command runs."""
    timeout: PositiveFloat | None = None
    """The seconds after which the check fails. By default the scenario's `timeout`."""

    def lacks(self, scenario: Scenario) -> MissingInput | None:
        if self.hidden and not scenario.workspace:
            return MissingInput("`hidden` has no workspace to keep files out of", "Name a folder under `workspace`.")
        return None

    @field_validator("hidden")
    @classmethod
    def _leaves_something(cls, hidden: list[str]) -> list[str]:
        if "." in hidden:
            raise InvalidValueError("names the whole workspace.", fix="Name the files or folders to hide.")
        return hidden

    def kept_from_agent(self) -> list[str]:
        return self.hidden

    def label(self) -> str:
        return f"command {' '.join(self.run)}"

    async def observe(self, evidence: Evidence) -> Observation:
        state, name = self._state(evidence), quote(" ".join(self.run))
        if state.workspace:
            await asyncio.to_thread(state.workspace.reveal)
        try:
            process, ended = await state.run(self.run, state.folder, self.timeout)
        except InputError as error:
            raise UnscoredError(f"{error.why} For a file beside the config, write {{{{root}}}}/NAME.") from error
        output = f": {process.last_words()[-_SHOWN_OUTPUT:]}".removesuffix(": ")
        if not ended:
            return Observation(False, f"{name} did not end within {self.timeout or state.timeout:g} s{output}", False)
        code = process.exit.result()
        return Observation(not code, f"{name} exited with {code}{output if code else ''}", code != _NOT_FOUND)
