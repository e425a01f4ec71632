"""Checks on the answer as JSON."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, JsonValue, PrivateAttr, ValidationInfo, field_validator, model_validator

from agentci_core.scoring.checks.base import Evidence, MatchingCheck, Observation, Scope, quote
from agentci_core.scoring.checks.json_values import equal, holds_json, parse_answer
from agentci_core.support.errors import InvalidValueError

if TYPE_CHECKING:
    from agentci_core.scoring.checks.schemas import Schema


class SchemaCheck(MatchingCheck):
    """The base class of checks that have a JSON Schema, written in place or in a file."""

    inline: dict[str, JsonValue] | None = Field(None, alias="schema")  # BaseModel has a method of that name
    """A JSON Schema, written in place."""
    file: str | None = None
    """A JSON or YAML file that holds the schema."""
    _schema: "Schema" = PrivateAttr()

    @model_validator(mode="before")
    @classmethod
    def _from_file_name(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and isinstance(keys.get("schema"), str) and "file" not in keys:
            return keys | {"schema": None, "file": keys["schema"]}
        return keys

    @model_validator(mode="after")
    def _load(self, info: ValidationInfo) -> Self:
        if info.context is not None:  # and not when the finished check is put in its scenario
            if (self.inline is None) == (self.file is None):
                raise InvalidValueError("check needs exactly one of `schema` and `file`.", fix="Give one of them.")
            from agentci_core.scoring.checks.schemas import Schema

            self._schema = Schema(self.inline, self.file, info.context)
        return self

    def meaning(self) -> dict[str, Any]:
        settings = {key: value for key, value in super().meaning().items() if key not in ("inline", "file")}
        return settings | {"schemas": self._schema.documents}


class JsonSchema(SchemaCheck):
    """Passes when the answer is JSON that is valid under the schema."""

    type: Literal["json_schema"] = "json_schema"
    code_fence: bool = False
    """Whether the JSON may be inside one Markdown code block."""

    def scope(self) -> Scope | None:
        return "every"

    def match(self, evidence: Evidence) -> Observation:
        try:
            value = parse_answer(evidence.answer.output, self.code_fence)
        except ValueError as error:
            # Negated, a bare `type` asks for an answer that is not JSON. Any other schema may fit what was not read.
            is_bare = self._schema.documents[0].keys() == {"type"}
            return Observation(False, str(error), negatable=is_bare or not holds_json(evidence.answer.output))
        if violation := self._schema.violation(value):
            return Observation(False, f"The answer breaks the schema {violation}")
        return Observation(True, "The answer is JSON that fits the schema")


class JsonPath(MatchingCheck):
    """Passes when the answer is JSON in which `path` finds something, and finds `value` if that is given."""

    type: Literal["json_path"] = "json_path"
    path: str = Field(min_length=1)
    """A JSON path, as in RFC 9535."""
    value: JsonValue = None
    """A value that one of the matches must equal."""
    code_fence: bool = False
    """Whether the JSON may be inside one Markdown code block."""

    @field_validator("path")
    @classmethod
    def _is_a_path(cls, path: str) -> str:
        from agentci_core.support.json_paths import compile_path, rooted

        path = rooted(path)
        try:
            compile_path(path)
        except ValueError as error:
            raise InvalidValueError(f"is not a JSON path: {error}.", fix="Write it like $.items[0].name.") from None
        return path

    @property
    def compares(self) -> bool:
        return "value" in self.model_fields_set  # null is a value too

    def label(self) -> str:
        return f"json_path {self.path}"

    def meaning(self) -> dict[str, Any]:
        return super().meaning() | ({"value": self.value} if self.compares else {})

    def match(self, evidence: Evidence) -> Observation:
        from agentci_core.support.json_paths import find

        try:
            document = parse_answer(evidence.answer.output, self.code_fence)
        except ValueError as error:
            return Observation(False, str(error), negatable=False)
        found = find(self.path, document)
        if not found:
            return Observation(False, f"The answer has nothing at {self.path}")
        fact = f"{self.path} is {quote(found[0])}" if len(found) == 1 else f"{self.path} finds {quote(found)}"
        if not self.compares or any(equal(self.value, value) for value in found):
            return Observation(True, fact)
        return Observation(False, f"{fact}, not {quote(self.value)}")
