"""All trials of one evaluation, with its verdict."""

from functools import lru_cache
from typing import Literal

from pydantic import AwareDatetime, Field, FiniteFloat, JsonValue

from agentci_core.model.base import Numerous, Record
from agentci_core.model.baseline import BaselineOrigin
from agentci_core.model.shard import Handover, Shard
from agentci_core.model.shelf import TrialList
from agentci_core.model.usage import Usage
from agentci_core.model.verdict import Finding, SuiteFinding, Verdict


class Said(Record):
    role: str
    content: str


@lru_cache(maxsize=1024)
def _measures(*items: tuple[str, bool]) -> dict[str, bool]:
    return dict(items)


class ScenarioInfo(Numerous):
    """What a stored run remembers of a scenario, so that it can be read without its suite."""

    scenario_id: str
    description: str = ""
    category: str = ""
    tags: list[str] = Field(default_factory=list)
    file: str
    line: int
    input: str
    earlier: tuple[Said, ...] = ()
    """The messages that the scenario puts before `input`."""
    critical: bool = False
    known_failing: str | None = None
    """The reason that the scenario gives for it."""
    num_runs: int | None = None
    """Its own, if it sets one."""
    measures: dict[str, bool]
    """The name of each score, and whether it is graded."""
    fingerprint: str
    judges: str | None = None
    """The judges' fingerprint, if the scenario is judged."""
    user_model: str | None = None
    """Who played the simulated user."""

    def model_post_init(self, context: object) -> None:
        """Scenarios with the same checks share one `measures`, so never change it in place."""
        super().model_post_init(context)
        vars(self)["measures"] = _measures(*self.measures.items())


class RunHeader(Record):
    """What is known before the first trial."""

    schema_version: Literal[1] = 1
    run_id: str
    kind: Literal["eval", "baseline", "compare"] = "eval"
    suite: str
    started_at: AwareDatetime
    commit: str | None = None
    dirty: bool = False
    pull_request: int | None = None
    against: str | None = None
    """The commit of the `base` trials."""
    compared_with: BaselineOrigin | None = None
    judges: list[str] = Field(default_factory=list)
    policy: dict[str, object] = Field(default_factory=dict)
    """The values of `Policy` that the gate used."""
    command: list[str] = Field(default_factory=lambda: ["agentci", "eval"])
    """With `--only ID` added, it reproduces one scenario."""
    filtered: bool = False
    """Whether `--only` or `--tag` left scenarios out, so that its score is not the suite's."""
    skipped: dict[str, str] = Field(default_factory=dict)
    """The id and the reason of each scenario with `skip`. They are not among the run's scenarios."""
    shard: Shard | None = None
    """Set if this is one machine's share of a run. Its verdict is then `error`, whatever its trials gave."""


class ScenarioResult(Finding, ScenarioInfo):
    baseline_output: str | None = None
    baseline_replies: list[str] = Field(default_factory=list)
    baseline_tools: list[str] | None = None
    baseline_arguments: list[dict[str, JsonValue]] | None = None
    trials: TrialList = Field(default_factory=list)
    base_trials: TrialList = Field(default_factory=list)


class Run(RunHeader):
    """What `--format json` prints."""

    verdict: Verdict
    score: float | None = None
    duration_s: FiniteFloat = 0
    overall: SuiteFinding = Field(default_factory=SuiteFinding)
    notes: list[str] = Field(default_factory=list)
    """Plain text for every report: a dropped screen, removed scenarios, why the base could not be used."""
    usage: Usage = Field(default_factory=Usage)
    scenarios: list[ScenarioResult] = Field(repr=False)  # asyncio.run takes the repr of what it returns, twice
    handover: Handover | None = None
    baseline_saved: bool = False
    """Whether a recording stored a baseline. Older runs did so exactly if they passed."""
