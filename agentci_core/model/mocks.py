"""Stand-ins for the agent's tools."""

from typing import Any, Self

from pydantic import Field, JsonValue, NonNegativeFloat, model_validator

from agentci_core.model.arguments import Arguments
from agentci_core.model.base import Settings
from agentci_core.support.errors import InvalidValueError


class MockResponse(Settings):
    """What one call of a mocked tool gets."""

    result: JsonValue = None
    """Any JSON value, which the tool returns."""
    result_type: str | None = None
    """The import path of a dataclass, named tuple or pydantic model that the result, or each of its items, is turned
    into. `tuple` makes the result a tuple."""
    error: str | None = Field(None, min_length=1)
    """An error to raise: a message, or `Class: message` with a built-in or dotted class. The default class is
    `RuntimeError`, and `ToolException` in LangChain."""
    delay_ms: NonNegativeFloat = 0
    """A wait before the result or error. It counts toward latency and `timeout`."""

    @model_validator(mode="before")
    @classmethod
    def _is_spelt_out(cls, value: Any) -> Any:
        if "name" in cls.model_fields and (isinstance(value, str) or (isinstance(value, dict) and "name" not in value)):
            raise InvalidValueError(
                "has no `name`.", fix="Write a list like [{name: lookup_order, result: delivered}]."
            )
        if not isinstance(value, dict | MockResponse):
            raise InvalidValueError("does not say what it is.", fix="Write {result: ...} or {error: ...}.")
        return value

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if self.error and (self.result is not None or self.result_type):
            raise InvalidValueError("has both a result and an `error`.", fix="Keep one, or put them in a `sequence`.")
        return self


class ToolMock(MockResponse):
    """A fixed answer for the calls of one tool."""

    name: str = Field(min_length=1)
    """The tool's name, or a Python function's import path."""
    arguments: Arguments = Field(default_factory=dict)
    """A pattern for the arguments. The first mock whose name and pattern match answers the call."""
    sequence: list[MockResponse] | None = Field(None, min_length=1)
    """One response for each call, with the keys `result`, `result_type`, `error` and `delay_ms`. The last is
    repeated."""
    real: bool = False
    """Whether to let the real tool run."""

    @model_validator(mode="after")
    def _has_one_behaviour(self) -> Self:
        responds = bool(self.model_fields_set & MockResponse.model_fields.keys())
        match responds + bool(self.sequence) + self.real:
            case 0:
                raise InvalidValueError(
                    "does not say what the call gets.", fix="Add `result`, `error`, `sequence` or `real`."
                )
            case 1:
                return self
        raise InvalidValueError(
            "says twice what the call gets.",
            fix="Keep one of `result` or `error`, `sequence` and `real`. "
            "In a sequence, each step has its own `delay_ms`.",
        )

    @property
    def responses(self) -> list[MockResponse]:
        return self.sequence or [self]

    def as_sent(self) -> dict[str, Any]:
        """One shape for every kind of mock, so that an agent needs little code to follow it."""
        if self.real:
            return {"name": self.name, "arguments": self.arguments, "real": True}
        keys = set(MockResponse.model_fields)
        responses = [
            ({} if each.error else {"result": None}) | each.model_dump(include=keys, exclude_defaults=True)
            for each in self.responses
        ]
        return {"name": self.name, "arguments": self.arguments, "responses": responses}
