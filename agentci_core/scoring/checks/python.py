"""Runs a check that the user wrote as a Python function."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, JsonValue, PrivateAttr, ValidationInfo, model_validator

from agentci_core.redaction import excerpt
from agentci_core.scoring.checks.base import Evidence, LocalCheck, Observation, UnscoredError, quote

_RESULT_KEYS = {"passed", "score", "reason"}


class Python(LocalCheck):
    """Passes when your function approves the trial. It is called in the agent's interpreter."""

    graded: ClassVar[bool] = True

    type: Literal["python"] = "python"
    file: str = Field(min_length=1)
    """The Python file, relative to the config."""
    function: str = "check"
    """The function to call."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Data that the function gets as `trial["options"]`."""
    threshold: float | None = Field(None, gt=0, le=1)
    """The lowest score that passes. By default `baselines.min_score`."""
    _path: Path = PrivateAttr()
    _code: list[Any] = PrivateAttr()

    @model_validator(mode="after")
    def _load(self, info: ValidationInfo) -> Self:
        if files := info.context:  # and not when the finished check is put in its scenario
            from agentci_core.scoring.checks.python_code import outline

            self._path = files.find(self.file)
            self._code = outline(self._path, self.function, alone=files.is_agent(self._path))
        return self

    def label(self) -> str:
        return f"python {self.function}"

    def meaning(self) -> dict[str, Any]:
        return {key: value for key, value in super().meaning().items() if key != "file"} | {"code": self._code}

    async def observe(self, evidence: Evidence) -> Observation:
        from agentci_core.agents.functions import FunctionError

        scenario = evidence.scenario
        trial: dict[str, Any] = evidence.answer.model_dump(
            mode="json", exclude={"outcome", "error", "model_calls", "models", "retries"}
        ) | {
            "thinking": evidence.answer.thinking,
            "extra": evidence.answer.extra,
            "files": scenario.files,
            "input": scenario.prompt,
            "messages": [message.model_dump(exclude_none=True) for message in scenario.conversation],
            "context": scenario.context,
            "expected": scenario.expected,
            "options": self.options,
        }
        if state := evidence.state:
            trial |= {"trial_id": state.id, "workspace": state.workspace and str(state.workspace.path)}
        try:
            result = await evidence.functions.call(
                self._path, self.function, trial, environ=state.environ if state else None
            )
        except FunctionError as error:
            if error.kind == "AssertionError":
                return Observation(False, excerpt(error.message, 500) or f"An assertion in {self.function}() failed")
            raise UnscoredError(f"{self.function}() gave no result: {excerpt(str(error), 500)}") from error
        return self._read(result)

    def _read(self, result: Any) -> Observation:
        keys = result if isinstance(result, dict) else {"score": result}
        value = keys.get("passed", keys.get("score"))
        is_clear = keys.keys() <= _RESULT_KEYS and not keys.keys() >= {"passed", "score"}
        if not (is_clear and isinstance(value, bool if "passed" in keys else int | float) and 0 <= value <= 1):
            raise UnscoredError(
                f"{self.function}() returned {quote(result)}. Return True or False, a number from 0 to 1, "
                "or a dict with `reason` and either `passed` or `score`."
            )
        return Observation(value, excerpt(str(keys.get("reason") or f"{self.function}() returned {value}"), 500))
