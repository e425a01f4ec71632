"""The `judges` section of `.agentci.yml`."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from agentci_core.model.base import Fraction, Settings


class Price(Settings):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat = 0
    cache_read: NonNegativeFloat | None = None
    """By default `input`."""
    cache_write: NonNegativeFloat | None = None
    """By default `input`."""
    cache_write_1h: NonNegativeFloat | None = None
    """For a cache that is kept an hour or longer. By default `cache_write`."""


class ListedPrice(Price):
    """An entry of `prices`, in US dollars for a million tokens."""

    fallback: bool = False
    """Use it only if neither the provider's reply nor LiteLLM's table gives a price."""


class ModelRef(Settings):
    """A LiteLLM model name, and where to reach it if that is not the provider's usual place."""

    model: str = Field(min_length=1)
    api_key_env: str | None = None
    base_url: str | None = None
    price: Price | None = None
    """By default from `prices`, or else from LiteLLM's table."""
    timeout: PositiveFloat | None = None
    """Seconds of silence from the provider after which a request counts as lost."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value


class Judges(Settings):
    models: list[ModelRef] = Field(default_factory=list)
    fallbacks: list[ModelRef] = Field(default_factory=list)
    screen_model: ModelRef | None = None
    tiebreaker_model: ModelRef | None = None
    temperature: NonNegativeFloat = 0.1
    ija_threshold: Fraction = 0.7
    concurrency: PositiveInt | None = None
    prompt_form: Literal["auto", "score", "checklist"] = "auto"
    """`auto` gives small local models the yes/no checklist."""
    max_characters: PositiveInt = 400_000
    """A trial with more to show a judge is unscored, never cut."""
    embedding_model: ModelRef = Field(default_factory=lambda: ModelRef(model="text-embedding-3-small"))
    semantic_cache: bool = False
    semantic_cache_similarity: float = Field(0.99, gt=0, le=1)

    def with_helpers(self, panel: Sequence[ModelRef]) -> list[ModelRef]:
        """Every model that may be asked for a grade."""
        return [model for model in (self.screen_model, *panel, self.tiebreaker_model, *self.fallbacks) if model]
