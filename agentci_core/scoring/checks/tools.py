"""Checks on single tools, and on how much the agent called them."""

import json
from collections import Counter
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from agentci_core.model.arguments import Arguments
from agentci_core.model.scenario import ExpectedCall
from agentci_core.scoring.checks.base import Evidence, LocalCheck, MatchingCheck, Observation, Scope
from agentci_core.scoring.checks.calls import called, is_named, near_miss, need_arguments, observed, positions, show
from agentci_core.scoring.checks.structure import SchemaCheck


def _one_name(tool: Any) -> Any:
    """A pattern would be the name of no call, and a ban on it would always pass."""
    if isinstance(tool, list) or (isinstance(tool, str) and set(tool) & set("*?|,")):
        raise ValueError("names several tools. Fix: Write one check for each, with the tool's whole name.")
    return tool


_Tool = Annotated[str, Field(min_length=1), BeforeValidator(_one_name)]


class _OneTool(MatchingCheck):
    tool: _Tool

    @model_validator(mode="before")
    @classmethod
    def _name_is_the_tool(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "tool" not in keys:
            return {"tool" if key == "name" else key: value for key, value in keys.items()}
        return keys

    def label(self) -> str:
        return f"{self.type} {self.tool}"


class _OneCall(_OneTool):
    arguments: Arguments = Field(default_factory=dict)

    def match(self, evidence: Evidence) -> Observation:
        wanted, calls = ExpectedCall.model_construct(name=self.tool, arguments=self.arguments), observed(evidence)
        if positions(wanted, calls):
            return Observation(True, f"The agent called {show(wanted)}")
        misstep = near_miss(wanted, calls)
        return Observation(False, f"The agent did not call {show(wanted)}; {called(calls, misstep)}", misstep=misstep)


class ToolCalled(_OneCall):
    """Some call of `tool` has arguments that fit `arguments`."""

    type: Literal["tool_called"] = "tool_called"


class ToolNotCalled(_OneCall):
    type: Literal["tool_not_called"] = "tool_not_called"

    def match(self, evidence: Evidence) -> Observation:
        seen = super().match(evidence)
        return Observation(not seen.value, seen.fact)


class ValidArguments(_OneTool, SchemaCheck):
    """The arguments of every call of `tool` are valid under the schema."""

    type: Literal["valid_arguments"] = "valid_arguments"

    def match(self, evidence: Evidence) -> Observation:
        steps = {step: call for step, call in enumerate(observed(evidence), 1) if is_named(call, self.tool)}
        need_arguments(steps.values())
        for step, call in steps.items():
            if violation := self._schema.violation(call.arguments):
                return Observation(False, f"Step {step}, {self.tool}, breaks the schema {violation}")
        return Observation(
            True, f"Every call of {self.tool} fits the schema" if steps else f"{self.tool} was not called"
        )


class MaxToolCalls(LocalCheck):
    type: Literal["max_tool_calls"] = "max_tool_calls"
    max: NonNegativeInt
    tool: _Tool | None = None

    def label(self) -> str:
        return f"{self.type} {self.tool}" if self.tool else self.type

    async def observe(self, evidence: Evidence) -> Observation:
        made = sum(not self.tool or is_named(call, self.tool) for call in observed(evidence))
        side = "within" if made <= self.max else "over"
        fact = f"The agent called {self.tool or 'tools'} {_times(made)}, {side} the limit of {self.max}"
        return Observation(made <= self.max, fact)


class NoLoop(LocalCheck):
    """No call is made over `max` times with the same arguments. Other calls may lie between, as in a longer cycle."""

    type: Literal["no_loop"] = "no_loop"
    max: PositiveInt = 2
    ignore: list[str] = Field(default_factory=list)

    def scope(self) -> Scope | None:
        return "any" if self.negate else "every"

    async def observe(self, evidence: Evidence) -> Observation:
        calls = [call for call in observed(evidence) if not any(is_named(call, name) for name in self.ignore)]
        keys = [(call.name, json.dumps(call.arguments, sort_keys=True)) for call in calls]
        times, uses = Counter(keys), Counter(call.name for call in calls)
        for call, key in zip(calls, keys, strict=True):
            if times[key] > self.max and call.arguments is not None:
                return Observation(False, f"The agent called {show(call)} {_times(times[key])}")
        need_arguments(call for call in calls if uses[call.name] > self.max)
        return Observation(True, f"No call was made more than {_times(self.max)}")


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
