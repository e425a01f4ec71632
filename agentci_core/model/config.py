"""The keys of `.agentci.yml`."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from agentci_core.model.base import Fraction, Settings, empty_list
from agentci_core.model.judges import Judges, ListedPrice, ModelRef
from agentci_core.support.errors import InvalidValueError
from agentci_core.support.urls import is_confidential

CONFIG_NAMES = (".agentci.yml", ".agentci.yaml")
AGENT_KINDS = ("agent_entry", "agent_command", "agent_http", "agent_mcp", "agent_model", "test_command")
VARIABLE_NAME = r"^[A-Za-z_][A-Za-z0-9_]*$"
VARIANT_NAME = r"^\w[\w.+/-]{0,39}$"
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


def _base_url(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/\S*)?", url):
        raise InvalidValueError(
            "is not a base URL.", fix="Write it like `https://api.openai.com/v1`, with no password."
        )
    return url


def _host(host: str) -> str:
    found = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?", host)
    if not found or int(found[1] or 1) not in range(1, 2**16):
        raise InvalidValueError("is not a host.", fix="Write it like `llm.example.com` or `127.0.0.1:11434`.")
    return host


def _function_path(path: str) -> str:
    if not re.fullmatch(r"[^:]+:\w+", path):
        raise InvalidValueError("names no function.", fix="Write it like `deps.py:make` or `shop.deps:make`.")
    return path


Command = Annotated[list[str], Field(min_length=1), BeforeValidator(_split_command)]


class FunctionName(Settings):
    """A Python function. It is written `file.py:function`."""

    file: str
    """The file, relative to the config."""
    function: str
    """The function's name."""


def _function_or_command(value: Any) -> Any:
    if isinstance(value, str) and (found := re.fullmatch(r"(?P<file>\S+\.py):(?P<function>[\w.]+)", value)):
        return found.groupdict()
    return _split_command(value)


Hook = FunctionName | list[str]
_Hook = Annotated[FunctionName | Annotated[list[str], Field(min_length=1)], BeforeValidator(_function_or_command)]


class HttpAgent(Settings):
    """An agent that is an HTTP service. A URL alone stands for `{url: ...}`."""

    url: str = Field(min_length=1)
    """The address to call. It may hold slots such as `{{port}}` and `${NAME}`."""
    method: str = "POST"
    """The HTTP method."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Headers to send. Write a secret as `${NAME}`, which reads that environment variable."""
    body: JsonValue = None
    """The JSON body, with slots such as `{{input}}`. By default AgentCI's own request."""
    response_path: str | None = None
    """A JSON path to the answer in the response. By default the whole response."""
    stream_path: str | None = None
    """A JSON path to the text in each event, for a stream in a format that AgentCI does not know."""
    session_header: str | None = Field(None, pattern=r"^[\w-]+$")
    """A header in which the service issues a session's id. The later turns of the conversation send it back."""
    session_path: str | None = None
    """A JSON path to that id in the response's body. Later turns get it in the slot `{{session}}`."""
    start: Command | None = None
    """A command that starts the service and stays in the foreground."""

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value


class ModelAgent(ModelRef):
    """An agent that is only a model and a system prompt."""

    system_prompt: str | None = None
    """A file that holds the system prompt."""
    temperature: NonNegativeFloat | None = None
    """The sampling temperature. By default the provider's."""


class McpAgent(Settings):
    """An MCP server, whose tools a model calls in a plain loop."""

    command: Command | None = None
    """A command that serves on its standard input and output. Each trial gets its own process."""
    url: str | None = Field(None, pattern=r"^https?://")
    """The address of a running server with the streamable HTTP transport, in place of `command`."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Headers to send there. Write a secret as `${NAME}`."""
    model: ModelAgent
    """The model that chooses the tools: its name, or a mapping as for `agent_model`."""
    max_steps: PositiveInt = 10
    """The most replies that the model may give in one turn. A trial that needs more fails."""

    @model_validator(mode="after")
    def _names_one_server(self) -> Self:
        if bool(self.command) == bool(self.url) or (self.headers and not self.url):
            raise InvalidValueError("must name one server.", fix="Give either `command`, or `url` with any `headers`.")
        if self.model.model == "echo":
            raise InvalidValueError("has the model `echo`, which calls no tool.", fix="Name a real model.")
        return self


class Baselines(Settings):
    """Where baselines are kept, and how a run is compared with them."""

    store: str | None = None
    """Where baselines are kept: `local`, `git`, `s3://BUCKET/PREFIX` or the App's `https://` address. By default
    `local`, and `git` in the Action."""
    use_latest: bool = False
    """Whether to use the suite's newest baseline, even another repository's, when no ancestor commit has one. Such a
    baseline never excuses a failure. With S3 or the App, this needs `name`."""
    upload_runs: bool = True
    """Whether S3 or the App keeps runs as well as baselines."""
    app_bucket: str | None = Field(None, pattern=r"^s3://[a-z0-9.-]+/repositories/\d+/?$")
    """Where `history` and `dashboard` read the App's runs: `s3://BUCKET/repositories/REPOSITORY_ID`."""
    comparison: str | None = None
    """How many recordings a baseline keeps trials from, written like `last_5_runs`. By default it keeps each
    scenario's newest 20 trials, or those of five recordings if they are more."""
    min_samples: PositiveInt = 5
    """The fewest trials that a baseline holds for each scenario."""
    min_score: float = Field(0.85, gt=0, le=1)
    """The score that a rubric or graded check must reach, unless it has a threshold of its own."""
    min_effect: Fraction = 0.1
    """The smallest drop in one scenario that can block."""
    statistical_test: Literal["auto", "welch_t_test"] = "auto"
    """The test for one scenario. `welch_t_test` needs more trials than `auto` to prove the same drop."""
    significance_level: float = Field(0.02, gt=0, le=0.5)
    """The highest chance that a run blocks although nothing got worse."""
    max_age_days: PositiveFloat = 90
    """The age at which another commit's baseline stops excusing failures. It can still block."""
    run_base: bool | None = None
    """Whether an older commit may be run without `--against`. By default only the Action does so."""
    trust_base: bool = False
    """Declares that the base commit uses nothing built from the head, for a program whose file access AgentCI cannot
    see, such as a compiled one."""
    trust_earlier_steps: bool = False
    """Declares that the local servers and the files outside the repository that the base commit uses were not made from
    the head."""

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
        """The store's URL if it is a bucket or the App, and otherwise None."""
        return self.store if self.store and "://" in self.store else None

    @field_validator("comparison")
    @classmethod
    def _counts_runs(cls, comparison: str | None) -> str | None:
        if comparison is not None and not re.fullmatch(r"last_[1-9]\d{0,5}_runs?", comparison):
            raise InvalidValueError("must say how many runs a baseline pools.", fix="Write it like `last_5_runs`.")
        return comparison

    @property
    def pooled_runs(self) -> int:
        """How many recordings a pool keeps all trials of."""
        return int(self.comparison.split("_")[1]) if self.comparison else 5

    @property
    def pooled_trials(self) -> int:
        """How many trials a pool grows to, at one a recording."""
        return self.pooled_runs if self.comparison else 20


class MustPass(Settings):
    """The rule for a scenario that has failed once and has no baseline to excuse it."""

    runs: PositiveInt = 2
    """How many trials must pass."""
    of: PositiveInt = 3
    """How many trials are run at most."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.runs > self.of:
            raise InvalidValueError(
                f"asks for {self.runs} passes of {self.of} trials.", fix="Lower `runs`, or raise `of`."
            )
        return self


class Limits(Settings):
    """Ceilings for the suite as a whole. A run that exceeds one fails."""

    latency_p50_ms: PositiveFloat | None = None
    """The highest median latency, in milliseconds."""
    latency_p95_ms: PositiveFloat | None = None
    """The highest 95th percentile of latency, in milliseconds."""
    cost_per_trial_usd: PositiveFloat | None = None
    """The highest mean cost of a trial, in US dollars."""
    cost_ratio: float | None = Field(3, gt=1)
    """The multiple of the baseline's cost, at uncached prices, from which a change blocks. `null` never blocks."""
    latency_ratio: float | None = Field(3, gt=1)
    """The same for latency. A trial must also take a second more on average, and the base commit must confirm it."""

    @property
    def ceilings(self) -> dict[str, float]:
        """The limits that are set and need no baseline."""
        return {key: limit for key, limit in self if limit is not None and not key.endswith("_ratio")}


class Triggers(Settings):
    """Which changes are evaluated, and on which scenarios."""

    paths: list[str] | None = None
    """Globs, relative to the config. The Action skips a change that touches none of them and none of the suite's own
    files. By default every change is evaluated."""
    eval_suite: str = Field("full", min_length=1)
    """`full`, or the one `category` of scenarios to run. A scenario without a category is in `general`."""


def _variant_name(name: str) -> str:
    if not re.fullmatch(VARIANT_NAME, name):
        raise InvalidValueError("is not a variant's name.", fix="Use up to 40 letters, digits and any of `_.+/-`.")
    return name


class Variant(Settings):
    """One version of the agent in an experiment. Besides `env`, it may hold any of the agent's keys."""

    model_config = ConfigDict(extra="allow")

    env: dict[str, str] = Field(default_factory=dict)
    """Variables for the agent, which win over the environment's and a `.env` file's. Write a secret as `${NAME}`."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_empty(cls, value: Any) -> Any:
        return {} if value is None else value


class Policy(Settings):
    """The keys that decide what blocks. On a pull request they come from the base commit."""

    num_runs: PositiveInt = 1
    """The fewest trials that each scenario gets."""
    max_runs: PositiveInt = Field(default_factory=lambda keys: max(30, 2 * keys.get("num_runs", 1)))
    """The most trials that a scenario gets, apart from those run beside the base commit. By default 30, or twice
    `num_runs` if that is more."""
    fail_on: Literal["regression", "absolute", "never"] = "regression"
    """What fails a run. `regression` blocks what got worse, `absolute` also holds every scenario to `must_pass`, and
    `never` only reports."""
    must_pass: MustPass = Field(default_factory=MustPass)
    """The rule for a scenario that fails a trial and has no baseline: it must pass `runs` out of `of` trials."""
    limits: Limits = Field(default_factory=Limits)
    """Ceilings on the whole suite's latency and cost."""
    baselines: Baselines = Field(default_factory=Baselines)
    """Where baselines are kept, and how a run is compared with them."""
    triggers: Triggers = Field(default_factory=Triggers)
    """Which changes are evaluated, and on which scenarios."""

    @field_validator("max_runs")
    @classmethod
    def _covers_num_runs(cls, max_runs: int, info: ValidationInfo) -> int:
        if max_runs < (num_runs := info.data.get("num_runs", 1)):
            raise InvalidValueError(
                f"is {max_runs}, below `num_runs`.", fix=f"Raise it to {num_runs}, or lower `num_runs`."
            )
        return max_runs


class Config(Policy):
    """The settings of one suite."""

    version: Annotated[Literal["1"], BeforeValidator(lambda version: str(version).removesuffix(".0"))] = "1"
    """The version of this file's format."""
    name: str | None = Field(None, min_length=1, max_length=100)
    """The suite's name, which identifies its baselines and its pull request comment. By default the config's folder in
    the repository, or `default` at the root and outside a repository."""

    agent_entry: str | None = Field(None, min_length=1)
    """The Python file or module that holds the agent."""
    agent_function: str = Field("run", min_length=1)
    """What to call in `agent_entry`: a function, a method, a chain, a compiled graph, or an agent of Pydantic AI,
    OpenAI Agents or Google ADK."""
    agent_context: Annotated[str, AfterValidator(_function_path)] | None = None
    """A function that builds a framework's deps or run context from the scenario's `context`, once for each trial.
    It is written `file.py:function` or `module:function`."""
    agent_input: Literal["auto", "request", "text", "messages", "keywords"] = "auto"
    """What a Python agent's first parameter gets. `auto` goes by the parameter's name and annotation."""
    capture: bool = True
    """Whether AgentCI observes the agent's model calls, tool calls, retrievals and cost. Without this, a
    provider's failure that the agent catches is scored as its answer."""
    model_endpoints: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], Annotated[str, AfterValidator(_base_url)]
    ] = Field(default_factory=dict)
    """For a program that is neither Python nor Node.js: the variables from which it reads its model's base URL, each
    with the URL that it uses when the variable is not set. AgentCI then sees its model calls."""
    agent_python: str | None = Field(None, min_length=1)
    """The interpreter or virtual environment for a Python agent and for Python checks. By default the project's own."""
    agent_command: Command | None = None
    """A program and its arguments, for an agent that is a command. No shell runs it. An argument may hold slots such
    as `{{input}}`."""
    agent_http: HttpAgent | None = None
    """An agent that is an HTTP service: its URL, or a mapping."""
    agent_mcp: McpAgent | None = None
    """An MCP server, with the model that is to use it."""
    agent_model: ModelAgent | None = None
    """An agent that is only a model: its name, or a mapping. `echo` repeats the input and needs no key."""
    test_command: Command | None = None
    """The command that runs the project's own tests, in place of both an agent and scenarios. Each test is a
    scenario."""
    test_report: str | None = Field(None, min_length=1)
    """A glob for the JUnit XML files that `test_command` writes, if it cannot write them to the slot `{{report}}`.
    pytest, vitest and jest need neither."""
    replay: bool = True
    """Whether a baseline keeps the agent's model calls, so that a change pays only for the scenarios that it
    touches."""
    replay_hosts: list[Annotated[str, AfterValidator(_host)]] = Field(default_factory=empty_list)
    """Hosts besides the public providers' whose replies may be replayed, each as `HOST` or `HOST:PORT`. List one only
    if no pull request can change the model behind it."""
    tools: list[str] = Field(default_factory=empty_list)
    """The import paths of the plain functions that a Python agent uses as tools, so that AgentCI can observe and mock
    them."""
    follows_mocks: bool = False
    """Declares that a command or service answers its tool calls from the request's `tool_mocks`."""

    workspace: str | None = Field(None, min_length=1)
    """A folder that is copied afresh for each trial. A command runs in the copy, and a function gets its path."""
    setup: _Hook | None = None
    """A command, or `file.py:function`, that runs before each trial. If it fails, the trial is unscored."""
    teardown: _Hook | None = None
    """The same after each trial's checks. It also runs after a crash, a timeout or Ctrl-C."""

    scenarios_path: list[str] = Field(default_factory=empty_list)
    """The files, folders or globs that hold the scenarios. An entry that starts with `!` leaves files out."""
    checks: list[dict[str, Any]] = Field(default_factory=empty_list)
    """Checks that are added to every scenario."""

    concurrency: PositiveInt = Field(
        default_factory=lambda keys: 1 if any(map(keys.get, ("setup", "teardown", "test_command"))) else 16
    )
    """How many calls of the agent may run at once. By default 16, or 1 with `setup` or `teardown`, since those may
    reset what the trials share. With `test_command` it counts the runners, and is 1 by default."""
    timeout: PositiveFloat = 120
    """The seconds that the agent has for one answer, or for one test."""
    isolate: bool = False
    """Whether every trial gets a new process."""
    run_first: list[str] = Field(default_factory=empty_list)
    """Tags whose scenarios run first. If one of them blocks, the rest are not run. Each tag must be on some
    scenario."""
    budget_usd: NonNegativeFloat | None = None
    """The most that a run may spend, in US dollars. Every model then needs a known price."""
    prices: dict[str, ListedPrice] = Field(default_factory=dict)
    """Prices by model name, which add to or override LiteLLM's table."""
    judges: Judges = Field(default_factory=Judges)
    """The models that grade answers."""
    variants: dict[Annotated[str, AfterValidator(_variant_name)], Variant] = Field(default_factory=dict)
    """The versions of the agent that `agentci experiment` compares with the first of them, by name."""

    @property
    def own_model(self) -> ModelAgent | None:
        """The model that AgentCI itself calls for the agent, if it does."""
        return self.agent_mcp.model if self.agent_mcp else self.agent_model

    @property
    def agent_program(self) -> list[str]:
        """The command that starts the agent, its service, its MCP server or its tests. Empty if there is none."""
        service, server, command = self.agent_http, self.agent_mcp, self.agent_command or self.test_command
        return command or (service and service.start) or (server and server.command) or []

    @property
    def reports_in_junit(self) -> bool:
        """Whether the results of `test_command` are read from a file."""
        return bool(self.test_report or re.search(r"\{\{\s*report\s*\}\}", " ".join(self.test_command or ())))
