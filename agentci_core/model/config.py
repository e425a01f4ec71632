"""The keys of `.agentci.yml`."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from agentci_core.model.base import Fraction, Settings
from agentci_core.model.judges import Judges, ListedPrice, ModelRef
from agentci_core.support.errors import InvalidValueError
from agentci_core.support.urls import is_confidential

CONFIG_NAMES = (".agentci.yml", ".agentci.yaml")
AGENT_KINDS = ("agent_entry", "agent_command", "agent_http", "agent_model")
_BUCKET = r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/(?!\.\.?(/|$))[^/\x00-\x1f?#*$]*)*"
_APP = r"https?://[\w.:\[\]-]+(/[\w./-]*)?"


def _split_command(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        words = shlex.split(value)
    except ValueError:
        raise InvalidValueError(
            "has a quote that is never closed.", fix="Close it, or write the command as a list."
        ) from None
    if {"&&", "||", "|", ";", "&", "<", ">", "2>&1"} & set(words) or re.match(r"\s*\w+=", value):
        raise InvalidValueError("uses shell syntax, but is run without a shell.", fix='Write [sh, -c, "the command"].')
    return words


Command = Annotated[list[str], Field(min_length=1), BeforeValidator(_split_command)]


class HttpAgent(Settings):
    url: str = Field(min_length=1)
    method: str = "POST"
    headers: dict[str, str] = Field(default_factory=dict)
    body: JsonValue = None
    response_path: str | None = None
    stream_path: str | None = None
    """Where each event has its text, in a stream of a format that AgentCI does not know."""
    start: Command | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value


class ModelAgent(ModelRef):
    system_prompt: str | None = None
    temperature: NonNegativeFloat | None = None


class Baselines(Settings):
    store: str | None = None
    """`local`, `git`, s3://BUCKET/PREFIX or the App's address. By default `local`, and `git` in the Action."""
    use_latest: bool = False
    """Where no ancestor has a baseline, takes the suite's newest, whichever repository saved it."""
    upload_runs: bool = True
    """Whether a bucket or the App keeps runs too."""
    app_bucket: str | None = Field(None, pattern=r"^s3://[a-z0-9.-]+/repositories/\d+/?$")
    """Where `history` and `dashboard` read the App's runs: s3://BUCKET/repositories/REPOSITORY_ID."""
    comparison: str = "last_5_runs"
    min_samples: PositiveInt = 5
    min_score: float = Field(0.85, gt=0, le=1)
    min_effect: Fraction = 0.1
    statistical_test: Literal["auto", "welch_t_test"] = "auto"
    significance_level: float = Field(0.02, gt=0, le=0.5)
    max_age_days: PositiveFloat = 90
    run_base: bool | None = None
    """Whether an older commit may be run without `--against`. By default only the Action does so."""
    trust_base: bool = False
    """Vouches that the base runs none of the head's code, where AgentCI cannot see which files it opens."""
    trust_earlier_steps: bool = False
    """Vouches that the agent calls nothing that a GitHub job set up from the head before AgentCI ran."""

    @field_validator("store")
    @classmethod
    def _names_a_store(cls, store: str | None) -> str | None:
        if store is None or store in ("local", "git") or re.fullmatch(_BUCKET, store):
            return store
        if not re.fullmatch(_APP, store):
            raise InvalidValueError(
                "names no store.",
                fix="Write `local`, `git`, `s3://BUCKET/PREFIX`, or the App's address as `https://HOST`.",
            )
        if not is_confidential(store):
            raise InvalidValueError(
                "would send the job's token unencrypted.", fix="Write the App's address as `https://HOST`."
            )
        return store

    @property
    def store_in_cli(self) -> str:
        """The store that the command line uses. By default, baselines stay on this machine."""
        return self.store or "local"

    @property
    def store_in_action(self) -> str:
        """The store that the Action uses. By default it is git, since a runner's disk does not outlast the job."""
        return self.store or "git"

    @property
    def address(self) -> str | None:
        """Of a store that is a bucket or the App."""
        return self.store if self.store and "://" in self.store else None

    @field_validator("comparison")
    @classmethod
    def _counts_runs(cls, comparison: str) -> str:
        if not re.fullmatch(r"last_[1-9]\d{0,5}_runs?", comparison):
            raise InvalidValueError("must say how many runs a baseline pools.", fix="Write it like `last_5_runs`.")
        return comparison

    @property
    def pooled_runs(self) -> int:
        return int(self.comparison.split("_")[1])


class MustPass(Settings):
    """The rule for a scenario that has failed once and has no baseline to excuse it."""

    runs: PositiveInt = 2
    of: PositiveInt = 3

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.runs > self.of:
            raise InvalidValueError(
                f"asks for {self.runs} passes of {self.of} trials.", fix="Lower `runs`, or raise `of`."
            )
        return self


class Limits(Settings):
    """Ceilings for the suite as a whole."""

    latency_p50_ms: PositiveFloat | None = None
    latency_p95_ms: PositiveFloat | None = None
    cost_per_trial_usd: PositiveFloat | None = None


class Triggers(Settings):
    paths: list[str] | None = None
    eval_suite: str = Field("full", min_length=1)
    """`full`, or the one `category` of scenarios to run."""


class Policy(Settings):
    """The keys that decide what blocks. On a pull request they come from the base commit."""

    num_runs: PositiveInt = 1
    max_runs: PositiveInt = Field(default_factory=lambda keys: max(30, 2 * keys.get("num_runs", 1)))
    fail_on: Literal["regression", "absolute", "never"] = "regression"
    must_pass: MustPass = Field(default_factory=MustPass)
    limits: Limits = Field(default_factory=Limits)
    baselines: Baselines = Field(default_factory=Baselines)
    triggers: Triggers = Field(default_factory=Triggers)

    @field_validator("max_runs")
    @classmethod
    def _covers_num_runs(cls, max_runs: int, info: ValidationInfo) -> int:
        if max_runs < (num_runs := info.data.get("num_runs", 1)):
            raise InvalidValueError(
                f"is {max_runs}, below `num_runs`.", fix=f"Raise it to {num_runs}, or lower `num_runs`."
            )
        return max_runs


class Config(Policy):
    version: Annotated[Literal["1"], BeforeValidator(lambda version: str(version).removesuffix(".0"))] = "1"
    name: str | None = Field(None, min_length=1, max_length=100)

    agent_entry: str | None = Field(None, min_length=1)
    agent_function: str = Field("run", min_length=1)
    agent_input: Literal["auto", "request", "text", "messages", "keywords"] = "auto"
    capture: bool = True
    agent_python: str | None = Field(None, min_length=1)
    agent_command: Command | None = None
    agent_http: HttpAgent | None = None
    agent_model: ModelAgent | None = None
    tools: list[str] = Field(default_factory=list)
    """The import paths of a Python agent's plain-function tools."""
    follows_mocks: bool = False
    """Vouches that a command or service answers its tool calls from the request's `tool_mocks`."""

    scenarios_path: list[str] = Field(default_factory=list)
    checks: list[dict[str, Any]] = Field(default_factory=list)
    """As written. The loader parses them and adds them to every scenario."""

    concurrency: PositiveInt = 16
    timeout: PositiveFloat = 120
    isolate: bool = False
    run_first: list[str] = Field(default_factory=list)
    budget_usd: NonNegativeFloat | None = None
    prices: dict[str, ListedPrice] = Field(default_factory=dict)
    """Gives or overrides the prices of models, by name."""
    judges: Judges = Field(default_factory=Judges)
