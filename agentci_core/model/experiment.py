"""The result of an experiment, which runs several variants of an agent side by side."""

from typing import Literal

from pydantic import AwareDatetime, Field

from agentci_core.model.base import Record, empty_list

VariantFinding = Literal["reference", "better", "worse", "no_worse", "unknown"]
"""How a variant's pass rate compares with the first variant's. `no_worse` means by no more than the margin."""
Ending = Literal["finished", "budget", "cancelled"]


class VariantResult(Record):
    """One row of the table. Its rates, cost and latency are from the first round, which no result had a say in."""

    name: str
    finding: VariantFinding
    pass_rate: float | None = None
    pass_rate_interval: tuple[float, float] | None = None
    score: float | None = None
    score_interval: tuple[float, float] | None = None
    difference: float | None = None
    """Its pass rate minus the first variant's, from all rounds."""
    difference_interval: tuple[float, float] | None = None
    cost_usd: float | None = None
    """The agent's mean cost for one trial, at uncached prices. None if it is not known."""
    latency_p50_ms: float | None = None
    latency_p95_ms: float | None = None
    trials: int = 0
    """Those of all rounds."""
    unscored: int = 0
    cached: int = 0
    """The unscored trials whose answers came from the agent's own cache."""
    without_a_model: int = 0
    """The scenarios that it answered without ever calling a model."""
    void: str | None = None
    """Why its trials say nothing about its answers. The finding is then `unknown`."""
    uncompared: int = 0
    """The scenarios in which this variant and the first were never both scored."""
    spent_usd: float = 0
    """What all its trials are known to have cost, with their judges."""
    models: list[str] = Field(default_factory=empty_list)
    settings: list[str] = Field(default_factory=empty_list)
    """What it changes, as `KEY=VALUE` with secrets masked."""
    warning: str | None = None
    """Why it may not differ from the first variant at all."""
    log: str = ""
    """The file that holds its trials, relative to the config."""


class ShownAnswer(Record):
    """The start of one trial's answer."""

    output: str
    passed: bool | None
    causes: list[str] = Field(default_factory=empty_list)
    """Why it did not pass."""


class GridCell(Record):
    """How one variant did on one scenario, in all rounds."""

    passed: int
    trials: int
    """The scored ones."""
    answer: ShownAnswer | None = None
    """A failing one if there is any."""


class GridRow(Record):
    scenario_id: str
    input: str
    cells: list[GridCell]
    """One for each variant, in their order."""


class Disagreement(Record):
    """A scenario that a variant passed more or less often than the first, in the trials that both ran."""

    scenario_id: str
    variant: str
    input: str
    critical: bool = False
    pairs: int
    passed: int
    reference_passed: int
    answer: ShownAnswer
    reference_answer: ShownAnswer


class Experiment(Record):
    """What `agentci experiment --format json` prints."""

    schema_version: Literal[1] = 1
    kind: Literal["experiment"] = "experiment"
    experiment_id: str
    suite: str
    started_at: AwareDatetime
    commit: str | None = None
    dirty: bool = False
    margin: float
    ending: Ending = "finished"
    duration_s: float = 0
    spent_usd: float = 0
    notes: list[str] = Field(default_factory=empty_list)
    variants: list[VariantResult]
    differences: list[Disagreement] = Field(default_factory=empty_list)
    """Critical scenarios first, and then the clearest."""
    scenarios: list[GridRow] = Field(default_factory=empty_list, repr=False)

    @property
    def is_complete(self) -> bool:
        """Whether every variant was compared with the first on every scenario."""
        return not any(variant.uncompared or variant.void for variant in self.variants)
