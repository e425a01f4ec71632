"""What a run spent."""

from pydantic import Field

from agentci_core.model.base import Record, empty_list


class ModelUsage(Record):
    calls: int = 0
    cache_hits: int = 0
    input_tokens: int = 0
    """Including those that were read from the provider's cache or written to it."""
    output_tokens: int = 0
    """Including reasoning."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None
    """None when the price is unknown."""


class Usage(Record):
    agent_runs: int = 0
    """Trials of both sides."""
    base_runs: int = 0
    retries: int = 0
    """How often a trial was started again because the agent's provider failed."""
    model_calls: int = 0
    """The agent's calls that were seen to go to a provider."""
    replayed_calls: int = 0
    """The agent's calls that a recording answered."""
    replays: int = 0
    """Trials that ran on recorded replies alone. They are not among `agent_runs`."""
    saved_usd: float = 0
    """What the replayed calls would have cost, as far as their prices are known."""
    judge_calls: int = 0
    cache_hits: int = 0
    cost_usd: float = 0
    """All known spending. Whatever `unpriced` names is missing from it."""
    unpriced: list[str] = Field(default_factory=empty_list)
    estimated_cost_usd: float | None = None
    models: dict[str, ModelUsage] = Field(default_factory=dict)
    agent_models: list[str] = Field(default_factory=empty_list)
    """The models that the agent's own code was seen to ask for."""
