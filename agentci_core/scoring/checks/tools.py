"""Checks on single tools, and on how often the agent called them."""

import json
from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from agentci_core.model.arguments import Arguments
from agentci_core.model.scenario import ExpectedCall
from agentci_core.model.trial import ToolCall
from agentci_core.scoring.checks.base import (
    Evidence,
    LocalCheck,
    Observation,
    Scope,
    UnscoredError,
    quote,
)
from agentci_core.scoring.checks.calls import (
    NamedToolCheck,
    calls_of,
    failure,
    near_miss,
    need_arguments,
    observed,
    positions,
    show,
    why_missing,
)
from agentci_core.scoring.checks.structure import SchemaCheck
from agentci_core.scoring.checks.tool_names import is_named
from agentci_core.support.errors import InvalidValueError


def _one_name(tool: Any) -> Any:
    """Refuses a list of names, which would be the name of no call. A ban on it would always pass."""
    if isinstance(tool, list) or (isinstance(tool, str) and set(tool) & set("|,")):
        raise InvalidValueError("names several tools.", fix="Write one check for each, or a wildcard like `delete_*`.")
    if isinstance(tool, str) and (set(tool) & set("^[(\\") or "_.*" in tool or tool.startswith(".*")):
        raise InvalidValueError("looks like a regex.", fix="Write the name, with `*` for any text, like `delete_*`.")
    return tool


_Tool = Annotated[str, Field(min_length=1), BeforeValidator(_one_name)]


class _OneTool(NamedToolCheck):
    tool: _Tool
    """The tool's name or import path, which may have wildcards. `name` may stand in for this key."""

    @model_validator(mode="before")
    @classmethod
    def _name_is_the_tool(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "tool" not in keys:
            return {"tool" if key == "name" else key: value for key, value in keys.items()}
        return keys

    def label(self) -> str:
        return f"{self.type} {self.tool}"

    def banned(self) -> list[str]:
        return [] if self.negate else [self.tool]


class _OneCall(_OneTool):
    arguments: Arguments = Field(default_factory=dict)
    """A pattern that the call's arguments must match."""

    def _find(self, evidence: Evidence, *, is_ban: bool) -> Observation:
        wanted, calls = ExpectedCall.model_construct(name=self.tool, arguments=self.arguments), observed(evidence)
        if found := positions(wanted, evidence, is_ban=is_ban):
            return Observation(
                True, f"The agent called {show(wanted.model_copy(update={'name': calls[found[0]].name}))}"
            )
        misstep = near_miss(wanted, calls)
        fact = f"The agent did not call {show(wanted)}; {why_missing(wanted, evidence, misstep)}"
        return Observation(False, fact, misstep=misstep)


class ToolCalled(_OneCall):
    """Passes when the agent called `tool` with arguments that fit `arguments`, and the call worked."""

    type: Literal["tool_called"] = "tool_called"

    def banned(self) -> list[str]:
        return [self.tool] if self.negate else []

    def match(self, evidence: Evidence) -> Observation:
        return self._find(evidence, is_ban=self.negate)


class ToolNotCalled(_OneCall):
    """Passes when the agent never tried to call `tool` with arguments that fit `arguments`."""

    type: Literal["tool_not_called"] = "tool_not_called"

    def match(self, evidence: Evidence) -> Observation:
        seen = self._find(evidence, is_ban=not self.negate)
        return Observation(not seen.value, seen.fact)


class ValidArguments(_OneTool, SchemaCheck):
    """Passes when the arguments of every call of `tool` are valid under the schema."""

    type: Literal["valid_arguments"] = "valid_arguments"

    def match(self, evidence: Evidence) -> Observation:
        calls = observed(evidence)
        steps = {at + 1: calls[at] for at in calls_of(self.tool, calls, is_ban=not self.negate)}
        need_arguments(steps.values())
        for step, call in steps.items():
            if violation := self._schema.violation(call.arguments):
                return Observation(False, f"Step {step}, {call.name}, breaks the schema {violation}")
        return Observation(
            True, f"Every call of {self.tool} fits the schema" if steps else f"{self.tool} was not called"
        )


class MaxToolCalls(NamedToolCheck):
    """Passes when the agent made at most `max` tool calls."""

    type: Literal["max_tool_calls"] = "max_tool_calls"
    max: NonNegativeInt
    """The most calls that pass."""
    tool: _Tool | None = None
    """Count only this tool's calls."""

    def label(self) -> str:
        return f"{self.type} {self.tool}" if self.tool else self.type

    def banned(self) -> list[str]:
        return [self.tool] if self.tool and not self.negate else []

    def match(self, evidence: Evidence) -> Observation:
        made = len(calls_of(self.tool or "*", observed(evidence), is_ban=not self.negate))
        side = "within" if made <= self.max else "over"
        fact = f"The agent called {self.tool or 'tools'} {_times(made)}, {side} the limit of {self.max}"
        return Observation(made <= self.max, fact)


class NoLoop(LocalCheck):
    """Passes when no call is made over `max` times with the same arguments, whatever calls lie between."""

    type: Literal["no_loop"] = "no_loop"
    max: PositiveInt = 2
    """How often the same call may be made."""
    ignore: list[str] = Field(default_factory=list)
    """Tools that this check leaves out."""

    def scope(self) -> Scope | None:
        return "any" if self.negate else "every"

    async def observe(self, evidence: Evidence) -> Observation:
        calls = [call for call in observed(evidence) if not any(is_named(call.name, name) for name in self.ignore)]
        keys = [(call.name, json.dumps(call.arguments, sort_keys=True)) for call in calls]
        times, uses = Counter(keys), Counter(call.name for call in calls)
        for call, key in zip(calls, keys, strict=True):
            if times[key] > self.max and call.arguments is not None:
                return Observation(False, f"The agent called {show(call)} {_times(times[key])}")
        need_arguments(call for call in calls if uses[call.name] > self.max)
        return Observation(True, f"No call was made more than {_times(self.max)}")


class NoToolErrors(LocalCheck):
    """Passes when no tool raised or returned an error, whether a mock or the tool itself gave it."""

    type: Literal["no_tool_errors"] = "no_tool_errors"
    ignore: list[str] = Field(default_factory=list)
    """Tools that this check leaves out."""

    async def observe(self, evidence: Evidence) -> Observation:
        calls = enumerate(observed(evidence), 1)
        steps = {step: call for step, call in calls if not any(is_named(call.name, name) for name in self.ignore)}
        for step, call in steps.items():
            if how := failure(call) or _returned_error(call):
                return Observation(False, f"Step {step}, {call.name}, {how}")
        for call in steps.values():
            if call.status == "requested":
                raise UnscoredError(
                    f"The model asked for {call.name}, but the tool was not seen to end. "
                    "If it is a Python function, name it in the config's `tools`."
                )
            if call.result is None and call.status != "ran":
                raise UnscoredError(f"It is unknown how {call.name} ended. Give each of `tool_calls` its `result`.")
        return Observation(True, "No tool failed")


def _returned_error(call: ToolCall) -> str | None:
    """Describes a result that has an `error`, as the end of a sentence."""
    if isinstance(call.result, dict) and call.result.get("error"):
        return f"returned the error {quote(call.result, 120)}"
    return None


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
